"""The commands of compiled files, against the chart's own SeaweedFS, PostgreSQL and MLflow."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from mindx.steps.spec import BAD_INPUT, MLFLOW_PAGE
from tests.cluster.processes import ROOT
from tests.pipelines.command import SMALL, compiled, mindx, summary
from tests.pipelines.pods import step_pods


class Mlflow:
    def __init__(self, node, user="viewer"):
        self.url = f"http://127.0.0.1:{node.ports['5000']}"
        self.login = user, node.secret("mindx-credentials")[f"{user}-password"]

    def get(self, path, host=None):
        return requests.get(f"{self.url}/{path}", auth=self.login, headers={"Host": host})

    def post(self, call, **body):
        return requests.post(f"{self.url}/api/2.0/mlflow/{call}", auth=self.login, json=body)


@pytest.fixture(scope="module")
def local_scores(tmp_path_factory):
    store = tmp_path_factory.mktemp("local")
    as_in_a_pod = "--cores", 1, "--set", "device=cpu"
    mindx("run", "demo", *SMALL, *as_in_a_pod, "--out", store)
    return scores(summary(store))


@pytest.fixture(scope="module", params=["argo", "kfp"])
def finished(request, node, release):
    engine = request.param
    place = "--cluster", release.file, "--store", f"s3://mindx-store/{engine}"
    pods = step_pods(engine, compiled("demo", engine, *SMALL, *place), run=f"demo-on-{engine}")
    logs = node.run_steps(pods)
    page, experiment, parent = re.search(
        rf"{MLFLOW_PAGE}(#/experiments/(\w+)/runs/(\w+)\S*)", logs["report"]
    ).groups()
    return SimpleNamespace(
        engine=engine, pods=pods, logs=logs, page=page, experiment=experiment, parent=parent
    )


def scores(found):
    return {
        (model, feature): row["score"]
        for model, (mind,) in found["mind"]["gates"].items()
        for feature, row in mind["scores"].items()
    }


def test_the_scores_are_those_of_a_local_run(node, finished, local_scores):
    assert {log.split()[-1] for log in finished.logs.values()} == {"done"}
    found = Mlflow(node).get(f"get-artifact?path=summary.json&run_uuid={finished.parent}").json()
    assert scores(found) == pytest.approx(local_scores, abs=1e-6)
    assert max(local_scores.values()) - min(local_scores.values()) > 0.5


def test_mlflow_has_a_finished_child_for_each_step(node, finished):
    assert not [log for log in finished.logs.values() if "Warning" in log]
    mlflow, ours = Mlflow(node), f"tags.mlflow.parentRunId = '{finished.parent}'"
    children = mlflow.post("runs/search", experiment_ids=[finished.experiment], filter=ours).json()
    parent = mlflow.get(f"api/2.0/mlflow/runs/get?run_id={finished.parent}").json()["run"]
    ended = {run["info"]["run_name"]: run["info"]["status"] for run in [parent, *children["runs"]]}
    names = {*finished.pods, f"demo-on-{finished.engine}"} - {"start"}
    assert ended == dict.fromkeys(names, "FINISHED")
    for value in node.secret("mindx-credentials").values():
        assert value not in json.dumps([parent, children, finished.logs, finished.pods])


def test_a_browser_shows_the_parent_its_children_and_the_report(node, finished):
    mlflow, pictures = Mlflow(node), ROOT / "build" / "screenshots"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            http_credentials=dict(zip(("username", "password"), mlflow.login, strict=True)),
            viewport={"width": 1200, "height": 700},
        )
        # As in a cluster, the browser reaches MLflow and nothing else.
        page.route(re.compile(rf"^(?!{mlflow.url}/)http"), lambda route: route.abort())
        expect.set_options(timeout=60_000)

        page.goto(f"{mlflow.url}/{finished.page}")
        expect(page.get_by_text(f"demo-on-{finished.engine}").first).to_be_visible()
        page.get_by_role("button", name="Close", exact=True).click()  # A side panel.
        for name in set(finished.pods) - {"start"}:
            expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
        page.screenshot(path=pictures / f"{finished.engine}-run.png")

        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").click()
        report = page.frame_locator("iframe")
        expect(report.get_by_text("The data is made up").first).to_be_visible()
        assert report.locator("img").first.evaluate("image => image.naturalWidth") > 500
        page.screenshot(path=pictures / f"{finished.engine}-report.png")


def test_mlflow_needs_a_login_and_a_viewer_cannot_write(node, finished):
    mlflow, call = Mlflow(node), f"api/2.0/mlflow/runs/get?run_id={finished.parent}"
    assert mlflow.post("runs/delete", run_id=finished.parent).status_code == 403
    assert mlflow.get(call, host=f"mindx-mlflow.{node.namespace}.svc:5000").status_code == 200
    assert mlflow.get(call, host="elsewhere.example").status_code == 403
    for mlflow.login in (None, ("admin", "password1234")):
        assert mlflow.get(call).status_code == 401


def test_a_retried_step_reuses_its_output(node, finished):
    assert node.run_step(finished.pods["train-lstm"]).stdout.split()[-1] == "reused"


def test_a_gpu_step_that_finds_no_gpu_fails(node, release, tmp_path):
    file = tmp_path / "cluster.yaml"
    file.write_text(release.file.read_text().replace('accelerator: ""', "accelerator: a.b/gpu"))
    place = "--cluster", file, "--store", "s3://mindx-store/gpu"
    pods = step_pods("argo", compiled("demo", "argo", *SMALL, *place), run="no-gpu")
    node.run_steps({name: pods[name] for name in ("start", "make-up", "extract")})
    pods["train-lstm"].main["env"].append({"name": "CUDA_VISIBLE_DEVICES", "value": ""})
    done = node.run_step(pods["train-lstm"])
    assert done.returncode == BAD_INPUT
    assert "no GPU" in done.stdout
