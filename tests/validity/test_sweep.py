"""`must_ignore` and `compare_models` on effects that a mean over test rows misses."""

import math
import re

import numpy as np
import pytest
import torch
from torch import nn

import mindx
from tests.validity.synthetic import (
    NAMES,
    check_ignored,
    compute_logit,
    make_flag,
    make_noise,
    make_table,
)

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def add_effect(log_odds):
    return lambda batch: compute_logit(batch) + log_odds * batch[:, 2]


@pytest.mark.parametrize(("patient_count", "verdict"), [(298, "inconclusive"), (299, "ignored")])
@pytest.mark.parametrize("output", ["logit", "value"])
def test_unused_feature_passes_from_299_patients(patient_count, verdict, output):
    x = make_table(patient_count, np.arange(patient_count) == 5)
    rules = check_ignored(compute_logit, x, output=output)
    assert rules.rules[0].verdict == verdict
    assert bool(rules) or "takes 299 patients" in rules.failures()[0]


@pytest.mark.parametrize("device", DEVICES)
def test_sweep_measures_the_odds_ratio_of_a_rare_flag(device):
    x = make_table(9000, make_flag(9000, 0.001))
    (rule,) = check_ignored(add_effect(math.log(1.595)), x, device=device).rules
    assert (rule.verdict, rule.sweep.effect, rule.sweep.affected) == ("used", 1.6, 9000)


@pytest.mark.parametrize("output", ["logit", "value"])
def test_failure_names_the_settings_that_allow_the_effect(output):
    x = make_table(1500, make_flag(1500, 0.4))
    (failure,) = check_ignored(add_effect(0.3), x, output=output).failures()
    settings = {name: float(value) for name, value in re.findall(r"(\w+)=(\d+\.?\d*)", failure)}
    assert ("max_odds_ratio" if output == "logit" else "max_change") in settings
    assert check_ignored(add_effect(0.3), x, output=output, **settings)


def test_sweep_finds_an_effect_in_five_patients_and_does_not_report_their_count():
    x = make_table(3000, make_flag(3000, 0.5), np.arange(3000) < 5)

    def predict(batch):
        return compute_logit(batch) + 2 * batch[:, 2] * batch[:, 3]

    rules = check_ignored(predict, x, feature_names=[*NAMES, "transplant"])
    assert (rules.rules[0].sweep.affected, bool(rules)) == (5, False)
    assert "Fewer than 11 of the 3,000 patients" in rules.failures()[0]
    assert rules.suppress_small_counts().rules[0].sweep.affected is None


@pytest.mark.parametrize("output", ["logit", "value"])
def test_sweep_finds_an_effect_of_the_single_lowest_value(output):
    x = make_table(1200, make_noise(1200))
    cutoff = x[:, 2].sort().values[:2].mean()

    def predict(batch):
        return compute_logit(batch) + 1.0 * (batch[:, 2] < cutoff)

    assert not any(check_ignored(predict, x, output=output, seed=seed) for seed in range(4))


def test_value_limit_is_not_inflated_by_an_outlier():
    x = make_table(1000, make_flag(1000, 0.003))
    x[0, 0] = 1e5
    assert not check_ignored(add_effect(0.5), x, output="value")


def test_sweep_fails_features_that_only_matter_together():
    x = make_table(1000, *[make_flag(1000, 0.002)] * 4)
    names = ["creatinine", "pulse", "a", "b", "c", "d"]
    rules = check_ignored(
        lambda batch: compute_logit(batch) + 0.05 * batch[:, 2:].sum(dim=1),
        x,
        "abcd",
        feature_names=names,
    )
    assert [rule.verdict for rule in rules.rules] == ["used"] * 4
    assert "together with b, c and d" in rules.failures()[0]


def test_change_is_a_mean_over_patients():
    patients = np.repeat(np.arange(400), np.where(np.arange(400) % 2, 1, 30))
    x = make_table(len(patients), np.where(patients % 4 < 2, 1, -1), patients % 2)
    split = np.array(["train", "val", "test"])[patients // 4 % 3]
    rules = check_ignored(
        lambda batch: batch[:, 0] + batch[:, 2] * batch[:, 3],
        x,
        output="value",
        feature_names=[*NAMES, "is_short"],
        patients=patients,
        split=split,
    )
    assert rules.rules[0].filled.mean == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_left_padded", [False, True])
def test_sweep_finds_a_spike_in_padded_series(is_left_padded, device):
    x = make_noise(600, 10, 3)
    padding = torch.arange(10) >= 2 + torch.arange(600)[:, None] % 9
    padding = padding.flip(1) if is_left_padded else padding
    x[8, 4, 2] = 7
    x[padding] = 99

    def predict(series, weight):
        valid = series.where(series != 99, 0)
        return valid[..., 0].sum(dim=1) + weight * (valid[..., 2].amax(dim=1) > 6)

    options = {"padding": padding, "device": device}
    assert not check_ignored(lambda series: predict(series, 1.0), x, **options)
    assert check_ignored(lambda series: predict(series, 0.0), x, **options)


def test_sweep_sees_an_unlikely_class():
    def predict(batch):
        return torch.stack([batch[:, 0], batch[:, 1], batch[:, 2] - 7], dim=1)

    x = make_table(1000, make_flag(1000, 0.5))
    (rule,) = check_ignored(predict, x, task="multiclass").rules
    assert rule.swapped.p99 < 0.01
    assert (rule.verdict, rule.sweep.effect) == ("used", 2.8)


def test_rule_costs_at_most_40_passes_for_each_feature():
    row_counts = []

    def predict(batch):
        row_counts.append(len(batch))
        return batch[:, :, 0].sum(dim=1)

    x = make_noise(20_000, 3, 3)
    for features in (NAMES[1:2], NAMES[1:]):
        row_counts.clear()
        assert check_ignored(predict, x, features)
        assert sum(row_counts) <= 40 * len(x) * len(features)


class CodeBag(nn.Module):
    def __init__(self, effects, padding_idx):
        super().__init__()
        weights = torch.tensor(effects)[:, None]
        self.embedding = nn.Embedding.from_pretrained(weights, padding_idx=padding_idx)

    def forward(self, codes):
        return self.embedding(codes).sum(dim=(1, 2)) - 2


@pytest.mark.parametrize("device", DEVICES)
def test_token_rules_compare_with_the_tokens_absence(device):
    codes = torch.randint(4, (900, 5), generator=torch.Generator().manual_seed(3))
    codes[:3, 0] = 4
    names = ["pad", "sepsis", "shock", "filler", "rare"]
    options = {"output": "logit", "embedding": "embedding", "feature_names": names}
    options |= {"split": np.resize(["train", "val", "test"], 900), "device": device}
    model = CodeBag([0.0, 1, 1, 0, 0.67], padding_idx=0)  # "rare" equals the mean embedding.
    rules = mindx.check_rules(model, codes, must_ignore=["filler", "rare"], **options)
    assert [rule.verdict for rule in rules.rules] == ["ignored", "used"]
    rules = mindx.check_rules(model, codes, must_use=["filler", "sepsis"], **options)
    assert [rule.holds for rule in rules.rules] == [False, True]


@pytest.mark.parametrize(("effect", "holds"), [(0.0, True), (0.5, False)])
def test_token_group_of_one_category_is_swept_over_its_levels(effect, holds):
    codes = torch.randint(3, (900, 2), generator=torch.Generator().manual_seed(3))
    codes[:, 1] += 3
    rules = check_ignored(
        CodeBag([0.0, 1, 3, 1, 1, 1 + effect], padding_idx=None),
        codes,
        ["race"],
        embedding="embedding",
        feature_names=list("abcdef"),
        groups={"race": list("def")},
    )
    assert bool(rules) == holds


def compare(old, new, x):
    return mindx.compare_models(old, new, x, output="logit", feature_names=NAMES, batch_size=4096)


@pytest.mark.parametrize(("rate", "odds_ratio"), [(0.5, 1.25), (0.004, 8)])
def test_compare_models_finds_started_and_stopped_reliance(rate, odds_ratio):
    x, model = make_table(3000, make_flag(3000, rate)), add_effect(math.log(odds_ratio))
    assert compare(compute_logit, model, x).started == ["extra"]
    assert compare(model, compute_logit, x).stopped == ["extra"]


def test_compare_models_does_not_call_a_smaller_effect_stopped():
    x = make_table(3000, make_flag(3000, 0.5))
    comparison = compare(add_effect(2), add_effect(0.15), x)
    assert (comparison.stopped, comparison.decreased) == ([], ["extra"])
    rare_x = make_table(3000, make_flag(3000, 0.004))
    assert compare(add_effect(0.2), add_effect(2), rare_x).increased == ["extra"]


def test_compare_models_reports_nothing_for_rescaled_weights():
    model, x = add_effect(0.094), make_table(3000, make_flag(3000, 0.5))
    comparison = compare(model, lambda batch: 1.04 * model(batch), x)
    assert not any(shift.confirmed for shift in comparison.shifts)
