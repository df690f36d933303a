"""Users' arrays as tensors. They share memory with the arrays, which may be mapped from a file."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mindx.errors import InputError
from mindx.words import listed

# A model takes an input by position or by keyword.
Key = int | str
Inputs = dict[Key, Tensor]

_CELLS_PER_SCAN = 1 << 22


def by_key(x: Any) -> dict[Key, Any]:
    """A dict holds keyword arguments and a tuple positional ones. All else is one input."""
    if isinstance(x, Mapping):
        return dict(x)
    return dict(enumerate(x if isinstance(x, tuple) else [x]))


def get_column_names(x: Any) -> dict[Key, Any]:
    """The column index of each input that is a DataFrame."""
    return {key: value.columns for key, value in by_key(x).items() if hasattr(value, "columns")}


def as_inputs(x: Any) -> Inputs:
    inputs = {key: as_tensor(value, _describe_input(key)) for key, value in by_key(x).items()}
    sizes = {len(own) if own.ndim else 0 for own in inputs.values()}
    if len(sizes) != 1 or 0 in sizes:
        shapes = ", ".join(str(tuple(own.shape)) for own in inputs.values())
        raise InputError(f"Every input of `x` must have the same rows on its first axis: {shapes}.")
    return inputs


def name_of(key: Key) -> str:
    return key if isinstance(key, str) else f"x[{key}]" if key else "x"


def _describe_input(key: Key) -> str:
    return f"x[{key!r}]" if isinstance(key, str) else name_of(key)


def rows_per_scan(tensor: Tensor) -> int:
    """How many rows to read at a time, when going through all of them."""
    return max(1, _CELLS_PER_SCAN // max(1, tensor[0].numel()))


def check_finite(tensor: Tensor, name: str, columns: Any = None) -> None:
    """`columns` are the column names of a table."""
    if tensor.is_floating_point() and not torch.stack(tensor.aminmax()).isfinite().all():
        parts = tensor.split(rows_per_scan(tensor))
        rows = sum(int((~part.isfinite()).flatten(start_dim=1).any(dim=1).sum()) for part in parts)
        location = ""
        if columns is not None:
            is_invalid = torch.stack([(~part.isfinite()).any(dim=0) for part in parts]).any(dim=0)
            location = f", in {_list_columns(np.asarray(columns)[is_invalid.cpu().numpy()])}"
        raise InputError(
            f"{name} holds NaN or infinity in {rows:,} rows{location}. "
            "Fill them as you did when training."
        )


def _list_columns(names: Any) -> str:
    return f"column{'s' * (len(names) > 1)} {listed(repr(str(name)) for name in names)}"


def _convert_frame(frame: pd.DataFrame, name: str) -> Any:
    """One numeric array. Nullable, boolean and categorical columns of numbers are accepted."""
    array = frame.to_numpy()
    if array.dtype.kind in "biuf":
        return array
    columns, invalid_names = [], []
    for label, column in frame.items():
        try:
            # Dates would otherwise become counts of nanoseconds.
            columns.append(column.astype(object).to_numpy(np.float32, na_value=np.nan))
        except (TypeError, ValueError):
            invalid_names.append(label)
    if invalid_names:
        raise InputError(
            f"{name} holds something other than numbers in {_list_columns(invalid_names)}. "
            "Encode it as you did when training."
        )
    return np.column_stack(columns)


def as_tensor(x: Any, name: str) -> Tensor:
    if isinstance(x, Tensor):
        return x.detach()
    if isinstance(x, pd.DataFrame):
        x = _convert_frame(x, name)
    try:
        array = np.asarray(x)
        if array.dtype.kind in "cmM":
            raise TypeError
        if array.dtype.kind not in "fib" and array.dtype != np.uint8:
            array = array.astype(np.int64 if array.dtype.kind == "u" else np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} holds something other than numbers in equal rows.") from None
    with warnings.catch_warnings(action="ignore"):  # PyTorch warns of read-only arrays.
        return torch.from_numpy(array.copy() if min(array.strides, default=0) < 0 else array)
