"""A worker for the local engine that runs each step in a container of its own."""

import multiprocessing
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker

from mindx.errors import InputError, UnreachableError
from mindx.files import is_s3
from mindx.steps.spec import BAD_INPUT, COMMAND, RULE_FAILED, Step, parse_exit_status
from mindx_pipelines.engines.worker import Event
from mindx_pipelines.images import docker_errors

_PASSED_ON = ("AWS_", "MLFLOW_")


def container_options(image: str, store: str, data: str | None) -> dict[str, Any]:
    """Folders keep their paths, and there is a network only if something needs it."""
    with docker_errors():
        try:
            docker.from_env().images.get(image)
        except docker.errors.ImageNotFound:
            raise InputError(f"Docker has no image {image}. Run: mindx image build") from None
    places = {place: read_only for place, read_only in ((data, True), (store, False)) if place}
    if not is_s3(store):  # Docker would create it as root.
        Path(store).mkdir(mode=0o700, parents=True, exist_ok=True)
    needs_network = any(map(is_s3, places)) or "MLFLOW_TRACKING_URI" in os.environ
    return {
        "image": image,
        "user": f"{os.getuid()}:{os.getgid()}",
        "mounts": [
            docker.types.Mount(place, place, "bind", read_only=read_only)
            for place, read_only in places.items()
            if not is_s3(place)
        ],
        "environment": {n: value for n, value in os.environ.items() if n.startswith(_PASSED_ON)},
        "network_mode": "host" if needs_network else "none",
        "cap_drop": ["ALL"],
        "shm_size": "1g",
    }


class ContainerWorker:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._container: Any = None
        self.connection, self._theirs = multiprocessing.Pipe()

    def start(self, step: Step, arguments: Sequence[str]) -> None:
        self.stop()
        gpu = docker.types.DeviceRequest(count=1, capabilities=[["gpu"]])
        with docker_errors():
            self._container = docker.from_env().containers.create(
                command=[*COMMAND, *arguments],
                device_requests=[gpu] if step.device == "cuda" else [],
                **self._options,
            )
            self._container.start()
        threading.Thread(target=self._follow, args=(self._container,), daemon=True).start()

    def receive(self) -> Event:
        event: Event = self.connection.recv()
        return event

    def stop(self) -> None:
        if container := self._container:
            self._container = None
            with suppress(InputError, UnreachableError), docker_errors():
                container.stop()
                container.remove()

    def _follow(self, container: Any) -> None:
        try:
            with docker_errors():
                status = container.wait()["StatusCode"]
                lines = container.logs().decode(errors="replace").splitlines()
        except (InputError, UnreachableError) as error:
            status, lines = -1, [f"Error: {error}"]
        for line in lines:
            if line.startswith("Warning: "):
                self._theirs.send(Event("warning", line.removeprefix("Warning: ")))
        errors = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
        cause = errors[-1] if errors else f"its container ended with status {status}"
        # After a failed rule the report is complete, and the command exits as its summary says.
        if status == 0 or status == parse_exit_status("\n".join(lines)) == RULE_FAILED:
            self._theirs.send(Event("reused" if "reused" in lines else "done"))
        else:
            self._theirs.send(Event("bad input" if status == BAD_INPUT else "failed", cause))
