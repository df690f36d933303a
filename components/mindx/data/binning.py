"""From irregular measurements to a regular grid. Every source shares this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mindx.errors import InputError, unknown
from mindx.limits import MAX_CELLS


@dataclass(frozen=True)
class Window:
    hours: float = 48
    step_hours: float = 0.8

    @property
    def seconds(self) -> int:
        return round(3600 * self.hours)

    @property
    def step_seconds(self) -> int:
        return round(3600 * self.step_hours)

    @property
    def steps(self) -> int:
        return self.seconds // self.step_seconds

    def rules(self, seconds: NDArray[Any]) -> dict[str, NDArray[np.bool_]]:
        """The rows to drop, by reason."""
        outside = (seconds < 0) | (seconds > self.seconds)
        return {"no time": np.isnan(seconds), f"outside the first {self.hours:g} hours": outside}


class Events(NamedTuple):
    """Measurements inside the window. `stay` and `variable` are positions, not ids."""

    stay: NDArray[Any]
    seconds: NDArray[Any]
    variable: NDArray[Any]
    value: NDArray[Any]

    def take(self, rows: NDArray[Any] | slice) -> "Events":
        return Events(*(column[rows] for column in self))


def join_events(parts: Sequence[Events]) -> Events:
    return Events(*map(np.concatenate, zip(*parts, strict=True)))


class Grid:
    """`values` is (stays, steps, variables), NaN where empty.

    A bin includes its end. Its latest event wins, and of simultaneous ones the greatest, so the
    order of the events never matters.
    """

    def __init__(self, stays: int, variables: int, window: Window) -> None:
        if stays * window.steps * variables > MAX_CELLS:
            raise InputError(
                f"{stays:,} stays of {window.steps:,} steps and {variables:,} variables are over "
                f"{MAX_CELLS:,} cells. Choose fewer variables or a longer step."
            )
        self.values = np.full((stays, window.steps, variables), np.nan, dtype=np.float32)
        self._leading = np.zeros(self.values.size, dtype=np.uint64)
        self._step_seconds = window.step_seconds

    def add(self, events: Events, order: NDArray[np.uint32] | None = None) -> None:
        """`order` settles ties, if the values themselves should not."""
        _, steps, variables = self.values.shape
        seconds, value = events.seconds.astype(np.int64), events.value.astype(np.float32)
        step = np.maximum(0, (seconds - 1) // self._step_seconds)
        cell = (events.stay.astype(np.int64) * steps + step) * variables + events.variable
        claim = seconds.astype(np.uint64) << 32 | (number_order(value) if order is None else order)
        np.maximum.at(self._leading, cell, claim)
        wins = claim == self._leading[cell]
        self.values.reshape(-1)[cell[wins]] = value[wins]


def number_order(value: NDArray[Any]) -> NDArray[np.uint32]:
    """Whole numbers that sort as the values do."""
    bits = value.astype(np.float32).view(np.uint32)
    return np.where(bits >> 31, ~bits, bits | 1 << 31)


def windows_holding(
    patient: NDArray[Any],
    time: NDArray[Any],
    stay_patient: NDArray[Any],
    stay_start: NDArray[Any],
    window: Window,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each pair of a row and a stay of its patient whose window holds it. Times are seconds."""
    patients, number = np.unique(stay_patient, return_inverse=True)
    place = np.searchsorted(patients, patient).clip(max=len(patients) - 1)
    # Patients lie end to end on one line of time, tens of thousands of years apart.
    starts = (number << 40) + stay_start
    moment = (np.where(patients[place] == patient, place, -1) << 40) + time
    order = np.argsort(starts)
    first = np.searchsorted(starts[order], moment - window.seconds)
    count = np.searchsorted(starts[order], moment, side="right") - first
    row = np.repeat(np.arange(len(count)), count)
    return row, order[np.arange(len(row)) + np.repeat(first - (count.cumsum() - count), count)]


def chosen_variables(known: Sequence[str], wanted: Sequence[str] | None) -> list[int]:
    """The places in `known` of those that are wanted, in any letter case."""
    places = {name.casefold(): place for place, name in enumerate(known)}
    for name in wanted or ():
        if name.casefold() not in places:
            raise unknown("variable", name, known)
    return list(dict.fromkeys(places[name.casefold()] for name in wanted or known))
