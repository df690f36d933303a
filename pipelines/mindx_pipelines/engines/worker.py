"""A process that runs step commands one after another, so that libraries load once."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import Any, Literal

from mindx.errors import InputError, StepFailedError, UnreachableError
from mindx.progress import listening
from mindx.steps.execute import execute
from mindx.steps.spec import Step
from mindx.steps.stopping import exit_on_sigterm
from mindx.steps.tracking import Tracker
from mindx_pipelines.engines.processes import start_process
from mindx_pipelines.engines.scribe import Dictation, Entry, Warnings

_SECONDS_BETWEEN_UPDATES = 0.1
_KILLED = ", perhaps for lack of memory. Lower --cores, mind.batch_size or training.batch_size"


@dataclass(frozen=True)
class Event:
    state: Literal["running", "warning", "done", "reused", "bad input", "failed"]
    text: str = ""
    share: float | None = None


class ProcessWorker:
    """With `log`, its steps hand that what they would write to MLflow."""

    def __init__(self, steps: Sequence[Step], log: Callable[[Entry], object] | None = None) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self._process, self._log = start_process(steps, _serve, theirs, bool(log)), log
        theirs.close()

    def start(self, step: Step, arguments: Sequence[str]) -> None:
        self.connection.send(arguments)

    def receive(self) -> Event:
        try:
            event: Event | Entry = self.connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode
            hint = _KILLED if code == -signal.SIGKILL else ""
            return Event("failed", f"its process ended with status {code}{hint}")
        if isinstance(event, Event):
            return event
        self._log(event)  # type: ignore[misc]
        return Event("running")

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(timeout=5)
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve(connection: "Connection[Any, Any]", dictates: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_on_sigterm()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.freeze()
    gc.enable()
    sent = 0.0

    def report(label: str, share: float) -> None:
        nonlocal sent
        if time.monotonic() - sent > _SECONDS_BETWEEN_UPDATES:
            sent = time.monotonic()
            connection.send(Event("running", label, share))

    warnings = Warnings(lambda text: connection.send(Event("warning", text)))
    logging.getLogger("mindx").addHandler(warnings)
    tracker: Any = Dictation(connection.send) if dictates else None
    with suppress(SystemExit, EOFError), listening(report):
        if not connection.poll():  # A worker that has no step yet gets ready for one.
            import_module("mindx.steps.targets")
        while True:
            event = _run(connection.recv(), tracker)
            if event.state == "done" and (torch := sys.modules.get("torch")):
                torch.cuda.empty_cache()  # No other worker can use what this one keeps.
            connection.send(event)
    os._exit(0)  # Unloading torch takes a second and saves nothing.


def _run(arguments: Sequence[str], tracker: Tracker | None) -> Event:
    try:
        return Event("reused" if execute(arguments, tracker).reused else "done")
    except InputError as error:
        return Event("bad input", str(error))
    except (StepFailedError, UnreachableError, OSError) as error:
        return Event("failed", str(error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
