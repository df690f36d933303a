"""Numbers whose decimal mark is not known beforehand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mindx.data.columns import numbers_or_nan
from mindx.errors import InputError

_MARKS = {"point": (".", ","), "comma": (",", ".")}


def read_numbers(
    text: pa.Array, where: str, separator: str, decimal: str | None
) -> NDArray[np.float64]:
    """NaN for other text. 1,234 is read by the mark that the column's other numbers show.

    >>> read_numbers(pa.array(["36,6", "1.200", "high"]), "", ";", None).tolist()
    [36.6, 1200.0, nan]
    """
    point, comma = (_read(text, *_MARKS[name]) for name in _MARKS)
    if decimal:
        return point if decimal == "point" else comma
    either = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
    shows_point = (np.isnan(comma) & ~np.isnan(point)).any()
    shows_comma = (np.isnan(point) & ~np.isnan(comma)).any()
    if shows_point != shows_comma:
        return point if shows_point else comma
    if not either.any():
        return np.where(np.isnan(point), comma, point)
    has_comma = pc.any(pc.match_substring(text.filter(either), ",")).as_py()
    if not shows_point and not has_comma and separator != ";":
        return point
    raise InputError(f"{where} could have decimal points or decimal commas. Set table.decimal.")


def _read(text: pa.Array, decimal: str, thousands: str) -> NDArray[np.float64]:
    grouped = rf"^[+-]?[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+([{decimal}]\d*)?$"
    text = pc.replace_substring(text, "−", "-")
    joined = pc.replace_substring_regex(text, f"[{thousands} ']", "")
    text = pc.if_else(pc.match_substring_regex(text, grouped), joined, text)
    text = pc.if_else(pc.match_substring(text, thousands), None, text)
    numbers = numbers_or_nan(pc.replace_substring(text, decimal, "."))
    return np.where(np.abs(numbers) <= np.finfo(np.float32).max, numbers, np.nan)
