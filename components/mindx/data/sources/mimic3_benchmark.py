"""The folder that the reference extractor writes: listfiles, and a file for each episode."""

from collections import defaultdict

import numpy as np
import pandas as pd

from mindx.data.binning import Events
from mindx.data.cohort import Cohort
from mindx.data.columns import Columns, numbers_or_nan
from mindx.data.mimic.builder import Builder
from mindx.data.mimic.profiles import PROFILES
from mindx.data.mimic.stays import benchmark_split
from mindx.data.mimic.values import REFILL, VARIABLES, keep_possible, read_values
from mindx.data.raw import Entry, entries, walk
from mindx.data.records import parse_records
from mindx.data.settings import Extraction
from mindx.data.splits import SPLITS
from mindx.data.tables import column_name, file_errors, read_table
from mindx.data.tally import Tally
from mindx.errors import InputError
from mindx.progress import progress

NAMES = r"\w*listfile\.csv|(train|test)/[^/]+\.csv"

_EPISODES_AT_ONCE = 2000


def locate(raw: Entry) -> list[Entry]:
    return [
        file for file in walk(raw) if file.name.lower().endswith(("listfile.csv", "series.csv"))
    ]


def read(raw: Entry, extraction: Extraction) -> Cohort:
    files = defaultdict[str, dict[str, Entry]](dict)
    files |= {name: entries(own) for name, own in entries(raw).items() if own.is_dir()}
    stays = (tally := Tally()).select(_listed_stays(raw, files), {})
    episodes = files["train"] | files["test"]
    if missing := int((~stays["file"].isin(episodes)).sum()):
        raise InputError(f"{raw} lacks {missing:,} of the episodes in its listfiles.")
    builder = Builder(stays, extraction, PROFILES[extraction.profile or "benchmark"], tally)
    if builder.window.hours > 48:
        raise InputError("These episodes end at 48 hours. Lower window_hours.")
    columns = ["hours", *map(column_name, VARIABLES.index)]
    with progress("read episodes") as done:
        for first in range(0, len(stays), _EPISODES_AT_ONCE):
            names = stays["file"].iloc[first : first + _EPISODES_AT_ONCE]
            with file_errors(where := f"An episode in {raw}"):
                texts = [episodes[name].read_bytes() for name in names]
            for rows in parse_records(enumerate(texts, first), columns, where):
                _add(builder, rows)
            done((first + len(names)) / len(stays))
    return builder.cohort()


def _listed_stays(raw: Entry, files: dict[str, dict[str, Entry]]) -> pd.DataFrame:
    lists = {split: entries(raw).get(f"{split}_listfile.csv") for split in SPLITS}
    if not (has_validation := all(lists.values())):
        lists = {split: files[split].get("listfile.csv") for split in ("train", "test")}
    parts = []
    for split, file in lists.items():
        if file is None:
            raise InputError(f"{raw} has no {split}_listfile.csv and no {split}/listfile.csv.")
        rows = read_table(file, ("stay", "y_true"))
        names = rows.text("stay").to_pandas().str.lower()
        parts.append(pd.DataFrame({"file": names, "died": rows.flags("y_true"), "split": split}))
    stays = pd.concat(parts, ignore_index=True)
    found = stays["file"].str.extract(r"^((\d+)_episode(\d+))_timeseries\.csv$")
    if found[0].isna().any() or found[0].duplicated().any():
        raise InputError(f"The listfiles of {raw} repeat an episode, or name something else.")
    stays = stays.assign(id=found[0], subject_id=found[1].astype(int), rank=found[2].astype(int))
    if not has_validation:
        is_listed = benchmark_split(stays["subject_id"].to_numpy()) == "val"
        stays.loc[is_listed & (stays["split"] == "train"), "split"] = "val"
    return stays.sort_values(["subject_id", "rank"])


def _add(builder: Builder, rows: Columns) -> None:
    """Each cell that is not empty counts as a row."""
    stay, seconds = rows.ids("record"), np.round(3600 * rows.numbers("hours"))
    for number, name in enumerate(VARIABLES.index):
        text, filled = (
            rows.distinct_text(column_name(name)),
            np.asarray(rows.table[column_name(name)].is_valid()),
        )
        builder.tally.read += int(filled.sum())
        unwanted = {"not a variable": np.full(filled.sum(), name not in builder.wanted)}
        kept = builder.tally.sift(unwanted | builder.window.rules(seconds[filled]))
        places, variable = np.flatnonzero(filled)[kept], np.full(kept.sum(), number)
        value = read_values(text.take(places), variable, builder.profile)
        if name == REFILL:  # The reference has already turned this one's answers into numbers.
            value = numbers_or_nan(text.take(places).dictionary_decode())
        possible = keep_possible(value, variable, builder.profile, builder.tally)
        builder.add(Events(stay[places], seconds[places], variable, value).take(possible))
