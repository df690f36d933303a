"""The PhysioNet/CinC Challenge 2012: a text file a stay, in archives or in folders."""

import re
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mindx.data.binning import Events, Grid, Window, chosen_variables
from mindx.data.cohort import Cohort, Provenance
from mindx.data.columns import Columns, numbers_or_nan, positions
from mindx.data.facts import read_facts
from mindx.data.raw import Entry, entries, size_of, walk
from mindx.data.records import parse_records
from mindx.data.settings import Extraction
from mindx.data.splits import split_by_hash
from mindx.data.subgroups import standard_subgroups
from mindx.data.tables import file_errors, read_table
from mindx.data.tally import Tally
from mindx.data.times import read_clock
from mindx.errors import InputError
from mindx.limits import MAX_RECORD_BYTES
from mindx.progress import progress

NAMES = r"set-[abc].*|outcomes-[abc]\.txt"
DESCRIPTORS = ("Age", "Gender", "Height", "ICUType")
ICU_TYPES = ("Coronary care unit", "Cardiac surgery unit", "Medical ICU", "Surgical ICU")

_COLUMNS = ("time", "parameter", "value")
_SET_FORMS = (".tar.gz", ".tgz", ".tar", ".zip", "")
_RECORD_NAME = re.compile(r"[0-9]{1,15}\.txt", re.IGNORECASE)


def locate(raw: Entry) -> list[Entry]:
    files = []
    for records, outcomes in _find_sets(raw):
        files += [outcomes, *(_record_files(records) if records.is_dir() else [records])]
    return files


def read(raw: Entry, extraction: Extraction) -> Cohort:
    window, tally = Window(extraction.window_hours, extraction.step_hours), Tally()
    if window.hours > 48:
        raise InputError("These records end at 48 hours. Lower window_hours.")
    sets = _find_sets(raw)
    facts = read_facts("physionet2012.csv")
    labels = [_read_outcomes(outcomes) for _, outcomes in sets]
    outcome = pd.concat(labels).sort_index()
    if outcome.index.has_duplicates:
        raise InputError(f"{raw}: the same RecordID is in the outcomes of two sets.")
    tally.stays_left["all"] = len(outcome)
    names, long_names = list(facts["variable"]), list(facts["label"])
    at = names.index("ICUType")
    names[at : at + 1] = [f"ICUType{number + 1}" for number in range(len(ICU_TYPES))]
    long_names[at : at + 1] = ICU_TYPES
    chosen = chosen_variables(names, extraction.variables)
    wanted = facts["variable"].isin([*DESCRIPTORS, *(names[place] for place in chosen)]).to_numpy()

    binned = Grid(len(outcome), len(facts), window)
    with progress("read records") as done:
        for number, ((records, outcomes), label) in enumerate(zip(sets, labels, strict=True)):
            for rows in _read_records(records, label.index, outcomes.name):
                binned.add(_clean(rows, outcome.index, facts.assign(wanted=wanted), window, tally))
            done((number + 1) / len(sets))

    grid = binned.values
    # A descriptor is charted once and holds for the whole stay.
    descriptors = np.fmax.reduce(grid[..., : len(DESCRIPTORS)], axis=1, keepdims=True)
    series = grid[..., len(DESCRIPTORS) :]
    icu_type = descriptors[..., -1:]
    one_hot = np.where(np.isnan(icu_type), np.nan, icu_type == np.arange(1, len(ICU_TYPES) + 1))
    fixed = np.concatenate([descriptors[..., :-1], one_hot], axis=-1, dtype=np.float32)

    age, sex, _, unit = map(pd.Series, descriptors[:, 0].T)
    ids = outcome.index.to_numpy()
    return Cohort(
        ids=ids,
        patients=ids,
        split=split_by_hash(ids),
        y=outcome.to_numpy(),
        values=np.concatenate([fixed.repeat(grid.shape[1], axis=1), series], axis=-1).take(
            chosen, -1
        ),
        variables=[names[place] for place in chosen],
        labels=[long_names[place] for place in chosen],
        provenance=Provenance.of("physionet2012", window, tally),
        subgroups=standard_subgroups(
            sex.map({0: "F", 1: "M"}), age, unit.map(dict(enumerate(ICU_TYPES, start=1)))
        ),
    )


def _find_sets(raw: Entry) -> list[tuple[Entry, Entry]]:
    """Each set's records and outcomes."""
    present = entries(raw)
    sets = []
    for letter in "abc":
        forms = [present[name] for form in _SET_FORMS if (name := f"set-{letter}{form}") in present]
        if not forms:
            continue
        if f"outcomes-{letter}.txt" not in present:
            raise InputError(f"{raw} has {forms[0].name} but no Outcomes-{letter}.txt.")
        sets.append((forms[0], present[f"outcomes-{letter}.txt"]))
    if not sets and re.fullmatch("set-[abc]", raw.name):
        raise InputError(f"There is no Outcomes-{raw.name[-1]}.txt beside {raw}. Give both.")
    if not sets:
        raise InputError(f"{raw} has no set-a, set-b or set-c, as an archive or as a folder.")
    return sets


def _read_outcomes(path: Entry) -> pd.Series:
    # The other columns give the outcome away, so they are never read.
    rows = read_table(path, ("recordid", "in-hospital_death"))
    if not len(rows):
        raise InputError(f"The cohort is empty: {path} has no rows.")
    return pd.Series(rows.flags("in-hospital_death"), index=rows.keys("recordid"))


def _read_records(records: Entry, expected: pd.Index, outcomes_name: str) -> Iterator[Columns]:
    contents = list(_unpack(records))
    found = [number for number, _ in contents]
    if len(found) > len(set(found)):
        raise InputError(f"{records} holds the same record twice.")
    if missing := len(expected.difference(found)):
        raise InputError(f"{records} lacks {missing:,} of the records in {outcomes_name}.")
    if unlabelled := len(found) - len(expected):
        raise InputError(f"{outcomes_name} lacks {unlabelled:,} of the records in {records}.")
    return parse_records(contents, _COLUMNS, f"A record in {records}")


def _unpack(records: Entry) -> Iterator[tuple[int, bytes]]:
    """Each record's id and bytes. Archives are read in memory, never written out."""

    def wanted(name: str, size: int) -> bool:
        is_record = _RECORD_NAME.fullmatch(PurePosixPath(name).name) is not None
        if is_record and size > MAX_RECORD_BYTES:
            raise InputError(f"A record in {records} is over {MAX_RECORD_BYTES >> 20} MB.")
        return is_record

    with file_errors(records):
        try:
            if records.is_dir():
                for path in _record_files(records):
                    if wanted(path.name, size_of(path)):
                        yield int(PurePosixPath(path.name).stem), path.read_bytes()
            elif records.name.lower().endswith(".zip"):
                with records.open("rb") as source, zipfile.ZipFile(source) as zipped:
                    for entry in zipped.infolist():
                        if wanted(entry.filename, entry.file_size):
                            yield int(PurePosixPath(entry.filename).stem), zipped.read(entry)
            else:
                with records.open("rb") as source, tarfile.open(fileobj=source) as tarred:
                    for member in tarred:
                        if wanted(member.name, member.size) and (
                            file := tarred.extractfile(member)
                        ):
                            yield int(PurePosixPath(member.name).stem), file.read()
                    # gzip checks its checksum only at the very end, which tarfile never reads.
                    tarred.fileobj.read(MAX_RECORD_BYTES)
        except (tarfile.TarError, zipfile.BadZipFile) as error:
            raise OSError from error


def _record_files(folder: Entry) -> list[Entry]:
    return [path for path in walk(folder) if _RECORD_NAME.fullmatch(path.name)]


def _clean(
    rows: Columns, ids: pd.Index, facts: pd.DataFrame, window: Window, tally: Tally
) -> Events:
    tally.read += len(rows)
    parameter = pc.utf8_lower(rows.text("parameter"))
    variable = positions(parameter, facts["variable"].str.lower())
    value = numbers_or_nan(rows.number_text("value"))
    times = rows.text("time").fill_null("").dictionary_encode()
    clock = read_clock(times.dictionary)
    if (np.isnan(clock) & np.asarray(pc.not_equal(times.dictionary, ""))).any():
        raise rows.error("time", "has a time that is not HH:MM")
    seconds = clock[np.asarray(times.indices)]
    low, high = (facts[bound].to_numpy()[variable] for bound in ("low", "high"))
    kept = tally.sift(
        {
            "not a variable": (variable < 0) | ~facts["wanted"].to_numpy()[variable],
            **window.rules(seconds),
            "empty or not a number": np.isnan(value),
            "marked unknown": value == -1,
            "impossible value": (value < low) | (value > high),
        }
    )
    stay = positions(rows.ids("record"), ids)
    return Events(stay, seconds, variable, value).take(kept)
