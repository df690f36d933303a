"""Prints a submitted run: its steps as they change, why one failed, and where to look next."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from mindx.errors import InputError, UnreachableError
from mindx.steps.spec import BAD_INPUT, FAILED, MLFLOW_PAGE, RULE_FAILED, parse_exit_status
from mindx_pipelines.cluster.client import Client, RunStatus, StepStatus
from mindx_pipelines.cluster.settings import Cluster

POLL_SECONDS = 2
PATIENCE_SECONDS = 600


def watch(client: Client, cluster: Cluster, run: str, *, wait: bool) -> int:
    """Print the run, and return the exit status that a local run would have."""
    shown: dict[str, StepStatus] = {}
    for status in _statuses(client, run, wait):
        width = max(map(len, status.steps), default=0)
        for name, step in status.steps.items():
            if shown.get(name) != step:
                print(f"{name:{width}}  {step.state:9} {step.message}".rstrip(), flush=True)
        shown = status.steps
    print(f"Run {run}: {status.state}. {status.message}".rstrip())

    step_statuses = set[int | None]()
    if status.state == "failed":
        for name in (name for name, step in shown.items() if step.state == "failed"):
            try:
                print(f"\nLog of {name}:\n{(log := _log(client, cluster, run, name))}")
            except (InputError, UnreachableError) as error:
                print(f"\nThe log of {name} cannot be read from here. {error}")
                log = ""
            # Only the last step can report a failed rule. In any other, 1 is Python's own status.
            is_last = all(step.state == "done" for other, step in shown.items() if other != name)
            step_statuses.add(
                parse_exit_status(log) or (shown[name].exit_code if is_last else None)
            )
    print_links(client, cluster, run, _mlflow_page(client, cluster, run, status))
    if status.state not in ("failed", "cancelled"):
        return 0
    return next((code for code in (RULE_FAILED, BAD_INPUT) if step_statuses == {code}), FAILED)


def print_links(client: Client, cluster: Cluster, run: str, mlflow_page: str = "") -> None:
    if link := client.link(run):
        print(f"Run:    {link}", flush=True)
    if cluster.mlflow_url:
        print(f"MLflow: {cluster.mlflow_url.rstrip('/')}/{mlflow_page}", flush=True)


def _statuses(client: Client, run: str, wait: bool) -> Iterator[RunStatus]:
    """A run lasts hours, so once it has been seen, a dropped connection is waited out."""
    yield (status := client.status(run))
    failures = 0
    while wait and not status.has_ended:
        time.sleep(POLL_SECONDS)
        try:
            status, failures = client.status(run), 0
        except UnreachableError as error:
            failures += 1
            if failures * POLL_SECONDS > PATIENCE_SECONDS:
                raise UnreachableError(f"{error} The run goes on: mindx status {run}") from None
            if failures == 1:
                print(f"{error} Trying again.", file=sys.stderr)
        yield status


def _mlflow_page(client: Client, cluster: Cluster, run: str, status: RunStatus) -> str:
    """Only the steps know it, as this machine may have no login to MLflow or the store."""
    done = [name for name, step in status.steps.items() if step.state == "done"]
    with suppress(InputError, UnreachableError):
        log = _log(client, cluster, run, done[-1]) if done and cluster.mlflow_url else ""
        if found := re.search(rf"{MLFLOW_PAGE}(#[\w/?=]+)", log):
            return found[1]
    return ""


def _log(client: Client, cluster: Cluster, run: str, step: str) -> str:
    # Kubeflow's API has no call for logs, so both engines' come from Kubernetes.
    from mindx_pipelines.cluster.kubernetes import Kubernetes

    return Kubernetes(cluster).log(f"{client.run_label}={run}", step)
