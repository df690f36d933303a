"""The studies that ship with mindx. The first line of each file describes it."""

from pathlib import Path


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.yaml"))}


def describe(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
