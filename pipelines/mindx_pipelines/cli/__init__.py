"""The `mindx` command. Each command imports what it needs, so that --help is instant."""

import gc
import sys
import traceback
from typing import Annotated

import typer

import mindx
from mindx.errors import InputError, StepFailedError, UnreachableError
from mindx_pipelines.cli import audit, cluster, data, image, local

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks print local variables, which can be patients' rows.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(local.app)
app.add_typer(audit.app)
app.add_typer(data.app)
app.add_typer(cluster.app)
app.add_typer(image.app, name="image")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mindx {mindx.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Audit clinical neural networks. Try: mindx run demo"""


def main() -> None:
    gc.set_threshold(100_000)  # At the usual 700, collecting takes a third of an import's time.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, StepFailedError, UnreachableError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except Exception:  # Python would exit with 1, which means that a rule failed.
        traceback.print_exc()
        sys.exit(3)
