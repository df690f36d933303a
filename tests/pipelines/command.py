"""Runs the installed `mindx` command as a user would."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

MINDX = str(Path(sys.executable).with_name("mindx"))
SMOKE = ("--set", "size=smoke")
# Enough of the mortality study to exercise an engine or a store.
SMALL = (*SMOKE, "--only", "lstm,regular,gates")
CLUSTER_FILE = Path(__file__).with_name("cluster.yaml")


def mindx(*arguments, status=0, **environment):
    done = subprocess.run(
        [MINDX, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def states(done):
    """Each step's end state, from the lines that a run prints."""
    return dict(
        line.split()[:2] for line in done.stdout.splitlines() if re.search(r"\d s +\d+/", line)
    )


def summary(store):
    return json.loads((store / "summary.json").read_text())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def compiled(study, engine, *options):
    with TemporaryDirectory() as folder:
        mindx("compile", study, "--engine", engine, "--out", f"{folder}/out.yaml", *options)
        return Path(folder, "out.yaml").read_text()


@contextmanager
def following(*arguments):
    """A running command whose output can be read as it comes. It is killed after two minutes."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([MINDX, *arguments], **streams) as process:
        (timer := threading.Timer(120, process.kill)).start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()


def read_until(process, pattern):
    passed = []
    for line in process.stdout:
        if re.search(pattern, line):
            return line
        passed.append(line)
    raise AssertionError(f"No {pattern!r} in: {''.join(passed)}")
