"""Turns an audit's data into the arrays that the model takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mindx.data.cohort import Cohort, load_cohort
from mindx.data.prepared import Prepared, from_cohort, is_cohort, read_arrays
from mindx.errors import InputError
from mindx.files import write_json
from mindx.models.features import validate_column_names
from mindx.models.inputs import as_tensor
from mindx.steps.file_tracking import digest_files, track_opened_files
from mindx.steps.job import Job
from mindx.steps.user_code import UserCode

_SPLIT_NOTICE = "The test rows are new to the model only if it was trained on the cohort's split."


def run(job: Job) -> None:
    if not is_cohort(raw := job.inputs["raw"]):
        data = Prepared(read_arrays(raw))
    else:
        cohort, code = load_cohort(raw), UserCode(job)
        with track_opened_files() as paths, code.activate():
            prepare = getattr(code.import_module(), "prepare", None)
            data = _as_given(cohort, prepare(cohort)) if prepare else _as_it_is(cohort)
        data = replace(data, origin=f"{data.origin} {_SPLIT_NOTICE}")
        # A later step in this process would not see what an installed module read on import.
        write_json(job.out / "files.json", {"digest": digest_files(paths, job.inputs.values())})
    data.save(job.out)
    job.record({})


def _as_it_is(cohort: Cohort) -> Prepared:
    origin = "The model was given the cohort as mindx scales it: standardised, 0 where missing."
    return from_cohort(cohort, cohort.x, cohort.feature_names, origin)


def _as_given(cohort: Cohort, returned: Any) -> Prepared:
    x, names = returned if isinstance(returned, tuple) else (returned, None)
    if (columns := getattr(x, "columns", None)) is not None:
        names = list(columns if names is None else names)
        if len(names) == len(columns):
            validate_column_names(columns, names)
        x = as_tensor(x, "The DataFrame of prepare(cohort)").numpy()
    origin = "The model's own prepare(cohort) made its inputs."
    arrays = x.values() if isinstance(x, Mapping) else [x]
    if {np.shape(own)[:1] for own in arrays} != {(len(cohort),)}:
        raise InputError(f"prepare must return all {len(cohort):,} rows of the cohort, in order.")
    for own in (cohort.variables, cohort.feature_names):
        if names is None and not isinstance(x, Mapping) and np.shape(x)[-1] == len(own):
            names = own
            origin += " It gave no names, so its features are taken to be in the cohort's order."
    return from_cohort(cohort, x, names, origin)
