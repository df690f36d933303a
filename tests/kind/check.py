"""After the demo has run on kind: where its pods were, and what MLflow holds."""

import json
import os
import subprocess
import sys
from base64 import b64decode

from mlflow import MlflowClient

from mindx_pipelines.dag import build_dag
from mindx_pipelines.study_file import load_study


def get(*what):
    return json.loads(subprocess.check_output(["kubectl", "get", "-o", "json", *what]))


def check(namespace):
    pools = {step.name: step.pool for step in build_dag(load_study("demo", ["size=smoke"]))}
    nodes = {n["metadata"]["name"]: n["metadata"]["labels"] for n in get("nodes")["items"]}
    placed = {
        pod["metadata"]["labels"]["mindx/step"]: nodes[pod["spec"]["nodeName"]]["pool"]
        for pod in get("pods", "-n", namespace, "--selector", "mindx/step")["items"]
    }
    assert placed == pools, placed

    secret = get("secret", "-n", namespace, "mindx-credentials")["data"]
    os.environ["MLFLOW_TRACKING_USERNAME"] = "viewer"
    os.environ["MLFLOW_TRACKING_PASSWORD"] = b64decode(secret["viewer-password"]).decode()
    client = MlflowClient("http://127.0.0.1:5000")
    runs = client.search_runs([client.get_experiment_by_name("demo").experiment_id])
    (parent,) = [run.info for run in runs if "mlflow.parentRunId" not in run.data.tags]
    ended = {run.info.run_name: run.info.status for run in runs}
    assert ended == dict.fromkeys({*pools, parent.run_name} - {"start"}, "FINISHED"), ended
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(parent.run_id)]


if __name__ == "__main__":
    check(*sys.argv[1:])
