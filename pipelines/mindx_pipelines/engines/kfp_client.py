"""Submits and reads Kubeflow runs.

`kfp.Client` prints, sets no timeouts and can fall back on an ambient kubeconfig, so this uses the
generated client under it.
"""

import json
import os
from collections.abc import Callable
from typing import Any

import yaml

from mindx.errors import InputError, extra
from mindx_pipelines.cluster.client import REQUEST_SECONDS, RunStatus, State, StepStatus, explained
from mindx_pipelines.cluster.plan import Plan
from mindx_pipelines.cluster.settings import Cluster

with extra("kfp"):
    import kfp_server_api as api

TOKEN_VARIABLE = "MINDX_KFP_TOKEN"

_STATES: dict[str, State] = {
    "RUNNING": "running",
    "CANCELING": "running",
    "SUCCEEDED": "done",
    "SKIPPED": "skipped",
    "FAILED": "failed",
    "CANCELED": "cancelled",
}


class KfpClient:
    run_label = "pipeline/runid"

    def __init__(self, cluster: Cluster) -> None:
        if not cluster.kfp.url:
            raise InputError("Set kfp.url in the cluster file to Kubeflow Pipelines' address.")
        self._cluster, self._url = cluster, cluster.kfp.url.rstrip("/")
        settings = api.Configuration(self._url)
        settings.retries, settings.ssl_ca_cert = 1, os.environ.get("SSL_CERT_FILE")
        if token := os.environ.get(TOKEN_VARIABLE, "").strip():
            settings.api_key["authorization"] = f"Bearer {token}"
        self._api = api.ApiClient(settings)
        self._runs = api.RunServiceApi(self._api)

    def submit(self, plan: Plan) -> str:
        from mindx_pipelines.engines.kfp import pipeline_yaml

        pipeline, platform = yaml.safe_load_all(pipeline_yaml(plan))
        run = api.V2beta1Run(
            display_name=plan.name,
            experiment_id=self._experiment(plan.name),
            pipeline_spec={"pipeline_spec": pipeline, "platform_spec": platform},
            runtime_config=api.V2beta1RuntimeConfig(parameters=plan.parameters),
            service_account=self._cluster.kfp.service_account,
        )
        return str(self._call(self._runs.run_service_create_run, run)["run_id"])

    def status(self, run: str) -> RunStatus:
        found = self._call(self._runs.run_service_get_run, run, missing=f"There is no run {run}.")
        spec = found.get("pipeline_spec", {})
        names = spec.get("pipeline_spec", spec).get("root", {}).get("dag", {}).get("tasks", {})
        # The details also hold each task's driver and attempts, under other names.
        details = found.get("run_details", {}).get("task_details", [])
        details.sort(key=lambda task: task.get("create_time", ""))
        steps = {t["display_name"]: _status(t) for t in details if t["display_name"] in names}
        waiting = {name: StepStatus("waiting") for name in names if name not in steps}
        state, message, _ = _status(found)
        # A terminated run ends as failed, and only its history says why.
        history = {change.get("state") for change in found.get("state_history", [])}
        cancelled = state == "failed" and "CANCELING" in history
        return RunStatus("cancelled" if cancelled else state, message, steps | waiting)

    def cancel(self, run: str) -> None:
        self._call(self._runs.run_service_terminate_run, run)

    def link(self, run: str) -> str:
        return f"{self._url}/#/runs/details/{run}"

    def _experiment(self, name: str) -> str:
        health = self._call(api.HealthzServiceApi(self._api).healthz_service_get_healthz)
        scope: dict[str, Any] = (
            {"namespace": self._cluster.namespace} if health.get("multi_user") else {}
        )
        experiments = api.ExperimentServiceApi(self._api)
        named = {"key": "display_name", "operation": "EQUALS", "string_value": name}
        listed = self._call(
            experiments.experiment_service_list_experiments,
            filter=json.dumps({"predicates": [named]}),
            **scope,
        )
        found = listed.get("experiments") or [
            self._call(
                experiments.experiment_service_create_experiment,
                api.V2beta1Experiment(display_name=name, **scope),
            )
        ]
        return str(found[0]["experiment_id"])

    def _call(
        self, method: Callable[..., Any], *arguments: Any, missing: str = "", **options: Any
    ) -> dict[str, Any]:
        server = f"Kubeflow at {self._url}"
        login = f"Put a valid token in {TOKEN_VARIABLE}."
        missing = missing or f"{self._url} does not serve the Kubeflow Pipelines API."
        with explained(api.ApiException, server, login=login, missing=missing):
            response = method(
                *arguments, **options, _request_timeout=REQUEST_SECONDS, _preload_content=False
            )
            body = response.data
        try:
            return dict(json.loads(body))
        except ValueError:
            raise InputError(f"{server} answered with a page, perhaps to log in. {login}") from None


def _status(found: dict[str, Any]) -> StepStatus:
    state = _STATES.get(found.get("state", ""), "waiting")
    return StepStatus(state, found.get("error", {}).get("message", ""))
