"""`fit_realx`."""

from bisect import bisect_left
from contextlib import nullcontext
from functools import cache
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from mindx import defaults
from mindx.errors import InputError, unknown
from mindx.realx.explainer import Explainer
from mindx.realx.methods import METHOD_NAMES, Method, Sparsity, train_selector
from mindx.realx.parts import (
    MaskedModel,
    Masking,
    NetworkChoice,
    Selector,
    new_masked_model,
    new_selector,
)
from mindx.realx.roles import Role, score_on_test, train_on_everything
from mindx.realx.rows import RowOptions, Rows, open_rows
from mindx.realx.scores import row_terms
from mindx.realx.training import Optimiser, Training, learning, train_masked
from mindx.validation import validate_arguments

_KEEPS_TRIED = 15


@validate_arguments
@learning()
def fit_realx(
    x: Any,
    y: Any = None,
    *,
    keep: float | None = None,
    within: float | None = None,
    penalty: float | None = None,
    method: Method = "realx",
    selector: NetworkChoice = None,
    predictor: NetworkChoice = None,
    masking: Masking = "uniform",
    temperature: float = 0.5,
    training: Training | None = None,
    **options: Unpack[RowOptions],
) -> Explainer:
    """Learn to select, in one pass, the units of each row that carry its prediction.

    Args:
        x: An array, tensor or DataFrame: a table, series, signals or images.
        y: Classes, labels or values. To select what a model reads, give `model` and `output`.
        keep: The share of units to select, on average.
        within: Or keep the fewest whose accuracy is within this share of the full input's.
            0.05 is the default.
        penalty: Or λ, the cost of keeping every unit, in nats.
        method: "realx", or a rival: "basex", "invase" or "l2x".
        selector: Maps rows to one logit a unit.
        predictor: Maps masked rows and their masks to predictions.
        masking: "paper" hides half of the units with zeros, and does not show the mask.
        temperature: Of REBAR. It changes the gradient's variance and not its mean.
        training: Steps, batch size and learning rate.
        options: model, output, pick, task, layout, units, size, feature_names, groups, split,
            patients, seed and device. See docs/realx.md.
    """
    _check_arguments(method, temperature, keep=keep, within=within, penalty=penalty)
    rows, training = open_rows(x, y, **options), training or Training()
    count, for_predictor = len(rows.units), rows.reseeded(Role.PREDICTOR)
    if callable(selector):  # A fault in it is named now, and not after the predictor's training.
        new_selector(rows, selector, None, None).scan(rows.x[:2])
    frozen = full = None
    if method == "realx":
        frozen = new_masked_model(for_predictor, predictor, masking)
        with rows.teacher.open_labeler() if rows.teacher else nullcontext() as labeler:
            train_masked(frozen, for_predictor, Optimiser(frozen, rows, training), labeler=labeler)
        frozen.requires_grad_(False)
    if method == "invase" or (frozen is None and not keep and penalty is None):
        full = train_on_everything(rows, predictor, training)

    @cache
    def fitted(share: float | None) -> tuple[Selector, MaskedModel]:
        top = None
        if share and method == "l2x":
            top = min(max(round(share * count), 1), count - 1)
        own, sparsity = rows.reseeded(Role.SELECTOR), Sparsity(share, penalty)
        choosing = new_selector(own, selector, top, frozen)
        predicting = frozen or new_masked_model(for_predictor, predictor, masking)
        baseline = full if method == "invase" else None
        train_selector(method, choosing, predicting, own, sparsity, training, temperature, baseline)
        return choosing, predicting

    if not keep and penalty is None:
        everything = torch.ones(len(rows.val), count)
        wanted = _quality(frozen or full, rows, everything)  # type: ignore[arg-type]
        wanted -= (within or defaults.WITHIN) * abs(wanted)

        def is_enough(share: float) -> bool:
            choosing, predicting = fitted(share)
            return _quality(predicting, rows, choosing.scan(rows.x, rows.val) > 0) >= wanted

        shares = np.geomspace(max(1 / count, 0.002), 1 - 0.5 / count, _KEEPS_TRIED + 1).tolist()
        keep = shares[bisect_left(shares[:-1], True, key=is_enough)]
    choosing, predicting = fitted(keep)
    kept = choosing.scan(rows.x, rows.test) > 0
    own_score = score_on_test(predicting, rows, kept)
    model_error = None
    if rows.teacher:
        model_error = rows.teacher.compute_model_error(
            rows.x, rows.test, lambda batch: rows.units.expand(choosing.scan(batch) > 0), rows.train
        )
    rates = kept.double().mean(dim=0).tolist()
    return Explainer(method, choosing, predicting, own_score, rates, model_error)


def _check_arguments(method: Method, temperature: float, **sparsity: float | None) -> None:
    if method not in METHOD_NAMES:
        raise unknown("method", str(method), METHOD_NAMES)
    given = {name: own for name, own in sparsity.items() if own is not None}
    if len(given) > 1:
        raise InputError(f"Give one of keep, within and penalty, not {' and '.join(given)}.")
    for name, value in (given | {"temperature": temperature}).items():
        is_share = name in ("keep", "within")
        if not (
            isinstance(value, int | float | np.number) and 0 < value < (1 if is_share else np.inf)
        ):
            rule = "a share between 0 and 1, such as 0.1" if is_share else "a number above 0"
            raise InputError(f"{name} is {rule}, not {value!r}.")
    if method == "l2x" and "penalty" in given:
        raise InputError("L2X keeps a fixed number of units and has no penalty. Give keep.")


def _quality(model: MaskedModel, rows: Rows, kept: Tensor) -> float:
    """On validation rows: R², or accuracy with the classes weighted equally.

    Plain accuracy would let an empty mask pass wherever one class is common.
    """
    outputs, targets = model.scan(rows.x, kept, rows.val), rows.targets[rows.val]
    if rows.task.is_regression:
        return float(np.mean(row_terms(rows.task, outputs, targets).get("r2", 0)))
    prior = rows.targets[rows.train].mean(dim=0).clamp(min=1e-9)
    if rows.task.is_multilabel:
        is_flagged = rows.task.predictions(outputs) > prior
        sides = ((targets, is_flagged), (1 - targets, ~is_flagged))
        recalls = [(truth * guess).sum(dim=0) / truth.sum(dim=0) for truth, guess in sides]
        return torch.stack(recalls).nanmean().item()
    prior, targets = prior[: len(rows.task.classes)], targets[:, : len(rows.task.classes)]
    guesses = (rows.task.predictions(outputs) / prior).argmax(dim=1, keepdim=True)
    recalled = targets * (guesses == torch.arange(len(prior)))
    return (recalled.sum(dim=0) / targets.sum(dim=0)).nanmean().item()
