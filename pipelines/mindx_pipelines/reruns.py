"""Tells when a study has nothing left to do or to log, so that running it again starts no step."""

import os
from collections.abc import Sequence

from mindx.steps.digests import code_version, digest_of
from mindx.steps.execute import START
from mindx.steps.job import SHARED
from mindx.steps.publication import PUBLISHED
from mindx.steps.spec import Step
from mindx.steps.store import Store
from mindx.steps.tracking import Tracker
from mindx_pipelines.dry_run import look_up


def remember_run(steps: Sequence[Step], data: str | None, store: Store, run: str) -> None:
    outputs = [store.output_of(run, step.name).path for step in steps if step.kind != START]
    store.write_json(_memo(steps, data), {"run": run, "outputs": outputs})


def finished_run(steps: Sequence[Step], data: str | None, store: Store) -> str | None:
    """The run whose outputs are all whole and current, and which MLflow still has."""
    if not (memo := store.recall(_memo(steps, data))):
        return None
    for (_, _, output), path in zip(look_up(steps, data, store), memo["outputs"], strict=True):
        if output is None or output.path != path:
            return None
    if not Tracker(store, run := str(memo["run"])).is_logged():
        return None
    store.publish(run, [store.fetch(output) / SHARED / name for name in PUBLISHED])  # type: ignore[arg-type]
    return run


def _memo(steps: Sequence[Step], data: str | None) -> str:
    study = [step.model_dump() for step in steps]
    where = os.environ.get("MLFLOW_TRACKING_URI", "").rpartition("@")[2]
    return f"finished/{digest_of([study, data, where, code_version()])[:24]}.json"
