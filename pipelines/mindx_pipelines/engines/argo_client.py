"""Submits and reads Workflows through Kubernetes, so no Argo Server is needed."""

import gzip
import json
from base64 import b64decode
from contextlib import AbstractContextManager
from typing import Any

from mindx_pipelines.cluster.client import REQUEST_SECONDS, RunStatus, State, StepStatus
from mindx_pipelines.cluster.kubernetes import Kubernetes
from mindx_pipelines.cluster.plan import Plan
from mindx_pipelines.cluster.settings import Cluster
from mindx_pipelines.engines.argo import GROUP, VERSION, workflow

_STATES: dict[str, State] = {
    "Running": "running",
    "Succeeded": "done",
    "Skipped": "skipped",
    "Omitted": "skipped",
    "Failed": "failed",
    "Error": "failed",
}


class ArgoClient:
    run_label = "workflows.argoproj.io/workflow"

    def __init__(self, cluster: Cluster) -> None:
        self._api, self._ui = Kubernetes(cluster), cluster.argo.url
        self._workflows = GROUP, VERSION, self._api.namespace, "workflows"

    def submit(self, plan: Plan) -> str:
        missing = f"The cluster lacks Argo Workflows or the namespace {self._api.namespace}."
        with self._api.explained(missing=missing):
            created = self._api.objects.create_namespaced_custom_object(
                *self._workflows,
                workflow(plan),
                field_validation="Strict",
                _request_timeout=REQUEST_SECONDS,
            )
        return str(created["metadata"]["name"])

    def status(self, run: str) -> RunStatus:
        with self._about(run):
            found = self._api.objects.get_namespaced_custom_object(
                *self._workflows, run, _request_timeout=REQUEST_SECONDS
            )
        spec, status = found["spec"], found.get("status", {})
        nodes = status.get("nodes", {})
        if packed := status.get("compressedNodes"):
            nodes = json.loads(gzip.decompress(b64decode(packed)))
        # A Workflow made from a WorkflowTemplate has its templates in its status.
        templates = status.get("storedWorkflowTemplateSpec", spec).get("templates", [])
        by_step: dict[str, list[Any]] = {t["name"]: [] for t in templates if "container" in t}
        for node in nodes.values():
            by_step.get(node["displayName"].partition("(")[0], []).append(node)
        state = _STATES.get(status.get("phase"), "waiting")
        return RunStatus(
            "cancelled" if state == "failed" and "shutdown" in spec else state,
            status.get("message", ""),
            {name: _step_status(own) for name, own in by_step.items()},
        )

    def cancel(self, run: str) -> None:
        change = {"spec": {"shutdown": "Terminate"}}
        with self._about(run):
            self._api.objects.patch_namespaced_custom_object(
                *self._workflows, run, change, _request_timeout=REQUEST_SECONDS
            )

    def link(self, run: str) -> str | None:
        return self._ui and f"{self._ui.rstrip('/')}/workflows/{self._api.namespace}/{run}"

    def _about(self, run: str) -> AbstractContextManager[None]:
        return self._api.explained(missing=f"There is no run {run} in {self._api.namespace}.")


def _step_status(nodes: list[dict[str, Any]]) -> StepStatus:
    """From the step's own node and those of its attempts, which are named step(0), step(1)..."""
    if not nodes:
        return StepStatus("waiting")
    ordered = sorted(nodes, key=lambda node: (len(node["displayName"]), node["displayName"]))
    whole, attempt = (_STATES.get(ordered[at].get("phase", ""), "waiting") for at in (0, -1))
    message = ordered[-1].get("message", "")
    if whole == "failed":
        exit_code = ordered[-1].get("outputs", {}).get("exitCode")
        return StepStatus(whole, message, exit_code and int(exit_code))
    if whole != "running":
        return StepStatus(whole, message if whole != "skipped" else "")
    return (
        StepStatus("waiting", f"to retry: {message}")
        if attempt == "failed"
        else StepStatus(attempt, message)
    )
