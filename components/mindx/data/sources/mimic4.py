"""MIMIC-IV's tables, under the corrected rules."""

from mindx.data.binning import Window
from mindx.data.cohort import Cohort
from mindx.data.mimic.builder import Builder
from mindx.data.mimic.events import EVENT_COLUMNS, add_events
from mindx.data.mimic.profiles import CORRECTED
from mindx.data.mimic.stays import (
    ADMISSION_COLUMNS,
    STAY_COLUMNS,
    find_table,
    find_tables,
    join_stays,
)
from mindx.data.mimic.values import mimic4_items
from mindx.data.raw import Entry
from mindx.data.settings import Extraction
from mindx.data.splits import split_by_hash
from mindx.data.tables import read_table
from mindx.data.tally import Tally

_STAY_TABLES = {
    "hosp/patients": ("subject_id", "gender", "anchor_age", "anchor_year"),
    "hosp/admissions": ADMISSION_COLUMNS,
    "icu/icustays": (*STAY_COLUMNS, "stay_id"),
}
_EVENT_TABLES = {
    "hosp/labevents": (*EVENT_COLUMNS, "valuenum"),
    "icu/chartevents": (*EVENT_COLUMNS, "valuenum", "stay_id"),
}
NAMES = rf"({'|'.join(_STAY_TABLES | _EVENT_TABLES)})\.csv(\.gz)?"


def locate(raw: Entry) -> list[Entry]:
    return [file for name in _STAY_TABLES | _EVENT_TABLES if (file := find_table(raw, name))]


def read(raw: Entry, extraction: Extraction) -> Cohort:
    tables, tally = find_tables(raw, _STAY_TABLES | _EVENT_TABLES), Tally()
    people, visits, icu = (read_table(tables[name], own) for name, own in _STAY_TABLES.items())
    born = {"born": people.numbers("anchor_year") - people.numbers("anchor_age")}
    stays = join_stays(icu, "stay_id", visits, people, of_stay={}, of_visit={}, of_person=born)
    stays["age"] = stays["intime"].dt.year - stays["born"]
    stays["split"] = split_by_hash(stays["subject_id"].to_numpy())
    window = Window(extraction.window_hours, extraction.step_hours)
    stays = tally.select(stays, CORRECTED.base_rules() | CORRECTED.task_rules(window))
    builder = Builder(stays, extraction, CORRECTED, tally)
    for name, columns in _EVENT_TABLES.items():
        add_events(builder, tables[name], columns, mimic4_items(), stays)
    return builder.cohort()
