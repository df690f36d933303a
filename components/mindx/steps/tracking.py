"""MLflow, as a view of the store: a parent run for the study and a child for each step.

Nothing here may lose work, so a failure to log is a warning. A reused step logs its stored record
again, which is how the next run fills in what an outage left out.
"""

import os
import platform
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from logging import getLogger
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from mindx.steps.digests import code_version, get_library_versions
from mindx.steps.job import SHARED, read_record
from mindx.steps.spec import Step
from mindx.steps.store import FolderStore, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default an unreachable server holds each call for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}
_LOGGER = getLogger("mindx")


def database(store: Store) -> Path:
    return Path(store.location) / "mlflow" / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix().replace('%', '%25').replace('?', '%3F')}"


class Tracker:
    """Logs one run to the server in MLFLOW_TRACKING_URI, or else to SQLite in a folder store."""

    def __init__(self, store: Store, run: str) -> None:
        for name, value in ENVIRONMENT.items():  # MLflow reads some of them as it is imported.
            os.environ.setdefault(name, value)
        self._store, self._run = store, run
        self._server = os.environ.get("MLFLOW_TRACKING_URI")
        self._link_name = f"runs/{run}/mlflow.json"
        self._link = store.recall(self._link_name)

    @property
    def page(self) -> str | None:
        """The parent run's address, after that of the server."""
        # Without the query, MLflow opens in its view for language models.
        page = "#/experiments/{experiment}/runs/{parent}?workflowType=machine_learning"
        return page.format(**self._link) if self._link else None

    def is_logged(self) -> bool:
        """Whether the parent run has finished, and has not been deleted."""
        with suppress(Exception):
            parent = self._link["parent"]
            if self._server:
                info = self._client.get_run(parent).info
                found = info.status, info.lifecycle_stage
            else:  # Importing MLflow would take longer than all the rest of a rerun.
                uri = f"{database(self._store).as_uri()}?mode=ro"
                with closing(sqlite3.connect(uri, uri=True)) as connection:
                    query = "SELECT status, lifecycle_stage FROM runs WHERE run_uuid = ?"
                    found = connection.execute(query, [parent]).fetchone()
            return found == ("FINISHED", "active")
        return False

    def open(self, study: Mapping[str, Any]) -> None:
        if self._link:  # By the local engine, or by an earlier try of the first step.
            return
        if not self._server and not isinstance(self._store, FolderStore):
            _LOGGER.warning("Nothing is logged to MLflow: an S3 store needs MLFLOW_TRACKING_URI.")
            return
        with _warn_on_failure():
            with self._store.lock("mlflow"):
                experiment = self._experiment(study["name"])
            tags = {f"version.{name}": version for name, version in get_library_versions().items()}
            tags |= {"version.mindx": code_version(), "version.python": platform.python_version()}
            parent = self._client.create_run(experiment, tags=tags, run_name=self._run).info.run_id
            self._log(parent, params=study)
            self._link = {"experiment": experiment, "parent": parent}
            self._store.write_json(self._link_name, self._link)

    def resume(self) -> None:
        """A preempted step cannot tell that it will be retried, so it leaves its run as killed."""
        if self._link:
            with _warn_on_failure():
                if self._client.get_run(self._link["parent"]).info.status == "KILLED":
                    self._client.update_run(self._link["parent"], "RUNNING")

    def log_step(
        self, step: Step, times: Sequence[float], output: Path | None, tags: Mapping[str, str]
    ) -> None:
        """`times` are its start and end. A step without an output has failed."""
        if not self._link:
            return
        with _warn_on_failure():
            parent, (started, ended) = self._link["parent"], (int(1000 * own) for own in times)
            child = self._client.create_run(
                self._link["experiment"],
                start_time=started,
                tags={"mlflow.parentRunId": parent, "kind": step.kind, **tags},
                run_name=step.name,
            ).info.run_id
            self._log(child, params=step.settings, output=output)
            self._client.set_terminated(child, "FINISHED" if output else "FAILED", ended)
            for name, value in tags.items():
                if name.startswith("data."):
                    self._client.set_tag(parent, name, value)
            if step.is_last and output:
                self._log(parent, params={}, output=output)

    def close(self, status: str) -> None:
        if self._link:
            with _warn_on_failure():
                self._client.set_terminated(self._link["parent"], status)

    @property
    def _client(self) -> "MlflowClient":
        return _connect(self._server or sqlite_uri(database(self._store)))

    def _experiment(self, name: str) -> str:
        from mlflow.exceptions import MlflowException

        artifacts = None if self._server else self._create_database()
        if not (found := self._client.get_experiment_by_name(name)):
            try:
                return str(self._client.create_experiment(name, artifacts, _TRAINING_VIEW))
            except MlflowException:  # Another run may have just created it.
                if not (found := self._client.get_experiment_by_name(name)):
                    raise
        if found.lifecycle_stage == "deleted":
            self._client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _create_database(self) -> str:
        """Returns where its artifacts go."""
        path = database(self._store)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        if not path.exists():
            # MLflow cannot open a file whose creation was cut short, so it is made aside.
            with TemporaryDirectory(dir=path.parent) as aside:
                _connect(sqlite_uri(draft := Path(aside, path.name)))
                draft.rename(path)
        return path.with_name("artifacts").as_uri()

    def _log(self, run_id: str, params: Mapping[str, Any], output: Path | None = None) -> None:
        from mlflow.entities import Metric, Param

        metrics, curves = read_record(output) if output else ({}, {})
        series = {name: [value] for name, value in metrics.items()} | curves
        now = int(1000 * time.time())
        points = [
            Metric(name, value, now, step)
            for name, values in series.items()
            for step, value in enumerate(values)
        ]
        self._client.log_batch(run_id, points, [Param(*pair) for pair in _flatten(params)])
        if output:
            self._client.log_artifacts(run_id, str(output / SHARED))


@cache
def _connect(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    return MlflowClient(uri)


@contextmanager
def _warn_on_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The error's text can hold the server's address, with its password.
        _LOGGER.warning(
            "Could not log to MLflow (%s). No work is lost; run again to log it.",
            type(error).__name__,
        )


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        # MLflow refuses most signs in a key, so users' own names stay in the value.
        if isinstance(value, Mapping) and all(map(str.isidentifier, value)):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value)
