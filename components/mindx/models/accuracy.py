"""Whether a user's model predicts its labels. Wrongly scaled inputs usually show here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindx.errors import InputError
from mindx.models.metrics import Bootstrap, Estimate, Floats, calibration_bins

# The resamples are held in memory, and more rows would only narrow a narrow interval.
MAX_ROWS = 20_000
MAX_CLASSES = 20


@dataclass(frozen=True)
class Accuracy:
    """For several classes, `auroc` is a mean over classes and calibration is of the likeliest.

    For a value, `auroc` tells labels above their median from the rest, and there are no `bins`.
    Without `has_split` the rows may have trained the model, so this is not test performance.
    """

    rows: int
    auroc: Estimate | None
    mean_predicted: float
    mean_observed: float
    calibration_error: Estimate | None
    bins: list[list[float]]
    has_split: bool = False

    @property
    def is_at_chance(self) -> bool:
        return self.auroc is None or self.auroc.low <= 0.5


def measure_accuracy(
    predictions: Floats, y: NDArray[Any], patients: NDArray[Any], *, is_probability: bool
) -> Accuracy:
    """`predictions` is (rows, k), as a frozen model gives them."""
    rows = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
    predictions, y, classes = predictions[rows], y[rows], max(2, predictions.shape[1])
    if y.dtype.kind not in "biuf" or not np.isfinite(y).all():
        raise InputError("y must be finite numbers.")
    if is_probability and not np.isin(y, range(classes)).all():
        raise InputError(f"The model has {classes} classes, so y must be 0 to {classes - 1}.")
    predicted, observed = predictions[:, -1], y.astype(np.float64)
    if classes > 2:
        predicted, observed = predictions.max(axis=1), 1.0 * (predictions.argmax(axis=1) == y)
    bootstrap = Bootstrap(observed if is_probability else y > np.median(y), patients[rows])
    metrics = bootstrap.metrics(predicted)
    if classes > 2:
        found, counts = np.unique(y.astype(int), return_counts=True)
        commonest = found[np.argsort(-counts)[:MAX_CLASSES]]
        is_class = y[:, None] == commonest
        metrics["auroc"] = bootstrap.compute_auroc(is_class, predictions[:, commonest])
    return Accuracy(
        rows=len(y),
        auroc=metrics["auroc"],
        mean_predicted=float(predicted.mean()),
        mean_observed=float(observed.mean()),
        calibration_error=metrics["ece"] if is_probability else None,
        bins=[own.tolist() for own in calibration_bins(observed, predicted)] * is_probability,
    )


def measure_label_accuracy(
    predictions: Floats, y: NDArray[Any], patients: NDArray[Any], *, is_probability: bool
) -> Accuracy:
    """For separate outputs: `y` has the shape of `predictions`, with NaN for an unknown label.

    Calibration pools the outputs. AUROC is a mean over them, as pooling would reward a model for
    knowing nothing but each output's prevalence.
    """
    rows, columns = np.nonzero(~np.isnan(y))
    if not len(rows):
        raise InputError("y is NaN for every output of the test rows.")
    pooled = measure_accuracy(
        predictions[rows, columns, None],
        y[rows, columns],
        patients[rows],
        is_probability=is_probability,
    )
    sample = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
    columns = np.unique(np.linspace(0, y.shape[1] - 1, MAX_CLASSES).astype(int))
    labels = np.ma.masked_invalid(y[sample][:, columns])
    if not is_probability:
        labels = (labels > np.ma.median(labels, axis=0)).astype(float)
    bootstrap = Bootstrap(np.zeros(len(sample)), patients[sample])
    auroc = bootstrap.compute_auroc(labels.filled(np.nan), predictions[sample][:, columns])
    return replace(pooled, rows=len(sample), auroc=auroc)
