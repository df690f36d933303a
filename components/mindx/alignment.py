"""Aligns per-row pandas arguments with the rows of `x`, by index."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import pandas as pd

from mindx.errors import InputError

# The first of these that is present defines the row order.
_DATA_PARAMETERS = ("x", "texts")
_ROW_PARAMETERS = (
    *_DATA_PARAMETERS,
    *("y", "split", "patients", "lengths", "padding", "subgroups"),
    *("mask", "masks", "explanations", "captions"),
)

Table: TypeAlias = pd.Series | pd.DataFrame


def align_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the per-row entries of `arguments`, with each pandas object in the order of `x`.

    Raises:
        InputError: If an index cannot be matched, or the order is ambiguous.
    """
    by_name = {name: arguments[name] for name in _ROW_PARAMETERS if name in arguments}
    tables = [(name, table) for name, value in by_name.items() for table in _find_tables(value)]
    if not tables:
        return by_name
    reference_name, reference = tables[0]
    if reference_name in _DATA_PARAMETERS:
        return {name: _align(name, value, reference) for name, value in by_name.items()}
    for position, (name, table) in enumerate(tables):
        for other_name, other in tables[:position]:
            if not table.index.equals(other.index) and set(table.index) == set(other.index):
                raise InputError(
                    f"`{name}` and `{other_name}` have the same index in different orders, and "
                    "`x` has no index to align them with. Put both in the row order of `x`."
                )
    return by_name


def _find_tables(value: Any) -> Iterator[Table]:
    if isinstance(value, Table):
        yield value
    elif isinstance(value, Mapping | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        yield from (item for item in items if isinstance(item, Table))


def _align(name: str, value: Any, reference: Table) -> Any:
    if not any(True for _ in _find_tables(value)):
        return value
    if isinstance(value, Mapping):
        return {key: _align(name, item, reference) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_align(name, item, reference) for item in value)
    has_columns = isinstance(value, pd.DataFrame) and isinstance(reference, pd.DataFrame)
    if has_columns and name != "x" and set(value.columns) == set(reference.columns):
        value = value[reference.columns]
    if value.index.equals(reference.index):
        return value
    are_unique = value.index.is_unique and reference.index.is_unique
    if not are_unique or not reference.index.isin(value.index).all():
        raise InputError(
            f"The index of `{name}` cannot be matched one to one with the index of `x`. "
            f"To match rows by position, pass {name}.to_numpy()."
        )
    return value.reindex(reference.index)
