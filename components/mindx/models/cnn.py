"""The paper's CNN."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mindx.models.classifier import Classifier

_WIDTHS = (60, 100, 120, 100, 80, 60, 40, 20)
_DILATIONS = (1, 2, 2, 2, 2, 2, 2, 1)
_KERNEL = 5
_STEPS_LOST = (_KERNEL - 1) * sum(_DILATIONS)
_FEWEST_STEPS = 60


class CNNClassifier(Classifier):
    """Eight unpadded convolutions and a linear layer. A short series gets zeros on both sides."""

    architecture = "cnn"
    trains_in_bfloat16 = True

    def build(self, features: int, steps: int, width: int = 120, dropout: float = 0.2) -> None:
        missing = max(0, _FEWEST_STEPS - steps)
        self._padding = (missing // 2, missing - missing // 2)
        widths = [math.ceil(own * width / max(_WIDTHS)) for own in _WIDTHS]
        self.dropout, self.body, self.head = nn.Dropout(dropout), nn.Sequential(), nn.Sequential()
        for n, (before, after) in enumerate(pairwise([features, *widths]), start=1):
            # In two dimensions, as only then do CPU kernels keep the channels last.
            kernel = nn.Conv2d(before, after, (1, _KERNEL), dilation=_DILATIONS[n - 1], bias=False)
            self.body.add_module(f"conv{n}", kernel.to(memory_format=torch.channels_last))  # type: ignore[call-overload]
            self.body.add_module(f"norm{n}", nn.Sequential(nn.BatchNorm2d(after), nn.GELU()))
        flat = widths[-1] * (steps + missing - _STEPS_LOST)
        self.head.add_module("norm", nn.Sequential(nn.Flatten(), nn.BatchNorm1d(flat), nn.GELU()))
        self.head.add_module("linear", nn.Linear(flat, 1))

    def forward(self, x: Tensor) -> Tensor:
        padded = pad(x, (0, 0, *self._padding)) if any(self._padding) else x
        logit: Tensor = self.head(self.body(self.dropout(padded)[:, None].permute(0, 3, 1, 2)))
        return logit.squeeze(-1)
