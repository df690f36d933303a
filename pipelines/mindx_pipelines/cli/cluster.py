"""Commands that work with a cluster."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mindx.errors import InputError
from mindx_pipelines.cli.options import Data, Image, Only, Overrides, Skip, StudyName, with_lists

app = typer.Typer()


class EngineName(StrEnum):
    ARGO = "argo"
    KFP = "kfp"


Engine = Annotated[EngineName | None, Option(help="By default, the cluster file's.")]
ClusterFile = Annotated[
    Path | None,
    Option(
        "--cluster",
        envvar="MINDX_CLUSTER",
        metavar="FILE",
        help="The cluster file. By default ~/.config/mindx/cluster.yaml.",
    ),
]
StoreUri = Annotated[str | None, Option(metavar="URI", help="By default, the cluster file's.")]
RunId = Annotated[str, Argument(metavar="RUN", help="The id that submit printed.")]
Wait = Annotated[bool, Option("--wait", help="Show steps as they change, until the run ends.")]


@app.command("compile")
def compile_study(
    study: StudyName,
    out: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="Where to write the YAML.")],
    engine: Engine = None,
    data: Data = None,
    store: StoreUri = None,
    image: Image = None,
    overrides: Overrides = None,
    only: Only = None,
    skip: Skip = None,
    cluster_file: ClusterFile = None,
    template: Annotated[
        bool, Option("--template", help="For Argo: a WorkflowTemplate, not a Workflow.")
    ] = False,
) -> None:
    """Write a study as an Argo Workflow or a Kubeflow pipeline."""
    from mindx.files import write_bytes
    from mindx_pipelines.cluster.plan import make_plan
    from mindx_pipelines.cluster.settings import load_cluster
    from mindx_pipelines.engines import compile_plan
    from mindx_pipelines.model_files import uploads_of
    from mindx_pipelines.study_file import load_study

    cluster = load_cluster(cluster_file, required=False, engine=engine, store=store, image=image)
    chosen = load_study(study, with_lists(overrides, only=only, skip=skip), data)
    plan = make_plan(chosen, cluster)
    try:
        write_bytes(out, compile_plan(plan, template=template).encode())
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
    for fault in plan.faults():
        print(f"Before this can run: {fault}", file=sys.stderr)
    if uploads_of(chosen):
        print(f"Before this can run: mindx upload {study}", file=sys.stderr)
    print(f"{len(plan.tasks)} steps: {out}")


@app.command()
def submit(
    study: StudyName,
    engine: Engine = None,
    data: Data = None,
    store: StoreUri = None,
    image: Image = None,
    overrides: Overrides = None,
    only: Only = None,
    skip: Skip = None,
    cluster_file: ClusterFile = None,
    wait: Wait = False,
) -> None:
    """Run a study on a cluster."""
    from mindx_pipelines.cluster.plan import make_plan
    from mindx_pipelines.cluster.settings import load_cluster
    from mindx_pipelines.cluster.upload import upload_model
    from mindx_pipelines.cluster.watch import print_links
    from mindx_pipelines.engines import connect
    from mindx_pipelines.study_file import load_study

    cluster = load_cluster(cluster_file, engine=engine, store=store, image=image)
    chosen = load_study(study, with_lists(overrides, only=only, skip=skip), data)
    plan = make_plan(chosen, cluster)
    for fault in plan.faults():
        raise InputError(fault)
    client = connect(cluster)
    upload_model(chosen, cluster)
    run = client.submit(plan)
    print(f"Submitted {run}")
    print_links(client, cluster, run)
    if wait:
        status(run, engine, cluster_file, wait)


@app.command()
def upload(
    study: StudyName,
    store: StoreUri = None,
    overrides: Overrides = None,
    cluster_file: ClusterFile = None,
) -> None:
    """Put a study's local files in the store, for a compiled file. submit does this by itself."""
    from mindx_pipelines.cluster.settings import load_cluster
    from mindx_pipelines.cluster.upload import upload_model
    from mindx_pipelines.study_file import load_study

    cluster = load_cluster(cluster_file, required=False, store=store)
    print(f"Uploaded {upload_model(load_study(study, overrides or ()), cluster)} files.")


@app.command()
def status(
    run: RunId, engine: Engine = None, cluster_file: ClusterFile = None, wait: Wait = False
) -> None:
    """Show a submitted run's steps. It exits with 1 if a rule failed, and 3 if a step did."""
    from mindx_pipelines.cluster.settings import load_cluster
    from mindx_pipelines.cluster.watch import watch
    from mindx_pipelines.engines import connect

    cluster = load_cluster(cluster_file, engine=engine)
    try:
        exit_status = watch(connect(cluster), cluster, run, wait=wait)
    except KeyboardInterrupt:
        print(f"The run goes on. To stop it: mindx cancel {run}", file=sys.stderr)
        raise typer.Exit(130) from None
    raise typer.Exit(exit_status)


@app.command()
def cancel(run: RunId, engine: Engine = None, cluster_file: ClusterFile = None) -> None:
    """Stop a submitted run. Its finished steps stay in the store."""
    from mindx_pipelines.cluster.settings import load_cluster
    from mindx_pipelines.engines import connect

    client = connect(load_cluster(cluster_file, engine=engine))
    if (found := client.status(run)).has_ended:
        print(f"Run {run} has already ended: {found.state}.")
    else:
        client.cancel(run)
        print(f"Cancelling {run}")
