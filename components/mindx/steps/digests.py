"""SHA-256 of settings, files and the library itself."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

import mindx
from mindx.errors import InputError

# The dependencies that compute results, or read the data for them.
_RESULT_LIBRARIES = (
    *("torch", "numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "captum", "safetensors"),
    *("transformers", "tokenizers", "pillow", "python-calamine", "wfdb"),
)


@cache
def get_library_versions() -> dict[str, str]:
    versions = {}
    for name in _RESULT_LIBRARIES:
        with suppress(PackageNotFoundError):  # Some are extras.
            versions[name] = version(name)
    return versions


@cache
def code_version() -> str:
    """The version with a digest of the library's files, so edited code reuses nothing stale."""
    return f"{mindx.__version__}+{digest_of(checksums(Path(mindx.__file__).parent))[:12]}"


def package_digest(name: str) -> str:
    """Of an installed top-level package's source, without running it."""
    if (spec := find_spec(name)) is None:
        raise InputError(f"There is no module {name}, in the current folder or installed.")
    folders = map(Path, spec.submodule_search_locations or ())
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return digest_of(
        [checksum(path) for path in files or [Path(spec.origin or "")] if path.is_file()]
    )


def digest_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): checksum(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.parent.name != "__pycache__" and not path.name.startswith(".")
    }


def checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None
