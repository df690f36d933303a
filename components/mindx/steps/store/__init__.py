"""Keyed outputs, and runs that point at them, in a folder or under an s3:// prefix."""

from mindx.files import is_s3
from mindx.steps.store.base import Output, Store
from mindx.steps.store.folder import FolderStore

__all__ = ["FolderStore", "Output", "Store", "open_store"]


def open_store(location: str) -> Store:
    if not is_s3(location):
        return FolderStore(location)
    from mindx.steps.store.s3 import S3Store

    return S3Store(location)
