"""What a kind of step is given, and how it marks what may be shared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mindx.files import read_json, write_json
from mindx.steps.store import Store

if TYPE_CHECKING:
    from mindx.data.cohort import Cohort

# Only what is in this subfolder of an output reaches MLflow. It holds aggregates alone.
SHARED = "shared"
# Views of single patients. The run's folder in the store gets a copy.
PRIVATE = "private"
RECORD = "record.json"
# The subfolder that holds the files of an upload.
UPLOADED = "files"
# The role of the code that returns a user's basis or codec.
OWN_TRANSFORM = "own_transform"
# The role of a fine-tuned text model, whose output also has its rows.
TEXT_MODEL = "text_model"


@dataclass(frozen=True)
class Job:
    """`kept` is the name in `store` of what an earlier, stopped attempt at this work left."""

    settings: dict[str, Any]
    inputs: dict[str, Path]
    out: Path
    device: str
    store: Store
    kept: str

    @property
    def shared(self) -> Path:
        (self.out / SHARED).mkdir(exist_ok=True)
        return self.out / SHARED

    @property
    def cohort(self) -> "Cohort":
        return _last_cohort(self.inputs["cohort"])

    def record(
        self,
        metrics: Mapping[str, float],
        curves: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        write_record(self.out, metrics, curves)


@lru_cache(maxsize=1)
def _last_cohort(folder: Path) -> "Cohort":
    """An output never changes, so a worker's steps can share one reading and scaling of it."""
    from mindx.data.cohort import load_cohort

    return load_cohort(folder)


def write_record(
    output: Path, metrics: Mapping[str, float], curves: Mapping[str, Sequence[float]] | None = None
) -> None:
    (output / SHARED).mkdir(exist_ok=True)
    write_json(output / SHARED / RECORD, {"metrics": metrics, "curves": curves or {}})


def read_record(output: Path) -> tuple[dict[str, float], dict[str, list[float]]]:
    record = read_json(output / SHARED / RECORD)
    return record["metrics"], record["curves"]
