"""Whole studies through the command line."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from urllib.request import urlopen

import numpy as np
import pytest
from mlflow import MlflowClient

import mindx as library
from mindx.data.made_up import PLANTED
from mindx_pipelines.dag import build_dag
from mindx_pipelines.study_file import load_study
from tests.pipelines.command import (
    MINDX,
    SMALL,
    SMOKE,
    free_port,
    mindx,
    states,
    summary,
    wait_until,
)

STEPS = build_dag(load_study("demo", ["size=smoke"]))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    store = tmp_path_factory.mktemp("smoke") / "a 100% odd? store"
    done = mindx("run", "demo", *SMOKE, "--out", store)
    assert (states(done), done.stderr) == ({step.name: "done" for step in STEPS}, "")
    return store


@pytest.fixture
def store(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "store", ignore=shutil.ignore_patterns("mlflow"))


def redone(done):
    return {name for name, state in states(done).items() if state == "done"} - {"start"}


def tracked(store):
    path = str(store / "mlflow" / "mlflow.db").replace("%", "%25").replace("?", "%3F")
    client = MlflowClient(f"sqlite:///{path}")
    runs = client.search_runs([client.get_experiment_by_name("demo").experiment_id])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    return client, parent, {run.info.run_name: run for run in runs if run is not parent}


def check_planted(found, model):
    planted_labels = {found["features"][name]["label"] for name in PLANTED}
    (fit,) = found["mind"]["gates"][model]
    scores = {name: row["score"] for name, row in fit["scores"].items()}
    noise = [s for n, s in scores.items() if found["features"][n]["label"] not in planted_labels]
    assert set(sorted(scores, key=scores.get)[-len(PLANTED) :]) == set(PLANTED)
    assert max(noise) < 0.05
    assert len(fit["budget_spent"]) == 24
    assert 0.9 <= min(fit["budget_spent"]) <= max(fit["budget_spent"]) <= 1
    assert found["findings"][0].startswith("The data is made up")


@pytest.mark.long
def test_demo_finds_the_planted_features_and_reports_each_layers_sanity(tmp_path):
    mindx("run", "demo", "--out", tmp_path)
    for model in ("lstm", "lstm-pgd"):
        check_planted(summary(tmp_path), model)
    check = library.SanityCheck(**summary(tmp_path)["sanity"])
    assert check.by_layer.loc[("MIND", "body.conv1"), "mean"] < check.ceilings["MIND"] - 0.1
    assert f"On the CNN, {check.finding('MIND')}" in summary(tmp_path)["findings"]


@pytest.mark.long
def test_the_demos_lstm_finds_what_was_planted(tmp_path):
    mindx("run", "demo", "--only", "lstm,regular", "--only", "gates", "--out", tmp_path)
    check_planted(summary(tmp_path), "lstm")


def test_the_report_has_the_papers_figures_and_table(finished):
    page = (finished / "report.html").read_text()
    assert re.findall(r"<b>(Figure \d|Table \d)", page) == [
        *("Figure 1", "Figure 2", "Figure 3", "Figure 6", "Figure 4", "Table 1", "Figure 7")
    ]
    assert "Real-X against MIND" in page
    assert len(summary(finished)["sanity"]["correlations"]["SHAP"]) == 9


def test_the_pipeline_gives_the_librarys_scores(finished):
    def output(step):
        pointer = min(finished.glob(f"runs/*/{step}.json"))
        return finished / json.loads(pointer.read_text())["output"]

    cohort, found = library.load_cohort(output("extract")), summary(finished)
    options = {
        "output": "logit",
        "split": cohort.split,
        "patients": cohort.patients,
        "rows_per_seed": 512,
    }
    lstm, cnn = (library.load_classifier(output(f"train-{name}")) for name in ("lstm", "cnn"))
    for transform, seeds in (("gates", 4), ("trends", 1)):
        result = library.fit_mind(
            lstm, cohort.x, transform=transform, seeds=seeds, best=2, **options
        )
        pooled = [row["score"] for row in found["mind"][transform]["lstm"][0]["scores"].values()]
        np.testing.assert_allclose(pooled, result.scores["score"], atol=0.02)
    options |= {"shuffles": 1, "sample": 8}
    check = library.check_sanity(cnn, cohort.x, layers=["body.conv2"], **options)
    own = found["sanity"]["correlations"]["SHAP"]["body.conv2"]
    assert check.correlations["SHAP"]["body.conv2"] == pytest.approx(own, abs=0.01)


@pytest.mark.long
def test_the_papers_recipe_runs_as_steps(store):
    paper = "--set", "mind={recipe: paper, paper_weight: 0.1, seeds: 2}"
    mindx("run", "demo", *SMALL, *paper, "--out", store)
    (fit,) = summary(store)["mind"]["gates"]["lstm"]
    assert (fit["weight"], fit["max_distance"], len(fit["budget_spent"])) == (0.1, 0.05, 2)
    assert "recipe at λ = 0.1" in (store / "report.html").read_text()


def test_a_dry_run_says_what_is_done_and_writes_nothing(store, tmp_path):
    def planned(place, *more):
        lines = mindx("run", "demo", *SMOKE, "--dry-run", "--out", place, *more).stdout.splitlines()
        return dict(re.split(" {2,}", line)[:2] for line in lines[:-2])

    before = sorted(store.rglob("*"))
    assert planned(store) == {step.name: "done" for step in STEPS[1:]}
    assert planned(store, "--set", "cnn.width=6", "--only", "cnn,baseline,accuracy") == {
        **dict.fromkeys(["make-up", "extract", "baseline"], "done"),
        **{"train-cnn": "to do", "evaluate-cnn": "waits", "report": "waits"},
    }
    assert set(planned(tmp_path / "new").values()) == {"to do", "waits"}
    assert (sorted(store.rglob("*")), (tmp_path / "new").exists()) == (before, False)


def test_running_again_skips_what_is_done(finished, store):
    assert redone(mindx("run", "demo", *SMOKE, "--out", store)) == set()
    latest = max((store / "runs").iterdir())
    assert (latest / "report.html").read_bytes() == (finished / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("mind.best=3", "pool-gates-lstm-pgd"),
        ("pgd.steps=3", "train-lstm-pgd gates-lstm-pgd-1 gates-lstm-pgd-2 pool-gates-lstm-pgd"),
        pytest.param(
            "replicates=2",
            "train-lstm-pgd-r2 gates-lstm-pgd-r2-1 gates-lstm-pgd-r2-2 pool-gates-lstm-pgd-r2",
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_changed_setting_reruns_only_what_depends_on_it(store, change, expected):
    done = mindx("run", "demo", *SMOKE, "--only", "lstm,pgd,gates", "--set", change, "--out", store)
    assert redone(done) == {*expected.split(), "report"}
    fits = summary(store)["mind"]["gates"]["lstm-pgd"]
    assert len({str(fit["scores"]) for fit in fits}) == 1 + change.startswith("replicates")


@pytest.mark.long
def test_a_damaged_output_is_rebuilt_and_what_followed_from_it_is_kept(store):
    (table,) = store.glob("outputs/extract/*/stays.parquet")
    table.write_bytes(table.read_bytes()[:100])
    assert redone(mindx("run", "demo", *SMOKE, "--out", store)) == {"extract"}


def test_a_step_is_a_command(store):
    (run,) = (path.name for path in (store / "runs").iterdir())
    (step,) = (step for step in STEPS if step.name == "baseline")
    shutil.rmtree(store / "outputs" / "baseline")
    arguments = step.arguments(store=str(store), run=run, data=None, threads=1)
    command = [sys.executable, "-m", "mindx.steps", *arguments]
    assert [subprocess.check_output(command).split()[-1] for _ in range(2)] == [b"done", b"reused"]


def test_a_finished_study_starts_no_step_until_mlflow_loses_its_run(tmp_path):
    def run():
        return mindx("run", "demo", *SMOKE, "--only", "baseline", "--out", tmp_path)

    run()
    page = (tmp_path / "report.html").read_bytes()
    (tmp_path / "report.html").unlink()
    assert run().stdout.startswith("All 5 steps are done")
    assert (tmp_path / "report.html").read_bytes() == page
    client, parent, _ = tracked(tmp_path)
    client.delete_run(parent.info.run_id)
    assert states(run())["report"] == "reused"


def test_mlflow_has_a_parent_and_a_child_for_each_step(finished):
    client, parent, children = tracked(finished)
    assert set(children) == {step.name for step in STEPS} - {"start"}
    assert {run.info.status for run in (parent, *children.values())} == {"FINISHED"}
    assert {run.data.tags["mlflow.parentRunId"] for run in children.values()} == {
        parent.info.run_id
    }
    assert parent.data.params["mind.seeds"] == "4"
    assert parent.data.tags["version.mindx"].startswith(library.__version__)
    assert re.fullmatch("[0-9a-f]{64}", parent.data.tags["data.fingerprint"])
    auroc = summary(finished)["metrics"]["lstm-pgd"]["attacked"]["auroc"]["value"]
    assert parent.data.metrics["lstm-pgd_attacked_auroc"] == auroc

    training = children["train-lstm-pgd"].info.run_id
    assert len(client.get_metric_history(training, "val_loss")) == 2
    assert "loss.png" in [artifact.path for artifact in client.list_artifacts(training)]
    assert "report.html" in [a.path for a in client.list_artifacts(parent.info.run_id)]


def test_no_patient_reaches_mlflow_or_the_report(finished):
    (cohort,) = map(library.load_cohort, finished.glob("outputs/extract/*"))
    ids = re.compile(rf"(?<![\w./+])({'|'.join(map(str, cohort.ids))})(?![\w./+])")
    artifacts = list((finished / "mlflow" / "artifacts").rglob("*.*"))
    assert {path.suffix for path in artifacts} == {".json", ".png", ".html"}
    assert "patients.html" not in {path.name for path in artifacts}
    for path in artifacts:
        assert path.suffix == ".png" or not ids.search(path.read_text())


@pytest.mark.long
def test_a_tracking_outage_loses_nothing_and_the_next_run_logs_it(tmp_path):
    down = f"http://user:secret@127.0.0.1:{free_port()}"
    done = mindx("run", "demo", *SMALL, "--out", tmp_path, MLFLOW_TRACKING_URI=down)
    assert done.stdout.count("Could not log to MLflow") == 1
    assert not [path for path in tmp_path.rglob("*.*") if b"secret" in path.read_bytes()]
    assert redone(mindx("run", "demo", *SMALL, "--out", tmp_path)) == set()
    assert "best_val_loss" in tracked(tmp_path)[2]["train-lstm"].data.metrics


def test_ui_serves_the_report_on_loopback(finished):
    port, run = free_port(), tracked(finished)[1].info.run_id

    def report():
        url = f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid={run}"
        with suppress(OSError), urlopen(url) as response:
            return response.read()

    with subprocess.Popen([MINDX, "ui", "--out", finished, "--port", str(port)]) as server:
        try:
            assert wait_until(report) == (finished / "report.html").read_bytes()
        finally:
            server.terminate()


def test_the_mimic_demo_is_too_small_for_conclusions(real_data, tmp_path):
    done = mindx(
        "run",
        "mortality",
        *SMOKE,
        "--only",
        "lstm",
        "--data",
        real_data("mimic-iii-demo"),
        "--out",
        tmp_path,
    )
    for text in (done.stdout, (tmp_path / "report.html").read_text()):
        assert "57 stays are too few for conclusions" in text
    assert "<th>PGD LSTM: mean ρ of indicators</th><td>-0.727</td>" in text


@pytest.mark.long
@pytest.mark.parametrize("form", ["mimic-iv-demo", "mimic-iv-demo-meds"])
def test_the_mortality_study_runs_on_mimic_iv(real_data, tmp_path, form):
    done = mindx("run", "mortality", *SMALL, "--data", real_data(form), "--out", tmp_path)
    assert "54 stays are too few for conclusions" in done.stdout
