"""Builds and pushes the image, through the Docker SDK."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import docker
from requests import RequestException

import mindx
from mindx.errors import InputError, StepFailedError, UnreachableError


@contextmanager
def docker_errors() -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise InputError(f"Docker refused: {error.explanation}") from None
    except (docker.errors.DockerException, RequestException):
        raise UnreachableError("Docker cannot be reached. Start it, or set DOCKER_HOST.") from None


def build_image(tag: str, *, cuda: bool, requirements: Path | None) -> Iterator[str]:
    """Yields Docker's output. The context is made afresh, so nothing else can slip into it."""
    with TemporaryDirectory() as context, docker_errors():
        no_caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            Path(mindx.__file__).parent, f"{context}/components/mindx", ignore=no_caches
        )
        (recipe := Path(context, "docker")).mkdir()
        for file in files("mindx_docker").iterdir():
            (recipe / file.name).write_bytes(file.read_bytes())
        if requirements:
            shutil.copyfile(requirements, recipe / "extra.txt")
        events = docker.from_env().api.build(
            context,
            tag=tag,
            dockerfile="docker/Dockerfile",
            buildargs={"VARIANT": "cuda" if cuda else "cpu"},
            forcerm=True,
            decode=True,
        )
        yield from (event["stream"] for event in _checked(events) if "stream" in event)


def push_image(tag: str) -> Iterator[str]:
    with docker_errors():
        repository, version = docker.utils.parse_repository_tag(tag)
        # Without a tag, Docker would push every tag of the repository.
        events = docker.from_env().api.push(repository, version or "latest", True, decode=True)
        for event in _checked(events):
            if "status" in event and not event.get("progressDetail"):
                yield f"{event.get('id', '')} {event['status']}".strip()


def _checked(events: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Docker reports a failure in the stream, after it has answered that all is well."""
    for event in events:
        if "errorDetail" in event:
            raise StepFailedError(f"Docker failed: {event['errorDetail']['message']}")
        yield event
