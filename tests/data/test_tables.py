"""Files as people save them give the clean result, or a message that names the cause."""

import csv
import gzip
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import mindx
from tests.data.mimic_tables import event, stay, tables, write

STAYS = [stay(1), stay(2, DEATHTIME="2150-03-19 01:00:00", HOSPITAL_EXPIRE_FLAG=1)]
CHARTS = [event(), event(676, "36.6", 9000), event(220739, "None", of=STAYS[1])]
LABS = [event(50820, "7.35")]


def plain(table, **options):
    return table.to_csv(index=False, **options)


def dated(spelling):
    def respell(match):
        return pd.Timestamp(match[0]).strftime(spelling)

    return lambda table: re.sub(r"\d{4}-\d\d-\d\d [\d:]+", respell, plain(table))


FORMS = {
    "lower-case header": lambda table: plain(table.rename(columns=str.lower)),
    "all quoted": lambda table: plain(table, quoting=csv.QUOTE_ALL),
    "reordered": lambda table: plain(table.iloc[::-1, ::-1].assign(NOTE='a "b",\nc')),
    "byte-order mark": lambda table: "\ufeff" + plain(table),
    "CRLF": lambda table: plain(table, lineterminator="\r\n"),
    "tabs": lambda table: plain(table, sep="\t"),
    "decimal commas": lambda table: plain(table, sep=";").replace(".", ","),
    "spaces": lambda table: plain(table).replace(",", " , "),
    "title": lambda table: "Export of 3 May\n\n" + plain(table),
    "empty rows": lambda table: plain(table) + "\n" + "," * (table.shape[1] - 1) + "\n  \n",
    "ids as floats": lambda table: plain(table.astype({n: float for n in table if "_ID" in n})),
    "spaces that do not break": lambda table: plain(table).replace("None", "None\xa0"),
    "words in the header": lambda table: plain(table).replace("_", " "),
    "old Mac line ends": lambda table: plain(table, lineterminator="\r"),
    "ISO with T": dated("%Y-%m-%dT%H:%M:%S"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "month names": dated("%d-%b-%Y %H:%M:%S"),
}


@pytest.fixture
def raw(tmp_path):
    return write(tmp_path, STAYS, CHARTS, LABS)


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_cohort(raw, form):
    clean = mindx.extract("mimic3", raw)
    for name, table in tables(STAYS, CHARTS, LABS).items():
        (raw / f"{name}.csv").unlink()
        (raw / f"{name.lower()}.csv.gz").write_bytes(gzip.compress(FORMS[form](table).encode()))
    cohort = mindx.extract("mimic3", raw)
    assert np.sum(~np.isnan(cohort.values)) == 4
    np.testing.assert_array_equal(cohort.values, clean.values)
    assert list(cohort.y) == [0, 1]


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("CHARTEVENTS", lambda text: text.replace("CHARTTIME", "T"), "has no column CHARTTIME"),
        (
            "CHARTEVENTS",
            lambda text: text.replace("ERROR", "ERROR,value"),
            "two columns named VALUE",
        ),
        ("CHARTEVENTS", lambda text: text[:-20], "cut short"),
        ("CHARTEVENTS", lambda text: "", "no header"),
        (
            "CHARTEVENTS",
            lambda text: text.replace("2150-03-14", "03/04/2150"),
            "day first or month",
        ),
        ("CHARTEVENTS", lambda text: text.replace("2150-03-14", "Tuesday"), "cannot be read"),
        ("CHARTEVENTS", lambda text: text.replace("220045", "220.045"), "not a whole number"),
        ("ICUSTAYS", lambda text: text.replace("900001", "x900001"), "SUBJECT_ID holds text"),
        ("ICUSTAYS", lambda text: text.replace(",202,", ",201,"), "ICUSTAY_ID repeats an id"),
        ("ICUSTAYS", lambda text: text.replace("3.5", "1.5"), "empty.*'lasting 48 hours'"),
        ("ICUSTAYS", lambda text: text.splitlines()[0] + "\n", "cohort is empty"),
        ("ADMISSIONS", lambda text: text.replace(",,0", ",,"), "neither 0 nor 1"),
    ],
)
def test_a_fault_is_named_without_quoting_a_row(raw, table, change, message):
    path = raw / f"{table}.csv"
    path.write_text(change(path.read_text()))
    with pytest.raises(mindx.InputError, match=message) as caught:
        mindx.extract("mimic3", raw)
    assert not re.search("90000|2150|\n", str(caught.value).replace(str(raw), ""))
    assert caught.value.__context__ is None or caught.value.__suppress_context__


def test_text_that_is_not_utf8_is_named(raw):
    path = raw / "PATIENTS.csv"
    path.write_text(path.read_text(), encoding="utf-16")
    with pytest.raises(mindx.InputError, match=r"PATIENTS\.csv is not UTF-8"):
        mindx.extract("mimic3", raw)


def test_the_size_of_a_block_changes_nothing(made_up_tables, monkeypatch):
    whole = mindx.extract("mimic3", made_up_tables)
    monkeypatch.setattr("mindx.data.blocks.BLOCK_BYTES", 100_000)
    pieced = mindx.extract("mimic3", made_up_tables)
    np.testing.assert_array_equal(pieced.values, whole.values)
    assert pieced.provenance == whole.provenance


def test_quoted_line_ends_and_stray_quotes_survive_any_cut_into_blocks(raw, monkeypatch):
    charts = [event(value=60 + n % 50, seconds=40 * n) for n in range(4000)]
    table = tables(STAYS, charts)["CHARTEVENTS"]
    (raw / "CHARTEVENTS.csv").write_text(plain(table))
    clean = mindx.extract("mimic3", raw)
    monkeypatch.setattr("mindx.data.blocks.BLOCK_BYTES", 1009)
    monkeypatch.setattr("mindx.data.blocks.HEAD_BYTES", 500)
    for text in (
        plain(table.assign(NOTE='one\n"two",\nthree')),
        plain(table.assign(NOTE=["tall"] + [""] * 6 + ["5ft"] * 3993)).replace("5ft", '5ft 10"'),
    ):
        (raw / "CHARTEVENTS.csv").write_text(text)
        cohort = mindx.extract("mimic3", raw)
        np.testing.assert_array_equal(cohort.values, clean.values)
        assert cohort.provenance == clean.provenance


def test_a_zip_file_gives_the_cohort_of_its_folder(made_up_tables, tmp_path):
    archive = shutil.make_archive(tmp_path / "mimic", "zip", *os.path.split(made_up_tables))
    zipped, unpacked = (mindx.extract("auto", raw) for raw in (archive, made_up_tables))
    np.testing.assert_array_equal(zipped.values, unpacked.values)
    assert zipped.provenance == unpacked.provenance
    os.truncate(archive, 100_000)
    with pytest.raises(mindx.InputError, match=r"mimic\.zip is truncated"):
        mindx.extract("mimic3", archive)
