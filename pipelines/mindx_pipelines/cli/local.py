"""Commands that work on this machine."""

import os
import shutil
import sys
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mindx.errors import InputError
from mindx_pipelines.builtin import built_in_studies, describe
from mindx_pipelines.cli.options import (
    Cores,
    Data,
    DryRun,
    Image,
    Only,
    Out,
    Overrides,
    Skip,
    StudyName,
    with_lists,
)

if TYPE_CHECKING:
    from mindx_pipelines.dag import AnyStudy

DEFAULT_STORE = "mindx-store"

app = typer.Typer()


class Engine(StrEnum):
    LOCAL = "local"
    DOCKER = "docker"


@app.command()
def run(
    study: StudyName,
    data: Data = None,
    out: Out = DEFAULT_STORE,
    overrides: Overrides = None,
    only: Only = None,
    skip: Skip = None,
    dry_run: DryRun = False,
    cores: Cores = None,
    engine: Annotated[Engine, Option(help="Run steps as processes or containers.")] = Engine.LOCAL,
    image: Image = None,
) -> None:
    """Run a study on this machine, skipping the steps that are already done."""
    from mindx_pipelines.cluster.settings import default_image
    from mindx_pipelines.study_file import load_study

    if not dry_run:
        retract_result(out)
    chosen = load_study(study, with_lists(overrides, only=only, skip=skip), data)
    if engine == Engine.DOCKER:
        image = image or default_image(cuda=chosen.device == "cuda")
    elif image:
        raise InputError("--image needs --engine docker.")
    run_and_report(chosen, out, cores, image, dry_run=dry_run)


def retract_result(out: str) -> None:
    """Call this first, so that no failure leaves an earlier result at the top of the store."""
    from mindx.steps.execute import disk_advice
    from mindx.steps.publication import retract_latest
    from mindx.steps.store import open_store

    with disk_advice(out):
        retract_latest(open_store(out))


def run_and_report(
    study: "AnyStudy", out: str, cores: int | None, image: str | None = None, *, dry_run: bool
) -> None:
    from mindx.steps.execute import disk_advice
    from mindx.steps.store import open_store
    from mindx_pipelines.dry_run import describe_steps
    from mindx_pipelines.runs import run_study

    store = open_store(out)
    if dry_run:
        print(*describe_steps(study, store), sep="\n")
        return
    try:
        with disk_advice(out):
            run_id = run_study(study, store, cores, image)
    except KeyboardInterrupt:
        print("Stopped. Finished steps are kept: run again to go on.", file=sys.stderr)
        raise typer.Exit(130) from None
    width = min(100, shutil.get_terminal_size((100, 24)).columns)
    print()
    summary = store.read_json(f"runs/{run_id}/summary.json")
    for finding in summary["findings"]:
        print(textwrap.fill(finding, width, initial_indent="- ", subsequent_indent="  "))
    print(f"\nReport: {out.rstrip('/')}/report.html")
    for views in summary.get("views", ()):
        print(f"Single cases: {out.rstrip('/')}/runs/{run_id}/{views}/patients.html")
    if summary.get("failures"):
        raise typer.Exit(1)


@app.command()
def ranks(
    key: Annotated[Path, Argument(metavar="KEY", help="The sheet's ranking-key.json.")],
    files: Annotated[list[Path], Argument(metavar="CSV...", help="What the raters saved.")],
) -> None:
    """Turn the files from a blind ranking sheet into mean ranks, with intervals and agreement."""
    from mindx.checks.raters import summarise_ranks

    print(summarise_ranks(key, files))


@app.command()
def studies() -> None:
    """List the built-in studies."""
    for name, path in built_in_studies().items():
        print(f"{name:15}{describe(path)}")


@app.command()
def init(study: StudyName) -> None:
    """Print a study as commented YAML, to save and edit."""
    from mindx_pipelines.study_file import commented_yaml, load_study

    print(*commented_yaml(load_study(study)), sep="\n")


@app.command()
def ui(
    out: Annotated[str, Option(metavar="STORE", help="The store's folder.")] = DEFAULT_STORE,
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
) -> None:
    """Browse a store's runs in MLflow, on this machine only."""
    from mindx.steps.store import FolderStore
    from mindx.steps.tracking import ENVIRONMENT, database, sqlite_uri

    path = database(FolderStore(out))
    if not path.exists():
        raise InputError(
            f"{out} has no MLflow runs. Run a study first, or name a store with --out."
        )
    print(f"MLflow is starting at http://127.0.0.1:{port}. Stop it with Ctrl-C.", flush=True)
    artifacts = path.with_name("artifacts").as_uri()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", sqlite_uri(path)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--default-artifact-root", artifacts]
    only_a_view = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        # Otherwise MLflow's Assistant runs shell commands for anyone on this machine.
        "MLFLOW_ENABLE_ASSISTANT_SANDBOX": "true",
    }
    os.execve(sys.executable, command, ENVIRONMENT | only_a_view | dict(os.environ))
