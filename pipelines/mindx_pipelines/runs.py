"""One run of a study on this machine, from its id to its end."""

import secrets
import signal
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

from mindx.data.raw import raw_path
from mindx.errors import InputError, StepFailedError
from mindx.files import is_s3
from mindx.steps.spec import Step
from mindx.steps.store import FolderStore, Store
from mindx.steps.tracking import Tracker
from mindx_pipelines.dag import AnyStudy, build_dag
from mindx_pipelines.display import live_display
from mindx_pipelines.engines.local import Worker, run_locally
from mindx_pipelines.engines.processes import has_cuda
from mindx_pipelines.engines.scribe import scribe
from mindx_pipelines.engines.worker import Event, ProcessWorker
from mindx_pipelines.model_files import uploads_of
from mindx_pipelines.reruns import finished_run, remember_run


def run_study(study: AnyStudy, store: Store, cores: int | None, image: str | None = None) -> str:
    """Run `study`, in containers of `image` if there is one, and return the run's id."""
    steps = build_dag(study)
    if study.data is None and any(step.reads_data for step in steps):
        raise InputError(f"Study {study.name} needs data. Give its folder with --data.")
    if study.data is not None and not is_s3(study.data):
        raw_path(study.data)
    if earlier := finished_run(steps, study.data, store):
        print(f"All {len(steps)} steps are done, as run {earlier}.")
        return earlier
    in_container = _containers(image, store, study.data) if image else None
    for upload in uploads_of(study):
        upload.put(store)
    run = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"

    def arguments(step: Step, threads: int) -> list[str]:
        return step.arguments(store=store.location, run=run, data=study.data, threads=threads)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with live_display([step.name for step in steps]) as (show, warnings), ExitStack() as stack:
            log = None
            # Only here can this process read the files that a step has just written.
            if isinstance(store, FolderStore) and not image:
                writing = scribe(
                    Tracker(store, run),
                    steps[0].settings,
                    lambda text: show("", Event("warning", text)),
                )
                log = stack.enter_context(writing)
            new_worker = in_container or partial(ProcessWorker, steps, log)
            on_gpu = {step.name for step in steps if step.pool == "gpu" and has_cuda()}
            run_locally(steps, arguments, new_worker, cores or _usable_cores(), show, on_gpu)
    except (KeyboardInterrupt, StepFailedError) as error:
        # A step that is killed cannot say so itself.
        Tracker(store, run).close("FAILED" if isinstance(error, StepFailedError) else "KILLED")
        raise
    if not warnings:  # One could mean that something is not in MLflow yet.
        remember_run(steps, study.data, store, run)
    return run


def _containers(image: str, store: Store, data: str | None) -> Callable[[], Worker]:
    from mindx_pipelines.engines.docker import ContainerWorker, container_options

    return partial(ContainerWorker, container_options(image, store.location, data))


def _usable_cores() -> int:
    # joblib heeds CPU affinity and a container's quota, which os.cpu_count does not.
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=True))
