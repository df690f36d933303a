"""NIH's chest X-rays: cardiomegaly against no finding, from NIH's own files or from a subset."""

import csv
import re
import tarfile
from collections.abc import Collection, Iterator, Sequence
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from mindx.data.columns import Columns
from mindx.data.prepared import Prepared
from mindx.data.raw import Entry, entries, walk
from mindx.data.settings import CaseSettings
from mindx.data.splits import split_stratified, stable_uniform
from mindx.data.tables import file_errors, read_header
from mindx.errors import InputError
from mindx.progress import progress

NAMES = r".+\.(csv|png|jpe?g|tar\.gz|tgz|tar)"
PUBLISHED_POSITIVES = 2776
_FINDING, _NORMAL = "cardiomegaly", "no finding"
# By the file's name, its columns. NIH's header "Bbox [x,y,w,h]" falls apart at its commas.
_LABELS = {
    r"data_entry_2017.*\.csv": ("image_index", "patient_id", "finding_labels"),
    r"labels\.csv": ("filename", "patient_id", "findings"),
}
_BOXES = {
    r"bbox_list_2017\.csv": ("image_index", "finding_label", "bbox_[x", "y", "w", "h]"),
    r"boxes\.csv": ("filename", "label", "xmin", "ymin", "xmax", "ymax"),
}
_BOX_FRAME = 1024


def locate(raw: Entry) -> list[Entry]:
    return [own for own in walk(raw) if re.fullmatch(NAMES, own.name.lower())]


def read_cases(raw: Entry, settings: CaseSettings) -> Prepared:
    table = _chosen(raw, settings.max_normal)
    images: dict[str, NDArray[np.uint8]] = {}
    with progress("read images") as done:
        for name, content in _image_files(raw, set(table.index)):
            images[name] = _decoded(content, settings.side)
            done(len(images) / len(table))
    if missing := len(table) - len(images):
        raise InputError(
            f"{raw} lacks {missing:,} of the {len(table):,} images that its labels name."
        )
    patients, is_positive = table["patient"].to_numpy(), table["positive"].to_numpy()
    arrays = {
        "x": np.stack([images[name] for name in table.index])[:, None],
        "y": np.where(is_positive, _FINDING, _NORMAL),
        "patients": patients,
        "split": split_stratified(patients, is_positive),
        "truth": _boxes(raw, table.index, settings.side),
    }
    origin = (
        f"Chest X-rays of the NIH Clinical Center (Wang et al., 2017): {is_positive.sum():,} with "
        f"cardiomegaly and {(~is_positive).sum():,} with no finding, split by patient."
    )
    if is_positive.sum() < PUBLISHED_POSITIVES:
        origin += (
            f" {is_positive.sum():,} positives cannot reproduce the published table, which has "
            f"{PUBLISHED_POSITIVES:,}."
        )
    return Prepared(arrays, origin)


def _chosen(raw: Entry, max_normal: int) -> pd.DataFrame:
    """By the image's name without its suffix. Images with other findings alone are left out."""
    if not (found := _table(raw, _LABELS)):
        raise InputError(f"{raw} has neither Data_Entry_2017.csv nor labels.csv.")
    rows, (name, patient, findings) = found
    each = [set(re.split(r"\s*\|\s*", own)) for own in _lower(rows, findings)]
    table = pd.DataFrame(
        {
            "patient": rows.ids(patient),
            "positive": [_FINDING in own for own in each],
            "normal": [own == {_NORMAL} for own in each],
        },
        index=list(map(_stem, _lower(rows, name))),
    )
    if repeats := table.index.duplicated().sum():
        raise rows.error(name, f"repeats an image in {repeats:,} rows")
    normal = table[table["normal"]]
    if normal.empty or not table["positive"].any():
        raise rows.error(findings, "needs both Cardiomegaly and No Finding")
    normal = normal.iloc[np.argsort(stable_uniform(normal.index, purpose="sample"))[:max_normal]]
    return pd.concat([table[table["positive"]], normal]).sort_index()


def _boxes(raw: Entry, names: pd.Index, side: int) -> NDArray[np.bool_]:
    truth = np.zeros((len(names), 1, side, side), dtype=bool)
    if found := _table(raw, _BOXES):
        rows, (name, label, *corners) = found
        boxes = np.stack([rows.numbers(own) for own in corners], axis=1)
        if "w" in corners:
            boxes[:, 2:] += boxes[:, :2]
        places = names.get_indexer(list(map(_stem, _lower(rows, name))))
        centres = (np.arange(side) + 0.5) * _BOX_FRAME / side
        is_used = (places >= 0) & (np.array(_lower(rows, label)) == _FINDING)
        if not np.isfinite(boxes[is_used]).all():
            raise InputError(f"{rows.where} has a box with an empty corner.")
        for place, (left, top, right, bottom) in zip(places[is_used], boxes[is_used], strict=True):
            down, across = (
                (top <= centres) & (centres < bottom),
                (left <= centres) & (centres < right),
            )
            truth[place, 0] |= np.outer(down, across)
    return truth


def _table(raw: Entry, forms: dict[str, Any]) -> tuple[Columns, Sequence[str]] | None:
    """NIH's rows are shorter than their headers, which Arrow's reader refuses."""
    for pattern, wanted in forms.items():
        for name, file in reversed(entries(raw).items()):  # The 2020 version comes last.
            if re.fullmatch(pattern, name):
                header = read_header(file, wanted)
                with file_errors(file):
                    lines = file.read_text(encoding="utf-8-sig").splitlines()[header.line + 1 :]
                parsed = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
                cells = [row + [""] * len(header.names) for row in parsed]
                columns = {own: [row[header.names.index(own)] for row in cells] for own in wanted}
                schema = pa.schema(dict.fromkeys(wanted, pa.string()))
                rows = Columns(pa.table(columns, schema), str(file), header.separator)
                return rows.checked().without_empty_rows(), wanted
    return None


def _lower(rows: Columns, name: str) -> list[str]:
    text = rows.text(name)
    if text.null_count:
        raise rows.error(name, f"is empty in {text.null_count:,} rows")
    return [own.lower() for own in text.to_pylist()]


def _stem(name: str) -> str:
    return PurePosixPath(name.lower()).stem


def _image_files(raw: Entry, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Loose files first. Archives are streamed, and only while an image is still missing."""
    left = set(wanted)
    for file in sorted(locate(raw), key=lambda own: not _is_image(own.name)):
        with file_errors(file):
            if _is_image(file.name):
                if (name := _stem(file.name)) in left:
                    left.remove(name)
                    yield name, file.read_bytes()
            elif left and not file.name.lower().endswith(".csv"):
                for name, content in _members(file, left):
                    left.remove(name)
                    yield name, content


def _members(file: Entry, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
    try:
        with file.open("rb") as packed, tarfile.open(fileobj=packed, mode="r|*") as archive:
            for member in archive:
                is_wanted = _is_image(member.name) and _stem(member.name) in wanted
                if is_wanted and member.isfile() and (content := archive.extractfile(member)):
                    yield _stem(member.name), content.read()
    except tarfile.TarError as error:
        raise OSError from error


def _is_image(name: str) -> bool:
    return name.lower().endswith((".png", ".jpg", ".jpeg"))


def _decoded(content: bytes, side: int) -> NDArray[np.uint8]:
    try:
        image = Image.open(BytesIO(content), formats=["PNG", "JPEG"])
        # Pillow would clip 16 bits to 8, and not scale them.
        grey = Image.fromarray(np.asarray(image) / 257) if image.mode.startswith("I") else image
        return np.asarray(grey.convert("L").resize((side, side), Image.Resampling.LANCZOS))
    except (OSError, Image.DecompressionBombError):
        # An image's name holds its patient's id.
        raise InputError("An image is damaged, or far too large. Download the set again.") from None
