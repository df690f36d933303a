"""The paper's own recipe: a cosine penalty, a learned bias and its schedule, one seed at a time."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mindx.errors import InputError
from mindx.mind.arguments import seed_numbers
from mindx.mind.gated import GatedRows
from mindx.mind.paper_forms import form_of
from mindx.mind.seeds import SeedFits
from mindx.mind.solver import TRACE_POINTS, Measures
from mindx.mind.target import Target
from mindx.models.schedules import PaperSchedule
from mindx.progress import progress

PAPER_DISTANCE = 0.05
_FIRST_WEIGHT, _WEIGHT_FACTOR, _WEIGHT_TRIALS = 0.1, 4.0, 6


@dataclass(frozen=True)
class PaperRecipe:
    """`weight` is λ. Without one, seed 0 is refitted until W1 and the cosine meet their limits."""

    weight: float | None = None
    weight_decay: float = 0.0
    max_cosine: float = 0.5

    def __post_init__(self) -> None:
        if not (self.weight is None or self.weight > 0) or not self.weight_decay >= 0:
            raise InputError("weight must be above 0, and weight_decay at least 0.")


class _Fit(NamedTuple):
    """`distance` and the penalty, a cosine, are on validation rows."""

    distance: float
    measures: Measures
    epochs: list[tuple[float, float]]


def fit_paper_seeds(
    target: Target, seeds: int | Sequence[int], limit: float, recipe: PaperRecipe
) -> SeedFits:
    @cache
    def fit(number: int, weight: float) -> _Fit:
        return _fit(target, number, weight, recipe.weight_decay, limit)

    target.train.model.require_gradients("recipe='paper'")
    numbers, weight = seed_numbers(seeds), recipe.weight or _FIRST_WEIGHT
    too_low, too_high = 0.0, math.inf
    for _ in range(0 if recipe.weight or form_of(target).stops_at_limit else _WEIGHT_TRIALS):
        if (pilot := fit(0, weight)).distance > limit:
            too_high = weight
        else:
            too_low = weight
            if pilot.measures.penalty <= recipe.max_cosine:
                break
        stride = weight * _WEIGHT_FACTOR ** (1 if too_low else -1)
        weight = math.sqrt(too_low * too_high) if too_low and too_high < math.inf else stride
    weight = too_low or weight
    fits = [fit(number, weight) for number in numbers]
    traces = [np.array(own.epochs) / [limit, 1] for own in fits]
    return SeedFits.of(
        numbers,
        [own.measures for own in fits],
        [own.distance for own in fits],
        np.stack([own[np.linspace(0, len(own) - 1, TRACE_POINTS).astype(int)] for own in traces]),
        limit,
        weight,
    )


def _fit(target: Target, number: int, weight: float, weight_decay: float, limit: float) -> _Fit:
    rng, train = np.random.default_rng([target.seed, number]), target.train
    form = form_of(target)(target, rng)

    def totals(split: GatedRows, part: Tensor) -> Tensor:
        """W1 and the penalty, summed over some rows."""
        rows = split.rows[part]
        cells = form(rows, x := split.model.cells(form.key, rows))
        after = split.model.given(rows, {form.key: cells})
        distances = split.spec.compute_distances(split.predictions[part], after)
        return torch.stack([distances.sum(), form.penalty(x, cells)])

    @torch.no_grad()
    def means(split: GatedRows) -> tuple[float, float]:
        form.eval()
        parts = torch.arange(len(split)).split(split.batch_size)
        distance, cosine = torch.stack([totals(split, part) for part in parts]).sum(dim=0).tolist()
        return distance / len(split), cosine / len(split)

    schedule, epochs, best = PaperSchedule(weight_decay=weight_decay), [], math.inf
    optimizer = schedule.start(parameters := list(form.parameters()), 0)
    with progress(f"fit seed {number} with λ = {weight:.3g}") as done:
        while not schedule.finished:
            form.train()
            for batch in torch.from_numpy(rng.permutation(len(train))).split(schedule.batch_size):
                optimizer.zero_grad()
                for part in batch.split(train.batch_size):
                    distance, cosine = totals(train, part) / len(batch)
                    (distance + weight * form.scale * cosine).backward(inputs=parameters)
                optimizer.step()
                form.project()
            epochs.append(means(target.val))
            # The schedule judges a gain as a share of the loss, so that must stay positive.
            loss = epochs[-1][0] + weight * form.scale * (1 + epochs[-1][1])
            if not math.isfinite(loss):
                raise InputError("The model is not finite for some transformed inputs.")
            if form.stops_at_limit and epochs[-1][0] > limit and best < math.inf:
                break
            if loss < best:
                best, reached, kept = loss, epochs[-1], deepcopy(form.state_dict())
            schedule.after_epoch(loss)
            done(schedule.share_done)
    form.load_state_dict(kept)
    return _Fit(reached[0], Measures(form.scores(), reached[1], means(target.test)[0]), epochs)
