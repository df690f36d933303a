"""`mindx extract` on made-up tables of two sizes, against a bare streaming scan of them."""

import gzip
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.harness import MINDX, Bench, Row
from benchmarks.meters import Run, command
from mindx.data.made_up import write_made_up_mimic
from mindx.data.mimic.profiles import CORRECTED
from mindx.data.sources.mimic3 import columns_for

ROWS_PER_STAY = 4400
OTHER_ROWS_PER_WANTED = 8
REPEATS = 3
NOTES_PER_ADMISSION, FIRST_DAY_NOTES = 36, 7
EVENT_TABLES = ("CHARTEVENTS", "LABEVENTS")

SCAN = """
import sys, pyarrow, pyarrow.csv
for path, names in zip(sys.argv[1::2], sys.argv[2::2]):
    types = dict.fromkeys(names.split(), pyarrow.string())
    options = pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types)
    lines = pyarrow.csv.ParseOptions(newlines_in_values="TEXT" in types)
    for batch in pyarrow.csv.open_csv(path, parse_options=lines, convert_options=options):
        pass
"""


def make_tables(folder: Path, rows: int) -> Run:
    """In `folder`/csv and `folder`/csv.gz. Each row is followed by copies with other item ids."""
    plain, packed, written = folder / "csv", folder / "csv.gz", 0
    write_made_up_mimic(packed, rows // ROWS_PER_STAY)
    plain.mkdir()
    for path in packed.glob("*.gz"):
        types = {"VALUE": pa.string(), "VALUEUOM": pa.string()}
        options = pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
        lines = pyarrow.csv.ParseOptions(newlines_in_values=True)
        table = pyarrow.csv.read_csv(path, parse_options=lines, convert_options=options)
        with pyarrow.csv.CSVWriter(plain / path.stem, table.schema) as writer:
            if path.name.startswith(EVENT_TABLES):
                written += sum(
                    writer.write(own) or len(own) for own in map(_diluted, table.to_batches())
                )
            else:
                writer.write(table)
        with (plain / path.stem).open("rb") as text, gzip.open(path, "wb", 1) as out:
            shutil.copyfileobj(text, out)
    return Run(0, found=written)


def _diluted(batch: pa.RecordBatch) -> pa.RecordBatch:
    row, copy = np.divmod(
        np.arange(len(batch) * (OTHER_ROWS_PER_WANTED + 1)), OTHER_ROWS_PER_WANTED + 1
    )
    batch = batch.take(row)
    item = pc.if_else(copy == 0, batch["ITEMID"], 10_000 + row % 2000)
    return batch.set_column(batch.schema.get_field_index("ITEMID"), "ITEMID", item)


def make_notes(folder: Path, rows: int) -> Run:
    """As in MIMIC-III, a note has about 1,900 characters on many lines."""
    admissions, start = np.arange(rows // NOTES_PER_ADMISSION), np.datetime64("2150-01-01T08:00:00")
    times = {"ADMITTIME": start, "DISCHTIME": start + np.timedelta64(9, "D")}
    columns = {name: np.full(len(admissions), own) for name, own in times.items()}
    pyarrow.csv.write_csv(
        pa.table({"SUBJECT_ID": admissions, "HADM_ID": admissions, **columns}),
        folder / "ADMISSIONS.csv",
    )
    text = 'Seen by [**Name 12**], who said "resting", and will come back.\n' * 30
    with (folder / "NOTEEVENTS.csv").open("wb") as file:
        for number in range(NOTES_PER_ADMISSION):
            time = np.full(
                len(admissions), start + np.timedelta64(24 * number // FIRST_DAY_NOTES + 1, "h")
            )
            columns = {
                "ROW_ID": admissions + number * len(admissions),
                "HADM_ID": admissions,
                "CHARTDATE": time,
                "CHARTTIME": time,
            }
            same = {"CATEGORY": "Nursing", "ISERROR": "", "TEXT": text}
            table = pa.table(
                columns | {name: pa.repeat(own, len(time)) for name, own in same.items()}
            )
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not number))
    return Run(0, found=len(admissions) * NOTES_PER_ADMISSION)


def events(bench: Bench) -> Iterator[Row]:
    for size in (3_000_000, 30_000_000):
        with TemporaryDirectory(dir=bench.out) as folder:
            rows = bench.isolated(make_tables, Path(folder), size).found
            for raw in (Path(folder, "csv"), Path(folder, "csv.gz")):
                scan = [
                    own
                    for n in EVENT_TABLES
                    for own in (
                        raw / f"{n}.{raw.name}",
                        " ".join(columns_for(CORRECTED)[n]).upper(),
                    )
                ]
                yield _compared(
                    "mimic3", raw, scan, f"{rows / 1e6:.1f} million made-up rows, .{raw.name}"
                )


def notes(bench: Bench) -> Iterator[Row]:
    for size in (210_000, 2_100_000):
        with TemporaryDirectory(dir=bench.out) as folder:
            (raw := Path(folder, "raw")).mkdir()
            rows = bench.isolated(make_notes, raw, size).found
            scan = [
                raw / "NOTEEVENTS.csv",
                "ROW_ID HADM_ID CHARTDATE CHARTTIME CATEGORY ISERROR TEXT",
            ]
            yield _compared("mimic3-notes", raw, scan, f"{rows / 1e6:.1f} million made-up notes")


def _compared(source: str, raw: Path, scan: list[Path | str], data: str) -> Row:
    """The two take turns, and each side's median counts."""
    os.sync()
    sides = (
        (sys.executable, "-c", SCAN, *scan),
        (MINDX, "extract", source, raw, "--out", raw.parent / "out"),
    )
    turns = [[command(*own) for own in sides] for _ in range(REPEATS)]
    peer, ours = (
        sorted(own, key=lambda run: run.seconds)[REPEATS // 2] for own in zip(*turns, strict=True)
    )
    return Row(f"Extracting `{source}`", "command line", data, ours, "a bare pyarrow scan", peer)
