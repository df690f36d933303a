"""A cohort of stays on a regular time grid, and its Parquet form."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from mindx.data.binning import Window
from mindx.data.splits import SPLITS, stable_uniform
from mindx.data.tally import Tally, empty_cohort
from mindx.errors import InputError
from mindx.files import StrPath, read_json, whole_folder, write_json

if TYPE_CHECKING:
    import torch

COHORT_FILES = ("cohort.json", "stays.parquet", "cohort.html")
INDICATOR_PREFIX = "ms."
SUBGROUP_PREFIX = "subgroup."


@dataclass(frozen=True)
class Provenance:
    """Where a cohort came from and what was left out on the way. Holds counts only."""

    source: str
    made_up: bool = False
    stays_left: dict[str, int] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    window_hours: float = Window.hours
    step_hours: float = Window.step_hours
    profile: str | None = None

    @classmethod
    def of(
        cls,
        source: str,
        window: Window,
        tally: Tally,
        profile: str | None = None,
        made_up: bool = False,
    ) -> "Provenance":
        return cls(
            source, made_up, tally.stays_left, tally.rows, window.hours, window.step_hours, profile
        )


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """`values` is (stays, steps, variables) in natural units, NaN where nothing was observed."""

    ids: NDArray[Any]
    patients: NDArray[Any]
    split: NDArray[np.str_]
    y: NDArray[np.int8]
    values: NDArray[np.float32]
    variables: list[str]
    labels: list[str]
    provenance: Provenance
    subgroups: dict[str, NDArray[np.str_]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        made_up = "made-up " if self.provenance.made_up else ""
        sizes = ", ".join(f"{np.sum(self.split == name):,} {name}" for name in SPLITS)
        return (
            f"{len(self):,} {made_up}stays ({sizes}), {self.y.sum():,} deaths, "
            f"{self.values.shape[1]} steps of {len(self.variables)} variables"
        )

    @property
    def feature_names(self) -> list[str]:
        return [*self.variables, *(INDICATOR_PREFIX + name for name in self.variables)]

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each variable's value and indicator, to be gated as one."""
        return {name: [name, INDICATOR_PREFIX + name] for name in self.variables}

    @cached_property
    def scaling(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each variable's mean and standard deviation over the observed training cells."""
        train = self.values[self.split == "train"]
        observed = ~np.isnan(train)
        count = np.maximum(observed.sum(axis=(0, 1)), 1)
        mean = np.sum(train, axis=(0, 1), where=observed, dtype=np.float64) / count
        squares = np.square(train - mean.astype(np.float32))
        std = np.sqrt(np.sum(squares, axis=(0, 1), where=observed, dtype=np.float64) / count)
        return mean.astype(np.float32), np.where(std > 0, std, 1).astype(np.float32)

    @cached_property
    def x(self) -> "torch.Tensor":
        """(stays, steps, 2 × variables): standardised values, 0 where missing, then indicators."""
        import torch

        mean, std = map(torch.from_numpy, self.scaling)
        standardised = (torch.from_numpy(self.values) - mean).div_(std)
        missing = standardised.isnan()
        return torch.cat([standardised.masked_fill_(missing, 0), missing], dim=-1)

    def labelled(self, split: str) -> tuple["torch.Tensor", "torch.Tensor"]:
        """One split's `x` and `y`."""
        import torch

        rows = self.split == split
        return self.x[torch.from_numpy(rows)], torch.from_numpy(self.y[rows])

    def select(self, rows: NDArray[Any] | slice, reason: str) -> "Cohort":
        """The stays at `rows`, with `reason` added to the record of what was left out."""
        ids = self.ids[rows]
        stays_left = {**self.provenance.stays_left, reason: len(ids)}
        if not len(ids):
            raise empty_cohort(stays_left)
        return replace(
            self,
            ids=ids,
            patients=self.patients[rows],
            split=self.split[rows],
            y=self.y[rows],
            values=self.values[rows],
            subgroups={name: own[rows] for name, own in self.subgroups.items()},
            provenance=replace(self.provenance, stays_left=stays_left),
        )

    def without_empty_stays(self) -> "Cohort":
        empty = np.isnan(self.values).all(axis=(1, 2))
        reason = f"with a value in the first {self.provenance.window_hours:g} hours"
        return self.select(np.flatnonzero(~empty) if empty.any() else slice(None), reason)

    def sample(self, stays: int) -> "Cohort":
        """At most `stays` stays, the same ones on every machine."""
        if len(self) <= stays:
            return self
        chosen = np.argsort(stable_uniform(self.ids, purpose="sample"))[:stays]
        return self.select(np.sort(chosen), "in the sample asked for")

    def save(self, folder: StrPath) -> None:
        stays, steps, _ = self.values.shape
        cells = pa.array(self.values.reshape(-1))
        table = pa.table(
            {
                "id": self.ids,
                "patient": self.patients,
                "split": self.split,
                "y": self.y,
                "values": pa.FixedSizeListArray.from_arrays(cells, len(cells) // stays),
            }
            | {SUBGROUP_PREFIX + name: own for name, own in self.subgroups.items()}
        )
        description = {"steps": steps, "variables": self.variables, "labels": self.labels}
        with whole_folder(folder, replaces=COHORT_FILES) as draft:
            pq.write_table(table, draft / "stays.parquet", compression="zstd", row_group_size=1024)
            write_json(draft / "cohort.json", description | {"provenance": asdict(self.provenance)})


def load_cohort(folder: StrPath) -> Cohort:
    """Read a cohort that `mindx extract` or `Cohort.save` wrote."""
    description = read_json(Path(folder) / "cohort.json")
    path = Path(folder) / "stays.parquet"
    try:
        table = pq.ParquetFile(path).read()
    except (OSError, pa.ArrowInvalid):
        raise InputError(f"{path} is missing or damaged. Extract the cohort again.") from None
    cells = np.concatenate([chunk.flatten().to_numpy() for chunk in table["values"].chunks])
    return Cohort(
        ids=np.array(table["id"].to_pylist()),
        patients=np.array(table["patient"].to_pylist()),
        split=np.array(table["split"].to_pylist()),
        y=table["y"].to_numpy().copy(),
        values=cells.reshape(len(table), description["steps"], -1),
        variables=description["variables"],
        labels=description["labels"],
        provenance=Provenance(**description["provenance"]),
        subgroups={
            name.removeprefix(SUBGROUP_PREFIX): np.array(table[name].to_pylist())
            for name in table.column_names
            if name.startswith(SUBGROUP_PREFIX)
        },
    )
