"""Records which files a user's code reads, so that a change in any of them invalidates the cache.

Python's audit hook does not see a file that a compiled library opens by itself. The model's
fingerprint covers those, through its weights and its predictions.
"""

import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

import mindx
from mindx.steps.digests import checksum, digest_of

_active_logs: list[set[str]] = []


@contextmanager
def track_opened_files() -> Iterator[set[str]]:
    """Yield a set that receives the absolute path of each file opened for reading."""
    _install_hook()
    _active_logs.append(paths := set[str]())
    try:
        yield paths
    finally:
        _active_logs.pop()


def digest_files(paths: Iterable[str], keyed_directories: Iterable[Path]) -> str:
    """Digest the contents of `paths`, except those that the cache key already covers.

    Those are `keyed_directories`, installed libraries and mindx itself.
    """
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    excluded: list[str | Path] = [
        *keyed_directories,
        *libraries,
        *mindx.__path__,
        "/proc",
        "/sys",
        "/dev",
    ]
    roots = [Path(directory).resolve() for directory in excluded]
    files = {Path(_get_source_path(path)).resolve() for path in paths}
    return digest_of(
        {
            str(file): checksum(file)
            for file in files
            if not any(map(file.is_relative_to, roots))
            and file.is_file()
            and os.access(file, os.R_OK)
        }
    )


def _get_source_path(path: str) -> str:
    with suppress(ValueError):  # It is not cached bytecode.
        return source_from_cache(path)
    return path


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is one for the life of the process."""

    def record_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _active_logs:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & os.O_WRONLY:
                _active_logs[-1].add(str(Path(os.fsdecode(path)).absolute()))

    sys.addaudithook(record_open)
