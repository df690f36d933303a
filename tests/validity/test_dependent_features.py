"""One-hot columns, proxies and missing indicators."""

import numpy as np
import pytest
import torch

import mindx
from tests.validity.synthetic import check_ignored, compute_logit, make_flag, make_noise, make_table

UNITS = ["medical", "surgical", "cardiac", "burns"]
OPTIONS = {"feature_names": ["creatinine", "pulse", *UNITS]}
ONE_HOT = np.eye(4)[np.random.default_rng(5).choice(4, 1500, p=[0.5, 0.3, 0.197, 0.003])]
X = make_table(1500, *ONE_HOT.T)


@pytest.mark.parametrize("features", [["medical"], ["burns"], ["medical", "cardiac"]])
def test_must_ignore_is_inconclusive_for_unweighted_levels_of_a_used_one_hot(features):
    rules = check_ignored(lambda batch: compute_logit(batch) + batch[:, 3], X, features, **OPTIONS)
    assert {rule.verdict for rule in rules.rules} == {"inconclusive"}
    assert set(rules.rules[0].proxies.features) == set(UNITS) - {features[0]}
    assert "surgical" in rules.failures()[0]


def test_must_ignore_passes_an_unused_one_hot_that_is_named_whole():
    assert check_ignored(compute_logit, X, UNITS, **OPTIONS)
    assert check_ignored(compute_logit, X, ["unit"], groups={"unit": UNITS}, **OPTIONS)


def test_must_use_fails_a_one_hot_without_effect_on_real_rows():
    def predict(batch):
        return compute_logit(batch) + 2 * batch[:, 2:].sum(dim=1)

    options = {"output": "logit", **OPTIONS}
    assert not mindx.check_rules(predict, X, must_use=["medical"], **options)
    assert not mindx.check_rules(predict, X, must_use=["unit"], groups={"unit": UNITS}, **options)


def test_must_ignore_is_inconclusive_for_a_one_hot_in_series():
    levels = np.eye(3)[np.random.default_rng(1).integers(3, size=(600, 5))]
    rules = check_ignored(lambda batch: batch[..., 0].sum(dim=1) - 2, torch.tensor(levels))
    assert rules.rules[0].verdict == "inconclusive"


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_passed_rule_names_a_proxy_only_if_there_is_one(correlation):
    x = make_table(1000, make_noise(1000))
    x[:, 2] = correlation * x[:, 1] + (1 - correlation**2) ** 0.5 * x[:, 2]
    rules = check_ignored(compute_logit, x)
    assert rules
    assert ("predicted from pulse (" in rules.findings()[0]) == (correlation > 0)
    if correlation:
        assert rules.rules[0].proxies.r2 == pytest.approx(0.64, abs=0.06)


def test_unused_feature_passes_among_more_features_than_patients():
    rules = check_ignored(compute_logit, make_noise(300, 2000), ["x7"], feature_names=None)
    assert rules.rules[0].proxies is None
    assert rules


def make_lab_table(fill_value):
    is_missing = make_flag(3000, 0.05)
    x = make_table(3000, np.where(is_missing, fill_value, make_noise(3000)), is_missing)
    return x, {"feature_names": ["creatinine", "pulse", "lactate", "ms.lactate"]}


def test_must_ignore_of_a_variable_includes_its_indicator():
    x, options = make_lab_table(0)
    rules = check_ignored(
        lambda batch: compute_logit(batch) + batch[:, 3], x, ["lactate"], **options
    )
    assert "together with ms.lactate" in rules.failures()[0]
    assert check_ignored(compute_logit, x, ["lactate"], **options)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_invariant_set_leads_with_the_change_when_never_measured(device):
    x, options = make_lab_table(-1)

    def predict(batch):
        return compute_logit(batch) + 0.01 * batch[:, 2] + 0.5 * batch[:, 3]

    split = np.resize(["train", "val", "test"], len(x))
    result = mindx.find_invariant_set(
        predict, x, output="logit", split=split, device=device, **options
    )
    assert set(result.invariant_set) == {"lactate", "ms.lactate"}
    test_rows = x[split == "test"]
    unmeasured = torch.cat([test_rows[:, :2], torch.tensor([-1.0, 1]).expand(1000, 2)], dim=1)
    expected = (predict(unmeasured).sigmoid() - predict(test_rows).sigmoid()).abs().mean()
    assert result.unmeasured_change.mean == pytest.approx(expected.item(), rel=1e-4)
    first, second, *_ = result.findings()
    assert "lactate as never measured" in first
    assert "do not show that they can go unmeasured" in first
    assert "replaced together by their training means" in second


def test_sweep_of_a_group_probes_a_rare_flag_beside_a_large_unit():
    x = make_table(2000, 1000 * make_noise(2000), make_flag(2000, 0.01))
    options = {"feature_names": list("abcd"), "groups": {"lab": ["c", "d"]}}
    rules = check_ignored(lambda batch: compute_logit(batch) + batch[:, 3], x, ["lab"], **options)
    assert rules.rules[0].sweep.affected == 2000
