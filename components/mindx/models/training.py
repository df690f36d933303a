"""Trains a binary classifier, regularly or against an attack."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from mindx.models.checkpoints import Checkpoint
from mindx.models.loop import History, Loop
from mindx.models.pgd import Attack
from mindx.models.quick import quickly
from mindx.models.schedules import OneCycle, Schedule
from mindx.models.seeding import seeded

PREDICTION_ROWS = 128

Labelled = tuple[Tensor, Tensor]


def train(
    model: nn.Module,
    training: Labelled,
    validation: Labelled,
    *,
    schedule: Schedule | None = None,
    attack: Attack | None = None,
    seed: int = 0,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train in place, ending in eval mode with the weights of the best validation epoch."""
    device = next(model.parameters()).device
    x, y = training[0].to(device), training[1].to(device, torch.float32)
    schedule = schedule or OneCycle()
    lesson = _Outcomes(x, y, validation, attack, schedule)
    return Loop(model, lesson, schedule, seed, checkpoint).run()


def predict(
    model: nn.Module, x: Tensor, y: Tensor, *, attack: Callable[..., Tensor] | None = None
) -> Tensor:
    """Logits on the CPU. With an attack, each row is first pushed away from its label."""
    device = next(model.eval().parameters()).device
    logits = []
    with seeded(0, device), torch.no_grad():
        for inputs, labels in zip(x.split(PREDICTION_ROWS), y.split(PREDICTION_ROWS), strict=True):
            inputs, labels = inputs.to(device), labels.to(device, torch.float32)
            logits.append(model(attack(model, inputs, labels) if attack else inputs))
    return torch.cat(logits).cpu()


@dataclass(frozen=True, eq=False)
class _Outcomes:
    x: Tensor = field(repr=False)
    y: Tensor = field(repr=False)
    validation: Labelled = field(repr=False)
    attack: Attack | None
    schedule: Schedule

    @property
    def rows(self) -> int:
        return len(self.x)

    @property
    def tensors(self) -> Iterable[Tensor]:
        return self.x, self.y, *self.validation

    def order(self, batches: int) -> Tensor:
        return torch.randperm(self.rows)

    def loss(self, model: nn.Module, rows: Tensor) -> Tensor:
        x, y = self.x[rows], self.y[rows]
        if attack := self.attack:
            if self.schedule.share_done < self.schedule.weak_attack_share:
                attack = replace(attack, steps=1)
            x = attack(model.eval(), x, y, is_rough=True)
        with quickly(model):
            return binary_cross_entropy_with_logits(model.train()(x), y)

    def val_loss(self, model: nn.Module) -> float:
        logits = predict(
            model, *self.validation, attack=self.attack and partial(self.attack, is_rough=True)
        )
        return binary_cross_entropy_with_logits(logits, self.validation[1].cpu().float()).item()
