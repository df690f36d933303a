"""Captum's attributions of a frozen model, by cell and by feature."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from captum.attr import GradientShap, IntegratedGradients, Saliency
from numpy.typing import NDArray
from torch import Tensor

from mindx.catalogue import EXPLAINERS, entry
from mindx.mind.gated import GatedRows
from mindx.mind.target import Target
from mindx.models.inputs import Inputs
from mindx.models.seeding import seeded
from mindx.realx.units import Units

PATIENTS = 100
_PATH_STEPS, _SHAP_DRAWS = 50, 25


@dataclass(frozen=True)
class Case:
    """What an explainer is given: one batch of rows, and one tensor of cells for each gated input.

    `forward(*cells, *arguments)` is each row's prediction of the class that it was predicted to be.
    """

    forward: Callable[..., Tensor]
    cells: tuple[Tensor, ...]
    arguments: tuple[Tensor, ...]
    train: GatedRows
    seed: int
    path_steps: int


def saliency(case: Case) -> Any:
    return Saliency(case.forward).attribute(
        case.cells, abs=False, additional_forward_args=case.arguments
    )


def integrated_gradients(case: Case) -> Any:
    """From the training mean."""
    centres = case.train.model.centres.values()
    return IntegratedGradients(case.forward).attribute(
        case.cells,
        tuple(centre.expand_as(own) for centre, own in zip(centres, case.cells, strict=True)),
        additional_forward_args=case.arguments,
        n_steps=case.path_steps,
        internal_batch_size=case.train.batch_size,
    )


def gradient_shap(case: Case) -> Any:
    """From training rows."""
    model, found = case.train.model, tuple(torch.zeros_like(own) for own in case.cells)
    with seeded(case.seed, model.model.device), _numpy_seeded(case.seed):
        for _ in range(_SHAP_DRAWS):
            donors = case.train.rows[torch.randint(len(case.train), case.cells[0].shape[:1])]
            starts = tuple(model.closed(key, donors) for key in model.features.cells)
            drawn = GradientShap(case.forward).attribute(
                case.cells, starts, n_samples=1, additional_forward_args=case.arguments
            )
            for total, own in zip(found, drawn, strict=True):
                total += own.detach() / _SHAP_DRAWS
    return found


def attribute(
    target: Target, rows: Tensor, method: str, seed: int = 0, path_steps: int = _PATH_STEPS
) -> Inputs:
    """For one batch of rows, each gated cell's attribution to the class that is predicted."""
    explain = entry("method", method, EXPLAINERS)
    model, keys = target.train.model, list(target.train.model.features.cells)

    def forward(*given: Tensor) -> Tensor:
        *cells, numbers, followed = given
        unpadded = {
            key: model.keep_padding(key, numbers, own) for key, own in zip(keys, cells, strict=True)
        }
        predictions = model.given(numbers, unpadded)
        # A model of categories alone has no gradient at all, and Captum would raise.
        anchor = 0 if predictions.requires_grad else 0 * sum(values.sum() for values in cells)
        return predictions.gather(1, followed[:, None])[:, 0] + anchor

    with torch.no_grad():
        columns = target.train.spec.select_columns(model(rows), rows, model.get_output_mask(rows))
        arguments = rows, columns[:, 0]
    cells = tuple(model.cells(key, rows).requires_grad_() for key in keys)
    found = explain(Case(forward, cells, arguments, target.train, seed, path_steps))
    return {key: own.detach() for key, own in zip(keys, found, strict=True)}


def mean_attribution(
    target: Target, rows: Tensor, method: str, seed: int = 0, path_steps: int = _PATH_STEPS
) -> NDArray[np.float64]:
    """Each feature's mean absolute attribution over its cells in `rows`. NaN if it has none."""
    model = target.train.model
    sums = torch.zeros(2, len(model.features.names), dtype=torch.float64, device=model.model.device)
    for number, places in enumerate(model.passes(rows, target.train.batch_size)):
        part = rows[places]
        for key, own in attribute(target, part, method, seed + number, path_steps).items():
            sums[0] += model.gather(key, part, own.abs())
            sums[1] += model.gather(key, part, torch.ones_like(own))
    return (sums[0] / sums[1]).cpu().numpy()


def unit_attributions(target: Target, rows: Tensor, method: str, units: Units) -> Tensor:
    """(rows, units): the sum of each unit's absolute attributions."""
    parts = enumerate(rows.split(target.train.batch_size))
    return torch.cat(
        [units.total(attribute(target, own, method, n)[0].abs()).cpu() for n, own in parts]
    )


def random_patients(split: GatedRows, count: int, seed: int) -> Tensor:
    """One row each."""
    order = np.random.default_rng(seed).permutation(len(split))
    firsts = np.sort(np.unique(split.patients[order], return_index=True)[1])
    return split.rows[order[firsts[:count]]]


@contextmanager
def _numpy_seeded(seed: int) -> Iterator[None]:
    """Captum draws from NumPy's global state, which is the caller's."""
    state = np.random.get_state()
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        np.random.set_state(state)
