"""Release rules, and the comparison of two models."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import mindx
from tests.mind.test_invariance import SPLIT, X, linear


def check(model, x=X, output="logit", **options):
    return mindx.check_rules(model, x, output=output, **{"split": SPLIT} | options)


def verdict(model, x=X, **options):
    (rule,) = check(model, x, must_ignore=["x1"], **options).rules
    return rule.verdict


def test_a_trained_leak_fails_and_its_clean_twin_passes():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(400_000, 3))
    died = rng.random(len(x)) < 1 / (1 + np.exp(1 - 2 * x[:, 0]))
    names = ["age", "lactate", "ms.lactate"]

    def audited(missing):
        x[:, 2] = missing
        fit = LogisticRegression().fit(x, died)
        weights, bias = torch.tensor(fit.coef_[0]), fit.intercept_[0]
        rules = {"must_ignore": ["ms.lactate"], "must_use": ["age"], "feature_names": names}
        return check(lambda x: x @ weights + bias, x[: len(SPLIT)], **rules)

    leaky = audited(died ^ (rng.random(len(x)) < 0.1))
    assert not leaky
    assert leaky.failures()[0].startswith(
        "Rule failed: the model must ignore ms.lactate, but it is used"
    )
    assert audited(rng.random(len(x)) < 0.3)


def test_a_rare_large_change_is_not_ignoring():
    def model(x):
        return 2 * x[:, 0] + 0.3 * x[:, 1] * (x[:, 2] > 1.9)

    rules = check(model, must_ignore=["x1"])
    (rule,) = rules.rules
    assert all(change.mean < rules.max_mean for change in rule.changes.values())
    assert (rule.verdict, bool(rules)) == ("used", False)


def test_the_two_removals_must_agree():
    x = X.copy()
    x[:, 1] = x[:, 1] > 0

    def unused_between_real_values(x):
        return x[:, 0] + 4 * x[:, 1] * (1 - x[:, 1])

    rules = check(unused_between_real_values, x, must_use=["x1"])
    (rule,) = rules.rules
    assert (rule.filled.mean > 0.1, rule.swapped.largest, bool(rules)) == (True, 0, False)


def test_values_are_swapped_between_patients_and_not_between_a_patients_rows():
    patients = np.arange(len(X)) // 20
    split = SPLIT[patients]
    (rule,) = check(
        linear(0, 1, 0, 0, 0), X[patients], "value", must_use="x1", split=split, patients=patients
    ).rules
    assert rule.swapped.patients == 75
    assert rule.swapped.mean == pytest.approx(2 / np.sqrt(np.pi), rel=0.2)


def test_what_cannot_be_shown_is_inconclusive():
    model = linear(1, 0, 0, 0, 0)
    assert verdict(model) == "ignored"
    assert verdict(model, X * [1, 0, 1, 1, 1]) == "inconclusive"
    assert verdict(model, X[:40], split=SPLIT[:40]) == "inconclusive"
    assert verdict(linear(1, 0.01, 0, 0, 0)) == "inconclusive"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "at least one"),
        ({"must_use": ["x1"], "must_ignore": ["x1"]}, "none in both"),
        ({"must_use": ["X1"]}, "Did you mean 'x1'"),
        ({"must_use": ["x1"], "tolerance": 5}, "tolerance is a share"),
    ],
)
def test_a_bad_rule_is_named(options, message):
    with pytest.raises(mindx.InputError, match=message):
        check(linear(1, 0, 0, 0, 0), **options)


def test_a_comparison_names_what_was_taken_up_and_what_was_dropped():
    old, new = linear(1, 1, 0, 1, 0), linear(1, 0, 1, 0.5, 0)
    found = mindx.compare_models(old, new, X, output="logit")
    assert (found.started, found.stopped) == (["x2"], ["x1"])
    assert found.old.max_distance == found.new.max_distance


def test_a_feature_that_only_crosses_the_budgets_edge_is_not_confirmed():
    old, new = linear(1, 0.097, 0, 0, 0), linear(1, 0.103, 0, 0, 0)
    edge = 0.0858  # Between the two models' upper bounds for x1.
    found = mindx.compare_models(old, new, X, output="value", split=SPLIT, max_distance=edge)
    assert [(shift.feature, shift.confirmed) for shift in found.shifts] == [("x1", False)]
    assert found.started == []
