"""submit, status and cancel against a real API server. The tests play Argo's controller."""

import gzip
import json
from base64 import b64encode

import pytest

from tests.pipelines.command import following, free_port, mindx, read_until
from tests.pipelines.pods import step_pods


@pytest.fixture(scope="module", autouse=True)
def researcher(kube, release, real_data):
    """With the chart's cluster file, and no more rights than the chart gives."""
    kube.load_argo(real_data("schemas"), "4.1.2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", kube.kubeconfig("researcher"))
        patch.setenv("MINDX_CLUSTER", str(release.file))
        yield


@pytest.fixture
def report(kube, release):
    def as_the_controller(run, phase, nodes, *, packed=False):
        """Returns the pods of the run's steps."""
        nodes = {
            name: {"id": name, "name": name, "displayName": name, "type": "Pod", **node}
            for name, node in nodes.items()
        }
        compressed = b64encode(gzip.compress(json.dumps(nodes).encode())).decode()
        status = {"compressedNodes": compressed} if packed else {"nodes": nodes}
        kube.patch(release.namespace, "workflow", run, {"status": {"phase": phase, **status}})
        return step_pods("argo", json.dumps(kube.get(release.namespace, "workflow", run)), run)

    return as_the_controller


def attempts(step, phase, *tries):
    own = {f"{step}({n})": {"phase": p, "message": text} for n, (p, text) in enumerate(tries)}
    return {step: {"phase": phase, "type": "Retry"}} | own


def submitted():
    return mindx("submit", "demo").stdout.split()[1]


def test_waiting_shows_steps_as_they_change_and_ends_with_a_link(report, leave_log):
    with following("submit", "demo", "--wait") as waiting:
        run = read_until(waiting, "Submitted").split()[1]
        read_until(waiting, r"report +waiting")
        preempted = "Error", "pod deleted"
        report(run, "Running", attempts("start", "Running", preempted))
        read_until(waiting, r"start +waiting +to retry: pod deleted")
        pods = report(run, "Running", attempts("start", "Running", preempted, ("Running", "")))
        read_until(waiting, r"start +running")
        leave_log(pods["start"], "MLflow page: #/experiments/1/runs/abc\ndone\n")
        report(run, "Succeeded", attempts("start", "Succeeded", preempted, ("Succeeded", "")))
        read_until(waiting, r"start +done")
        read_until(waiting, "MLflow: http://localhost:5000/#/experiments/1/runs/abc")
        assert waiting.wait(60) == 0


@pytest.mark.parametrize("packed", [False, True])
def test_a_failed_run_shows_the_failed_steps_log(report, leave_log, packed):
    run = submitted()
    nodes = attempts("extract", "Failed", ("Failed", "exit code 2"))
    pods = report(run, "Failed", nodes | {"report": {"phase": "Omitted"}}, packed=packed)
    assert "Its pod is gone" in mindx("status", run, status=3).stdout
    leave_log(pods["extract"], "Error: raw has no LABEVENTS table.\n")
    shown = " ".join(mindx("status", run, status=3).stdout.split())
    assert "extract failed exit code 2" in shown
    assert "report skipped" in shown
    assert "Log of extract: Error: raw has no LABEVENTS table." in shown


def test_cancel_asks_argo_to_terminate(kube, release, report):
    run = submitted()
    mindx("cancel", run)
    assert kube.get(release.namespace, "workflow", run)["spec"]["shutdown"] == "Terminate"
    report(run, "Failed", {})
    assert f"Run {run}: cancelled" in mindx("status", run, status=3).stdout
    assert "already ended" in mindx("cancel", run).stdout


@pytest.mark.parametrize("command", ["submit", "status", "cancel"])
@pytest.mark.parametrize(
    ("user", "port", "status", "cause"),
    [
        ("expired", None, 2, "refused the login (Unauthorized)"),
        ("stranger", None, 2, 'User "stranger" cannot'),
        ("researcher", free_port(), 3, "cannot be reached"),
    ],
    ids=["expired", "stranger", "down"],
)
def test_a_refusal_or_an_outage_gives_one_line(kube, command, user, port, status, cause):
    done = mindx(command, "demo", status=status, KUBECONFIG=kube.kubeconfig(user, port))
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_an_unknown_run_and_a_path_on_the_laptop_are_refused(kube, release, tmp_path):
    assert "no run absent" in mindx("status", "absent", status=2).stderr
    done = mindx("submit", "mortality", "--data", tmp_path, status=2)
    assert f"Pods cannot reach the data at {tmp_path}" in done.stderr
    assert "mortality" not in kube.run("kubectl", "get", "workflows", "-n", release.namespace)


@pytest.mark.parametrize("exit_status", [1, 2, 3])
def test_status_exits_as_the_failed_step_did(report, leave_log, exit_status):
    run = submitted()
    pods = report(run, "Failed", attempts("report", "Failed", ("Failed", "")))
    leave_log(pods["report"], f"Exit status: {exit_status}\nError: cause\n")
    mindx("status", run, status=exit_status)


def test_status_trusts_exit_code_1_of_a_deleted_pod_only_for_the_last_step(report):
    run = submitted()
    failed = {"report": {"phase": "Failed", "outputs": {"exitCode": "1"}}}
    pods = report(run, "Failed", failed)
    mindx("status", run, status=3)
    report(run, "Failed", {name: {"phase": "Succeeded"} for name in pods} | failed)
    mindx("status", run, status=1)
