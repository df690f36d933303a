"""A step as plain data, and the command that runs it."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from mindx.steps.digests import code_version

COMMAND = ("python", "-m", "mindx.steps")
# The command's exit status. Only the last two are worth a retry.
RULE_FAILED, BAD_INPUT, FAILED, UNREACHABLE, STOPPED = 1, 2, 3, 75, 143
# A failing step prints this before its status. Python itself exits with 1 if it cannot start the
# command, and Kubeflow's API gives no status, so engines read it from the log.
EXIT_STATUS = "Exit status: "
# A step prints this before the page of its run in MLflow.
MLFLOW_PAGE = "MLflow page: "

Device = Literal["auto", "cpu", "cuda"]


def parse_exit_status(log: str) -> int | None:
    """The last status that the step command printed in `log`."""
    statuses = re.findall(rf"^{EXIT_STATUS}(\d+)$", log, re.MULTILINE)
    return int(statuses[-1]) if statuses else None


class Step(BaseModel):
    """`kind` names a module of `mindx.steps.kinds`. `inputs` maps its roles to earlier steps."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    kind: str
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    reads_data: bool = False
    # Installed packages of the user's that it runs. Their source is part of its key.
    packages: tuple[str, ...] = ()
    # Never reused. Later steps still are, if it writes what it wrote before.
    fresh: bool = False
    # These say where and when the step runs, so they are not part of its key.
    device: Device = "cpu"
    after: tuple[str, ...] = ()
    is_last: bool = False
    # What --only and --skip call it, such as {"model": "lstm", "analysis": "trends"}.
    parts: dict[str, str] = Field(default={}, exclude=True)
    # --only keeps it, and --skip is refused.
    is_required: bool = Field(default=False, exclude=True)

    @property
    def needs(self) -> set[str]:
        return {*self.inputs.values(), *self.after}

    @property
    def pool(self) -> Literal["cpu", "gpu"]:
        return "cpu" if self.device == "cpu" else "gpu"

    def like(self, kind: str, name: str | None = None, **settings: Any) -> "Step":
        """Another kind of step on the same inputs, with more settings."""
        return self.but(kind=kind, name=name or kind, settings=self.settings | settings)

    def but(self, **changes: Any) -> "Step":
        return self.model_copy(update=changes)

    def arguments(self, *, store: str, run: str, data: str | None, threads: int) -> list[str]:
        """What follows COMMAND, on any engine."""
        # Argo and Kubeflow expand {{...}}, and Kubernetes $(...). JSON's escapes hide both.
        text = re.sub(
            r"\$|(?<=\{)\{",
            lambda found: f"\\u{ord(found[0]):04x}",
            self.model_dump_json(exclude_defaults=True),
        )
        place = [
            "--store",
            store,
            "--run",
            run,
            *(["--data", data] if data and self.reads_data else []),
        ]
        return ["--client", code_version(), *place, "--threads", str(threads), text]
