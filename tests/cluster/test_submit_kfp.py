"""submit, status and cancel against a stand-in for Kubeflow. Logs come from a real API server."""

import pytest
import yaml

from tests.cluster.kubeflow import TOKEN, Kubeflow
from tests.mock_server import serving
from tests.pipelines.command import following, free_port, mindx, read_until
from tests.pipelines.pods import step_pods


@pytest.fixture
def point_at(kube, release, tmp_path, monkeypatch):
    def kubeflow_on(port):
        own = {"engine": "kfp", "kfp": {"url": f"http://127.0.0.1:{port}"}}
        file = tmp_path / "cluster.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(release.file.read_text()) | own))
        monkeypatch.setenv("MINDX_CLUSTER", str(file))

    monkeypatch.setenv("KUBECONFIG", kube.kubeconfig("researcher"))
    monkeypatch.setenv("MINDX_KFP_TOKEN", TOKEN)
    return kubeflow_on


@pytest.fixture
def kubeflow(real_data, point_at):
    with serving(server := Kubeflow(*real_data("schemas").glob("kfp-*.json"))) as port:
        point_at(port)
        yield server


def submitted():
    return mindx("submit", "demo").stdout.split()[1]


def test_waiting_shows_steps_as_they_change_and_outlasts_an_outage(kubeflow):
    with following("submit", "demo", "--wait") as waiting:
        run = read_until(waiting, "Submitted").split()[1]
        read_until(waiting, rf"Run: +http://127.0.0.1:\d+/#/runs/details/{run}")
        kubeflow.report(run, "RUNNING", start="RUNNING")
        read_until(waiting, r"start +running")
        kubeflow.override = 503, {"message": "restarting"}
        read_until(waiting, "Trying again")
        kubeflow.report(run, "SUCCEEDED", start="SUCCEEDED")
        kubeflow.override = None
        assert "driver" not in read_until(waiting, r"start")
        read_until(waiting, "MLflow: http://localhost:5000/")
        assert waiting.wait(60) == 0


def test_runs_of_a_study_share_an_experiment_in_the_namespace(kubeflow, release):
    runs = [kubeflow.runs[submitted()] for _ in range(2)]
    (experiment,) = kubeflow.experiments
    assert (experiment["display_name"], experiment["namespace"]) == ("demo", release.namespace)
    assert {run["experiment_id"] for run in runs} == {experiment["experiment_id"]}


def test_a_failed_run_shows_the_failed_steps_log(kubeflow, leave_log):
    run = submitted()
    kubeflow.report(run, "FAILED", start="SUCCEEDED", extract="FAILED")
    specs = yaml.safe_dump_all(kubeflow.runs[run]["pipeline_spec"].values())
    leave_log(step_pods("kfp", specs, run)["extract"], "Error: raw has no LABEVENTS table.\n")
    assert "Log of extract:\nError: raw has no LABEVENTS" in mindx("status", run, status=3).stdout


def test_cancel_terminates_the_run(kubeflow):
    run = submitted()
    mindx("cancel", run)
    assert kubeflow.runs[run]["state"] == "CANCELING"
    kubeflow.report(run, "FAILED")
    assert f"Run {run}: cancelled" in mindx("status", run, status=3).stdout
    assert "no run absent" in mindx("cancel", "absent", status=2).stderr


@pytest.mark.parametrize("command", ["submit", "status", "cancel"])
def test_a_refusal_or_an_outage_gives_one_line(kubeflow, point_at, command):
    def line(status, **environment):
        (only,) = mindx(command, "demo", status=status, **environment).stderr.splitlines()
        return only

    assert "refused the login" in (refusal := line(2, MINDX_KFP_TOKEN="hunter2"))
    assert "hunter2" not in refusal
    kubeflow.override = 200, b"<html>Log in</html>"
    assert "perhaps to log in" in line(2)
    point_at(free_port())
    assert "cannot be reached" in line(3)


def test_status_exits_with_1_for_a_broken_rule(kubeflow, leave_log):
    run = submitted()
    kubeflow.report(run, "FAILED", report="FAILED")
    specs = yaml.safe_dump_all(kubeflow.runs[run]["pipeline_spec"].values())
    leave_log(step_pods("kfp", specs, run)["report"], "Exit status: 1\nError: Rule failed\n")
    mindx("status", run, status=1)
