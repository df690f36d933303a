"""MIMIC-III's tables."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mindx.data.binning import Window
from mindx.data.cohort import Cohort
from mindx.data.mimic.builder import Builder
from mindx.data.mimic.events import EVENT_COLUMNS, add_events
from mindx.data.mimic.profiles import BENCHMARK, PROFILES, Profile
from mindx.data.mimic.stays import (
    ADMISSION_COLUMNS,
    STAY_COLUMNS,
    benchmark_split,
    find_table,
    find_tables,
    join_stays,
)
from mindx.data.mimic.values import mimic3_items
from mindx.data.raw import Entry, entries
from mindx.data.settings import Extraction
from mindx.data.tables import read_table
from mindx.data.tally import Tally

MADE_UP_MARKER = "MADE_UP.txt"


def columns_for(profile: Profile) -> dict[str, tuple[str, ...]]:
    dated = profile.labels_by_dates_of_death
    diagnoses = {"DIAGNOSES_ICD": ("hadm_id", "icd9_code"), "D_ICD_DIAGNOSES": ("icd9_code",)}
    return {
        "PATIENTS": ("subject_id", "dob", "gender", *["dod"] * dated),
        "ADMISSIONS": (*ADMISSION_COLUMNS, *["admittime", "dischtime"] * dated),
        "ICUSTAYS": (*STAY_COLUMNS, "icustay_id", "first_wardid", "last_wardid"),
        "LABEVENTS": EVENT_COLUMNS,
        "CHARTEVENTS": (*EVENT_COLUMNS, "icustay_id", *["error"] * profile.drops_marked_errors),
        **(diagnoses if profile.needs_a_diagnosis else {}),
    }


NAMES = rf"({'|'.join(columns_for(BENCHMARK))})\.csv(\.gz)?|{MADE_UP_MARKER}"


def locate(raw: Entry) -> list[Entry]:
    tables = [find_table(raw, name) for name in columns_for(BENCHMARK)]
    return [own for own in (*tables, entries(raw).get(MADE_UP_MARKER.lower())) if own]


def read(raw: Entry, extraction: Extraction) -> Cohort:
    profile, tally = PROFILES[extraction.profile or "corrected"], Tally()
    tables = find_tables(raw, columns := columns_for(profile))
    base = tally.select(_all_stays(tables, profile), profile.base_rules())
    window = Window(extraction.window_hours, extraction.step_hours)
    stays = tally.select(base, profile.task_rules(window))
    stays = stays.assign(split=benchmark_split(stays["subject_id"].to_numpy()))
    builder = Builder(stays, extraction, profile, tally)
    for name in ("LABEVENTS", "CHARTEVENTS"):
        add_events(builder, tables[name], columns[name], mimic3_items(profile), base)
    return builder.cohort(made_up=MADE_UP_MARKER.lower() in entries(raw))


def _all_stays(tables: dict[str, Entry], profile: Profile) -> pd.DataFrame:
    small = {n: own for n, own in columns_for(profile).items() if not n.endswith("EVENTS")}
    people, visits, icu, *diagnoses = (read_table(tables[n], own) for n, own in small.items())
    dated = profile.labels_by_dates_of_death
    stays = join_stays(
        icu,
        "icustay_id",
        visits,
        people,
        of_stay={"same_ward": icu.numbers("first_wardid") == icu.numbers("last_wardid")},
        of_visit={name: visits.times(name) for name in ["admittime", "dischtime"] * dated},
        of_person={name: people.times(name) for name in ["dob", *["dod"] * dated]},
    )
    stays["stayed_put"] &= stays["same_ward"]
    stays["age"] = (stays["intime"] - stays["dob"]) / np.timedelta64(365 * 86400, "s")
    if dated:
        admission = stays["admittime"], stays["dischtime"]
        stays["died"] = stays["deathtime"].between(*admission) | stays["dod"].between(*admission)
    if diagnoses:
        coded, listed = diagnoses
        is_listed = pc.is_in(coded.text("icd9_code"), listed.text("icd9_code").drop_null())
        stays["has_diagnosis"] = stays["hadm_id"].isin(coded.filter(is_listed).codes("hadm_id"))
    return stays
