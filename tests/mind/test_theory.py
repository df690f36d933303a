"""The solver against closed forms.

For Gaussian x and f = β·x, W1 is √(2/π) times the root of the squared distance. The gates that
solve Theorem 2 for some λ therefore solve `fit_mind` at the W1 that those gates cause.
"""

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear

import mindx

ROWS = 40_000
SPLIT = np.repeat(["train", "val", "test"], [20_000, 10_000, 10_000])


def gaussian(covariance):
    mean = np.zeros(len(covariance))
    return np.random.default_rng(0).multivariate_normal(mean, covariance, ROWS)


def scores(model, x, **options):
    options = {"seeds": 5, "split": SPLIT, "batch_size": 4096, "output": "value"} | options
    return mindx.fit_mind(model, x, **options).scores["score"].to_numpy()


def scores_at_the_distance_of(gates, beta, x):
    distance = np.abs(x[SPLIT == "val"] @ (beta * (1 - gates))).mean()
    return scores(lambda x: x @ torch.from_numpy(beta), x, max_distance=distance / 0.99)


@pytest.mark.parametrize(
    ("bound", "closes"), [(0.0, True), (0.05, True), (0.2, True), (1.5, False)]
)
def test_theorem_1_a_gate_closes_where_the_slope_is_below_lambda(bound, closes):
    def model(x):
        return 2 * x[:, 0] + torch.tanh(2 * x[:, 1]) + bound * torch.sin(x[:, 2])

    x = torch.from_numpy(gaussian(np.eye(3)))
    gates = torch.tensor(scores(model, x, budget=0.3), requires_grad=True)
    # The λ of this budget: at a gate strictly inside (0, 1), the penalty's slope cancels W1's.
    (slopes,) = torch.autograd.grad((model(gates * x) - model(x)).abs().mean(), gates)
    assert 0.05 < gates[0] < 0.95
    multiplier = -slopes[0] / x[:, 0].square().mean()
    premise = multiplier >= bound * x[:, 2].abs().sum() / x[:, 2].square().sum()
    assert premise == closes
    assert gates[2] < 0.005 if closes else gates[2] > 0.3


@pytest.mark.parametrize("multiplier", [0.05, 0.5, 1.5])
def test_theorem_2_for_uncorrelated_features(multiplier):
    beta = np.array([3, -2, 1, 0.7, 0.3, 0.1])
    expected = np.clip(1 - multiplier / (2 * beta**2), 0, 1)
    found = scores_at_the_distance_of(expected, beta, gaussian(np.eye(6)))
    np.testing.assert_allclose(found, expected, atol=0.03)


def test_theorem_2_for_correlated_features_is_bounded_least_squares_not_a_clamp():
    beta, multiplier = np.array([1.5, -0.3, 1, 0.8]), 0.25
    covariance = np.eye(4)
    covariance[0, 1] = covariance[1, 0] = 0.9
    covariance[2, 3] = covariance[3, 2] = 0.4
    quadratic = np.diag(beta) @ covariance @ np.diag(beta)
    free = 1 - multiplier / 2 * np.linalg.solve(quadratic, np.diag(covariance))
    root = np.linalg.cholesky(quadratic).T
    expected = lsq_linear(root, root @ free, bounds=(0, 1)).x

    found = scores_at_the_distance_of(expected, beta, gaussian(covariance))
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert np.abs(found - free.clip(0, 1)).max() > 0.1


def test_rescaling_a_feature_and_the_model_to_match_leaves_scores_alone():
    def model(x):
        return x[:, 0] * x[:, 1] + torch.tanh(x[:, 2]) + 0.5 * x[:, 3]

    x = torch.from_numpy(gaussian(np.eye(4))).float()
    scale, shift = torch.tensor([1000, 1, -0.001, 1]), torch.tensor([5000, 0, 0, -40])
    original = scores(model, x, output="logit", budget=0.25)
    rescaled = scores(
        lambda x: model((x - shift) / scale), x * scale + shift, output="logit", budget=0.25
    )
    assert np.ptp(original) > 0.2
    np.testing.assert_allclose(rescaled, original, atol=1e-3)


def test_the_unit_of_a_regression_does_not_matter():
    x, beta = gaussian(np.eye(3)), torch.tensor([2, 1, 0.2], dtype=torch.float64)
    hours, seconds = (scores(lambda x, k=k: k * x @ beta, x) for k in (1e-4, 3600))
    np.testing.assert_allclose(hours, seconds, atol=1e-3)
