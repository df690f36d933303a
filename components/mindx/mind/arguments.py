"""Checks on the arguments of `fit_mind`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mindx.data.splits import Rows, rows_by_split, split_at_random
from mindx.errors import InputError
from mindx.limits import MAX_BUDGETS, MAX_SEEDS


def whole_number(name: str, value: object, *, lowest: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < lowest:
        raise InputError(f"{name} must be a whole number of at least {lowest}, not {value!r}.")
    return int(value)


def check_budget(budget: float | None, max_distance: float | None) -> None:
    if budget is not None and max_distance is not None:
        raise InputError("Give budget or max_distance, not both.")
    if budget is not None and not 0 < budget < 1:
        raise InputError(f"budget is a share between 0 and 1, such as 0.1, not {budget!r}.")
    if max_distance is not None and not max_distance > 0:
        raise InputError(f"max_distance must be above 0, not {max_distance!r}.")


def seed_numbers(seeds: int | Sequence[int]) -> list[int]:
    given = seeds if isinstance(seeds, Collection) else range(whole_number("seeds", seeds))
    if not 1 <= len(given) <= MAX_SEEDS:
        raise InputError(
            f"seeds asks for {len(given):,} restarts; the range is 1 to {MAX_SEEDS:,}."
        )
    if len(set(given)) < len(given):
        raise InputError("seeds names the same seed twice.")
    return [whole_number("Each of seeds", number, lowest=0) for number in given]


def check_shares(name: str, shares: Sequence[float]) -> None:
    if not 1 <= len(shares) <= MAX_BUDGETS or not all(0 < own < 1 for own in shares):
        raise InputError(f"{name} must be 1 to {MAX_BUDGETS} shares between 0 and 1.")


def patient_ids(rows: int, patients: ArrayLike | None) -> NDArray[Any]:
    """Without `patients`, each row is its own."""
    _check_rows("patients", patients, rows)
    if patients is None:
        return np.arange(rows)
    ids = np.asarray(patients)
    if missing_count := pd.isna(ids).sum():
        raise InputError(f"`patients` is missing in {missing_count:,} rows.")
    return ids.astype(str) if pd.api.types.infer_dtype(ids).startswith("mixed") else ids


def rows_of(
    rows: int, split: ArrayLike | None, patients: ArrayLike | None, seed: int
) -> tuple[Rows, Rows, Rows]:
    _check_rows("split", split, rows)
    ids = patient_ids(rows, patients)
    return rows_by_split(split_at_random(ids, seed) if split is None else split, ids)


def _check_rows(name: str, given: ArrayLike | None, rows: int) -> None:
    if given is not None and np.shape(given) != (rows,):
        raise InputError(f"{name} has shape {np.shape(given)}, but x has {rows:,} rows.")
