"""A plan as an Argo Workflow."""

import json
from typing import Any

import yaml

from mindx.errors import InputError
from mindx.steps.spec import BAD_INPUT, COMMAND, FAILED, RULE_FAILED
from mindx_pipelines.cluster.plan import USER_ID, Plan, Task

GROUP, VERSION = "argoproj.io", "v1alpha1"
# Argo keeps a Workflow and its status in one object of at most 1 MB.
MAX_BYTES = 768 << 10

_ENTRYPOINT = "all-steps"
_CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def workflow_yaml(plan: Plan, *, template: bool) -> str:
    # The round trip through JSON unshares parts that YAML would write as anchors.
    return yaml.safe_dump(
        json.loads(json.dumps(workflow(plan, template=template))), sort_keys=False
    )


def workflow(plan: Plan, *, template: bool = False) -> dict[str, Any]:
    cluster = plan.cluster
    parameters = [_given(name=name, value=value) for name, value in plan.parameters.items()]
    graph = [
        _given(name=task.step.name, template=task.step.name, dependencies=sorted(task.step.needs))
        for task in plan.tasks
    ]
    spec = _given(
        entrypoint=_ENTRYPOINT,
        arguments={"parameters": parameters},
        serviceAccountName=cluster.argo.service_account,
        imagePullSecrets=[{"name": name} for name in cluster.pull_secrets],
        parallelism=cluster.max_parallel,
        securityContext={
            "runAsNonRoot": True,
            "runAsUser": USER_ID,
            "runAsGroup": USER_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        # Argo adds these two containers, and leaves them too free for the restricted level.
        podSpecPatch=json.dumps(
            {
                "initContainers": [{"name": "init", "securityContext": _CONFINED}],
                "containers": [{"name": "wait", "securityContext": _CONFINED}],
            }
        ),
        templates=[
            {"name": _ENTRYPOINT, "dag": {"tasks": graph}},
            *(_template(task, plan) for task in plan.tasks),
        ],
    )
    if (size := len(json.dumps(spec))) > MAX_BYTES:
        raise InputError(
            f"These {len(plan.tasks)} steps take {size >> 10} KB, which leaves no room for their "
            "status in Argo's 1 MB. Use fewer shards or replicates, or --only."
        )
    name = {"name": plan.name} if template else {"generateName": f"{plan.name}-"}
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "WorkflowTemplate" if template else "Workflow",
        "metadata": _given(**name, namespace=cluster.namespace),
        "spec": spec,
    }


def _template(task: Task, plan: Plan) -> dict[str, Any]:
    cluster, pool = plan.cluster, task.pool
    placeholders = {name: f"{{{{workflow.parameters.{name}}}}}" for name in plan.parameters}
    volumes, mounts = zip(*_volumes(task, plan), strict=True)
    accelerator = {pool.accelerator: "1"} if pool.accelerator else {}
    secrets = [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": source.secret, "key": source.key}}}
        for name, source in cluster.secret_env.items()
    ]
    return _given(
        name=task.step.name,
        metadata={"labels": task.labels},
        nodeSelector=pool.node_selector,
        tolerations=[toleration.model_dump(exclude_none=True) for toleration in pool.tolerations],
        activeDeadlineSeconds=60 * cluster.timeout_minutes,
        retryStrategy={
            "limit": cluster.retries,
            "retryPolicy": "Always",
            "expression": f"asInt(lastRetry.exitCode) not in {[RULE_FAILED, BAD_INPUT, FAILED]}",
            "backoff": {"duration": "15s", "factor": 2},
        },
        volumes=list(volumes),
        container=_given(
            image=pool.image,
            imagePullPolicy=cluster.pull_policy,
            command=list(COMMAND),
            args=task.arguments("{{workflow.name}}", placeholders),
            env=[{"name": name, "value": value} for name, value in cluster.env.items()] + secrets,
            resources={
                "requests": {"cpu": str(pool.cpu), "memory": pool.memory},
                "limits": {"memory": pool.memory, **accelerator},
            },
            volumeMounts=list(mounts),
            securityContext=_CONFINED | {"readOnlyRootFilesystem": True},
        ),
    )


def _volumes(task: Task, plan: Plan) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each volume, with its mount."""
    shared_memory = {"medium": "Memory", "sizeLimit": task.pool.shared_memory}
    sources: list[tuple[dict[str, Any], dict[str, Any]]] = [
        ({"emptyDir": {}}, {"mountPath": "/tmp"}),
        ({"emptyDir": shared_memory}, {"mountPath": "/dev/shm"}),
    ]
    for volume in plan.cluster.volumes:
        claim = {"claimName": volume.claim, "readOnly": volume.read_only}
        mount = {"mountPath": volume.path, "readOnly": volume.read_only}
        sources.append(({"persistentVolumeClaim": claim}, mount))
    return [
        ({"name": f"volume-{number}", **source}, {"name": f"volume-{number}", **mount})
        for number, (source, mount) in enumerate(sources)
    ]


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
