"""Commands for the container image."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(no_args_is_help=True, help="Build and push the image that steps run in.")


@app.command()
def build(
    tag: Annotated[
        str | None, Option(metavar="REF", help="By default mindx:VERSION-cpu or -cuda.")
    ] = None,
    cuda: Annotated[bool, Option("--cuda", help="Build the variant for NVIDIA GPUs.")] = False,
    requirements: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="More packages, in pip's format.")
    ] = None,
) -> None:
    """Build an image of the mindx that is installed here."""
    from mindx_pipelines.cluster.settings import default_image
    from mindx_pipelines.images import build_image

    tag = tag or default_image(cuda=cuda)
    for line in build_image(tag, cuda=cuda, requirements=requirements):
        print(line, end="", flush=True)
    print(f"Image: {tag}")


@app.command()
def push(tag: Annotated[str, Argument(metavar="REF", help="As given to build --tag.")]) -> None:
    """Push an image, with the login that Docker has for its registry."""
    from mindx_pipelines.images import push_image

    for line in push_image(tag):
        print(line, flush=True)
