"""Discrimination and calibration, with bootstrap intervals."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

RESAMPLES = 1000
CALIBRATION_BINS = 10
# Calibration is shared, so no bin may describe just a few patients.
MIN_BIN_STAYS = 20
# A kind of patient that is absent from a sample of n has a frequency of at most this over n.
_UNSEEN_PATIENTS = -math.log(0.025)


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


class Bootstrap:
    """Resamples patients once, so that every model is judged on the same resamples.

    A resample is a row of weights, which lets one sort serve all of them. scikit-learn would
    sort again for each, and takes a hundred times as long.
    """

    def __init__(self, y: NDArray[Any], patients: NDArray[Any]) -> None:
        distinct, patient_of_row = np.unique(patients, return_inverse=True)
        chances = np.full(len(distinct), 1 / len(distinct))
        draws = np.random.default_rng(0).multinomial(len(distinct), chances, size=RESAMPLES)
        self._y, self._patient_count = y.astype(np.float64), len(distinct)
        self._patient_of_row = patient_of_row
        # The first row is the sample itself.
        self._weights = np.vstack([np.ones(len(y)), draws[:, patient_of_row]])

    def metrics(self, risk: Floats) -> dict[str, Estimate | None]:
        """None stands for a figure that is undefined, as AUROC is with one class."""
        draws = self._draws(risk)
        noise = max(np.percentile(draws.pop("ece_noise")[1:], 97.5), _simulate_ece_noise(risk))
        estimates = {name: estimate(values) for name, values in draws.items()}
        # Noise alone adds to a sum of absolute errors, so no resample's would ever come near 0.
        if ece := estimates["ece"]:
            estimates["ece"] = replace(ece, low=float(max(0, ece.value - noise)))
        rare_count = count_rarer_class(self._y, self._patient_of_row)
        if auroc := estimates["auroc"]:
            estimates["auroc"] = widen_auroc(auroc, rare_count)
        for name, count in (("auprc", rare_count), ("brier", self._patient_count)):
            if interval := estimates[name]:
                estimates[name] = widen_interval(interval, count, 0, 1)
        return estimates

    def gain(self, metric: str, risk: Floats, over: Floats) -> Estimate | None:
        """The paired difference between two models."""
        if not (gain := estimate(self._draws(risk)[metric] - self._draws(over)[metric])):
            return None
        count = count_rarer_class(self._y, self._patient_of_row)
        # About one standard deviation of a single patient's contribution.
        margin = (gain.high - gain.low) / 4 * math.sqrt(count)
        return widen_interval(gain, count, gain.low - margin, gain.high + margin)

    def compute_auroc(self, y: NDArray[Any], risk: Floats) -> Estimate | None:
        """The mean AUROC over the columns of `y` and `risk`. A label of NaN is unknown."""
        other, draws, counts = copy(self), [], []
        for labels, column in zip(y.T.astype(np.float64), risk.T, strict=True):
            other._y, other._weights = np.nan_to_num(labels), self._weights * ~np.isnan(labels)
            if count := count_rarer_class(labels, self._patient_of_row):
                draws.append(other._draws(column)["auroc"])
                counts.append(count)
        if not draws:
            return None
        auroc = estimate(np.ma.masked_invalid(draws).mean(axis=0).filled(np.nan))
        return auroc and widen_auroc(auroc, len(counts) * min(counts))

    def _draws(self, risk: Floats) -> dict[str, Floats]:
        if risk.ndim == 2:  # One row a training: their figures are averaged, not their risks.
            each = [self._draws(own) for own in risk]
            return {name: np.mean([own[name] for own in each], axis=0) for name in each[0]}
        order = np.argsort(-risk, kind="stable")
        weights, y, risk = self._weights[:, order], self._y[order], risk[order]
        total = weights.sum(axis=1).clip(min=1)
        ties = np.unique(-risk, return_index=True)[1]
        died = np.add.reduceat(weights * y, ties, axis=1)
        lived = np.add.reduceat(weights, ties, axis=1) - died
        died_above, lived_above = died.cumsum(axis=1), lived.cumsum(axis=1)
        deaths, survivors = died_above[:, -1], lived_above[:, -1]
        precision = died_above / np.maximum(died_above + lived_above, 1)
        excess = np.add.reduceat(weights * (risk - y), _bin_starts(risk), axis=1)
        both = np.where(deaths * survivors > 0, 1, np.nan)
        return {
            "auroc": (lived * (died_above - died / 2)).sum(axis=1) / (both * deaths * survivors),
            "auprc": (died * precision).sum(axis=1) / (both * deaths),
            "brier": weights @ (risk - y) ** 2 / total,
            "ece": np.abs(excess).sum(axis=1) / total,
            "ece_noise": np.abs(excess - excess[0]).sum(axis=1) / total,
        }


def calibration_bins(y: NDArray[Any], risk: Floats) -> tuple[Floats, Floats, Floats]:
    """Mean predicted risk, deaths and stays in bins of equal size; none if stays are too few."""
    if len(y) < MIN_BIN_STAYS:
        return np.empty(0), np.empty(0), np.empty(0)
    order = np.argsort(-risk, kind="stable")
    columns = np.stack([risk[order], y[order], np.ones(len(y))])
    total_risk, deaths, stays = np.add.reduceat(columns, _bin_starts(risk[order]), axis=1)
    return total_risk / stays, deaths, stays


def _bin_starts(falling_risk: Floats) -> NDArray[np.intp]:
    stays = len(falling_risk)
    bins = min(CALIBRATION_BINS, max(1, stays // MIN_BIN_STAYS))
    return np.arange(bins) * stays // bins


def estimate(draws: Floats) -> Estimate | None:
    if np.isnan(draws[0]):
        return None
    low, high = np.nanpercentile(draws[1:], [2.5, 97.5])
    return Estimate(float(draws[0]), float(low), float(high))


def count_rarer_class(y: NDArray[Any], patients: NDArray[Any]) -> int:
    """The number of patients who have the rarer of the labels 0 and 1."""
    return min(len(np.unique(patients[y == label])) for label in (0, 1))


def widen_interval(interval: Estimate, count: int, lowest: float, highest: float) -> Estimate:
    """Allow for a rare patient at `lowest` or `highest` that a sample of `count` patients lacks.

    A bootstrap or t interval is too narrow when a few patients carry the variance. This adds the
    mean and the variance of one more patient on each side. A proportion of 0 or 1 then gets nearly
    the Clopper-Pearson interval, and a large sample's interval hardly changes.
    """

    def compute_margin(end: float, extreme: float) -> float:
        shift = abs(extreme - interval.value) / (count + 1)
        return shift + math.hypot(end - interval.value, (_UNSEEN_PATIENTS - 1) * shift)

    low = max(lowest, interval.value - compute_margin(interval.low, lowest))
    high = min(highest, interval.value + compute_margin(interval.high, highest))
    return Estimate(interval.value, float(low), float(high))


def widen_auroc(auroc: Estimate, rare_count: int) -> Estimate:
    """The rare patient is one whom the model ranks at random, or perfectly."""
    return widen_interval(auroc, rare_count, min(0.5, max(0, 2 * auroc.low - auroc.value)), 1)


def compute_t_interval(terms: Floats, patients: NDArray[Any]) -> Estimate | None:
    """Student's 95% interval of a mean, from each patient's sum. None for a single patient."""
    mean = float(terms.mean())
    sums = np.bincount(np.unique(patients, return_inverse=True)[1], terms - mean)
    if (count := len(sums)) < 2:
        return None
    margin = stdtrit(count - 1, 0.975) * np.sqrt(sums @ sums * count / (count - 1)) / len(terms)
    return Estimate(mean, float(mean - margin), float(mean + margin))


def clustered_interval(
    terms: Floats, patients: NDArray[Any], lowest: float | None = None, highest: float | None = None
) -> Estimate | None:
    """The t interval, widened for a rare patient at either end of the range of `terms`.

    An end that is None is taken to be twice as far from the mean as the most extreme patient.
    """
    if not (interval := compute_t_interval(terms, patients)):
        return None
    patient_indices = np.unique(patients, return_inverse=True)[1]
    deviations = np.bincount(patient_indices, terms - interval.value)
    # A patient moves the mean by the sum of their rows, so this is per average number of rows.
    means = interval.value + deviations * len(deviations) / len(terms)
    if lowest is None:
        lowest = min(interval.low, 2 * means.min() - interval.value)
    if highest is None:
        highest = max(interval.high, 2 * means.max() - interval.value)
    return widen_interval(interval, len(means), lowest, highest)


def _simulate_ece_noise(risk: Floats) -> float:
    """The 97.5th percentile of the calibration error, were `risk` calibrated.

    Resampling underestimates it where bins have few events.
    """
    falling = -np.sort(-np.atleast_2d(risk)[0])
    starts = _bin_starts(falling)
    sizes, expected = np.diff(starts, append=len(falling)), np.add.reduceat(falling, starts)
    rates = (expected / sizes).clip(0, 1)
    events = np.random.default_rng(0).binomial(sizes, rates, (RESAMPLES, len(sizes)))
    return float(np.percentile(np.abs(events - expected).sum(axis=1), 97.5) / len(falling))
