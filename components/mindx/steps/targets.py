"""The model and rows that a step audits: a study's own model and cohort, or a user's."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from safetensors.torch import load_file

from mindx.data.cohort import INDICATOR_PREFIX
from mindx.data.prepared import Prepared, from_cohort, load_prepared
from mindx.errors import InputError
from mindx.files import read_json
from mindx.mind.target import Target, open_target
from mindx.models.architectures import load_classifier
from mindx.models.checkpoints import Checkpoint
from mindx.models.pretrained import load_model, load_tokenizer
from mindx.steps.job import OWN_TRANSFORM, TEXT_MODEL, Job
from mindx.steps.user_code import UserCode

ROWS, PREDICTIONS = "rows", "predictions.safetensors"


def job_checkpoint(job: Job) -> Checkpoint:
    seconds = float(os.environ.get("MINDX_CHECKPOINT_SECONDS", Checkpoint.seconds))
    return Checkpoint(
        partial(job.store.read, job.kept), partial(job.store.write, job.kept), seconds
    )


def job_data(job: Job) -> Prepared:
    if TEXT_MODEL in job.inputs:
        return load_prepared(job.inputs[TEXT_MODEL] / ROWS)
    if "cohort" not in job.inputs:
        return load_prepared(job.inputs["data"])
    cohort = job.cohort
    return from_cohort(cohort, cohort.x, cohort.feature_names, origin="")


@contextmanager
def job_target(
    job: Job, data: Prepared, role: str = "model", *, needs_gradients: bool = True
) -> Iterator[Target]:
    with ExitStack() as stack:
        given: dict[str, Any] = {}
        if transform := job.settings.get("transform"):
            given["transform"] = transform
        elif OWN_TRANSFORM in job.settings:
            stack.enter_context((code := UserCode(job, OWN_TRANSFORM)).activate())
            given["transform"] = code.build_transform()
        if tuned := job.inputs.get(TEXT_MODEL):
            model = load_model("AutoModelForSequenceClassification", tuned)
            given["output"] = read_json(tuned / "tuned.json")["output"]
            given["tokenizer"] = load_tokenizer(tuned)
        elif role in job.settings:
            stack.enter_context((code := UserCode(job, role)).activate())
            model = code.build_model()
            # An audit's report names its features, and a rare token can be a patient's name.
            given |= job.settings["inputs"] | {"pool_rare": True}
            given |= {"labels": data.arrays.get("y"), "call_context": code.activate}
        else:
            model, given["output"] = load_classifier(job.inputs[role]), "logit"
        options = data.options | {name: value for name, value in given.items() if value is not None}
        if options.pop("group_indicators", False):
            if not (pairs := data.indicator_pairs):
                raise InputError(
                    f"group_indicators needs features NAME and {INDICATOR_PREFIX}NAME."
                )
            options["groups"] = pairs | options.get("groups", {})
        options |= {"device": job.device, "batch_size": job.settings["batch_size"]}
        target = stack.enter_context(
            open_target(model, data.x, needs_gradients=needs_gradients, **options)
        )
        if tuned:  # A pass over all texts would be a fifth of each step's work.
            for split, predictions in load_file(tuned / PREDICTIONS).items():
                getattr(target, split).recall(predictions)
        yield target
