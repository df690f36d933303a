"""Projected Adam on W1 / budget + λ penalty, with λ steered so that W1 meets the budget."""

import math

import torch
from torch import Tensor

_BETA_1, _BETA_2 = 0.9, 0.99
# log λ follows the slack in the budget. Without the proportional term it oscillates.
_PROPORTIONAL_GAIN, _INTEGRAL_GAIN = 2.0, 0.05


class Descent:
    """Many independent descents over `values` (seeds, n, size), their rate falling as a cosine.

    torch.optim would add over a second of imports to a fit that can take less.
    """

    def __init__(
        self,
        values: Tensor,
        rate: float,
        *,
        steps: int,
        are_gates: bool,
        log_multiplier: float = 1,
    ) -> None:
        self.values = values
        self._rate, self._are_gates = rate, are_gates
        self._mean, self._square = torch.zeros_like(values), torch.zeros_like(values)
        self._integral = values.new_full((*values.shape[:-1], 1), log_multiplier)
        self._taken, self._steps = 0, steps

    def steer(self, spent: Tensor) -> Tensor:
        """λ for the next step, given W1 / budget. Both are (seeds, n, 1)."""
        slack = (1 - spent).clamp_(-1, 1)
        multiplier = (self._integral + _PROPORTIONAL_GAIN * slack).exp_()
        self._integral += _INTEGRAL_GAIN * slack
        return multiplier

    @property
    def decay(self) -> float:
        """The share of the rate that the next step has."""
        return (1 + math.cos(math.pi * self._taken / self._steps)) / 2

    def step(self, gradient: Tensor) -> None:
        decay = self.decay
        self._taken += 1
        self._mean.lerp_(gradient, 1 - _BETA_1)
        self._square.lerp_(gradient.square(), 1 - _BETA_2)
        size = (self._square / (1 - _BETA_2**self._taken)).sqrt_().add_(1e-12).div_(self._rate)
        self.values.addcdiv_(self._mean, size, value=-decay / (1 - _BETA_1**self._taken))
        if self._are_gates:
            self.values.clamp_(0, 1)

    def branch(self, copies: int, *, steps: int) -> "Descent":
        """`copies` descents for each of these, starting from its values and λ."""
        values = self.values.repeat(1, copies, 1)
        branched = Descent(values, self._rate, steps=steps, are_gates=self._are_gates)
        branched._integral = self._integral.repeat(1, copies, 1)
        return branched
