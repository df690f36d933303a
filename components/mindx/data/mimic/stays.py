"""MIMIC's tables of stays, admissions and patients, as one row a stay."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from mindx.data.columns import Columns
from mindx.data.facts import read_facts
from mindx.data.raw import Entry, entries
from mindx.data.tables import read_header
from mindx.errors import InputError

ADMISSION_COLUMNS = ("subject_id", "hadm_id", "deathtime", "hospital_expire_flag")
STAY_COLUMNS = ("subject_id", "hadm_id", "intime", "los", "first_careunit", "last_careunit")


def find_table(raw: Entry, name: str) -> Entry | None:
    """`name` may start with a folder, as in hosp/patients."""
    *folders, stem = name.lower().split("/")
    for folder in folders:
        raw = entries(raw).get(folder, raw)
    present = entries(raw)
    return present.get(f"{stem}.csv") or present.get(f"{stem}.csv.gz")


def find_tables(raw: Entry, columns: Mapping[str, Sequence[str]]) -> dict[str, Entry]:
    """Headers are checked here, so that a fault shows before any long read."""
    tables = {}
    for name, required in columns.items():
        if (file := find_table(raw, name)) is None:
            raise InputError(f"{raw} has no {name} table ({name}.csv or {name}.csv.gz).")
        read_header(file, required)
        tables[name] = file
    return tables


def join_stays(
    icu: Columns,
    id_column: str,
    visits: Columns,
    people: Columns,
    *,
    of_stay: Mapping[str, Any],
    of_visit: Mapping[str, Any],
    of_person: Mapping[str, Any],
) -> pd.DataFrame:
    """In order of id, with the columns that both editions have and those that are given."""
    first, last = (pc.utf8_lower(icu.text(f"{end}_careunit")) for end in ("first", "last"))
    stays = {
        "id": icu.keys(id_column),
        "subject_id": icu.ids("subject_id"),
        "hadm_id": icu.ids("hadm_id"),
        "intime": icu.times("intime"),
        "los": icu.numbers("los"),
        "unit": icu.text("first_careunit").to_pandas(),
        "stayed_put": np.asarray(pc.equal(first, last).fill_null(False)),
    }
    admissions = {
        "subject_id": visits.ids("subject_id"),
        "hadm_id": visits.keys("hadm_id"),
        "deathtime": visits.times("deathtime"),
        "died": visits.flags("hospital_expire_flag"),
    }
    patients = {"subject_id": people.keys("subject_id"), "sex": people.text("gender").to_pandas()}
    known = pd.DataFrame(admissions | dict(of_visit)).merge(
        pd.DataFrame(patients | dict(of_person))
    )
    joined = pd.DataFrame(stays | dict(of_stay)).merge(known, "left", ["subject_id", "hadm_id"])
    return joined.assign(is_known=joined["died"].notna()).sort_values("id")


def benchmark_split(patients: NDArray[np.int64]) -> NDArray[np.str_]:
    def flagged(name: str) -> NDArray[np.bool_]:
        listed = read_facts(name, names=["subject_id", "flag"])
        return np.isin(patients, listed["subject_id"][listed["flag"] == 1])

    return np.select(
        [flagged("testset.csv.gz"), flagged("valset.csv.gz")], ["test", "val"], "train"
    )
