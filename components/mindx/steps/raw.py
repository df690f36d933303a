"""Raw data, in a folder or on S3. Its fingerprint depends on its content and not on its place."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mindx.data.raw import RawOnS3, raw_path
from mindx.data.sources import source_files, source_module
from mindx.files import is_s3
from mindx.progress import progress
from mindx.steps.digests import checksum, digest_of
from mindx.steps.store import Store


class Raw(NamedTuple):
    fingerprint: str
    fetch: Callable[[], Path]


def open_raw(location: str, source: str, store: Store) -> Raw:
    """The files that `source` reads. They are read only if `store` has not seen them before."""
    if is_s3(location):
        return _on_s3(location, source, store)
    path = raw_path(location)
    memo = _memo(str(path.resolve()))
    known = store.recall(memo).get("files", {})
    current = _hash_files(path, source_files(source, path), known)
    if current != known:
        store.write_json(memo, {"files": current})
    return Raw(_fingerprint(current), lambda: path)


def known_fingerprint(location: str, source: str, store: Store) -> str | None:
    """As `open_raw` would give it, with nothing written or downloaded."""
    if is_s3(location):
        memo = _memo([location, source, RawOnS3(location, source_module(source).NAMES).etags])
        return store.recall(memo).get("fingerprint")
    path = raw_path(location)
    known = store.recall(_memo(str(path.resolve()))).get("files", {})
    return _fingerprint(_hash_files(path, source_files(source, path), known))


def _on_s3(uri: str, source: str, store: Store) -> Raw:
    remote = RawOnS3(uri, source_module(source).NAMES)
    fetch = cache(lambda: remote.fetch(store.scratch()))
    memo = _memo([uri, source, remote.etags])
    if not (fingerprint := store.recall(memo).get("fingerprint")):
        fingerprint = _fingerprint(_hash_files(fetch(), source_files(source, fetch()), {}))
        store.write_json(memo, {"fingerprint": fingerprint})
    return Raw(fingerprint, fetch)


def _hash_files(
    root: Path, files: Sequence[Path], known: dict[str, list[Any]]
) -> dict[str, list[Any]]:
    """By name, each file's size and times and then its checksum."""
    current = {}
    with progress("fingerprint the data") as done:
        for number, path in enumerate(files, start=1):
            name, stat = path.relative_to(root).as_posix(), path.stat()
            # The change time also catches an edit that restores the modification time.
            stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            *seen, remembered = known.get(name, [None])
            current[name] = [*stamp, remembered if seen == stamp else checksum(path)]
            done(number / len(files))
    return current


def _fingerprint(hashed: dict[str, list[Any]]) -> str:
    return digest_of({name: entry[-1] for name, entry in hashed.items()})


def _memo(identity: object) -> str:
    return f"hashes/{digest_of(identity)[:24]}.json"
