"""Accuracy, AUROC and log-likelihood, with intervals that count patients and not rows.

Each figure is a mean over rows, or for AUROC nearly so (DeLong et al., 1988). So each has one term
a row, and an interval or a paired difference needs no resampling.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from scipy.stats import rankdata
from torch import Tensor

from mindx.models.metrics import (
    Estimate,
    Floats,
    clustered_interval,
    compute_t_interval,
    widen_auroc,
)
from mindx.models.tasks import Task

_RANGES = {"accuracy": (0, 1), "r2": (None, 1), "error": (0, None)}


@dataclass(frozen=True)
class Score:
    """`kept` is the mean share of units. For a value there are `r2` and the mean absolute `error`.

    With several classes, `auroc` is the mean of each against the rest. `intervals` are 95%.
    """

    kept: float
    log_likelihood: float
    intervals: dict[str, Estimate]
    accuracy: float | None = None
    auroc: float | None = None
    r2: float | None = None
    error: float | None = None


class RowTerms(dict[str, Floats]):
    """`rare_rows` marks the rows of the rarest class, whose number limits AUROC's precision."""

    rare_rows: NDArray[np.bool_]


def row_terms(task: Task, outputs: Tensor, targets: Tensor) -> RowTerms:
    """By figure, the terms whose mean it is. Of a model's probabilities, the likeliest counts."""
    terms = RowTerms(log_likelihood=task.log_likelihood(outputs, targets).double().numpy())
    if task.is_regression:
        truth = targets[:, 0].double().numpy()
        missed, spread = outputs[:, 0].numpy() - truth, np.square(truth - truth.mean())
        terms["error"] = task.spread * np.abs(missed)
        if spread.any():
            ratio = np.mean(missed**2) / spread.mean()
            terms["r2"] = 1 - ratio - (missed**2 - ratio * spread) / spread.mean()
        return terms
    chances = task.predictions(outputs.double()).numpy()
    if task.is_multilabel:
        is_case = targets.numpy() > 0.5
        terms["accuracy"] = ((chances > 0.5) == is_case).mean(axis=1)
    else:
        labels = targets[:, : len(task.classes)].argmax(dim=1).numpy()
        is_case = labels[:, None] == np.arange(len(task.classes))
        terms["accuracy"] = 1.0 * (chances.argmax(axis=1) == labels)
    if len(present := np.flatnonzero(is_case.any(axis=0) & ~is_case.all(axis=0))):
        odds = np.log(chances.clip(1e-300)) - np.log((1 - chances).clip(1e-300))
        # Rounding keeps equal inputs tied, whichever batch they were in.
        each = [_placements(odds[:, own].round(4), is_case[:, own]) for own in present]
        terms["auroc"] = np.mean(each, axis=0)
        is_minority = is_case == (is_case.mean(axis=0) <= 0.5)
        terms.rare_rows = is_minority[:, present[is_minority[:, present].sum(axis=0).argmin()]]
    return terms


def score_of(terms: RowTerms, kept: Tensor, patients: NDArray[Any]) -> Score:
    # Only a density can be above 1.
    ranges = _RANGES | ({"log_likelihood": (None, 0)} if "accuracy" in terms else {})
    found = {
        name: clustered_interval(own, patients, *ranges.get(name, ()))
        for name, own in terms.items()
    }
    if "auroc" in terms and (auroc := compute_t_interval(terms["auroc"], patients)):
        found["auroc"] = widen_auroc(auroc, len(np.unique(patients[terms.rare_rows])))
    return Score(
        kept=kept.count_nonzero().item() / kept.numel(),
        intervals={name: own for name, own in found.items() if own},
        **{name: float(own.mean()) for name, own in terms.items()},
    )


def read_score(stored: Any) -> Score:
    return TypeAdapter(Score).validate_python(stored)


def _placements(risk: Floats, is_case: NDArray[np.bool_]) -> Floats:
    ranks, cases, controls = rankdata(risk), is_case.sum(), (~is_case).sum()
    beaten = (ranks[is_case] - rankdata(risk[is_case])) / controls
    beaten_by = 1 - (ranks[~is_case] - rankdata(risk[~is_case])) / cases
    terms = np.full(len(risk), auroc := beaten.mean())
    terms[is_case] += (beaten - auroc) * len(risk) / cases
    terms[~is_case] += (beaten_by - auroc) * len(risk) / controls
    return terms
