"""Arrays that are ready for a user's model: an .npz file, or a folder of .npy files."""

import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from mindx.data.cohort import COHORT_FILES, INDICATOR_PREFIX, SUBGROUP_PREFIX, Cohort
from mindx.errors import InputError, unknown
from mindx.files import read_json, write_json

NAMES = rf"[^/]+\.npy|{'|'.join(COHORT_FILES[:2])}"
INPUT_PREFIX = "x."
# These go to the audit as the options of the same names.
OPTIONS = ("feature_names", "split", "patients", "lengths", "padding", "groups")
# What is known of each row: which of its cells matter, and its true risk.
KNOWN = ("truth", "risk")


@dataclass(frozen=True)
class Prepared:
    """`origin` tells the report's reader how the arrays were made."""

    arrays: dict[str, Any]
    origin: str = "The arrays were given ready for the model."
    made_up: bool = False

    @property
    def x(self) -> Any:
        return self.arrays["x"] if "x" in self.arrays else self._under(INPUT_PREFIX)

    @property
    def y(self) -> Any:
        if "y" not in self.arrays:
            raise InputError("The data has no array y of labels.")
        return self.arrays["y"]

    @property
    def subgroups(self) -> dict[str, Any]:
        return self._under(SUBGROUP_PREFIX)

    @property
    def options(self) -> dict[str, Any]:
        return {name: self.arrays[name] for name in OPTIONS if name in self.arrays}

    @property
    def indicator_pairs(self) -> dict[str, list[str]]:
        """As groups, the features that have a missing indicator."""
        names = set(map(str, self.arrays.get("feature_names", ())))
        return {n: [n, INDICATOR_PREFIX + n] for n in names if INDICATOR_PREFIX + n in names}

    def sample(self, rows: int) -> "Prepared":
        """At most that many, the same ones on every machine."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(self.y))[:rows])
        whole = ("feature_names", "groups")
        arrays = {name: own if name in whole else own[chosen] for name, own in self.arrays.items()}
        notice = f" This is a sample of {rows:,} rows." * (rows < len(self.y))
        return replace(self, arrays=arrays, origin=self.origin + notice)

    def save(self, folder: Path) -> None:
        for name, array in self.arrays.items():
            np.save(folder / f"{quote(name, safe=' ')}.npy", array, allow_pickle=False)
        write_json(folder / "prepared.json", {"origin": self.origin, "made_up": self.made_up})

    def _under(self, prefix: str) -> dict[str, Any]:
        found = self.arrays.items()
        return {name.removeprefix(prefix): own for name, own in found if name.startswith(prefix)}


def is_cohort(path: Path) -> bool:
    return (path / COHORT_FILES[0]).is_file()


def locate(folder: Path) -> list[Path]:
    if is_cohort(folder):
        return [path for name in COHORT_FILES[:2] if (path := folder / name).is_file()]
    return sorted(folder.glob("*.npy"))


def load_prepared(folder: Path) -> Prepared:
    return Prepared(read_arrays(folder), **read_json(folder / "prepared.json"))


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """A folder's arrays are mapped, not read."""
    try:
        if path.is_file() and path.suffix.lower() in (".npz", ".zip"):
            with np.load(path) as archive:
                arrays = dict(archive)
        else:
            arrays = {unquote(own.stem): np.load(own, mmap_mode="r") for own in locate(path)}
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are not safe to load. "
            "Save text with .astype(str)."
        ) from None
    for name in arrays:
        if name not in ("x", "y", *OPTIONS, *KNOWN) and not re.fullmatch(r"(x|subgroup)\..+", name):
            error = unknown("array", name, ("x", "y", *OPTIONS))
            raise InputError(f"{error} For a subgroup, name it {SUBGROUP_PREFIX + name!r}.")
    if ("x" in arrays) == any(name.startswith(INPUT_PREFIX) for name in arrays):
        raise InputError(
            f"{path} must be a cohort, or hold an array x or else arrays x.NAME. "
            "For raw tables, run mindx extract first."
        )
    return arrays


def from_cohort(cohort: Cohort, x: Any, names: Any, origin: str) -> Prepared:
    inputs = (
        {INPUT_PREFIX + key: own for key, own in x.items()} if isinstance(x, dict) else {"x": x}
    )
    arrays = {name: np.asarray(own) for name, own in inputs.items()}
    arrays |= {"y": cohort.y, "split": cohort.split, "patients": cohort.patients}
    arrays |= {SUBGROUP_PREFIX + name: own for name, own in cohort.subgroups.items()}
    if names is not None:
        arrays["feature_names"] = np.array(list(names), dtype=str)
    return Prepared(arrays, origin, cohort.provenance.made_up)
