"""Arguments that several commands take."""

import json
from typing import Annotated

from typer import Argument, Option

StudyName = Annotated[str, Argument(metavar="STUDY", help="A built-in study, or a YAML file.")]
Data = Annotated[
    str | None, Option(metavar="PATH", help="A folder, a zip file or an s3:// prefix.")
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
Image = Annotated[str | None, Option(metavar="REF", help="The container image of every step.")]
Out = Annotated[str, Option(metavar="STORE", help="Where results go: a folder or an s3:// prefix.")]
Cores = Annotated[int | None, Option(min=1, help="Cores to use. By default, all.")]
Only = Annotated[
    list[str] | None, Option(metavar="PART,...", help="Run these parts alone, such as lstm,trends.")
]
Skip = Annotated[list[str] | None, Option(metavar="PART,...", help="Leave out these parts.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the steps and which are done, and stop.")]


def with_lists(overrides: list[str] | None, **lists: list[str] | None) -> list[str]:
    """`overrides`, and those that set each option given as names with commas between."""
    names = {key: ",".join(own).replace(",", " ").split() for key, own in lists.items() if own}
    return [*(overrides or ()), *(f"{key}={json.dumps(own)}" for key, own in names.items())]
