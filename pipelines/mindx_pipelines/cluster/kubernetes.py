"""The Kubernetes API, through the user's kubeconfig or, in a pod, its service account."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from mindx.errors import InputError, extra
from mindx_pipelines.cluster.client import REQUEST_SECONDS, explained
from mindx_pipelines.cluster.plan import STEP_LABEL
from mindx_pipelines.cluster.settings import Cluster

with extra("argo"):
    from kubernetes import client, config

_LOG_LINES = 40


class Kubernetes:
    def __init__(self, cluster: Cluster) -> None:
        settings = client.Configuration()
        has_kubeconfig = "KUBECONFIG" in os.environ or Path("~/.kube/config").expanduser().exists()
        try:
            if has_kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ:
                config.load_kube_config(context=cluster.context, client_configuration=settings)
            else:
                config.load_incluster_config(settings)
        except config.ConfigException:
            context = f"context {cluster.context!r}" if cluster.context else "current context"
            raise InputError(f"There is no kubeconfig with a {context}.") from None
        if not cluster.namespace:
            raise InputError("The cluster file names no namespace.")
        settings.retries = 1
        self.namespace = cluster.namespace
        self.objects = client.CustomObjectsApi(client.ApiClient(settings))
        self._core = client.CoreV1Api(self.objects.api_client)
        self._server = f"Kubernetes at {settings.host}"

    def explained(self, *, missing: str) -> AbstractContextManager[None]:
        advice = "Check your kubeconfig and your roles."
        return explained(client.ApiException, self._server, login=advice, missing=missing)

    def log(self, run_selector: str, step: str) -> str:
        """The last lines of the step's latest pod."""
        gone = "Its pod is gone."
        with self.explained(missing=gone):
            pods = self._core.list_namespaced_pod(
                self.namespace,
                label_selector=f"{run_selector},{STEP_LABEL}={step}",
                _request_timeout=REQUEST_SECONDS,
            ).items
            if not pods:
                raise InputError(gone)
            response = self._core.read_namespaced_pod_log(
                max(pods, key=lambda pod: pod.metadata.creation_timestamp).metadata.name,
                self.namespace,
                container="main",
                tail_lines=_LOG_LINES,
                _request_timeout=REQUEST_SECONDS,
                _preload_content=False,
            )
            return str(response.data.decode(errors="replace"))
