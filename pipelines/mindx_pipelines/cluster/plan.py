"""A study's steps placed on a cluster's pools: all that an engine has to translate."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from mindx.errors import InputError
from mindx.files import is_s3
from mindx.steps.spec import Step
from mindx_pipelines.cluster.settings import Cluster, Pool, expands
from mindx_pipelines.dag import AnyStudy, build_dag

USER_ID = 10001
STEP_LABEL = "mindx/step"


@dataclass(frozen=True)
class Task:
    step: Step
    pool: Pool

    @property
    def labels(self) -> dict[str, str]:
        return {STEP_LABEL: self.step.name}

    def arguments(self, run: str, parameters: Mapping[str, str]) -> list[str]:
        """Given the engine's placeholders for the run's id and parameters."""
        store, data = parameters["store"], parameters.get("data")
        return self.step.arguments(store=store, run=run, data=data, threads=self.pool.cpu)


@dataclass(frozen=True)
class Plan:
    """`parameters` are `store` and perhaps `data`. A run must give those that are None."""

    name: str
    tasks: list[Task]
    cluster: Cluster
    parameters: dict[str, str | None]

    def faults(self) -> Iterator[str]:
        """What would keep a pod from finding the store or the data."""
        for name, place in self.parameters.items():
            if place is None:
                yield f"The run has no {name}. Give it with --{name}."
            elif not is_s3(place) and not self._is_mounted(place, writable=name == "store"):
                volume = "a writable volume" if name == "store" else "a volume"
                yield (
                    f"Pods cannot reach the {name} at {place}. "
                    f"Give an s3:// prefix, or a path in {volume} of the cluster file."
                )

    def _is_mounted(self, place: str, *, writable: bool) -> bool:
        path = PurePosixPath(posixpath.normpath(place))
        return any(
            path.is_relative_to(volume.path) and not (writable and volume.read_only)
            for volume in self.cluster.volumes
        )


def make_plan(study: AnyStudy, cluster: Cluster) -> Plan:
    steps = build_dag(study)
    parameters = {"store": cluster.store}
    if any(step.reads_data for step in steps):
        parameters["data"] = study.data
    if expands(study.data or ""):
        raise InputError("The data's path holds {{, $( or $$, which the cluster would expand.")
    name = "-".join(re.findall("[a-z0-9]+", study.name.lower()[:40])) or "study"
    return Plan(name, [_place(step, cluster) for step in steps], cluster, parameters)


def _place(step: Step, cluster: Cluster) -> Task:
    pool: Pool = getattr(cluster.pools, step.pool)
    if step.device == "cuda" and not pool.accelerator:
        raise InputError("The study's device is cuda, but the gpu pool has no accelerator.")
    # Never `auto`: a pod that holds a GPU and cannot use it must fail, not crawl on its CPU.
    device = "cuda" if step.pool == "gpu" and pool.accelerator else "cpu"
    return Task(step.but(device=device), pool)
