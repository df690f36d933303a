"""The cluster file: where steps run and what they are given. It holds no credential."""

import json
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

import mindx
from mindx.errors import InputError
from mindx.settings import Settings, read_settings, validated

DEFAULT_FILE = Path("~/.config/mindx/cluster.yaml")

Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
Bytes = Annotated[str, Field(pattern=r"^\d+[MGT]i?$")]
Url = Annotated[str, Field(pattern=r"^https?://\S+$")]

_CREDENTIAL_NAME = re.compile(r"(PASSWORD|SECRET|TOKEN|_KEY|_KEY_ID)$", re.IGNORECASE)
_CREDENTIAL_IN_URL = re.compile(r'://[^/"\s]*@')


def default_image(*, cuda: bool) -> str:
    return f"mindx:{mindx.__version__}-{'cuda' if cuda else 'cpu'}"


def expands(text: str) -> bool:
    """Whether Argo, Kubeflow or Kubernetes would take part of `text` for a placeholder."""
    return any(mark in text for mark in ("{{", "$(", "$$"))


class Toleration(Settings):
    key: str
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class Pool(Settings):
    image: str = default_image(cuda=False)
    cpu: int = Field(default=2, ge=1)
    memory: Bytes = "8Gi"
    shared_memory: Bytes = "1Gi"
    accelerator: str = ""
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []


class GpuPool(Pool):
    image: str = default_image(cuda=True)
    cpu: int = Field(default=4, ge=1)
    memory: Bytes = "16Gi"
    accelerator: str = "nvidia.com/gpu"
    tolerations: list[Toleration] = [
        Toleration(key="nvidia.com/gpu", operator="Exists", effect="NoSchedule")
    ]


class Pools(Settings):
    cpu: Pool = Pool()
    gpu: GpuPool = GpuPool()


class SecretKey(Settings):
    secret: Name
    key: str


class Volume(Settings):
    claim: Name
    path: str = Field(pattern=r"^/[^/]")
    read_only: bool = True


class Orchestrator(Settings):
    url: Url | None = None
    service_account: Name | None = None


class Cluster(Settings):
    engine: Literal["argo", "kfp"] = "argo"
    context: str | None = None
    namespace: Name | None = None
    store: str | None = None
    mlflow_url: Url | None = None
    argo: Orchestrator = Orchestrator()
    kfp: Orchestrator = Orchestrator()
    pools: Pools = Pools()
    retries: int = Field(default=3, ge=0, le=100)
    timeout_minutes: int = Field(default=720, ge=1, le=1_000_000)
    max_parallel: int = Field(default=8, ge=1)
    pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    pull_secrets: list[Name] = []
    env: dict[Variable, str] = {}
    secret_env: dict[Variable, SecretKey] = {}
    volumes: list[Volume] = []

    @model_validator(mode="after")
    def _is_safe_in_a_manifest(self) -> Self:
        for name in filter(_CREDENTIAL_NAME.search, self.env):
            raise ValueError(f"env.{name} looks like a credential, so it belongs in secret_env")
        for name, value in self.model_dump().items():
            if _CREDENTIAL_IN_URL.search(text := json.dumps(value)):
                raise ValueError(f"{name} has a login in an address, which belongs in secret_env")
            if expands(text):
                raise ValueError(f"{name} holds {{{{, $( or $$, which the cluster would expand")
        return self


def load_cluster(
    path: Path | None, *, required: bool = True, image: str | None = None, **given: str | None
) -> Cluster:
    """The file's settings, under those `given` on the command line."""
    file = (path or DEFAULT_FILE).expanduser()
    if not file.is_file() and (path or required):
        raise InputError(
            f"There is no cluster file {file}. The Helm chart makes one: see docs/cluster.md."
        )
    settings = read_settings(file) if file.is_file() else {}
    settings |= {name: str(value) for name, value in given.items() if value}
    cluster = validated(Cluster, settings)
    if image:
        pools = {name: pool.model_dump() | {"image": image} for name, pool in cluster.pools}
        return validated(Cluster, settings | {"pools": pools})
    return cluster
