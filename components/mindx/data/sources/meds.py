"""The Medical Event Data Standard: Parquet shards of subject_id, time, code and numeric_value."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from mindx.data.binning import Events, Window, windows_holding
from mindx.data.cohort import Cohort
from mindx.data.mimic.builder import Builder
from mindx.data.mimic.profiles import CORRECTED
from mindx.data.mimic.values import VARIABLES, keep_possible, mimic4_items, to_standard_units
from mindx.data.raw import Entry, entries, walk
from mindx.data.settings import Extraction, MedsCodes
from mindx.data.sheets import open_parquet
from mindx.data.sources.meds_stays import find_stays, structure_codes
from mindx.data.splits import split_by_hash
from mindx.data.tally import Tally
from mindx.errors import InputError
from mindx.progress import progress

NAMES = r".*\.parquet"

_COLUMNS = ("subject_id", "time", "code", "numeric_value")
_SPLIT_NAMES = {"train": "train", "tuning": "val", "held_out": "test"}


class Rows(NamedTuple):
    """`match` is the place of the longest given code that each row's is or goes on from, or -1."""

    subject: NDArray[np.int64]
    time: NDArray[np.datetime64]
    code: pa.DictionaryArray
    match: NDArray[np.intp]
    value: NDArray[np.float64]


def locate(raw: Entry) -> list[Entry]:
    return [*_shards(raw), *filter(None, [_splits_file(raw)])]


def read(raw: Entry, extraction: Extraction) -> Cohort:
    codes, tally = extraction.codes or MedsCodes(), Tally()
    if not (shards := _shards(raw)):
        raise InputError(f"{raw} has no Parquet shards.")
    stays = find_stays(_structure(shards, codes), codes)
    stays["split"] = _splits(raw, stays["subject_id"])
    window = Window(extraction.window_hours, extraction.step_hours)
    clear = {"with a clear outcome": lambda s: s["has_clear_outcome"]}
    stays = tally.select(stays, CORRECTED.base_rules() | clear | CORRECTED.task_rules(window))

    items = _items(codes)
    offered = list(codes.variables or VARIABLES.index)
    builder = Builder(stays, extraction, CORRECTED, tally, offered)
    items = items[items["variable"].isin(builder.wanted)]
    for rows in _scan(shards, list(items.index), "read measurements"):
        _add(builder, rows, items)
    return builder.cohort()


def _shards(raw: Entry) -> list[Entry]:
    present = entries(raw)
    folders = [present["data"]] if "data" in present else present.values()
    files = (
        file
        for own in folders
        if own.name != "metadata"
        for file in (walk(own) if own.is_dir() else [own])
    )
    return [file for file in files if file.name.lower().endswith(".parquet")]


def _splits_file(raw: Entry) -> Entry | None:
    metadata = entries(raw).get("metadata")
    return metadata and entries(metadata).get("subject_splits.parquet")


def _splits(raw: Entry, subjects: pd.Series) -> Any:
    if not (file := _splits_file(raw)):
        return split_by_hash(subjects.to_numpy())
    with open_parquet(file) as parquet:
        given = parquet.read(["subject_id", "split"]).to_pandas().drop_duplicates()
    if given["subject_id"].duplicated().any():
        raise InputError(f"{file} puts a subject in two splits.")
    split = subjects.map(given.set_index("subject_id")["split"].astype(str)).map(_SPLIT_NAMES)
    if strays := int(split.isna().sum()):
        raise InputError(f"{file} has no train, tuning or held_out for {strays:,} stays.")
    return split


def _items(codes: MedsCodes) -> pd.DataFrame:
    """By code: variable and unit."""
    if codes.variables is None:
        return mimic4_items().rename(index="LAB//{}".format)
    rows = [
        (code, variable, own[code] if isinstance(own, Mapping) else "")
        for variable, own in codes.variables.items()
        for code in own
    ]
    items = pd.DataFrame(rows, columns=["code", "variable", "unit"]).set_index("code")
    for code in items.index[items.index.duplicated()]:
        raise InputError(f"The code {code} is given twice.")
    return items


def _scan(shards: Sequence[Entry], codes: Sequence[str], label: str) -> Iterator[Rows]:
    places = {code: place for place, code in enumerate(codes)}

    def matched(code: str) -> int:
        while code and code not in places:
            code = code.rpartition("//")[0]
        return places.get(code, -1)

    with progress(label) as done:
        for number, shard in enumerate(shards, start=1):
            with open_parquet(shard) as parquet:
                for name in set(_COLUMNS) - set(parquet.schema_arrow.names):
                    raise InputError(f"{shard} has no column {name}.")
                for batch in parquet.iter_batches(1 << 19, columns=list(_COLUMNS)):
                    code = batch["code"].cast(pa.string()).fill_null("").dictionary_encode()
                    match = np.array([*map(matched, code.dictionary.to_pylist()), -1])
                    yield Rows(
                        subject=np.asarray(batch["subject_id"].cast(pa.int64())),
                        time=np.asarray(batch["time"]).astype("datetime64[s]"),
                        code=code,
                        match=match[np.asarray(code.indices)],
                        value=np.asarray(batch["numeric_value"].cast(pa.float64())),
                    )
            done(number / len(shards))


def _structure(shards: Sequence[Entry], codes: MedsCodes) -> pd.DataFrame:
    """The few rows that say who stayed when."""
    parts = []
    for rows in _scan(shards, structure_codes(codes), "find stays"):
        own = rows.match >= 0
        code = rows.code.filter(own).dictionary_decode().to_pandas()
        parts.append(
            pd.DataFrame({"subject_id": rows.subject[own], "time": rows.time[own], "code": code})
        )
    if not parts:
        raise InputError("The cohort is empty: the shards have no rows.")
    return pd.concat(parts, ignore_index=True)


def _add(builder: Builder, rows: Rows, items: pd.DataFrame) -> None:
    tally, stays = builder.tally, builder.stays
    tally.read += len(rows.match)
    subjects, starts = stays["subject_id"].to_numpy(), stays["intime"].to_numpy("datetime64[s]")
    places = np.flatnonzero(
        tally.sift(
            {
                "not a variable": rows.match < 0,
                "not of a cohort patient": ~np.isin(rows.subject, subjects),
                "no time": np.isnat(rows.time),
            }
        )
    )
    item, value, time = rows.match[places], rows.value[places], rows.time[places].astype(np.int64)
    row, stay = windows_holding(
        rows.subject[places], time, subjects, starts.astype(np.int64), builder.window
    )
    inside = tally.sift(
        builder.window.rules(np.bincount(row, minlength=len(places)).clip(max=1) - 1.0)
    )

    variable = builder.names.get_indexer(items["variable"])[item]
    unit = pa.DictionaryArray.from_arrays(item, pa.array(list(items["unit"]), pa.string()))
    to_standard_units(value, variable, unit, unit, CORRECTED)
    possible, kept = np.zeros_like(inside), value[inside]
    possible[inside] = keep_possible(kept, variable[inside], CORRECTED, tally)
    value[inside] = kept
    seconds = time[row] - starts.astype(np.int64)[stay]
    builder.add(Events(stay, seconds, variable[row], value[row]).take(possible[row]))
