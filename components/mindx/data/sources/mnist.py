"""MNIST's four idx files, gzipped or not."""

import gzip
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindx.data.prepared import Prepared
from mindx.data.raw import Entry, entries
from mindx.data.settings import CaseSettings
from mindx.data.tables import file_errors
from mindx.errors import InputError

NAMES = r"(.*/)?(train|t10k)-(images|labels)[-.]idx[13]-ubyte(\.gz)?"
_VALIDATION_SHARE = 1 / 12
_ORIGIN = "MNIST (LeCun, Cortes and Burges): handwritten digits."


def locate(raw: Entry) -> list[Entry]:
    return [
        own for name, own in entries(raw).items() if re.fullmatch(NAMES, name) and own.is_file()
    ]


def read_cases(raw: Entry, settings: CaseSettings) -> Prepared:
    images, labels = (
        [_read_idx(raw, f"{part}-{content}", axes) for part in ("train", "t10k")]
        for content, axes in (("images", 3), ("labels", 1))
    )
    if list(map(len, images)) != list(map(len, labels)):
        raise InputError(f"The files in {raw} do not have one label for each image.")
    held_out = math.ceil(_VALIDATION_SHARE * len(labels[0]))
    sizes = [len(labels[0]) - held_out, held_out, len(labels[1])]
    arrays = {
        "x": (np.arange(256) / 255).astype(np.float16)[np.concatenate(images)[:, None]],
        "y": np.concatenate(labels),
        "split": np.repeat(["train", "val", "test"], sizes),
    }
    return Prepared(arrays, _ORIGIN)


def _read_idx(raw: Entry, stem: str, axes: int) -> NDArray[Any]:
    file = next((own for own in locate(raw) if own.name.lower().startswith(stem)), None)
    if file is None:
        raise InputError(f"{raw} has no {stem}-idx{axes}-ubyte. Get it with mindx fetch mnist.")
    with file_errors(file):
        content = file.read_bytes()
        content = gzip.decompress(content) if file.name.lower().endswith(".gz") else content
    start = 4 + 4 * axes
    magic, *shape = np.frombuffer(content[:start].ljust(start), ">u4").tolist()
    if magic != 0x800 + axes or len(content) - start != math.prod(shape):
        raise InputError(f"{file} is truncated, or is not an idx file. Download it again.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
