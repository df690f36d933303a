"""How each method trains its selector: Real-X, and its rivals BASE-X, INVASE and L2X."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import softplus

from mindx.errors import InputError
from mindx.models.seeding import seeded
from mindx.realx.parts import MaskedModel, Selector
from mindx.realx.rebar import rebar, score
from mindx.realx.rows import Rows
from mindx.realx.training import Optimiser, Training, batches

Method = Literal["realx", "basex", "invase", "l2x"]
METHOD_NAMES = {"realx": "Real-X", "basex": "BASE-X", "invase": "INVASE", "l2x": "L2X"}

# Sparsity comes in over this share of the steps. All at once, it could empty the mask for good.
_RAMP, _FIRST_KEEP = 0.15, 2.5
# A fading bonus for doubt keeps Real-X from settling on one mask for every row. Only very
# sparse masks need it in full, and dense ones would lose units that matter.
_DOUBT, _DOUBT_LASTS, _VERY_SPARSE = 0.4, 0.7, 0.04
_L2X_TEMPERATURE = 0.1
_SETTLED_LOGITS = 1 << 23


@dataclass(frozen=True)
class Sparsity:
    """A share of the units to `keep` on average, or else λ, the `penalty` on that share."""

    keep: float | None
    penalty: float | None


def train_selector(
    method: Method,
    selector: Selector,
    predictor: MaskedModel,
    rows: Rows,
    sparsity: Sparsity,
    training: Training,
    temperature: float,
    full: MaskedModel | None,
) -> None:
    """The rivals train `predictor` too. INVASE compares it with `full`, which sees every unit."""
    optimiser = Optimiser(selector, rows, training, share=1 / 3)
    joint, doubt = None, 0.0
    if method == "realx":
        need = min(1, _VERY_SPARSE / (sparsity.keep or 0.5))
        doubt = _DOUBT * need * _information(predictor, rows)
    else:
        joint = Optimiser(predictor, rows, training, share=1 / 3)
    selector.train()
    with seeded(rows.seed, rows.device):
        for share, batch in batches(rows, optimiser, f"train {METHOD_NAMES[method]}"):
            x, targets = rows.batch(batch)
            f = partial(predictor.eval().log_likelihood, x, targets)
            logits, ramp = selector(x), min(1, share / _RAMP)
            if (keep := sparsity.keep) and not selector.top:
                first = min(_FIRST_KEEP * keep, (1 + keep) / 2)
                logits = _at_rate(logits, keep**ramp * first ** (1 - ramp), selector.offset)
            if selector.top:
                gain = f(mask := _relaxed_top(logits, selector.top))
            elif full is not None:
                baseline = full.log_likelihood(x, targets, torch.ones_like(logits))
                gain, mask = _reinforce(logits, f, baseline)
            else:
                gain, mask = rebar(logits, f, temperature)
            if sparsity.penalty:
                gain = gain - ramp * sparsity.penalty * logits.sigmoid().mean(dim=1)
            if doubt and share < _DOUBT_LASTS:
                entropy = (softplus(logits) - logits.sigmoid() * logits).mean(dim=1)
                gain = gain + doubt * (1 - share / _DOUBT_LASTS) * entropy
            optimiser.ascend(gain)
            if joint:
                joint.ascend(predictor.train().log_likelihood(x, targets, mask.detach()))
    _settle(selector, rows, None if selector.top else sparsity.keep)


def _settle(selector: Selector, rows: Rows, keep: float | None) -> None:
    """A rate met by sampled masks is not met by thresholded ones, so the threshold is moved.

    Validation rows alone can be a few patients, whose rate says little of anyone else's.
    """
    seen = torch.cat([rows.train, rows.val])
    stride = math.ceil(len(seen) * len(rows.units) / _SETTLED_LOGITS)
    logits = selector.scan(rows.x, seen[::stride]).flatten()
    if not logits.isfinite().all():
        raise InputError("The selector is no longer finite. Lower the learning rate.")
    if keep:
        hidden = min(math.ceil((1 - keep) * len(logits)), len(logits) - 1)
        below, above = (logits.kthvalue(own).values.item() for own in (hidden, hidden + 1))
        selector.offset.add_((below + above) / 2)


def _information(predictor: MaskedModel, rows: Rows) -> float:
    """The nats that all units add to none, on validation rows."""
    chosen = rows.val[:2048]
    everything = torch.ones(len(chosen), len(rows.units))
    full, empty = (
        rows.task.log_likelihood(predictor.scan(rows.x, own, chosen), rows.targets[chosen])
        for own in (everything, 0 * everything)
    )
    return max(0, (full - empty).mean().item())


def _at_rate(logits: Tensor, rate: float, offset: Tensor) -> Tensor:
    """Shifted so that the batch keeps `rate` on average. `offset` follows the shift.

    The gradient through the shift is the penalty at exactly the right λ, so none is searched.
    """
    with torch.no_grad():
        chance = logits.sigmoid()
        slope = (chance * (1 - chance)).mean() + 1e-6
        shift = ((chance.mean() - rate) / slope).clamp(-1, 1)
        offset += shift
    chance = (shifted := logits - shift).sigmoid()
    slope = (chance * (1 - chance)).mean().detach() + 1e-6
    return shifted - (chance.mean() - chance.mean().detach()) / slope


def _relaxed_top(logits: Tensor, count: int) -> Tensor:
    uniform = torch.rand(len(logits), count, logits.shape[1], device=logits.device)
    gumbel = uniform.clamp_(min=1e-9).log_().neg_().log_().neg_()
    return ((logits[:, None] + gumbel) / _L2X_TEMPERATURE).softmax(dim=2).amax(dim=1)


def _reinforce(
    logits: Tensor, f: Callable[[Tensor], Tensor], baseline: Tensor
) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        mask = logits.sigmoid().bernoulli()
        advantage = f(mask) - baseline
    return advantage * score(logits, mask), mask
