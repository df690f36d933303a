"""The transformations as the paper writes them, each for one seed."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from mindx.errors import InputError
from mindx.mind.series import KERNEL, StandardSeries
from mindx.mind.target import Target
from mindx.mind.transforms import Residual
from mindx.models.inputs import Key
from mindx.models.seeding import seeded

_START_NOISE = 0.02
_BLOCKS, _WIDENING = 2, 3


class Form(nn.Module):
    """Maps rows and their cells of the input `key` to T(x)."""

    key: Key
    # The loss has the penalty times this.
    scale = 1
    # With no search for λ, the fit stops as W1 passes the limit.
    stops_at_limit = False

    def penalty(self, x: Tensor, changed: Tensor) -> Tensor:
        """Summed over the rows."""
        return cosine_similarity(x.flatten(1), changed.flatten(1)).sum()

    def project(self) -> None:
        """Back within its bounds, if it has any."""

    def scores(self) -> Tensor:
        raise NotImplementedError


def form_of(target: Target) -> type["_Gates | _Network"]:
    if isinstance(target.train.model.transform, Residual):
        return _Network
    return _TokenGates if target.train.has_tokens else _BiasedGates


class _Gates(Form):
    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        super().__init__()
        self._model, start = target.train.model, rng.normal(1, _START_NOISE, len(target.names))
        self.gates = nn.Parameter(target.train.gates().new_tensor(start).clamp(0, 1))

    def project(self) -> None:
        self.gates.data.clamp_(0, 1)

    def scores(self) -> Tensor:
        return self.gates.detach()


class _BiasedGates(_Gates):
    """x ⊙ g + b."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        super().__init__(target, rng)
        self.key = self._model.only_key("The paper's recipe")
        self._zero = torch.zeros_like(self._model.centres[self.key])
        self.bias = nn.Parameter(self._zero.clone())

    def forward(self, rows: Tensor, x: Tensor) -> Tensor:
        model, gates = self._model, self.gates[None]
        return model.transform.apply(model, self.key, rows, x, self._zero, gates) + self.bias


class _TokenGates(_Gates):
    """Each gate multiplies its token's embedding. L1 is a sum, and is shown as a mean."""

    stops_at_limit = True

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        super().__init__(target, rng)
        self.scale, (self.key, *others) = len(self.gates), self._model.features.cells
        if others:
            raise InputError("The paper's recipe needs one gated input.")

    def forward(self, rows: Tensor, x: Tensor) -> Tensor:
        return x * self._model.spread(self.key, rows, self.gates[None])

    def penalty(self, x: Tensor, changed: Tensor) -> Tensor:
        return self.gates.mean() * len(x)


class _Network(Form):
    """Two blocks of x + conv2(relu(batchnorm(conv1(x)))), which start as the identity."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        super().__init__()
        self._series, self._test = StandardSeries(target.train.model), target.test
        self.key = self._series.key
        with seeded(int(rng.integers(2**62)), torch.device("cpu")):
            self.blocks = nn.ModuleList(_block(self._series.channels) for _ in range(_BLOCKS))
        self.to(target.train.gates())

    def forward(self, rows: Tensor, x: Tensor) -> Tensor:
        return self._series.changed(rows, self._change)[0]

    def scores(self) -> Tensor:
        return self._series.by_feature(self._series.scan(self._test, self._change, False)[1])

    def _change(self, series: Tensor) -> Tensor:
        # In two dimensions, as only then do CPU kernels keep the channels last.
        image = changed = series[:, None].permute(0, 3, 1, 2)
        for block in self.blocks:
            changed = changed + block(changed)
        return (changed - image)[:, :, 0].mT


@torch.no_grad()
def _block(channels: int) -> nn.Module:
    wide, kernel, padding = _WIDENING * channels, (1, KERNEL), (0, KERNEL // 2)
    first = nn.Conv2d(channels, wide, kernel, padding=padding, bias=False)
    second = nn.Conv2d(wide, channels, kernel, padding=padding)
    # Two hidden channels of each feature start as its two signs.
    signs, eye = first.weight[: 2 * channels].zero_(), torch.eye(channels)
    signs[:, :, 0, KERNEL // 2] = torch.cat([eye, -eye])
    for own in second.parameters():
        own.zero_()
    return nn.Sequential(first, nn.BatchNorm2d(wide), nn.ReLU(), second)
