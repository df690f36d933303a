"""The residual transformation as the solver's problem: minimise the mean correlation of x and T(x).

T(x) = x + conv([relu(x), relu(−x)]) is the paper's network with all but its last convolution held
fixed. That takes an eighth of the arithmetic, and learning the rest too reached no lower ρ.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from mindx.mind.descent import Descent
from mindx.mind.gated import GatedRows
from mindx.mind.series import KERNEL, StandardSeries, correlation
from mindx.mind.shampoo import Shampoo
from mindx.mind.solver import TRACE_POINTS, Measures
from mindx.mind.target import Target

# A feature's path to itself acts as a gate. The other weights are many, and their noise adds up.
_OWN_RATE, _RATE_TIMES_CHANNELS, _MOST_RATE = 0.025, 0.16, 0.004
# Without it, noise in directions that the model ignores would drown every feature, used or not.
_WEIGHT_DECAY = 0.03
# ρ is blind to scale, so nothing would lead a feature through 0 to the other sign. A floor under
# the variance of T(x) does, and falls away as the fit goes on.
_FIRST_FLOOR, _LAST_FLOOR = 3.0, 1e-2
_FIRST_LOG_MULTIPLIER, _SMOOTHING = 2.5, 0.25
# Scaling the change up to the budget keeps every sign. Scaling it down would not.
_AIM = 0.85
_ROWS_PER_ROUND = 16


class ResidualProblem:
    """Weights are (channels, KERNEL, 2 × channels) a seed. A Descent adds to the own paths."""

    stops: Sequence[float] = (0, 1, 2)

    def __init__(self, target: Target, rows_per_seed: int) -> None:
        self.rounds = TRACE_POINTS * math.ceil(rows_per_seed / (TRACE_POINTS * _ROWS_PER_ROUND))
        self._target, self._series = target, StandardSeries(target.train.model)
        self._shape = (self._series.channels, KERNEL, 2 * self._series.channels)

    def numbers_held(self, rows_per_seed: int) -> int:
        cells = self._target.train.model.inputs[self._series.key][0].numel()
        return 12 * math.prod(self._shape) + 16 * cells * _ROWS_PER_ROUND

    def start(self, generators: Sequence[np.random.Generator], rows: int) -> Descent:
        self._weights = self._target.train.gates().new_zeros(len(generators), *self._shape)
        self._round, self._shampoo = 0, Shampoo(self._weights)
        self._spent = self._weights.new_ones(len(generators), 1, 1)
        own, first = _own_paths(self._weights).flatten(1)[:, None], _FIRST_LOG_MULTIPLIER
        return Descent(
            own.clone(), _OWN_RATE, steps=self.rounds, are_gates=False, log_multiplier=first
        )

    def advance(self, descent: Descent, rows: Tensor, scale: Tensor) -> Tensor:
        weights, train = self._joined(descent).requires_grad_(), self._target.train
        cells, means = self._series.changed(train.rows[rows.flatten()], partial(_filter, weights))
        moved, pull = train.cell_gradients(self._series.key, cells, rows.flatten())
        spent = (moved.view_as(scale) * scale).mean(dim=1)
        self._round += 1
        floor = _FIRST_FLOOR * (_LAST_FLOOR / _FIRST_FLOOR) ** (self._round / self.rounds)
        penalty = correlation(means.unflatten(0, rows.shape).mean(dim=1), floor).mean(dim=1)
        pull *= scale.reshape(-1, 1, 1) / rows.shape[1]
        multiplier = descent.steer(self._spent.lerp_(spent[:, None, None] / _AIM, _SMOOTHING))
        (gradient,) = torch.autograd.grad([cells, penalty], weights, [pull, multiplier.flatten()])
        rate = descent.decay * min(_MOST_RATE, _RATE_TIMES_CHANNELS / self._series.channels)
        self._weights.mul_(1 - descent.decay * _WEIGHT_DECAY).sub_(
            self._shampoo.direction(gradient), alpha=rate
        )
        descent.step(_own_paths(gradient).reshape_as(descent.values))
        return torch.stack([spent, penalty.detach()], dim=1)

    def finish(self, descent: Descent) -> Tensor:
        return (
            self._joined(descent).flatten(1)[:, None]
            * descent.values.new_tensor(self.stops)[:, None]
        )

    def distance(self, split: GatedRows, values: Tensor) -> float:
        return self._series.scan(split, partial(_filter, values.view(1, *self._shape)))[0]

    def measure(self, values: Tensor) -> Measures:
        change = partial(_filter, values.view(1, *self._shape))
        distance, rho = self._series.scan(self._target.test, change)
        penalty = self._series.scan(self._target.val, change, predict=False)[1].nanmean().item()
        return Measures(self._series.by_feature(rho), penalty, distance)

    def _joined(self, descent: Descent) -> Tensor:
        _own_paths(weights := self._weights.clone()).add_(descent.values.view(len(weights), 2, -1))
        return weights


def _own_paths(weights: Tensor) -> Tensor:
    """A view (seeds, 2, channels) of those from each sign of a cell to that same cell."""
    return torch.diagonal(weights[:, :, KERNEL // 2].unflatten(2, (2, -1)), dim1=1, dim2=3)


def _filter(weights: Tensor, series: Tensor) -> Tensor:
    """Each seed's weights on its own equal share of the rows."""
    seeds, signs = len(weights), torch.cat([series, -series], dim=2).relu_()
    # Seeds are the groups of a convolution, whose CPU kernels want the channels last.
    image = signs.unflatten(0, (seeds, -1)).permute(1, 2, 0, 3).flatten(2)[:, None]
    kernel = weights.flatten(0, 1)[:, None].permute(0, 3, 1, 2)
    added = conv2d(image.permute(0, 3, 1, 2), kernel, padding=(0, KERNEL // 2), groups=seeds)
    return added.view(len(added), seeds, -1, series.shape[1]).permute(1, 0, 3, 2).flatten(0, 1)
