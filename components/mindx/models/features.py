"""Which cells of a model's inputs make up each named feature."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from mindx.errors import InputError, unknown
from mindx.limits import MAX_FEATURES
from mindx.models.inputs import Inputs, Key, check_finite, name_of

Groups = Mapping[str, Sequence[str]] | ArrayLike

_MIN_IMAGE_SIDE = 8


@dataclass(frozen=True)
class Cells:
    """One gated input.

    For numbers, `feature` broadcasts over a row, and `axes` are those that it varies along.
    For tokens, it is indexed by the token's id, and is -1 for those that are not gated.
    """

    feature: Tensor
    axes: tuple[int, ...]
    is_tokens: bool

    def step_axis(self, ndim: int) -> int | None:
        return next((axis for axis in range(1, ndim) if axis not in self.axes), None)


@dataclass(frozen=True)
class Features:
    """With tokens, `counts` has each feature's count and patients in the training rows.

    `channel_names` has each numeric input's names before grouping, where it has any.
    """

    names: list[str]
    cells: dict[Key, Cells]
    channel_names: dict[Key, list[str]]
    counts: pd.DataFrame = None


def gated_keys(
    inputs: Inputs, gated: Key | Sequence[Key] | None, columns: Mapping[Key, Any]
) -> list[Key]:
    choices = ", ".join(map(repr, inputs))
    if gated is None and len(inputs) > 1:
        raise InputError(f"The model has several inputs. Set gated to one or more of {choices}.")
    keys = list(inputs if gated is None else [gated] if isinstance(gated, Key) else gated)
    if not keys or not set(keys) <= set(inputs):
        raise InputError(f"gated is {gated!r}, but the inputs are {choices}.")
    for key in keys:
        if inputs[key].ndim < 2 or not inputs[key].numel():
            shape = tuple(inputs[key].shape)
            raise InputError(f"{name_of(key)} has shape {shape}, not (rows, ..., features).")
        check_finite(inputs[key], name_of(key), columns.get(key))
    return keys


def find_features(
    gated: Inputs,
    columns: Mapping[Key, Any],
    names: Sequence[str] | None,
    feature_axis: int | Sequence[int],
    groups: Groups | None,
    embedding: nn.Embedding | None,
) -> Features:
    """`columns` has the column names of those inputs that are DataFrames."""
    tokens = token_key(gated) if embedding else None
    axes = {key: () if key == tokens else _axes(own, feature_axis) for key, own in gated.items()}
    shapes = {key: tuple(own.shape[axis] for axis in axes[key]) for key, own in gated.items()}
    if embedding and tokens is not None:
        shapes[tokens] = (embedding.num_embeddings,)
    sizes = [math.prod(shape) for shape in shapes.values()]
    channel_names = {}
    if groups is None or isinstance(groups, Mapping):
        check_count(sum(size for key, size in zip(gated, sizes, strict=True) if key != tokens))
        if names is None:
            names = [n for key in gated for n in columns.get(key, _numbered(key, shapes[key]))]
        names = checked_names(names, sum(sizes))
        for key, stop, size in zip(gated, np.cumsum(sizes), sizes, strict=True):
            validate_column_names(columns.get(key), names[stop - size : stop])
            if key != tokens:
                channel_names[key] = names[stop - size : stop]
        labels = grouped(names, groups or {})
    else:
        labels = _spread(groups, *shapes.values())
    parts = dict(zip(gated, np.split(labels.astype(object), np.cumsum(sizes)[:-1]), strict=True))
    if embedding and tokens is not None and embedding.padding_idx is not None:
        parts[tokens][embedding.padding_idx] = None
    numbers, distinct = pd.factorize(np.concatenate(list(parts.values())))

    cells = {}
    for key, own in zip(gated, torch.from_numpy(numbers).split(sizes), strict=True):
        row = [size if axis in axes[key] else 1 for axis, size in enumerate(gated[key].shape)][1:]
        cells[key] = Cells(own if key == tokens else own.view(row), axes[key], key == tokens)
    return Features([str(name) for name in distinct], cells, channel_names)


def validate_column_names(columns: Any, feature_names: Sequence[str]) -> None:
    """Refuse names that contradict a DataFrame's `columns`, unless those are just 0, 1, 2..."""
    if columns is None or list(columns) == list(range(len(columns))):
        return
    for position, (column, name) in enumerate(zip(columns, feature_names, strict=True)):
        if str(column) != str(name):
            raise InputError(
                f"`feature_names` has {name!r} at position {position}, where `x` has the column "
                f"{str(column)!r}. Omit `feature_names`, or rename the columns."
            )


def is_image_like(x: Tensor) -> bool:
    """Whether the last axis of an input without names may be a row of pixels."""
    is_square = x.ndim == 3 and x.shape[1] == x.shape[2] >= _MIN_IMAGE_SIDE
    return x.ndim > 3 or is_square or (x.ndim == 3 and x.dtype == torch.uint8 and x.max() > 1)  # type: ignore[return-value]


def token_key(gated: Inputs) -> Key:
    whole = [key for key, own in gated.items() if not own.is_floating_point()]
    if len(whole) != 1:
        raise InputError(
            f"embedding needs one gated input of integers, and there are {len(whole)}."
        )
    return whole[0]


def _axes(x: Tensor, feature_axis: int | Sequence[int]) -> tuple[int, ...]:
    given = np.atleast_1d(feature_axis).tolist()
    if not given or not all(0 < abs(axis) < x.ndim for axis in given):
        raise InputError(
            f"feature_axis is {feature_axis}, but the input has shape {tuple(x.shape)}, "
            "whose axis 0 is the rows."
        )
    return tuple(sorted({axis % x.ndim for axis in given}))


def _numbered(key: Key, shape: tuple[int, ...]) -> list[str]:
    return [name_of(key) + "_".join(map(str, place)) for place in np.ndindex(shape)]


def check_count(features: int) -> None:
    if features > MAX_FEATURES:
        raise InputError(f"x has {features:,} features, and the limit is {MAX_FEATURES:,}.")


def checked_names(given: Sequence[str], features: int, of: str = "x") -> list[str]:
    names = [str(name) for name in given]
    if len(names) != features:
        argument = "feature_names" if of == "x" else "names"
        raise InputError(f"There are {len(names)} {argument} for the {features} features of {of}.")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} features are named {name!r}. The feature_names must differ.")
    return names


def grouped(names: list[str], groups: Mapping[str, Sequence[str]]) -> NDArray[np.object_]:
    """Each feature's group, or else its own name."""
    group_of, known = dict[str, str](), set(names)
    for group, members in groups.items():
        for member in [members] if isinstance(members, str) else members:
            if member not in known:
                raise unknown("feature in `groups`", member, names)
            if group_of.setdefault(member, group) != group:
                raise InputError(f"Feature {member!r} is in two groups.")
    for group in (known - set(group_of)).intersection(groups):
        raise InputError(f"Group {group!r} has the name of a feature that is not in it.")
    return np.array([group_of.get(name, name) for name in names], dtype=object)


def _spread(groups: ArrayLike, shape: tuple[int, ...], *others: object) -> NDArray[Any]:
    if others:
        raise InputError("With several gated inputs, give groups as a dict of feature names.")
    try:
        return np.broadcast_to(np.asarray(groups).astype(str), shape).flatten()
    except ValueError:
        raise InputError(
            f"groups has shape {np.shape(groups)}, but the features have shape {shape}. "
            "Set feature_axis to the axes that the groups span."
        ) from None
