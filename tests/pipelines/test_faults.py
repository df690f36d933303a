"""Faults in real processes. Each ends as an undisturbed run does, or in one clear line."""

import os
import random
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from safetensors.torch import load

from tests.mock_server import serving
from tests.pipelines.command import MINDX, SMALL, SMOKE, mindx, states, summary, wait_until

pytestmark = pytest.mark.long
DEMO = "run", "demo", *SMALL, "--cores", "1"


@contextmanager
def running(*arguments, **environment):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command, env = [MINDX, *map(str, arguments)], os.environ | environment
    with subprocess.Popen(command, start_new_session=True, env=env, **streams) as run:
        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The summary, and the seconds from the start to the end of each step."""
    store, started = tmp_path_factory.mktemp("undisturbed"), time.monotonic()
    with running(*DEMO, "--out", store) as run:
        ends = [time.monotonic() - started for line in run.stdout if " done " in line]
    return summary(store), ends


@pytest.mark.parametrize("seed", range(20))
def test_a_run_that_is_killed_anywhere_goes_on_to_the_same_result(undisturbed, tmp_path, seed):
    expected, ends = undisturbed
    step = seed % len(ends)
    with running(*DEMO, "--out", tmp_path) as run:
        for _ in range(step):
            run.stdout.readline()
        time.sleep(random.Random(seed).random() * np.diff([0, *ends])[step])
    done = mindx(*DEMO, "--out", tmp_path)
    assert "Warning" not in done.stdout + done.stderr
    assert summary(tmp_path) == expected


def test_a_terminated_training_goes_on_from_its_checkpoint(tmp_path):
    study, often = (*DEMO, "--set", "training.epochs=150"), {"MINDX_CHECKPOINT_SECONDS": "0"}

    def epochs_kept():
        for path in (tmp_path / "stopped").glob("checkpoints/[!.]*"):
            with suppress(FileNotFoundError):
                return load(path.read_bytes()[32:])["epoch/losses"].shape[1]
        return 0

    with running(*study, "--out", tmp_path / "stopped", **often) as run:
        wait_until(lambda: epochs_kept() >= 40)
        run.terminate()
        assert run.wait(60) == 130
    stopped_at = epochs_kept()
    with running(*study, "--out", tmp_path / "stopped", **often) as run:
        assert wait_until(lambda: (now := epochs_kept()) != stopped_at and [now])[0] > stopped_at
        assert run.wait(120) == 0
    mindx(*study, "--out", tmp_path / "whole")
    assert summary(tmp_path / "stopped") == summary(tmp_path / "whole")
    assert not list(tmp_path.glob("*/checkpoints/*"))


@pytest.mark.parametrize("kilobytes", [8, 300, 1500, 2400])
def test_a_full_disk_is_named_and_loses_nothing(undisturbed, tmp_path, kilobytes):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path]).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = """
        set -e; mount -t tmpfs -o size="$1"k none "$2"; disk=$2; shift 2
        "$@" --out "$disk/store" || echo "status $?"
        mount -o remount,size=100m "$disk"
        "$@" --out "$disk/store" > /dev/null; cp "$disk/store/summary.json" .
    """
    (tmp_path / "disk").mkdir()
    command = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        script,
        "",
        str(kilobytes),
        tmp_path / "disk",
        MINDX,
        *DEMO,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("status 3\n")
    assert "is full. Finished steps are kept" in done.stderr
    assert done.stderr.count("\n") == 1
    assert summary(tmp_path) == undisturbed[0]


def test_two_runs_on_one_store_share_the_work(undisturbed, tmp_path):
    with running(*DEMO, "--out", tmp_path) as first, running(*DEMO, "--out", tmp_path) as second:
        lines = [line.split()[:2] for run in (first, second) for line in run.stdout]
        assert (first.wait(), second.wait()) == (0, 0)
    done = [own[0] for own in lines if own[1:] == ["done"] and own[0] != "start"]
    assert len(done) == len(set(done)) == len(undisturbed[1]) - 1
    assert summary(tmp_path) == undisturbed[0]


def test_an_altered_output_is_found_and_rebuilt(undisturbed, tmp_path):
    mindx(*DEMO, "--out", tmp_path)
    (weights,) = tmp_path.glob("outputs/train/*/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    after = states(mindx(*DEMO, "--out", tmp_path))
    assert {name for name, state in after.items() if state == "done"} == {"start", "train-lstm"}
    assert summary(tmp_path) == undisturbed[0]


@pytest.mark.parametrize("status", [401, 503])
def test_mlflow_that_refuses_or_fails_costs_one_warning_and_shows_no_password(
    undisturbed, tmp_path, status
):
    with serving(lambda request: (status, {"message": str(request.headers)})) as port:
        login = {
            "MLFLOW_TRACKING_URI": f"http://me:hunter2@127.0.0.1:{port}",
            "MLFLOW_TRACKING_TOKEN": "hunter2",
        }
        done = mindx(*DEMO, "--out", tmp_path, **login)
    assert (done.stdout.count("Could not log to MLflow"), done.stderr) == (1, "")
    assert "hunter2" not in done.stdout
    assert not [own for own in tmp_path.rglob("*.*") if b"hunter2" in own.read_bytes()]
    assert summary(tmp_path) == undisturbed[0]


def own_tables(folder, *, one_class):
    rng = np.random.default_rng(0)
    splits = np.repeat(["train", "val", "test"], [100, 30, 30])
    died = (rng.random(160) < 0.4) & (splits != one_class)
    labels = (f"{n},{int(died[n])},{splits[n]}\n" for n in range(160))
    events = (
        f"{n},{hour},{rng.normal(died[n])},7,{'1' * (n > 130)}\n"
        for n in range(160)
        for hour in range(0, 48, 6)
    )
    folder.mkdir()
    (folder / "labels.csv").write_text("id,label,split\n" + "".join(labels))
    (folder / "events.csv").write_text("id,time,pulse,constant,not in training\n" + "".join(events))
    return "run", "mortality", *SMOKE, "--set", "cohort.source=table", "--data", folder


@pytest.mark.parametrize("split", ["val", "test"])
def test_one_class_in_a_split_and_features_that_never_vary_give_a_report(tmp_path, split):
    done = mindx(*own_tables(tmp_path / "raw", one_class=split), "--out", tmp_path)
    found = summary(tmp_path)
    assert done.stderr == ""
    assert (found["metrics"]["lstm"]["clean"]["auroc"] is None) == (split == "test")
    for name in ("constant", "not in training"):
        assert not found["features"][name]["varies"]
        assert found["mind"]["gates"]["lstm"][0]["scores"][name]["score"] == 0


def test_one_class_in_training_is_refused(tmp_path):
    done = mindx(*own_tables(tmp_path / "raw", one_class="train"), "--out", tmp_path, status=2)
    assert "have the same outcome" in done.stderr


def test_a_loss_that_turns_nan_is_named_and_earlier_steps_are_kept(tmp_path):
    done = mindx(*DEMO, "--set", "training.weight_decay=1.0e+30", "--out", tmp_path, status=2)
    assert done.stderr == "Error: The loss is no longer finite. Lower the learning rate.\n"
    assert states(mindx(*DEMO, "--out", tmp_path))["extract"] == "reused"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        # Finite on every row as it is, and not once the first feature is turned down.
        ("(x[:, 0].abs() - 0.5).sqrt()", "not finite|NaN"),
        (
            "x[:, 0] + torch.zeros(int(len(x) > 16) << 50).sum()",
            r"Out of memory\. Lower .*mind\.batch_size",
        ),
    ],
)
def test_a_model_that_diverges_or_runs_out_of_memory_is_named(
    tmp_path, monkeypatch, model, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(f"import torch\nmake = lambda: lambda x: {model}")
    np.savez("rows.npz", x=np.random.default_rng(0).choice([-2.0, -1, 1, 2], (400, 2)))
    done = mindx(
        "audit", "own.py:make", "--data", "rows.npz", "--output", "value", *SMOKE, status=2
    )
    assert re.fullmatch(f"Error: .*({message}).*\n", done.stderr)
