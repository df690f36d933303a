"""The 95% bounds, in simulations whose true mean change is known."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import binomtest, ttest_1samp

import mindx
from mindx.mind.bounds import (
    adjust_p_values,
    compute_lower_bound,
    compute_p_value,
    compute_patient_means,
    compute_proportion_bound,
    compute_upper_bound,
)

SIMULATIONS = 1000


# Each draws changes in [0, 1], and has their true mean.
DISTRIBUTIONS = {
    "skewed": (lambda rng: rng.beta(1, 20, 200), 1 / 21),
    "rare tail": (lambda rng: 0.8 * (rng.random(400) < 0.003), 0.0024),
    "tail at the edge of detection": (lambda rng: 1.0 * (rng.random(150) < 0.025), 0.025),
    "rare zero": (lambda rng: 0.4 * (rng.random(80) > 0.01), 0.396),
    "eleven patients": (lambda rng: rng.random(11), 0.5),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_bounds_cover_the_true_mean(name):
    draw_changes, expected = DISTRIBUTIONS[name]
    rng = np.random.default_rng(0)
    samples = [draw_changes(rng) for _ in range(SIMULATIONS)]
    assert np.mean([compute_lower_bound(sample) <= expected for sample in samples]) >= 0.95
    assert np.mean([compute_upper_bound(sample, 1) >= expected for sample in samples]) >= 0.95


def test_bounds_are_within_three_standard_errors_for_a_large_sample():
    sample = np.random.default_rng(0).beta(2, 8, 5000)
    margin = 3 * sample.std() / math.sqrt(len(sample))
    assert sample.mean() - margin < compute_lower_bound(sample) < sample.mean()
    assert sample.mean() < compute_upper_bound(sample, 1) < sample.mean() + margin


@pytest.mark.parametrize(("count", "total"), [(0, 299), (7, 1000), (40, 40)])
def test_proportion_bound_equals_scipys(count, total):
    expected = binomtest(count, total, alternative="less").proportion_ci().high
    assert compute_proportion_bound(count, total) == pytest.approx(expected)


def test_upper_bound_of_no_change_is_the_rule_of_three():
    assert compute_upper_bound(np.zeros(1000), 2) == pytest.approx(2 * 3 / 1000, rel=0.01)


def test_p_value_of_a_symmetric_sample_is_the_t_tests():
    sample = np.linspace(0, 1, 30)
    expected = ttest_1samp(sample, 0.4, alternative="greater").pvalue
    assert compute_p_value(sample, 0.4) == pytest.approx(expected)


def test_adjust_p_values_follows_holm():
    actual = adjust_p_values(np.array([0.01, 0.04, 0.03, 0.005]))
    assert actual == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_compute_patient_means_counts_each_patient_once():
    assert compute_patient_means(np.array([1.0, 0, 0, 3]), np.array(list("abbb"))).tolist() == [
        1,
        1,
    ]


@pytest.mark.parametrize("most_rows", [1, 6])
def test_the_invariant_sets_bound_covers_its_true_change(most_rows):
    """Through the whole search, so that choosing the set cannot bias the bound unseen."""
    weights, rng, covered = np.array([3, 1, 0.2, 0.1]), np.random.default_rng(1), 0
    for seed in range(300):
        patients = np.repeat(np.arange(400), rng.integers(1, most_rows + 1, size=400))
        x = 0.9 * rng.normal(size=(400, 4))[patients] + 0.19**0.5 * rng.normal(
            size=(len(patients), 4)
        )
        split = np.array(["train", "val", "test", "test"])[patients % 4]
        found = mindx.find_invariant_set(
            lambda x: x @ torch.from_numpy(weights),
            x,
            output="value",
            split=split,
            patients=patients,
            seed=seed,
            batch_size=4096,
        )
        # The change is the size of a normal variable, which has a closed form.
        removed = weights * [f"x{number}" in found.invariant_set for number in range(4)]
        shift, spread = removed @ x[split == "train"].mean(axis=0), np.linalg.norm(removed)
        truth = spread * math.sqrt(2 / math.pi) * math.exp(-((shift / spread) ** 2) / 2)
        covered += truth + shift * math.erf(shift / spread / 2**0.5) <= found.change.upper
    assert covered >= 0.95 * 300


def test_change_has_no_bounds_for_ten_patients():
    x = np.random.default_rng(0).normal(size=(700, 2))
    patients = np.arange(700) % 70
    split = np.repeat(["train", "val", "test"], [40, 20, 10])[patients]
    change = mindx.find_invariant_set(
        lambda batch: batch[:, 0], x, output="value", split=split, patients=patients
    ).change
    assert (change.patients, change.lower, change.upper) == (10, None, None)
