"""Subgroups, the sanity and encoding checks, and the intervals of accuracy figures."""

import numpy as np
import pytest
import torch
from scipy.stats import binomtest, norm

import mindx
from mindx.checks.ranks import compute_rank_agreement
from mindx.models.metrics import Bootstrap, Estimate, clustered_interval
from tests.validity.synthetic import make_table


def find_flagged_subgroups(seed, effect):
    sites = np.random.default_rng(seed).integers(40, size=8000)
    x = make_table(8000, sites == 0, seed=seed)
    result = mindx.find_invariant_set(
        lambda batch: batch[:, 0] + 0.2 * batch[:, 1] * (1 + effect * batch[:, 2]),
        x,
        output="value",
        groups={"main": ["x0", "x2"]},
        max_distance=0.18,  # The true change is 0.16, except at site 0.
        subgroups={"site": sites.astype(str)},
        batch_size=8192,
    )
    assert result.invariant_set == ["x1"]
    return [level for _, _, level in result.used_in_subgroups.index]


def test_subgroups_raise_few_false_alarms_and_find_a_real_one():
    assert sum(bool(find_flagged_subgroups(seed, 0)) for seed in range(20)) <= 1
    assert find_flagged_subgroups(0, 1.5) == ["0"]


def test_invariant_set_explains_when_there_are_too_few_patients():
    result = mindx.find_invariant_set(
        lambda batch: batch[:, 0] - 4, make_table(400), output="logit"
    )
    assert not result.invariant_set
    assert "too few patients" in result.findings()[0]


def test_sanity_verdict_is_that_of_the_worst_layer():
    layers = {"first": [0.1, 0.2, 0.1], "second": [0.1, 0.0, 0.2], "last": [0.97, 0.98, 0.96]}
    check = mindx.SanityCheck({"mine": 0.99}, {"mine": layers})
    assert check.by_layer["verdict"].tolist() == ["passes", "passes", "fails"]
    assert check.verdicts == {"mine": "fails"}
    assert "0.97 for layer last" in check.findings()[0]


def test_rank_agreement_does_not_drop_when_only_ties_are_broken():
    tied = np.array([0.0] * 20 + [0.5, 0.7, 1])
    untied = tied + np.random.default_rng(0).random(23) / 100
    assert compute_rank_agreement(tied, untied) == pytest.approx(1)
    assert compute_rank_agreement(tied, untied[::-1]) < 0.5


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.005, 0.03, "none detected"),
        (0.025, 0.2, "detected"),
        (-0.04, 0.15, "inconclusive"),
        (-0.2, -0.1, "inconclusive"),
    ],
)
def test_encoding_verdict_needs_a_margin(low, high, verdict):
    assert mindx.Encoding(Estimate((low + high) / 2, low, high), 0, 0).verdict == verdict


def test_interval_of_a_perfect_accuracy_is_near_clopper_pearsons():
    interval = clustered_interval(np.ones(200), np.arange(200), 0, 1)
    assert interval.low == pytest.approx(binomtest(200, 200).proportion_ci().low, abs=0.001)


def test_auroc_interval_covers_with_ten_cases():
    rng, y = np.random.default_rng(0), np.arange(110) < 10
    bootstrap, expected = Bootstrap(y, np.arange(110)), norm.cdf(2 / 2**0.5)
    risks = torch.tensor(rng.normal(size=(150, 110)) + 2 * y).sigmoid().numpy()
    intervals = [bootstrap.metrics(risk)["auroc"] for risk in risks]
    assert np.mean([interval.low <= expected <= interval.high for interval in intervals]) >= 0.94
