"""Trains a masked model: Eval-X's evaluator, Real-X's predictor, and those of the checks."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mindx.errors import InputError, memory_advice
from mindx.mind.arguments import whole_number
from mindx.models.schedules import OneCycle
from mindx.models.seeding import seeded
from mindx.progress import progress
from mindx.realx.networks import is_dense
from mindx.realx.parts import MaskedModel, Part, Selector
from mindx.realx.rows import Rows
from mindx.realx.teacher import Labeler

_CHECKS, _CHECKED_ROWS = 20, 4096
_FEWEST_STEPS = 1000
_PRETRAINED_RATE, _OWN_RATE = 2e-4, 3e-3


class _Usual(NamedTuple):
    batch_size: int
    epochs: int
    most_steps: int
    rate: float
    selector_slower: float = 3


_USUAL = {
    "table": _Usual(256, 150, 8000, 3e-3),
    "series": _Usual(64, 24, 3000, 1e-2, selector_slower=1),
    "signal": _Usual(64, 30, 3000, 3e-3),
    "image": _Usual(32, 30, 6000, 3e-3),
}


@dataclass(frozen=True)
class Training:
    """Of a predictor or an evaluator. What is None follows from the data.

    A selector takes a third of the steps and, except on series, a third of the rate.
    """

    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise InputError(f"learning_rate must be above 0, not {self.learning_rate!r}.")


class Optimiser:
    """AdamW over one cycle, for one network. An easier job takes a `share` of the usual steps."""

    def __init__(self, part: Part, rows: Rows, training: Training, share: float = 1) -> None:
        usual = _USUAL["table" if is_dense(rows.units) else rows.units.layout]
        self.batch_size = training.batch_size or usual.batch_size
        by_rows = max(usual.epochs * len(rows.train) // self.batch_size, _FEWEST_STEPS)
        self.steps = math.ceil(share * (training.steps or min(by_rows, usual.most_steps)))
        usual_rate = usual.rate if part.described is None else _OWN_RATE
        if isinstance(part.described, dict):
            usual_rate = _PRETRAINED_RATE
        slower = usual.selector_slower if isinstance(part, Selector) else 1
        rate = (training.learning_rate or usual_rate) / slower
        self._parameters = [own for own in part.parameters() if own.requires_grad]
        self._schedule = OneCycle(1, self.batch_size, rate, weight_decay=0.1)
        self._optimizer = self._schedule.start(self._parameters, self.steps)

    def ascend(self, gain: Tensor) -> None:
        self._optimizer.zero_grad()
        (-gain.mean()).backward(inputs=self._parameters)
        nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        self._optimizer.step()
        self._schedule.after_batch()


class PaperOptimiser(Optimiser):
    """The authors' settings for MNIST: 500 epochs of Adam at 1e-4, with an L2 penalty of 1e-3."""

    def __init__(self, part: Part, rows: Rows, training: Training) -> None:
        self.batch_size = training.batch_size or 1000
        self.steps = training.steps or 500 * max(1, len(rows.train) // self.batch_size)
        kernels, others = ([p for p in part.parameters() if (p.ndim > 1) == own] for own in (1, 0))
        groups: list[dict[str, Any]] = [
            {"params": kernels, "weight_decay": 2e-3},
            {"params": others},
        ]
        self._optimizer = torch.optim.Adam(groups, training.learning_rate or 1e-4, fused=True)

    def ascend(self, gain: Tensor) -> None:
        self._optimizer.zero_grad()
        (-gain.mean()).backward()
        self._optimizer.step()


@contextmanager
def learning() -> Iterator[None]:
    """Around a whole fit, whose caller may have turned gradients off."""
    advice = memory_advice("Training's batch_size (in a study, realx.batch_size)")
    with advice, torch.inference_mode(False), torch.enable_grad():
        yield


def batches(rows: Rows, optimiser: Optimiser, label: str) -> Iterator[tuple[float, Tensor]]:
    """The share of the training that each batch completes, and its rows."""
    with progress(label) as done:
        for number, batch in enumerate(
            islice(rows.shuffled(optimiser.batch_size), optimiser.steps)
        ):
            yield (number + 1) / optimiser.steps, batch
            done((number + 1) / optimiser.steps)


def train_masked(
    model: MaskedModel,
    rows: Rows,
    optimiser: Optimiser,
    masks: Callable[[Tensor], Tensor] | None = None,
    label: str = "train on random masks",
    labeler: Labeler | None = None,
) -> MaskedModel:
    """Ends with the weights that did best on validation rows. `masks` are by row, or random.

    With a `labeler`, the targets are its own for the masked rows, filled from random training rows.
    """
    mean_target = rows.targets[rows.train].mean(dim=0).to(rows.device)

    def load_batch(indices: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        x, targets = rows.batch(indices)
        if labeler is None:
            return x, targets
        donors, donor_targets = rows.batch(rows.train[torch.randint(len(rows.train), (len(x),))])
        kept = kept.to(rows.device)
        targets = labeler(x, rows.units.expand(kept), donors)
        if rows.task.is_regression:  # Its predicted spread has to match the donors' noise.
            return x, targets
        # A control variate: the donor's own prediction is most of a sparse mask's noise.
        hidden_fraction = 1 - kept.float().mean(dim=1, keepdim=True)
        return x, targets - hidden_fraction * (donor_targets - mean_target)

    masks = masks or (lambda chosen: model.random_masks(len(chosen)))
    with seeded(rows.seed, rows.device):
        # Few validation rows are each seen under several masks.
        repeats = min(4, math.ceil(_CHECKED_ROWS / len(rows.val)))
        checked = rows.val[torch.randperm(len(rows.val))[:_CHECKED_ROWS]].repeat(repeats)
        checked_masks, checks, best = masks(checked), 0, (-math.inf, model.state_dict())
        checked_targets = rows.targets[checked]
        if labeler:
            size = optimiser.batch_size
            pairs = zip(checked.split(size), checked_masks.split(size), strict=True)
            checked_targets = torch.cat([load_batch(*pair)[1].cpu() for pair in pairs])
        for share, batch in batches(rows, optimiser, label):
            kept = masks(batch).to(rows.device)
            optimiser.ascend(model.train().log_likelihood(*load_batch(batch, kept), kept))
            if share * _CHECKS >= checks + 1:
                checks, outputs = int(share * _CHECKS), model.scan(rows.x, checked_masks, checked)
                reached = rows.task.log_likelihood(outputs, checked_targets).mean().item()
                if not math.isfinite(reached):
                    raise InputError("The loss is no longer finite. Lower the learning rate.")
                if reached > best[0]:
                    best = reached, deepcopy(model.state_dict())
    model.load_state_dict(best[1])
    return model.eval()
