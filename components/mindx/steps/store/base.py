"""What every store does, wherever its bytes are.

outputs/<kind>/<key>/    counts only with a manifest.json that matches its files
runs/<id>/<step>.json    names the output of each finished step
checkpoints/             the state of trainings that have not finished
hashes/                  raw data's hashes, remembered by size and time, or by ETag
"""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from mindx.errors import InputError
from mindx.files import from_json, to_json
from mindx.steps.digests import checksums, code_version, digest_of

MANIFEST = "manifest.json"

Make = Callable[[Path], None]


@dataclass(frozen=True)
class Output:
    """`path` is within the store. `digest` depends on the files' content alone."""

    path: str
    digest: str


class Store(ABC):
    location: str

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Readers see all of `content` or none of it."""

    @abstractmethod
    def discard(self, name: str) -> None:
        """Remove what `write` wrote, if it did."""

    @abstractmethod
    def fetch(self, output: Output) -> Path:
        """A folder on this machine with the output's files, to be read until `close`."""

    @abstractmethod
    def _build(self, name: str, recipe: Mapping[str, Any], make: Make) -> tuple[Output, bool]: ...

    @abstractmethod
    def _verified(self, name: str) -> Output | None: ...

    def find(self, kind: str, recipe: Mapping[str, Any]) -> Output | None:
        """What `build` would reuse."""
        return self._verified(_keyed(kind, recipe)[0])

    def build(self, kind: str, recipe: Mapping[str, Any], make: Make) -> tuple[Output, bool]:
        """The output for `recipe` and whether it was reused. `make` fills a folder if need be."""
        return self._build(*_keyed(kind, recipe), make)

    def rebuild(self, kind: str, recipe: Mapping[str, Any], make: Make) -> Output:
        """Always run `make`. Its files are part of the key, so equal results are stored once."""
        with TemporaryDirectory(prefix="mindx-", dir=self._get_staging_root()) as staging:
            make(Path(staging))

            def move_files(directory: Path) -> None:
                for path in Path(staging).iterdir():
                    shutil.move(path, directory)

            content = digest_of(checksums(Path(staging)))
            return self.build(kind, {**recipe, "content": content}, move_files)[0]

    def _get_staging_root(self) -> Path | None:
        """None is the system's temporary directory."""
        return None

    def read_json(self, name: str) -> dict[str, Any]:
        if (content := self.read(name)) is None:
            raise InputError(f"There is no {name} in {self.location}.")
        return from_json(content, f"{self.location}/{name}")

    def recall(self, name: str) -> dict[str, Any]:
        """What can be worked out again: empty if it is missing or damaged."""
        content = self.read(name)
        with suppress(InputError):
            return from_json(content or b"", name)
        return {}

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        self.write(name, to_json(content))

    def point(self, run: str, step: str, output: Output, **facts: Any) -> None:
        pointer = {"output": output.path, "digest": output.digest, **facts}
        self.write_json(f"runs/{run}/{step}.json", pointer)

    def output_of(self, run: str, step: str) -> Output:
        pointer = self.read_json(f"runs/{run}/{step}.json")
        return Output(pointer["output"], pointer["digest"])

    def publish(self, run: str, files: Sequence[Path]) -> None:
        """Copy `files` to the run's folder and, as the latest, to the top of the store."""
        with self.lock("publish"):
            for file in files:
                for name in (f"runs/{run}/{file.name}", file.name):
                    self.write(name, file.read_bytes())

    def lock(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def scratch(self) -> Path:
        """A new private folder on this machine, which lasts until `close`."""
        return Path(mkdtemp(dir=self._scratch.name))

    def close(self) -> None:
        if scratch := vars(self).pop("_scratch", None):
            scratch.cleanup()

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="mindx-")


def _keyed(kind: str, recipe: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    whole = {"kind": kind, "code": code_version(), **recipe}
    return f"outputs/{kind}/{digest_of(whole)[:24]}", whole
