"""What the command line asks of an orchestrator."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from urllib3.exceptions import HTTPError, SSLError

from mindx.errors import InputError, UnreachableError
from mindx_pipelines.cluster.plan import Plan

REQUEST_SECONDS = 30

State = Literal["waiting", "running", "done", "skipped", "failed", "cancelled"]


class StepStatus(NamedTuple):
    state: State
    message: str = ""
    exit_code: int | None = None


@dataclass(frozen=True)
class RunStatus:
    state: State
    message: str
    steps: dict[str, StepStatus]

    @property
    def has_ended(self) -> bool:
        return self.state not in ("waiting", "running")


class Client(Protocol):
    run_label: str
    """The label that holds the run's id on each of its pods."""

    def submit(self, plan: Plan) -> str: ...
    def status(self, run: str) -> RunStatus: ...
    def cancel(self, run: str) -> None: ...
    def link(self, run: str) -> str | None: ...


@contextmanager
def explained(refusal: type[Any], server: str, *, login: str, missing: str) -> Iterator[None]:
    """Turns what a generated API client raises into one line."""
    try:
        yield
    except HTTPError as error:
        if isinstance(getattr(error, "reason", None), SSLError):
            raise InputError(f"{server} has a certificate that is not trusted here.") from None
        raise UnreachableError(f"{server} cannot be reached.") from None
    except refusal as error:
        reason = error.reason
        with suppress(ValueError, TypeError, KeyError):
            reason = " ".join(json.loads(error.body)["message"].split()).rstrip(".")
        if error.status in (401, 403):
            raise InputError(f"{server} refused the login ({reason}). {login}") from None
        if error.status == 404:
            raise InputError(missing) from None
        if 400 <= error.status < 500 and error.status != 429:
            raise InputError(f"{server} refused the request: {reason}.") from None
        raise UnreachableError(f"{server} failed: {reason}.") from None
