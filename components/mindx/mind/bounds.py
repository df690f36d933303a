"""One-sided confidence bounds and tests for a mean over independent patients.

Changes in predictions are skewed: most are near 0, and a rare one is large. A bound that relies on
the sample's variance is then too low, and is 0 if the sample has no large change. So every bound
that is reported is a betting bound, which assumes nothing about the distribution's shape.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, expit, stdtr

from mindx.models.metrics import Floats

ALPHA = 0.05

_UPPER_BETS = expit(np.linspace(-7, 7, 29))
_LOWER_BETS = np.geomspace(1e-3, 1e3, 29)


def compute_patient_means(values: Floats, patients: NDArray[Any]) -> Floats:
    patient_indices = np.unique(patients, return_inverse=True)[1]
    return np.bincount(patient_indices, values) / np.bincount(patient_indices)


def compute_upper_bound(values: Floats, max_value: float) -> float:
    """A 95% upper bound on the mean of a variable that lies in [0, `max_value`].

    For a bet c in (0, 1), Π(1 − c·x) / (1 − c·μ)ⁿ has expectation 1, so it rarely exceeds
    1 / ALPHA. The bound is the μ at which it does, for the best bet.
    """
    if not (max_value := max(max_value, values.max())):
        return 0.0
    return float(max_value * min(1, _solve_mean(values / max_value, -_UPPER_BETS).min()))


def compute_lower_bound(values: Floats) -> float:
    """A 95% lower bound on the mean of a non-negative variable, by the opposite bet."""
    if not (mean := values.mean()):
        return 0.0
    return float(mean * max(0, _solve_mean(values / mean, _LOWER_BETS).max()))


def compute_proportion_bound(count: int, total: int) -> float:
    """The Clopper-Pearson 95% upper bound on a proportion."""
    return 1.0 if count >= total else float(betaincinv(count + 1, total - count, 1 - ALPHA))


def compute_p_value(values: Floats, limit: float) -> float:
    """The p-value for a mean above `limit`, by a t test with Hall's (1992) correction for skew."""
    residuals, count = values - values.mean(), len(values)
    if not (norm := math.sqrt(residuals @ residuals)):
        return float(values.mean() <= limit)
    t = (values.mean() - limit) * math.sqrt(count * (count - 1)) / norm
    skew = np.sum((residuals / norm) ** 3)
    return float(stdtr(count - 1, -(t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6)))


def adjust_p_values(p_values: Floats) -> Floats:
    """Holm's correction, which bounds the probability of any false rejection."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(adjusted.clip(max=1)[np.argsort(order)])


def round_up(value: float) -> float:
    """Round up to two significant digits, so that an extreme is not one patient's exact value.

    >>> [round_up(value) for value in (0, 0.01234, 17, 301)]
    [0.0, 0.013, 17.0, 310.0]
    """
    if value <= 0:
        return 0.0
    exponent = math.floor(math.log10(value)) - 1
    return float(f"{math.ceil(value / 10**exponent)}e{exponent}")


def _solve_mean(values: Floats, bets: Floats) -> Floats:
    log_wealth = np.array([np.log1p(bet * values).sum() for bet in bets])
    return np.asarray(np.expm1((log_wealth + math.log(ALPHA)) / len(values)) / bets)
