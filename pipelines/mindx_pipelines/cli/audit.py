"""`mindx audit`, which writes a study from its arguments."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from mindx.errors import InputError
from mindx_pipelines.cli.local import DEFAULT_STORE, retract_result, run_and_report
from mindx_pipelines.cli.options import Cores, DryRun, Only, Out, Overrides, Skip, with_lists

app = typer.Typer()

_TAKE_SEVERAL = ("--must-ignore", "--must-use")


class Output(StrEnum):
    LOGIT = "logit"
    PROBABILITY = "probability"
    VALUE = "value"


class Task(StrEnum):
    MULTICLASS = "multiclass"
    MULTILABEL = "multilabel"
    PER_STEP = "per_step"
    SURVIVAL = "survival"


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reads `--must-use a b` as `--must-use a --must-use b`."""
        spread, option = list[str](), None
        for word in args:
            if word.startswith("-"):
                option = word if word in _TAKE_SEVERAL else None
            elif option and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


def _features(text: str) -> Any:
    return Option(metavar="FEATURE...", help=f"Exit with 1 unless each is shown to be {text}.")


@app.command(cls=_Command)
def audit(
    model: Annotated[
        str, Argument(metavar="MODEL", help="package.module:factory or file.py:factory.")
    ],
    data: Annotated[
        str, Option(metavar="PATH", help="A cohort, an .npz file or a folder of .npy files.")
    ],
    output: Annotated[Output, Option(help="What the model returns.")],
    task: Annotated[Task | None, Option(help="What several output columns are.")] = None,
    weights: Annotated[str | None, Option(metavar="FILE", help="A state dict.")] = None,
    must_ignore: Annotated[list[str] | None, _features("ignored")] = None,
    must_use: Annotated[list[str] | None, _features("used")] = None,
    threshold: Annotated[float | None, Option(help="Of a decision. By default 0.5.")] = None,
    old_model: Annotated[str | None, Option(metavar="MODEL", help="To compare with.")] = None,
    old_weights: Annotated[
        str | None, Option(metavar="FILE", help="Of the old model, by default MODEL.")
    ] = None,
    allow_chance: Annotated[
        bool, Option("--allow-chance", help="Go on even if the model is at chance.")
    ] = False,
    also: Annotated[
        list[str] | None,
        Option(metavar="PART,...", help="trends, periods, residual, attributions or sanity."),
    ] = None,
    only: Only = None,
    skip: Skip = None,
    dry_run: DryRun = False,
    out: Out = DEFAULT_STORE,
    overrides: Overrides = None,
    cores: Cores = None,
    print_study: Annotated[
        bool, Option("--print", help="Print the study as YAML, to edit or submit, and stop.")
    ] = False,
) -> None:
    """Find what your own model ignores. This runs the code in MODEL."""
    from mindx_pipelines.study_file import commented_yaml, study_from

    if not (dry_run or print_study):
        retract_result(out)
    old = {"factory": old_model or model, "weights": old_weights}
    settings = {
        "kind": "audit",
        "name": "audit",
        "model": {"factory": model, "weights": weights},
        "old_model": old if old_model or old_weights else None,
        "inputs": {"output": output.value, "task": task and task.value},
        "threshold": threshold,
        "allow_chance": allow_chance,
        "rules": {"must_ignore": must_ignore or [], "must_use": must_use or []},
    }
    study = study_from(
        settings, Path(), with_lists(overrides, also=also, only=only, skip=skip), data
    )
    for name, features in (("must_ignore", must_ignore), ("must_use", must_use)):
        if set(features or ()) - set(getattr(study.rules, name)):  # type: ignore[union-attr]
            raise InputError(f"--set rules.{name} would drop a rule of --{name.replace('_', '-')}.")
    if print_study:
        print(*commented_yaml(study), sep="\n")
    else:
        run_and_report(study, out, cores, dry_run=dry_run)
