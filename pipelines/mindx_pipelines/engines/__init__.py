"""Engines run the DAG. They name no step, and each is imported only when it is asked for."""

from typing import TYPE_CHECKING

from mindx.errors import InputError

if TYPE_CHECKING:
    from mindx_pipelines.cluster.client import Client
    from mindx_pipelines.cluster.plan import Plan
    from mindx_pipelines.cluster.settings import Cluster


def compile_plan(plan: "Plan", *, template: bool = False) -> str:
    if plan.cluster.engine == "argo":
        from mindx_pipelines.engines.argo import workflow_yaml

        return workflow_yaml(plan, template=template)
    if template:
        raise InputError("--template is for Argo. A Kubeflow pipeline can be uploaded as it is.")
    from mindx_pipelines.engines.kfp import pipeline_yaml

    return pipeline_yaml(plan)


def connect(cluster: "Cluster") -> "Client":
    if cluster.engine == "argo":
        from mindx_pipelines.engines.argo_client import ArgoClient

        return ArgoClient(cluster)
    from mindx_pipelines.engines.kfp_client import KfpClient

    return KfpClient(cluster)
