"""The local engine's processes: how they share the cores, and how they end."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from mindx_pipelines.dag import build_dag
from mindx_pipelines.engines.local import run_locally
from mindx_pipelines.engines.worker import ProcessWorker
from mindx_pipelines.study_file import load_study
from tests.pipelines.command import MINDX, SMALL, SMOKE, mindx, states, wait_until


@contextmanager
def training(store):
    """A run in its own process group, once two models are in a training that would take hours."""
    command = [MINDX, "run", "demo", *SMOKE, "--set", "training.epochs=10000", "--cores", "2"]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--out", store], start_new_session=True, **options) as run:
        try:
            wait_until(lambda: len(list(store.glob("drafts/train-*"))) == 2)
            yield run, psutil.Process(run.pid).children(recursive=True)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_ctrl_c_stops_every_child_and_keeps_finished_steps(tmp_path):
    with training(tmp_path) as (run, children):
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(60) == 130
        wait_until(lambda: all(map(ended, children)), seconds=10)
        assert run.stderr.read() == "Stopped. Finished steps are kept: run again to go on.\n"
    assert not list(tmp_path.glob("outputs/train/*"))
    after = states(mindx("run", "demo", *SMALL, "--out", tmp_path))
    assert (after["extract"], after["report"]) == ("reused", "done")


@pytest.mark.long
def test_children_do_not_outlive_a_killed_run(tmp_path):
    with training(tmp_path) as (run, children):
        run.kill()
        wait_until(lambda: all(map(ended, children)), seconds=30)


@pytest.mark.long
def test_a_killed_step_fails_the_run_with_its_name(tmp_path):
    with training(tmp_path) as (run, children):
        for child in children:
            if not child.children() and "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
        assert run.wait(60) == 3
        assert "Error: Step train-" in run.stderr.read()


@pytest.mark.long
@pytest.mark.parametrize("cores", [1, 3])
def test_steps_use_all_the_cores_and_no_more(tmp_path, cores):
    threads, totals = {}, []

    def arguments(step, count):
        threads[step.name] = count
        totals.append(sum(threads.values()))
        return step.arguments(store=str(tmp_path), run="run", data=None, threads=count)

    def show(name, event):
        if event.state == "done":
            del threads[name]

    steps = build_dag(load_study("demo", ["size=smoke", "only=[lstm, gates]"]))
    run_locally(steps, arguments, lambda: ProcessWorker(steps), cores, show)
    assert max(totals) == totals[0] == cores
