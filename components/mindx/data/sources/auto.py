"""Whichever form of MIMIC the folder holds."""

from types import ModuleType

from mindx.data.cohort import Cohort
from mindx.data.raw import Entry, entries
from mindx.data.settings import Extraction
from mindx.data.sources import meds, mimic3, mimic3_benchmark, mimic4
from mindx.settings import validated

_SOURCES = {"mimic3": mimic3, "mimic4": mimic4, "meds": meds, "mimic3-benchmark": mimic3_benchmark}
NAMES = "|".join(module.NAMES for module in _SOURCES.values())


def locate(raw: Entry) -> list[Entry]:
    return list(_recognise(raw)[1].locate(raw))


def read(raw: Entry, extraction: Extraction) -> Cohort:
    source, module = _recognise(raw)
    settings = validated(Extraction, dict(extraction) | {"source": source})
    cohort: Cohort = module.read(raw, settings)
    return cohort


def _recognise(raw: Entry) -> tuple[str, ModuleType]:
    names = set(entries(raw))
    signs = {
        "mimic4": bool(names & {"hosp", "icu"}),
        "mimic3": any(name.startswith("icustays.") for name in names),
        "mimic3-benchmark": bool(names & {"test", "test_listfile.csv"}),
        "meds": any(name in ("data", "held_out") or name.endswith(".parquet") for name in names),
    }
    source = next((source for source, found in signs.items() if found), "mimic3")
    return source, _SOURCES[source]
