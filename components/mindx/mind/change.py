"""How far a removal moves predictions. Every figure counts each patient once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from mindx.limits import MIN_PATIENTS
from mindx.mind.bounds import compute_lower_bound, compute_patient_means, compute_upper_bound
from mindx.mind.gated import GatedRows
from mindx.models.metrics import Floats


@dataclass(frozen=True)
class Change:
    """Statistics of |f(x) − f(x without the features)|, in the unit of the prediction.

    Attributes:
        patients: The number of patients.
        mean: The mean over patients of each patient's mean.
        lower: A 95% lower bound on `mean`, or None for too few patients.
        upper: A 95% upper bound on `mean`, or None for too few patients.
        p99: The 99th percentile of each patient's largest change.
        largest: The largest change.
        flipped: The fraction of decisions that change, or None if there is no threshold.
    """

    patients: int
    mean: float
    lower: float | None
    upper: float | None
    p99: float
    largest: float
    flipped: float | None


class Removal:
    """The change in each row of `split` when its predictions become `after`.

    Rows with equal `clusters` are dependent. By default those are the rows of one patient.
    """

    def __init__(
        self,
        split: GatedRows,
        after: Tensor,
        threshold: float | None = None,
        clusters: NDArray[Any] | None = None,
    ) -> None:
        self._split = split
        self._clusters = split.patients if clusters is None else clusters
        before = split.predictions
        self._by_output: Floats = split.spec.compute_changes(before, after).double().cpu().numpy()
        self._changes: Floats = self._by_output.max(axis=1)
        flips = split.spec.find_flips(before, after, threshold)
        self._flips = None if flips is None else flips.double().cpu().numpy()

    def compute_sample(self, positions: Any = slice(None)) -> Floats:
        """Independent observations of the change, from the rows at `positions`."""
        return self._average(self._changes, positions)

    def compute_samples_by_output(self) -> list[Floats]:
        """The same for each output, without padded steps."""
        valid_mask = self._split.model.get_output_mask(self._split.rows)
        is_valid = np.ones(self._by_output.shape, bool) if valid_mask is None else valid_mask.cpu()
        pairs = zip(self._by_output.T, np.asarray(is_valid).T, strict=True)
        return [self._average(changes, positions) for changes, positions in pairs]

    def summarize(self, max_change: float, positions: Any = slice(None)) -> Change:
        """Summarize the rows at `positions`. No patient's change can exceed `max_change`."""
        patients, sample = self._split.patients[positions], self.compute_sample(positions)
        largest = pd.Series(self._changes[positions]).groupby(patients).max()
        has_bounds = len(sample) >= MIN_PATIENTS
        flips = None if self._flips is None else self._average(self._flips, positions)
        return Change(
            patients=len(largest),
            mean=float(sample.mean()),
            lower=compute_lower_bound(sample) if has_bounds else None,
            upper=compute_upper_bound(sample, max_change) if has_bounds else None,
            p99=float(largest.quantile(0.99)),
            largest=float(largest.max()),
            flipped=None if flips is None else float(flips.mean()),
        )

    def _average(self, values: Floats, positions: Any) -> Floats:
        patients = self._split.patients[positions]
        first_rows = np.unique(patients, return_index=True)[1]
        patient_means = compute_patient_means(values[positions], patients)
        return compute_patient_means(patient_means, self._clusters[positions][first_rows])


def measure_removal(split: GatedRows, indices: Any, threshold: float | None = None) -> Removal:
    """Replace the features at `indices` by their training means."""
    return Removal(split, split.predict(split.gates(indices)), threshold)
