"""Runs one step: work out its key, reuse or build its output, point the run at it, and log it."""

import re
import sys
import time
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from mindx.errors import InputError, StepFailedError, UnreachableError, is_disk_full, memory_advice
from mindx.files import is_s3, read_json
from mindx.steps.digests import code_version, digest_of, get_library_versions, package_digest
from mindx.steps.job import PRIVATE, SHARED, Job
from mindx.steps.publication import PUBLISHED, retract_latest
from mindx.steps.raw import open_raw
from mindx.steps.spec import COMMAND, STOPPED, Step
from mindx.steps.store import Output, Store, open_store
from mindx.steps.tracking import Tracker

START = "start"


class Outcome(NamedTuple):
    reused: bool
    mlflow_page: str | None
    # The audit rules that the finished study broke.
    failures: Sequence[str] = ()


def execute(arguments: Sequence[str], tracker: Tracker | None = None) -> Outcome:
    """Run the step that `arguments` describe. Without a `tracker` it logs for itself."""
    given = _parse(arguments)
    with disk_advice(given.store):
        return _execute(given, tracker)


@contextmanager
def disk_advice(store: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_disk_full(error):
            raise
        place = "scratch files" if is_s3(store) else store
        raise StepFailedError(
            f"The disk of {place} is full. Finished steps are kept: make room, and run again."
        ) from None


def _execute(given: Namespace, tracker: Tracker | None) -> Outcome:
    step, run, started = given.step, given.run, time.time()
    with closing(open_store(given.store)) as store:
        tracker = tracker or Tracker(store, run)
        if step.kind == START:
            retract_latest(store)
            store.write_json(f"runs/{run}/study.json", step.settings)
            tracker.open(step.settings)
            return Outcome(False, tracker.page)
        try:
            tracker.resume()
            output, tags = _produce(store, given)
        except (Exception, SystemExit) as error:
            # Any other exit is a call to sys.exit in the user's code, whose status means nothing.
            if isinstance(error, SystemExit) and error.code == STOPPED:
                tracker.close("KILLED")
                raise
            tracker.log_step(step, (started, time.time()), None, {})
            tracker.close("FAILED")
            log = f"runs/{run}/logs/{step.name}.log"
            with suppress(Exception):
                store.write(log, traceback.format_exc().encode())
            if isinstance(error, InputError | UnreachableError) or is_disk_full(error):
                raise
            # An unforeseen error's own text could quote a row, so that stays in the store.
            raise StepFailedError(f"{type(error).__name__}. See {store.location}/{log}") from error
        tracker.log_step(step, (started, time.time()), output, tags)
        failures = []
        if step.is_last:
            failures = read_json(output / SHARED / "summary.json").get("failures", [])
            tracker.close("FAILED" if failures else "FINISHED")
        return Outcome(tags["reused"] == "True", tracker.page, failures)


def recipe_of(
    step: Step, earlier: Mapping[str, Output], raw: str | None = None
) -> dict[str, object]:
    """All that the step's output depends on. `raw` is the fingerprint of the data."""
    digests = {role: output.digest for role, output in earlier.items()}
    digests |= {f"package {name}": package_digest(name) for name in step.packages}
    digests |= {"raw": raw} if raw else {}
    # The client writes an upload, and a pod with other libraries has to find it.
    libraries = {} if step.kind == "upload" else get_library_versions()
    return {"settings": step.settings, "inputs": digests, "libraries": libraries}


def _parse(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(prog=" ".join(COMMAND), description="Run one step.", add_help=False)
    parser.add_argument("--client", help="the version of mindx that wrote this command")
    # The version comes first, as another one may write the rest differently.
    parser.add_argument("--store", help="a folder or an s3:// prefix")
    known, _ = parser.parse_known_args(arguments)
    if (client := known.client) not in (None, code_version()):
        if known.store:
            with suppress(Exception):
                retract_latest(open_store(known.store))
        raise InputError(
            f"This step was written by mindx {client}, but mindx {code_version()} is running it. "
            "Use an image of the same version: mindx image build."
        )
    parser.add_argument("--help", action="help")
    parser.add_argument("--run", required=True, help="the run's id")
    parser.add_argument("--data", help="raw data, if the step reads it")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("step", type=Step.model_validate_json, help="the step, as JSON")
    given = parser.parse_args(arguments)
    if not re.fullmatch(r"\w[\w.-]*", given.run):
        raise InputError(f"{given.run!r} is not a run id. Did the engine fill it in?")
    if not given.store or (given.step.reads_data and not given.data):
        raise InputError(f"The run's parameter '{'data' if given.store else 'store'}' is empty.")
    return given


def _produce(store: Store, given: Namespace) -> tuple[Path, dict[str, str]]:
    started = time.monotonic()
    step, run = given.step, given.run
    earlier = {role: store.output_of(run, name) for role, name in step.inputs.items()}
    raw = open_raw(given.data, step.settings["source"], store) if step.reads_data else None
    fingerprint = raw.fingerprint if raw else None
    recipe = recipe_of(step, earlier, fingerprint)

    def make(draft: Path) -> None:
        inputs = {role: store.fetch(output) for role, output in earlier.items()}
        if raw:
            inputs["raw"] = raw.fetch()
        # Imported this late so that a finished step never loads torch.
        kind: ModuleType = import_module(f"mindx.steps.kinds.{step.kind}")
        _use_threads(given.threads)
        kept = f"checkpoints/{digest_of([step.kind, code_version(), recipe])[:24]}"
        with memory_advice("--cores, the size of the model, or the number of rows"):
            kind.run(Job(step.settings, inputs, draft, step.device, store, kept))
        store.discard(kept)

    if step.fresh:
        output, reused = store.rebuild(step.kind, recipe, make), False
    else:
        output, reused = store.build(step.kind, recipe, make)
    facts = {"data": given.data} if raw else {}
    store.point(run, step.name, output, reused=reused, seconds=time.monotonic() - started, **facts)
    folder = store.fetch(output)
    for view in sorted((folder / PRIVATE).glob("*")):
        store.write(f"runs/{run}/{step.name}/{view.name}", view.read_bytes())
    if step.is_last:
        store.publish(run, [folder / SHARED / name for name in PUBLISHED])
    tags = {"output": output.path, "reused": str(reused)}
    source = earlier["raw"].digest if "raw" in earlier else fingerprint
    return folder, tags | ({"data.fingerprint": source} if source else {})


def _use_threads(count: int) -> None:
    """Left alone, each library would take every core of the machine, whatever a pod may use."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(count)
    for library, setter in (("torch", "set_num_threads"), ("pyarrow", "set_cpu_count")):
        if library in sys.modules:
            getattr(sys.modules[library], setter)(count)
