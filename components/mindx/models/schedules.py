"""How the learning rate moves, and when training stops."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau


class Schedule(Protocol):
    batch_size: int
    # For this much of a PGD training, attacks take one step. Only its end needs strong ones
    # (Wang et al., 2019).
    weak_attack_share: float

    def start(self, parameters: Iterable[Tensor], batches_per_epoch: int) -> Optimizer: ...
    def after_batch(self) -> None: ...
    def after_epoch(self, val_loss: float) -> None: ...
    @property
    def share_done(self) -> float: ...
    @property
    def finished(self) -> bool: ...


@dataclass
class OneCycle:
    """AdamW for a fixed number of epochs: a short warm-up, then a cosine down to zero."""

    epochs: int = 8
    batch_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 0.3
    weak_attack_share: float = 0.75

    def start(self, parameters: Iterable[Tensor], batches_per_epoch: int) -> Optimizer:
        self._optimizer = AdamW(parameters, weight_decay=self.weight_decay, fused=True)
        self._taken, self._steps = -1, self.epochs * batches_per_epoch
        self.after_batch()
        return self._optimizer

    def after_batch(self) -> None:
        self._taken += 1
        share = (self._taken + 0.5) / self._steps
        factor = min(10 * share, 1) * (1 + math.cos(math.pi * share)) / 2
        self._optimizer.param_groups[0]["lr"] = self.learning_rate * factor

    def after_epoch(self, val_loss: float) -> None:
        """The validation loss picks the weights but does not steer the rate."""

    @property
    def share_done(self) -> float:
        return self._taken / self._steps

    @property
    def finished(self) -> bool:
        return self.share_done >= 1


@dataclass
class PaperSchedule:
    """AMSGrad, halving the rate after 10 epochs without gain and stopping below 5e-6."""

    batch_size: int = 100
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    patience: int = 10
    final_rate: float = 5e-6
    weak_attack_share: float = 0.0

    def start(self, parameters: Iterable[Tensor], batches_per_epoch: int) -> Optimizer:
        optimizer = Adam(
            parameters, lr=self.learning_rate, weight_decay=self.weight_decay, amsgrad=True
        )
        # PyTorch acts on the epoch after `patience` bad ones.
        self._rate = ReduceLROnPlateau(optimizer, factor=0.5, patience=self.patience - 1)
        return optimizer

    def after_batch(self) -> None:
        """The rate is constant within an epoch."""

    def after_epoch(self, val_loss: float) -> None:
        self._rate.step(val_loss)

    @property
    def share_done(self) -> float:
        fallen = math.log(self.learning_rate / self._rate.get_last_lr()[0])
        return min(1, fallen / math.log(self.learning_rate / self.final_rate))

    @property
    def finished(self) -> bool:
        return bool(self._rate.get_last_lr()[0] < self.final_rate)
