"""Servers as child processes, on loopback."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.pipelines.command import wait_until

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("SERVERS", ROOT / ".servers")).absolute() / "bin"


@contextmanager
def running(command, log, is_ready, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or is_ready())
        assert process.poll() is None, log.read_text()[-3000:]
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(3)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
