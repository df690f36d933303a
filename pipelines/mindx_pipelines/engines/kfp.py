"""A plan as a Kubeflow pipeline of container components."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mindx.errors import extra
from mindx.steps.spec import COMMAND, Step
from mindx_pipelines.cluster.plan import USER_ID, Plan, Task
from mindx_pipelines.cluster.settings import Cluster

with extra("kfp"):
    from kfp import compiler, dsl, kubernetes


def pipeline_yaml(plan: Plan) -> str:
    waits = in_lanes([task.step for task in plan.tasks], plan.cluster.max_parallel)

    def pipeline(*values: Any) -> None:
        parameters = dict(zip(plan.parameters, values, strict=True))
        made: dict[str, Any] = {}
        for task in plan.tasks:
            own = _component(task, plan)(run=dsl.PIPELINE_JOB_ID_PLACEHOLDER, **parameters)
            made[task.step.name] = own.after(*(made[name] for name in waits[task.step.name]))
            _configure(own, task, plan.cluster)

    declared = dsl.pipeline(_declare(pipeline, "pipeline", plan.parameters), name=plan.name)
    with TemporaryDirectory() as folder:
        compiler.Compiler().compile(declared, f"{folder}/pipeline.yaml")
        return Path(folder, "pipeline.yaml").read_text(encoding="utf-8")


def in_lanes(steps: Sequence[Step], lanes: int) -> dict[str, list[str]]:
    """What each step must wait for, so that at most `lanes` of them run at once.

    Kubeflow caps only loops. So each step joins a chain, if it can one that it follows anyway.
    """
    waits, ancestors, last_in_lane = {}, dict[str, set[str]](), list[str]()

    def with_ancestors(names: set[str]) -> set[str]:
        return names.union(*(ancestors[name] for name in names))

    for step in steps:
        needs = step.needs
        if free := [name for name in last_in_lane if name in with_ancestors(needs)]:
            last_in_lane.remove(free[-1])
        elif len(last_in_lane) == lanes:
            needs.add(last_in_lane.pop(0))
        last_in_lane.append(step.name)
        waits[step.name], ancestors[step.name] = sorted(needs), with_ancestors(needs)
    return waits


def _component(task: Task, plan: Plan) -> Any:
    def container(run: Any, *values: Any) -> Any:
        arguments = task.arguments(run, dict(zip(plan.parameters, values, strict=True)))
        return dsl.ContainerSpec(task.pool.image, list(COMMAND), list(arguments))

    inputs = dict.fromkeys(["run", *plan.parameters])
    return dsl.container_component(_declare(container, task.step.name.replace("-", "_"), inputs))


def _declare(function: Any, name: str, defaults: dict[str, str | None]) -> Callable[..., Any]:
    """The SDK reads a name and inputs off a function's signature, and these vary by study."""
    function.__name__ = name
    function.__annotations__ = dict.fromkeys(defaults, str)
    function.__signature__ = Signature(
        [
            Parameter(key, Parameter.KEYWORD_ONLY, annotation=str, default=value or Parameter.empty)
            for key, value in defaults.items()
        ]
    )
    return function  # type: ignore[no-any-return]


def _configure(own: Any, task: Task, cluster: Cluster) -> None:
    pool = task.pool
    # Kubeflow's cache cannot see changed data or a deleted output. The store can.
    own.set_caching_options(False)
    # By default retries end an hour after the first attempt began, which cuts long steps short.
    all_attempts = f"{(cluster.retries + 1) * cluster.timeout_minutes}m"
    own.set_retry(cluster.retries, "15s", backoff_factor=2, backoff_max_duration=all_attempts)
    own.set_cpu_request(str(pool.cpu)).set_memory_request(pool.memory).set_memory_limit(pool.memory)
    if pool.accelerator:
        own.set_accelerator_type(pool.accelerator).set_accelerator_limit(1)
    for name, value in cluster.env.items():
        own.set_env_variable(name, value)
    for name, source in cluster.secret_env.items():
        kubernetes.use_secret_as_env(own, source.secret, {source.key: name})
    for key, value in task.labels.items():
        kubernetes.add_pod_label(own, key, value)
    for key, value in pool.node_selector.items():
        kubernetes.add_node_selector(own, key, value)
    for toleration in pool.tolerations:
        kubernetes.add_toleration(own, **toleration.model_dump())
    for volume in cluster.volumes:
        kubernetes.mount_pvc(own, volume.claim, volume.path)
    if cluster.pull_secrets:
        kubernetes.set_image_pull_secrets(own, list(cluster.pull_secrets))
    kubernetes.empty_dir_mount(own, "shared-memory", "/dev/shm", "Memory", pool.shared_memory)
    kubernetes.set_image_pull_policy(own, cluster.pull_policy)
    kubernetes.set_timeout(own, 60 * cluster.timeout_minutes)
    kubernetes.set_security_context(own, USER_ID, USER_ID, run_as_non_root=True)
