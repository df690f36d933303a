"""The rows that a Real-X step works on: a study's cases, a user's arrays, or a cohort."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from mindx.data.prepared import Prepared
from mindx.errors import InputError
from mindx.realx.explainer import Explainer
from mindx.realx.methods import METHOD_NAMES
from mindx.realx.rows import RowOptions, Rows, open_rows
from mindx.realx.training import Training
from mindx.steps.job import Job

ATTRIBUTIONS = "attributions.safetensors"


def row_options(job: Job, data: Prepared) -> RowOptions:
    for name in {"lengths", "padding", "groups"}.intersection(data.arrays):
        raise InputError(f"A Real-X study cannot use the array {name}. Remove it from the data.")
    given = {name: data.arrays.get(name) for name in ("feature_names", "split", "patients")}
    # A value means nothing without its indicator, so the two are selected together.
    options: Any = (
        given | job.settings["rows"] | {"groups": data.indicator_pairs, "device": job.device}
    )
    return options  # type: ignore[no-any-return]


def job_rows(job: Job, data: Prepared) -> Rows:
    return open_rows(data.x, data.y, **row_options(job, data))


def job_training(job: Job) -> Training:
    return Training(**job.settings["training"])


def job_explainers(job: Job) -> dict[str, Explainer]:
    """By their names in a report."""
    found = {name: job.inputs.get(method) for method, name in METHOD_NAMES.items()}
    return {name: Explainer.load(path) for name, path in found.items() if path}


def load_attributions(output: Path) -> tuple[Tensor, dict[str, Tensor]]:
    """The rows that were attributed, and each method's attributions by unit."""
    found: dict[str, Tensor] = load_file(output / ATTRIBUTIONS)
    return found.pop("rows"), dict(sorted(found.items(), key=lambda pair: pair[0].lower()))
