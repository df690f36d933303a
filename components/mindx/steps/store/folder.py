"""A store on disk. An output is built aside under a lock, then renamed into place."""

import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from mindx.errors import InputError, is_disk_full
from mindx.files import StrPath, write_bytes, write_json
from mindx.steps.digests import checksums, digest_of
from mindx.steps.store.base import MANIFEST, Make, Output, Store


class FolderStore(Store):
    def __init__(self, root: StrPath) -> None:
        self.root = Path(root).expanduser().resolve()
        self.location = str(self.root)

    def area(self, name: str) -> Path:
        """A top-level folder, readable by its owner alone."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(PermissionError):  # A mounted volume is not its user's to change.
                if not any(self.root.iterdir()):
                    self.root.chmod(0o700)
            (self.root / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            if is_disk_full(error):
                raise
            raise InputError(f"{self.root} cannot hold a store: {error.strerror}.") from None
        return self.root / name

    def read(self, name: str) -> bytes | None:
        return (self.root / name).read_bytes() if (self.root / name).is_file() else None

    def write(self, name: str, content: bytes) -> None:
        write_bytes(self._place_for(name), content, mode=0o600)

    def discard(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def fetch(self, output: Output) -> Path:
        return self.root / output.path

    def lock(self, name: str) -> AbstractContextManager[object]:
        """It dies with its process."""
        return FileLock(self.area("locks") / name)

    def _get_staging_root(self) -> Path:
        return self.area("drafts")

    def _build(self, name: str, recipe: Mapping[str, Any], make: Make) -> tuple[Output, bool]:
        folder, label = self._place_for(name), "-".join(name.split("/")[1:])
        # A second run that needs the same output waits for it.
        with self.lock(label):
            if found := self._verified(name):
                return found, True
            draft = self.area("drafts") / label
            for stale in (draft, folder):
                shutil.rmtree(stale, ignore_errors=True)
            draft.mkdir()
            try:
                make(draft)
                files = checksums(draft)
                write_json(draft / MANIFEST, {"recipe": recipe, "files": files})
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return Output(name, digest_of(files)), False

    def _verified(self, name: str) -> Output | None:
        files = checksums(self.root / name)
        files.pop(MANIFEST, None)
        is_whole = self.recall(f"{name}/{MANIFEST}").get("files") == files
        return Output(name, digest_of(files)) if is_whole else None

    def _place_for(self, name: str) -> Path:
        self.area(name.partition("/")[0] if "/" in name else "")
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name
