"""Copies of a model with one layer's weights shuffled, and each explainer's scores of them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from mindx.catalogue import EXPLAINERS
from mindx.checks.captum import mean_attribution, random_patients
from mindx.errors import InputError, unknown
from mindx.files import without_nan
from mindx.mind.seeds import fit_seeds
from mindx.mind.target import Target
from mindx.models.frozen import Model
from mindx.progress import progress

UNSHUFFLED = "(unshuffled)"

Explainer = Callable[[Model], ArrayLike]
# By layer and then by explainer, the scores of each refit. None where there are none.
Refits = dict[str, dict[str, list[list[float | None] | None]]]


@dataclass(frozen=True)
class Refit:
    """How the built-in explainers score a model. The budget is always a share."""

    budget: float
    seeds: int
    rows_per_seed: int | None
    sample: int


def weighted_layers(target: Target) -> list[str]:
    """The modules that own a matrix or a kernel. Normalisation layers do not."""
    owner = target.test.model.model.owner
    modules = owner.named_modules() if isinstance(owner, nn.Module) else ()
    found = [name for name, own in modules if any(p.ndim > 1 for p in own.parameters(False))]
    if not found:
        raise InputError(
            "The sanity check shuffles layers, so it needs a torch module that has weights, "
            "and `model` has none."
        )
    return found


def refit_layers(
    target: Target,
    layers: Sequence[str],
    shuffles: int,
    refit: Refit,
    explainers: Mapping[str, Explainer],
) -> Refits:
    """UNSHUFFLED among `layers` gives two fits: the reference, then one seeded as a shuffle is."""
    known = [UNSHUFFLED, *weighted_layers(target)]
    for layer in set(layers).difference(known):
        raise unknown("layer in `layers`", layer, known[1:])
    target.limit(refit.budget, None)  # This refuses a model that is constant as it stands.
    scorers: dict[str, Callable[[Target], ArrayLike | None]] = {"MIND": partial(_mind, refit)}
    scorers |= {method: partial(_captum, refit, method) for method in EXPLAINERS}
    scorers |= {name: partial(_users, own) for name, own in explainers.items()}
    jobs = [(own, n) for own in layers for n in range(2 if own == UNSHUFFLED else shuffles)]
    found: Refits = {layer: {name: [] for name in scorers} for layer in layers}
    with progress("shuffle layers") as done:
        for finished, (layer, number) in enumerate(jobs, start=1):
            if layer == UNSHUFFLED:
                changed = replace(target, seed=target.seed + number)
            else:
                changed = replace(shuffled(target, layer, number), seed=target.seed + 1)
            for name, scorer in scorers.items():
                scores = scorer(changed)
                found[layer][name].append(None if scores is None else without_nan(scores))
            done(finished / len(jobs))
    return found


def shuffled(target: Target, layer: str, number: int) -> Target:
    """The same rows behind a copy of the model, with each tensor of `layer` permuted."""
    gated = target.train.model
    model, embedding = deepcopy((gated.model.model, gated.embedding))
    rng = np.random.default_rng([target.seed, crc32(layer.encode()), number])
    for weight in getattr(model, "__self__", model).get_submodule(layer).parameters(False):  # type: ignore[union-attr]
        order = torch.from_numpy(rng.permutation(weight.numel())).to(weight.device)
        weight.data.copy_(weight.flatten()[order].view_as(weight))
    behind = replace(gated, model=replace(gated.model, model=model), embedding=embedding)
    return target.replace_model(behind)


def _mind(refit: Refit, target: Target) -> ArrayLike | None:
    with suppress(InputError):  # Shuffling can leave a model constant, or not finite.
        limit = target.limit(refit.budget, None)
        return fit_seeds(target, refit.seeds, limit, refit.rows_per_seed).scores.mean(axis=0)  # type: ignore[no-any-return]
    return None


def _captum(refit: Refit, method: str, target: Target) -> ArrayLike:
    rows = random_patients(target.test, refit.sample, target.seed)
    return mean_attribution(target, rows, method, target.seed)


def _users(explainer: Explainer, target: Target) -> ArrayLike:
    scores = explainer(target.model)
    scores = np.asarray(scores.detach().cpu() if isinstance(scores, torch.Tensor) else scores)
    if scores.dtype.kind not in "biuf":
        raise InputError("Each of `explainers` must return an array of scores.")
    return scores
