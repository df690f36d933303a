"""The source `table`, on made-up files as people save them."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

import mindx
from tests.data.test_mimic3 import observed

START = pd.Timestamp("2031-03-12 22:00")
LABELS = pd.DataFrame(
    {
        "id": [7, 12, 30],
        "patient": [5, 5, 6],
        "label": [0, 1, 0],
        "start": [START, START + pd.Timedelta(days=20), START + pd.Timedelta(hours=2)],
        "sex": ["f", "f", "m"],
        "age": [44, 45, 91],
    }
)
HOURS = pd.DataFrame(
    [
        (7, 0.5, "HR", 80),
        (7, 14, "Temp", 36.6),
        (7, 14, "HR", 1200.5),
        (12, 48, "HR", 95),
        (30, 0, "Temp", 38.25),
    ],
    columns=["id", "time", "variable", "value"],
)
EVENTS = HOURS.assign(
    time=HOURS["id"].map(LABELS.set_index("id")["start"]) + pd.to_timedelta(HOURS["time"], "h")
)


def extract(folder, events=EVENTS, labels=LABELS, form=None, **settings):
    for name, table in (("events", events), ("labels", labels)):
        (folder / f"{name}.csv").write_text((form or plain)(table), newline="")
    return mindx.extract("table", folder, **settings)


def plain(table, **options):
    return table.to_csv(index=False, **options)


def dated(spelling):
    return lambda table: plain(table, date_format=spelling)


def assert_is_the_clean_cohort(cohort):
    assert [name.lower() for name in cohort.variables] == ["hr", "temp"]
    assert [[observed(cohort, name, row) for name in cohort.variables] for row in range(3)] == [
        [{0: 80, 17: 1200.5}, {17: pytest.approx(36.6)}],
        [{59: 95}, {}],
        [{}, {0: 38.25}],
    ]
    assert (list(map(int, cohort.ids)), list(cohort.y)) == ([7, 12, 30], [0, 1, 0])
    assert (list(cohort.patients), list(cohort.split)) == (
        ["5", "5", "6"],
        ["train", "train", "test"],
    )
    assert list(cohort.subgroups["age"]) == ["under 45", "45 to 64", "80 and over"]
    assert cohort.provenance.rows == {"read": 5, "kept": 5}


def wide(table):
    if "value" not in table:
        return table
    return table.pivot(index=["id", "time"], columns="variable", values="value").reset_index()


FORMS = {
    "clean": plain,
    "wide": lambda table: plain(wide(table)),
    "wide with the label": lambda table: plain(
        wide(table).assign(label=[0, 1, 0, 0][: len(wide(table))])
    ),
    "upper case": lambda table: plain(table).upper(),
    "all quoted": lambda table: plain(table, quoting=csv.QUOTE_ALL),
    "shuffled, with more": lambda table: plain(table.iloc[::-1, ::-1].assign(note='a "b",\nc')),
    "byte-order mark, CRLF": lambda table: "\ufeff" + plain(table, lineterminator="\r\n"),
    "empty rows": lambda table: plain(table).replace(
        "\n", "\n\n" + "," * (table.shape[1] - 1) + "\n"
    ),
    "decimal commas": lambda table: plain(table, sep=";", decimal=","),
    "thousands": lambda table: plain(table, sep=";", decimal=",").replace("1200,", "1.200,"),
    "tabs and decimal commas": lambda table: plain(table, sep="\t", decimal=","),
    "title": lambda table: "Export, by id\n\n" + plain(table),
    "spaces": lambda table: plain(table).replace(",", " , "),
    "zeros in one table": lambda table: plain(
        table.assign(id=table["id"].map(("{:05}" if "value" in table else "{}").format))
    ),
    "zeros in both": lambda table: plain(table.assign(id=table["id"].map("{:05}".format))),
    "mixed case": lambda table: plain(table).replace("HR", "hr", 1),
    "words for labels": lambda table: plain(table.replace({"label": {0: "No", 1: "TRUE"}})),
    "oldest hidden": lambda table: plain(table).replace(",91", ",>89"),
    "day first": dated("%d.%m.%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "month names": dated("%b %d, %Y %H:%M"),
    "time zones": dated("%Y-%m-%dT%H:%M:%S+01:00"),
    "midnight as a bare date": lambda table: dated("%d/%m/%Y %H:%M")(table).replace(" 00:00", ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_cohort(tmp_path, form):
    assert_is_the_clean_cohort(extract(tmp_path, form=FORMS[form]))


@pytest.mark.parametrize("shape", [pd.DataFrame.copy, wide])
@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "tsv.gz"])
def test_another_format_gives_the_same_cohort(tmp_path, shape, suffix):
    for name, table in (("Vitals", shape(EVENTS)), ("Stay Labels", LABELS)):
        path = tmp_path / f"{name}.{suffix}"
        {
            "parquet": table.to_parquet,
            "xlsx": lambda path, table=table: table.to_excel(path, index=False, startrow=2),
            "tsv.gz": lambda path, table=table: table.to_csv(path, index=False, sep="\t"),
        }[suffix](path)
    assert_is_the_clean_cohort(mindx.extract("table", tmp_path))


@pytest.mark.parametrize("time", [HOURS["time"], ["0:30", "14:00", "14:00:00", "48:00", "00:00"]])
def test_times_since_the_start_and_other_column_names(tmp_path, time):
    events = HOURS.assign(time=time).rename(columns={"id": "Stay No", "time": "Hour"})
    labels = LABELS.drop(columns="start").rename(columns={"id": "stay_no", "label": "died"})
    names = {"id": "Stay No", "time": "hour", "label": "died"}
    assert_is_the_clean_cohort(extract(tmp_path, events, labels, table=names))


def test_without_a_start_dates_count_from_each_stays_first_row(tmp_path):
    cohort = extract(tmp_path, labels=LABELS.drop(columns="start"), step_hours=1)
    assert observed(cohort, "HR") == {0: 80, 13: 1200.5}


def test_every_dropped_row_is_counted_and_no_window_reaches_past_the_end(tmp_path):
    hours = np.arange(200) / 5
    usual = pd.DataFrame({"id": 7, "time": hours, "variable": "RR", "value": 12 + hours % 9})
    dirt = [(7, 1, "RR", 7000400), (7, 1, "BP", -12), (7, 1, "BP", "<5"), (7, 1, "BP", 70)]
    dirt += [(8, 1, "RR", 9), (12, 1, "RR", 9), (7, 8760, "RR", 9), (7, None, "RR", 9)]
    events = pd.concat([usual, pd.DataFrame(dirt, columns=usual.columns)])
    labels = LABELS.assign(start=0, end=[50, 48, None], split="train")
    cohort = extract(tmp_path, events, labels, table={"ranges": {"bp": [0, 375]}})
    assert np.nanmax(cohort.values) == 70
    assert list(cohort.provenance.stays_left.values()) == [3, 2, 1]
    assert cohort.provenance.rows == {
        "read": 208,
        "of an id without a label": 1,
        "not of a cohort stay": 1,
        "no time": 1,
        "outside the first 48 hours": 1,
        "empty or not a number": 1,
        "impossible value": 2,
        "kept": 201,
    }


def test_zeros_that_tell_two_stays_apart_are_kept(tmp_path):
    ids = {7: "7", 12: "007", 30: "30"}
    cohort = extract(tmp_path, EVENTS.replace({"id": ids}), LABELS.replace({"id": ids}))
    assert (list(cohort.ids), observed(cohort, "HR", 0)) == (["007", "7", "30"], {59: 95})


def ambiguous(table):
    return re.sub("1[23]/03", "02/03", dated("%d/%m/%Y %H:%M")(table))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"form": ambiguous},
            r"events\.csv: column TIME.* day first or month first\. Set table\.dates",
        ),
        (
            {"form": lambda t: plain(t)[: -14 if "value" in t else None]},
            r"events\.csv .* cut short",
        ),
        ({"labels": LABELS.iloc[[0, 1, 1]]}, r"labels\.csv: column ID repeats an id in 1 rows"),
        ({"labels": LABELS.assign(label=[0, 2, None])}, r"labels\.csv: column LABEL is none of"),
        (
            {"labels": LABELS.assign(split=["train", "test", "val"])},
            r"labels\.csv puts a patient in two",
        ),
        ({"labels": LABELS.assign(id=[1, 2, 3])}, r"No id in .*events\.csv is in .*labels\.csv"),
        ({"events": EVENTS.assign(value="1,200")}, r"events\.csv: .* Set table\.decimal"),
        ({"events": EVENTS.drop(columns="value")}, r"events\.csv has no column VALUE"),
        ({"labels": LABELS.iloc[:0]}, r"labels\.csv has no rows"),
        ({"labels": LABELS.assign(patient="1.2E+15")}, "a spreadsheet rounded"),
        ({"events": HOURS}, "mix hours with dates"),
        ({"table": {"patient": "mrn"}}, r"labels\.csv has no column MRN"),
        ({"table": {"events_file": "vitals.csv"}}, r"Set table\.events_file to one of"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, change, message):
    with pytest.raises(mindx.InputError, match=message) as raised:
        extract(tmp_path, **change)
    assert "2031" not in str(raised.value).replace(str(tmp_path), "")


def test_an_ambiguity_can_be_settled(tmp_path):
    events = EVENTS.assign(value="1,200")
    cohort = extract(
        tmp_path, events, form=ambiguous, table={"dates": "day-first", "decimal": "comma"}
    )
    assert observed(cohort, "HR") == pytest.approx({0: 1.2})
