"""Training, validation and test rows, with no patient in two of them."""

from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mindx.errors import InputError

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.15

Rows = NDArray[np.intp]


def stable_uniform(ids: NDArray[Any], *, purpose: str) -> NDArray[np.float64]:
    """A number in [0, 1) for each id, the same whichever other ids are present."""
    digests = (sha256(f"{purpose}:{value}".encode()).digest()[:6] for value in ids.tolist())
    return np.array([int.from_bytes(digest) / 2**48 for digest in digests])


def split_by_hash(patients: NDArray[Any]) -> NDArray[np.str_]:
    """About 70/15/15. A patient's split never changes as the data grows."""
    return _name_splits(stable_uniform(patients, purpose="split"))


def split_at_random(patients: NDArray[Any], seed: int) -> NDArray[np.str_]:
    """70/15/15 of the patients, to the nearest patient."""
    distinct, patient_of_row = np.unique(patients, return_inverse=True)
    ranks = np.random.default_rng(seed).permutation(len(distinct))
    return _name_splits((ranks[patient_of_row] + 0.5) / len(distinct))


def split_stratified(patients: NDArray[Any], is_case: NDArray[np.bool_]) -> NDArray[np.str_]:
    """60/20/20 of the patients, dealt in order of their cases so that each split has some."""
    distinct, patient_of_row = np.unique(patients, return_inverse=True)
    cases = np.bincount(patient_of_row, is_case)
    order = np.lexsort([stable_uniform(distinct, purpose="split"), -cases])
    turns = np.array(["train", "test", "val", "train", "train"])
    return turns[np.argsort(order) % len(turns)][patient_of_row]


def rows_by_split(split: ArrayLike, patients: ArrayLike | None = None) -> tuple[Rows, Rows, Rows]:
    """The training, validation and test rows, none of them empty and no patient shared."""
    names = np.asarray(split).astype(str)
    if strays := np.sum(~np.isin(names, SPLITS)):
        raise InputError(f"split must be 'train', 'val' or 'test', but {strays:,} rows are not.")
    train, val, test = rows = [np.flatnonzero(names == name) for name in SPLITS]
    for name, found in zip(SPLITS, rows, strict=True):
        if not len(found):
            raise InputError(
                f"None of the {len(names):,} rows is in the '{name}' split. "
                "Each of train, val and test needs at least one patient."
            )
    if patients is not None:
        ids = np.asarray(patients)
        if sum(len(np.unique(ids[found])) for found in rows) > len(np.unique(ids)):
            raise InputError("A patient has rows in two splits. Keep each patient's rows together.")
    return train, val, test


def _name_splits(position: NDArray[np.float64]) -> NDArray[np.str_]:
    edges = [1 - 2 * HELD_OUT_SHARE, 1 - HELD_OUT_SHARE]
    return np.array(SPLITS)[np.digitize(position, edges)]
