"""Dates and times as people spell them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mindx.errors import InputError

_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}
_CLOCK = r"(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:[.,]\d+)?)?"
_MOMENT = (
    rf"(?i)^(?P<date>.+?)(?:[ T,]+{_CLOCK} ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|(?P<sign>[+-])(?P<zh>\d\d):?(?P<zm>\d\d)?)?)?$"
)
_ADVICE = "Write YYYY-MM-DD HH:MM:SS"


def read_times(
    text: pa.Array, where: str, order: str | None = None, advice: str = _ADVICE
) -> NDArray[np.datetime64]:
    """In seconds, which hold MIMIC's 300-year ages where nanoseconds overflow; NaT if empty."""
    with suppress(pa.ArrowInvalid):
        return read_iso_times(text)
    times = np.full(len(text), np.datetime64("NaT", "s"))
    parts = pc.extract_regex(text.drop_null(), _MOMENT)
    zoned = pc.not_equal(parts.field("zone"), "")
    if pc.any(zoned).as_py() and not pc.all(zoned).as_py():
        raise InputError(f"{where} has times with and without a time zone.")
    hours, minutes, seconds, zone_hours, zone_minutes = _whole(parts, "h", "m", "s", "zh", "zm")
    if parts.null_count or (hours > 24).any():
        raise InputError(f"{where} has a time that cannot be read. {_ADVICE}.")
    half = pc.utf8_upper(parts.field("half")).to_numpy(zero_copy_only=False)
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "PM"))
    east = np.where(pc.equal(parts.field("sign"), "-"), -1, 1) * (60 * zone_hours + zone_minutes)
    dates = parts.field("date").dictionary_encode()
    days = _read_dates(dates.dictionary.to_pandas(), where, order, advice)[
        np.asarray(dates.indices)
    ]
    times[np.asarray(text.is_valid())] = days + 60 * (60 * hours + minutes - east) + seconds
    return times


def read_iso_times(text: pa.Array) -> NDArray[np.datetime64]:
    """Raises ArrowInvalid for any other spelling, and for fractions of a second."""
    return np.asarray(pc.cast(text, pa.timestamp("s")).to_numpy(zero_copy_only=False))


def read_clock(text: pa.Array) -> NDArray[np.float64]:
    """Seconds from H:MM or H:MM:SS, with any number of hours. NaN for other text."""
    parts = pc.extract_regex(text, f"^{_CLOCK}$")
    hours, minutes, seconds = _whole(parts, "h", "m", "s")
    return np.where(parts.is_valid(), 3600.0 * hours + 60 * minutes + seconds, np.nan)


def _whole(parts: pa.StructArray, *names: str) -> list[NDArray[np.int64]]:
    digits = (pc.utf8_lpad(parts.field(name).fill_null(""), 1, "0") for name in names)
    return [np.asarray(pc.cast(own, pa.float64())).astype(np.int64) for own in digits]


def _read_dates(
    text: pd.Series, where: str, order: str | None, advice: str
) -> NDArray[np.datetime64]:
    """One spelling must fit them all, apart from those that start with the year."""
    words = text.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    days = _parsed(words, ["%Y %m %d"])
    others = np.isnat(days)
    numeric = _ORDERS[order] if order else [own for pair in _ORDERS.values() for own in pair]
    readings = [_parsed(words[others], spellings) for spellings in (_NAMED, *zip(numeric))]
    readings = [reading for reading in readings if not np.isnat(reading).any()]
    if not readings:
        raise InputError(f"{where} has a time that cannot be read. {_ADVICE}.")
    if any((reading != readings[0]).any() for reading in readings):
        raise InputError(f"{where} could be day first or month first. {advice}.")
    days[others] = readings[0]
    return days


def _parsed(words: pd.Series, spellings: Sequence[str]) -> NDArray[np.datetime64]:
    tried = [pd.to_datetime(words, format=own, errors="coerce") for own in spellings]
    return np.array(np.fmax.reduce([own.to_numpy("datetime64[s]") for own in tried]))
