"""Madry's L∞ attack by projected gradient descent."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mindx.models.fixed import FixedWeights
from mindx.models.quick import allows_bfloat16, bfloat16


@dataclass(frozen=True)
class Attack:
    """Moves every cell of the input by up to `epsilon`, in `steps` signed gradient steps."""

    epsilon: float
    steps: int

    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, *, is_rough: bool = False) -> Tensor:
        """The attacked inputs. `model` gives a logit a row and should be in eval mode.

        A rough attack is as precise as a training pass: only the gradient's sign is used.
        """
        # The loss rises with this margin, whose gradient does not vanish on confident rows.
        wrong_way = 1 - 2 * y
        # Madry's step: long enough to cross the ball from any random start.
        stride = 2.5 * self.epsilon / self.steps
        shift = torch.empty_like(x).uniform_(-self.epsilon, self.epsilon)
        with torch.enable_grad(), FixedWeights(), bfloat16(is_rough and allows_bfloat16(model)):
            for _ in range(self.steps):
                attacked = (x + shift).requires_grad_()
                (gradient,) = torch.autograd.grad(model(attacked) @ wrong_way, attacked)
                shift.add_(gradient.sign_(), alpha=stride).clamp_(-self.epsilon, self.epsilon)
        return x + shift
