"""Files and folders that appear whole or not at all, and say which format they are in."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mindx.errors import InputError

FORMAT_VERSION = 1

StrPath = str | os.PathLike[str]


def write_bytes(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    draft = _draft_of(path)
    try:
        draft.touch(mode)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_s3(location: str) -> bool:
    scheme, found, _ = location.partition("://")
    if found and scheme != "s3":
        raise InputError(f"{scheme}:// is not supported. Give a folder or an s3:// prefix.")
    if found and re.match(r"s3://([^/]*:.*|[^/]*)@", location):
        raise InputError("An s3:// address holds no login. Set AWS_ACCESS_KEY_ID and its secret.")
    return bool(found)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_bytes(path, to_json(content))


def read_json(path: Path) -> dict[str, Any]:
    try:
        return from_json(path.read_bytes(), str(path))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no {path.name} in {path.parent}.") from None


def without_nan(numbers: Any) -> list[float | None]:
    """JSON has no NaN, so what is undefined becomes None."""
    import numpy as np

    flat = np.asarray(numbers, dtype=np.float64).flatten()
    return np.where(np.isfinite(flat), flat, None).tolist()  # type: ignore[call-overload, no-any-return]


def to_json(content: Mapping[str, Any]) -> bytes:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1, allow_nan=False)
    return f"{text}\n".encode()


def from_json(text: bytes, where: str) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
    except ValueError:
        raise InputError(f"{where} is damaged: it is not valid JSON.") from None
    version = content.pop("format_version", None) if isinstance(content, dict) else None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{where} has format version {version}, and this mindx reads {FORMAT_VERSION}. "
            "Open it with the mindx that wrote it, or a later one."
        )
    return content


def check_replaceable(folder: Path, names: Collection[str]) -> None:
    """Refuse a destination that holds anything but an earlier save of the files `names`."""
    if folder.exists() and not (folder.is_dir() and set(names) >= _names_in(folder)):
        raise InputError(f"{folder} already holds other files. Choose a new or empty folder.")


@contextmanager
def whole_folder(destination: StrPath, *, replaces: Collection[str] = ()) -> Iterator[Path]:
    """Yield a private draft that takes the place of `destination` if the block succeeds."""
    folder = Path(destination).resolve()
    check_replaceable(folder, replaces)
    draft, earlier = _draft_of(folder), _draft_of(folder)
    draft.mkdir(mode=0o700, parents=True)
    try:
        yield draft
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
        shutil.rmtree(earlier, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
