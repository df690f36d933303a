"""Logs a local run to MLflow from the engine's own process, beside the steps and not in them.

Loading MLflow and creating its database take seconds, which no step then waits for.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import methodcaller
from typing import Any

from mindx.steps.tracking import Tracker

Entry = Callable[[Tracker], object]


class Dictation:
    """Stands in for a worker's Tracker, and sends each call on."""

    page = None

    def __init__(self, send: Callable[[Entry], None]) -> None:
        self._send = send

    def __getattr__(self, method: str) -> Callable[..., None]:
        return lambda *arguments: self._send(methodcaller(method, *arguments))


class Warnings(logging.Handler):
    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._warn = warn

    def emit(self, record: logging.LogRecord) -> None:
        self._warn(record.getMessage())


@contextmanager
def scribe(
    tracker: Tracker, study: Mapping[str, Any], warn: Callable[[str], None]
) -> Iterator[Callable[[Entry], object]]:
    """Opens the run, and yields what queues an entry. Ctrl-C leaves those to the next run."""
    logger, thread = logging.getLogger("mindx"), ThreadPoolExecutor(1)
    logger.addHandler(handler := Warnings(warn))
    try:
        thread.submit(tracker.open, study)
        yield lambda entry: thread.submit(entry, tracker)
    except KeyboardInterrupt:
        thread.shutdown(cancel_futures=True)
        raise
    finally:
        thread.shutdown()
        logger.removeHandler(handler)
