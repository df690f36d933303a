"""Default networks. Each takes rows and, unless it is a selector, their masks."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mindx.realx.units import Units

# An image this small is read as a table of pixels.
_MOST_DENSE_PIXELS = 1024
NARROW_TABLE = 64
_LAST_SIDE = {"signal": 8, "image": 4}
_PERIODS = 4
_FARTHEST = 6.0


class Network(nn.Module):
    """Standardises a row, and puts its mask beside it as further channels."""

    def __init__(self, units: Units, body: nn.Module, *, sees_mask: bool) -> None:
        super().__init__()
        self.body, self._axis, self._sees_mask = body, units.feature_axis, sees_mask
        shape = [
            size if axis == self._axis else 1 for axis, size in enumerate(units.number.shape, 1)
        ]
        self.centre, self.scale = nn.Buffer(torch.zeros(shape)), nn.Buffer(torch.ones(shape))

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        x = ((values - self.centre) / self.scale).clamp(-_FARTHEST, _FARTHEST)
        if mask is not None and self._sees_mask:
            x = torch.cat([x, mask], dim=self._axis)
        outputs: Tensor = self.body(x)
        return outputs


def is_dense(units: Units) -> bool:
    is_small = units.layout == "image" and units.number.numel() <= _MOST_DENSE_PIXELS
    return units.layout == "table" or is_small


def default_body(units: Units, copies: int, outputs: int) -> nn.Module:
    """`copies` is 2 where a mask doubles the channels."""
    shape = tuple(units.number.shape)
    if is_dense(units):
        cells = math.prod(shape)
        widths = (128, 128, 128) if cells <= NARROW_TABLE else (384, 256)
        return perceptron(copies * cells, widths, outputs)
    if units.layout == "series":
        # Charted series are sparse and noisy: means over a few periods beat a convolution on them.
        by_step = nn.Linear(copies * shape[1], 96), nn.SiLU(), _AsImage()
        head = perceptron(96 * _PERIODS, (64,), outputs)
        return nn.Sequential(*by_step, nn.AdaptiveAvgPool2d((1, _PERIODS)), nn.Dropout(0.2), head)
    is_image = units.layout == "image"
    channels, *sides = shape if is_image else (shape[1], 1, shape[0])
    layers: list[nn.Module] = [nn.Identity() if is_image else _AsImage()]
    before = copies * channels
    while max(sides) > _LAST_SIDE[units.layout]:
        after, reach = min(64, 8 << len(layers)), (1, 1) if is_image else (0, 3)
        kernel = nn.Conv2d(before, after, (2 * reach[0] + 1, 2 * reach[1] + 1), 2, reach)
        # GroupNorm, unlike batch norm, does not mind that an explanation is sparser than training.
        layers.append(nn.Sequential(kernel, nn.GroupNorm(4, after), nn.SiLU()))
        before, sides = after, [math.ceil(side / 2) for side in sides]
    head = perceptron(before * math.prod(sides), (128,), outputs)
    body = nn.Sequential(*layers, nn.Dropout(0.2), head)
    return body.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


@torch.no_grad()
def inherit(selector: nn.Module, predictor: nn.Module) -> None:
    """Copy all layers but the last. The first gets the weights of a mask that hides nothing."""
    mine, theirs = (list(own.parameters()) for own in (selector, predictor))
    for own, other in zip(mine[:-2], theirs, strict=False):
        own.copy_(other[:, : own.shape[1]] if own.ndim > 1 else other)
    mine[1].add_(theirs[0][:, mine[0].shape[1] :].flatten(1).sum(dim=1))
    mine[-2].mul_(0.1)


def perceptron(
    inputs: int,
    widths: tuple[int, ...],
    outputs: int,
    after: Callable[[int], Any] = lambda width: nn.SiLU(),
) -> nn.Sequential:
    layers = nn.Sequential(nn.Flatten())
    for width in widths:
        layers.extend([nn.Linear(inputs, width), after(width)])
        inputs = width
    return layers.append(nn.Linear(inputs, outputs))


class _AsImage(nn.Module):
    """(rows, steps, channels) as an image of height 1, whose channels stay last in memory."""

    def forward(self, x: Tensor) -> Tensor:
        return x[:, None].permute(0, 3, 1, 2)
