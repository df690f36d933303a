"""What is predicted: classes or a value, from labels or from a model."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid, one_hot, pad, softplus

from mindx.errors import InputError, unknown
from mindx.limits import MAX_CLASSES

TaskName = Literal["classification", "regression"]

_OBVIOUS_CLASSES = 20
_LEAST_SPREAD = 0.02


@dataclass(frozen=True)
class Task:
    """Targets are (rows, classes) of probabilities, or with no classes (rows, 1) standardised.

    For a value, a network gives a centre and, if it has a second output, a spread. They are those
    of Student's t with 4 degrees of freedom. A Gaussian punishes a confident miss so hard that
    selectors learn to hide the very feature that makes a patient extreme.

    The targets end with `label_count` independent probabilities. Two logits that may be classes or
    labels have both kinds, and are fitted under both readings.
    """

    classes: list[Any]
    mean: float = 0.0
    spread: float = 1.0
    label_count: int = 0

    @property
    def is_regression(self) -> bool:
        return not self.classes and not self.label_count

    @property
    def is_multilabel(self) -> bool:
        return not self.classes and self.label_count > 0

    @property
    def outputs(self) -> int:
        return len(self.classes) or self.label_count or 2

    def targets(self, y: Any, rows: int) -> Tensor:
        if self.is_multilabel:
            return as_label_matrix(y, rows, self.label_count)
        labels = as_labels(y, rows)
        if self.is_regression:
            return torch.tensor((labels.astype(float) - self.mean) / self.spread).float()[:, None]
        known = pd.Index(self.classes, dtype=object)
        numbers = known.get_indexer(pd.Index(labels, dtype=object))
        if strays := np.sum(numbers < 0):
            raise InputError(f"y has a class that the fit did not have, in {strays:,} rows.")
        return one_hot(torch.tensor(numbers), len(known)).float()

    def log_likelihood(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Each row's, in nats, and for a value in its own unit."""
        if not self.is_regression:
            return self._compute_discrete_log_likelihood(self._logits(outputs), targets)
        spread = softplus(pad(outputs, (0, 1))[..., 1]) + _LEAST_SPREAD
        error = (outputs[..., 0] - targets[..., 0]) / spread
        return math.log(3 / 8 / self.spread) - spread.log() - 2.5 * (error.square() / 4).log1p()

    def predictions(self, outputs: Tensor) -> Tensor:
        """Probabilities (rows, classes or labels), or values (rows,)."""
        if self.is_multilabel:
            return outputs.sigmoid()
        if self.classes:
            return self._logits(outputs).softmax(dim=-1)
        return self.mean + self.spread * outputs[..., 0]

    def _logits(self, outputs: Tensor) -> Tensor:
        return pad(outputs, (1, 0)) if self.classes and outputs.shape[-1] == 1 else outputs

    def _compute_discrete_log_likelihood(self, logits: Tensor, targets: Tensor) -> Tensor:
        classes, labels = targets[..., : len(self.classes)], targets[..., len(self.classes) :]
        terms = [(logits.log_softmax(dim=-1) * classes).sum(dim=-1)] if self.classes else []
        if labels.shape[-1]:
            by_label = labels * logsigmoid(logits) + (1 - labels) * logsigmoid(-logits)
            terms.append(by_label.mean(dim=-1))
        return terms[0] if len(terms) == 1 else terms[0] + terms[1]


def as_label_matrix(y: Any, row_count: int, label_count: int | None = None) -> Tensor:
    """Independent binary labels, as floats of shape (rows, labels)."""
    labels = np.asarray(y.detach().cpu() if isinstance(y, Tensor) else y)
    has_shape = labels.ndim == 2 and labels.shape == (row_count, label_count or labels.shape[1])
    if not has_shape or not np.isin(labels, (0, 1)).all():
        raise InputError(
            f"For this `task`, y must be 0s and 1s of shape ({row_count}, "
            f"{label_count or 'labels'}); its shape is {labels.shape}."
        )
    return torch.from_numpy(labels.astype(np.float32))


def as_labels(y: Any, rows: int) -> NDArray[Any]:
    labels = np.asarray(y.detach().cpu() if isinstance(y, Tensor) else y)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"y has shape {labels.shape}, but x has {rows:,} rows.")
    labels = pd.Series(labels.reshape(-1)).infer_objects()
    if missing := (labels.isna() | labels.isin([np.inf, -np.inf])).sum():
        raise InputError(f"y is missing or infinite in {missing:,} rows. Leave those rows out.")
    return np.asarray(labels.astype(int) if labels.dtype == bool else labels)


def task_of(labels: NDArray[Any], train: Any, name: TaskName | None) -> Task:
    if name not in (None, "classification", "regression"):
        raise unknown("task", str(name), ("classification", "regression"))
    distinct, is_text = np.unique(labels), labels.dtype.kind not in "iuf"
    if len(np.unique(labels[train])) < 2:
        raise InputError("y is the same in every training row, so there is nothing to learn.")
    if name is None and not is_text and len(distinct) > 2:
        counts_up = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
        if (distinct % 1).any():
            name = "regression"
        elif not counts_up or len(distinct) > _OBVIOUS_CLASSES:
            raise InputError(
                f"y has {len(distinct):,} different whole numbers, which could be classes or "
                "measurements. Set task to 'classification' or 'regression'."
            )
    if name == "regression":
        if is_text:
            raise InputError("y must be numbers for a regression.")
        return Task([], float(labels[train].mean()), float(labels[train].std()))
    if len(distinct) > MAX_CLASSES:
        raise InputError(f"y has {len(distinct):,} classes, and the limit is {MAX_CLASSES:,}.")
    return Task(distinct.tolist())
