"""What can be selected: a fixed map from each cell of a row to its unit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mindx.errors import InputError, unknown
from mindx.limits import MAX_FEATURES
from mindx.mind.arguments import whole_number
from mindx.models.features import checked_names, grouped

Layout = Literal["table", "series", "signal", "image"]
UnitKind = Literal["features", "windows", "cells", "patches"]

_SHAPES = {
    "table": (1, "(rows, features)"),
    "series": (2, "(rows, steps, features)"),
    "signal": (2, "(rows, steps, channels)"),
    "image": (3, "(rows, channels, height, width)"),
}
# The first kind of unit is the default. Without a size, a side is cut into this many pieces.
_KINDS = {
    "table": (("features",), 1),
    "series": (("cells", "features", "windows"), 4),
    "signal": (("windows", "cells", "features"), 24),
    "image": (("patches",), 8),
}
_SIGNAL_STEPS, _SIGNAL_CHANNELS = 128, 16


@dataclass(frozen=True, eq=False)
class Units:
    """`number` has the shape of a row. Units at an edge may be smaller; nothing is padded."""

    layout: Layout
    number: Tensor
    names: list[str]
    feature_names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def feature_axis(self) -> int:
        """Of a batch."""
        return 1 if self.layout == "image" else self.number.ndim

    def expand(self, selected: Tensor) -> Tensor:
        """From (rows, units) to the shape of the rows."""
        if not self._are_cells:
            index = self.number.to(selected.device).view(1, -1).expand(len(selected), -1)
            selected = selected.gather(1, index)
        return selected.view(-1, *self.number.shape)

    def total(self, cells: Tensor) -> Tensor:
        """From the shape of the rows to (rows, units), by summing."""
        index = self.number.to(cells.device).view(1, -1).expand(len(cells), -1)
        return cells.new_zeros(len(cells), len(self)).scatter_add_(1, index, cells.flatten(1))

    def selected(self, mask: Any, rows: int) -> Tensor:
        """A user's mask, by cell or by unit, as booleans (rows, units)."""
        given = self.checked(mask, rows, "mask")
        if given.dtype != torch.bool and not ((given == 0) | (given == 1)).all():
            raise InputError("A mask must be true or false. For scores, use Evaluator.compare.")
        if given.shape[1:] != self.number.shape:
            return given.bool()
        first_cells = np.unique(self.number, return_index=True)[1]
        by_unit = given.bool().flatten(1)[:, first_cells]
        if not self.expand(by_unit).equal(given.bool()):
            raise InputError(
                "The mask keeps only part of some units. Fit the evaluator with the explanation's "
                "units, or with smaller ones."
            )
        return by_unit

    def checked(self, array: Any, rows: int, name: str) -> Tensor:
        given = (
            array.detach().cpu() if isinstance(array, Tensor) else torch.tensor(np.asarray(array))
        )
        if given.shape not in (shapes := [(rows, *self.number.shape), (rows, len(self))]):
            raise InputError(
                f"The {name} has shape {tuple(given.shape)}. It needs that of x, {shapes[0]}, or "
                f"one column a unit, {shapes[1]}."
            )
        return given

    @cached_property
    def _are_cells(self) -> bool:
        return self.number.flatten().equal(torch.arange(self.number.numel()))


def find_units(
    shape: tuple[int, ...],
    layout: Layout | None,
    units: UnitKind | ArrayLike | None,
    size: int | None,
    feature_names: Sequence[str] | None,
    groups: Mapping[str, Sequence[str]] | None,
) -> Units:
    """`shape` is a row's."""
    layout = find_layout(shape, layout)
    count = shape[0] if layout == "image" else shape[-1]
    names = [f"x{n}" for n in range(count)] if feature_names is None else feature_names
    names = checked_names(names, count)
    kinds, pieces = _KINDS[layout]
    if units is None or isinstance(units, str):
        if (kind := units or kinds[0]) not in kinds:
            raise InputError(f"The units of a {layout} are {' or '.join(kinds)}, not {units!r}.")
        side = math.ceil(max(shape[1:] if layout == "image" else shape[:1]) / pieces)
        side = side if size is None else whole_number("size", size)
        labels = _labels(kind, shape, side, grouped(names, groups or {}))
    else:
        labels = np.asarray(units)
    numbers, distinct = pd.factorize(labels.flatten(), use_na_sentinel=False)
    try:
        number = np.broadcast_to(numbers.reshape(labels.shape), shape)
    except ValueError:
        raise InputError(f"units has shape {labels.shape}, and a row of x has {shape}.") from None
    if not 2 <= len(distinct) <= MAX_FEATURES:
        raise InputError(f"There are {len(distinct):,} units; the range is 2 to {MAX_FEATURES:,}.")
    return Units(layout, torch.tensor(number).contiguous(), list(map(str, distinct)), names)


def find_layout(shape: tuple[int, ...], given: Layout | None) -> Layout:
    if given is None:
        is_signal = len(shape) == 2 and shape[0] >= _SIGNAL_STEPS and shape[1] <= _SIGNAL_CHANNELS
        by_axes: dict[int, Layout] = {1: "table", 2: "signal" if is_signal else "series"}
        given = by_axes.get(len(shape), "image")
    if given not in _SHAPES:
        raise unknown("layout", str(given), get_args(Layout))
    axes, expected = _SHAPES[given]
    if len(shape) != axes or not all(shape):
        raise InputError(f"Each row of x has shape {shape}, but a {given} is {expected}.")
    if given == "image" and shape[2] <= 4 < shape[0]:
        raise InputError(f"Each image has shape {shape}. Put its channels first.")
    return given


def _labels(kind: str, shape: tuple[int, ...], side: int, features: Any) -> Any:
    def spans(length: int) -> Any:
        starts = np.arange(length) // side * side
        ends = np.minimum(starts + side, length) - 1
        pairs = zip(starts, ends, strict=True)
        return np.array([f"{a}–{b}" if a < b else str(a) for a, b in pairs], dtype=object)

    if kind == "features":
        return features
    if kind == "patches":
        return "rows " + spans(shape[1])[:, None] + ", columns " + spans(shape[2])
    windows = "steps " + spans(shape[0])[:, None]
    return windows if kind == "windows" else features + ", " + windows
