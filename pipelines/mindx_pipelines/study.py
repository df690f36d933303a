"""A study: everything that decides a result."""

import re
from typing import Any, Literal
from unicodedata import normalize

from pydantic import field_validator

from mindx.settings import Settings


class Study(Settings):
    name: str
    """Names the MLflow experiment."""
    size: Literal["full", "smoke"] = "full"
    """smoke shrinks the study to seconds, for trying it out. It overrides this file, not --set."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto, cpu or cuda."""
    data: str | None = None
    """The data: an s3:// prefix, or a path relative to this file. --data overrides it."""
    only: list[str] = []
    """Run these parts alone, such as lstm and trends. --only overrides it."""
    skip: list[str] = []
    """Leave out these parts. --skip overrides it."""

    @classmethod
    def smoke(cls, settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        """The settings that shrink it, given those of its file and of --set."""
        mind = {"seeds": 4, "other_seeds": 1, "best": 2, "rows_per_seed": 512}
        return {"mind": mind, "checks": {"sample": 8, "shuffles": 1, "shards": 2}}

    @field_validator("name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .-]{0,62}", name := normalize("NFC", name)):
            raise ValueError("use up to 63 letters, digits, spaces, dots or dashes")
        return name
