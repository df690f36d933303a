"""Heartbeats from WFDB records such as MIT-BIH's: normal against premature ventricular."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindx.data.prepared import Prepared
from mindx.data.raw import Entry, entries
from mindx.data.settings import CaseSettings
from mindx.data.splits import split_stratified
from mindx.errors import InputError, extra

NAMES = r"[^/]+\.(hea|dat|atr)"
LEAD = "MLII"
# Around the R peak, in seconds: 240 samples at MIT-BIH's 360 Hz.
_TIMES = np.arange(-90, 150) / 360
_CLASSES = {"N": "normal", "V": "ventricular"}
_MILLIVOLTS = {"mv": 1, "uv": 1e-3, "v": 1e3}
# The database's notes say that these two records come from one tape.
_SAME_PATIENT = {"202": "201"}


def locate(raw: Entry) -> list[Entry]:
    return [own for name, own in entries(raw).items() if name.endswith((".hea", ".dat", ".atr"))]


def read_cases(raw: Entry, settings: CaseSettings) -> Prepared:
    if not isinstance(raw, Path):
        raise InputError("WFDB records cannot be read inside a zip file. Unpack it.")
    headers = sorted(raw.glob("[!.]*.hea"))
    beats = {own.stem: found for own in headers if (found := _beats(own.with_suffix("")))}
    if not beats:
        raise InputError(f"{raw} has no WFDB record (.hea, .dat and .atr) with lead {LEAD}.")
    x, y = (np.concatenate(own) for own in zip(*beats.values(), strict=True))
    records = [_SAME_PATIENT.get(name, name) for name in beats]
    patients = np.repeat(records, [len(labels) for _, labels in beats.values()])
    arrays = {"x": x[..., None], "y": y, "patients": patients, "feature_names": np.array([LEAD])}
    origin = (
        f"Normal and premature ventricular beats, split by record. {len(beats)} of the "
        f"{len(headers)} WFDB records have lead {LEAD} and are used."
    )
    return Prepared(arrays | {"split": split_stratified(patients, y != "normal")}, origin)


def _beats(record: Path) -> tuple[NDArray[np.float32], NDArray[Any]] | None:
    with extra("ecg"):
        import wfdb
    try:
        signal = wfdb.read_record(record, layout="uniform")
        marks = wfdb.read_annotations(record, annotator="atr")
    except FileNotFoundError as error:
        raise InputError(f"Record {record} lacks {Path(error.filename).name}.") from None
    except Exception:  # wfdb has no errors of its own.
        raise InputError(f"Record {record} is truncated or damaged. Download it again.") from None
    units = {own.name: own.units for own in signal.metadata.signals}
    if LEAD not in units:
        return None
    if (unit := units[LEAD].lower()) not in _MILLIVOLTS:
        raise InputError(f"Record {record} is in {units[LEAD]}, not in mV, uV or V.")
    lead = [own.name for own in signal.metadata.signals].index(LEAD)
    is_wanted = np.isin(marks.symbol, list(_CLASSES))
    places = marks.sample[is_wanted, None] + _TIMES * signal.metadata.fs
    trace = signal.signals.values[:, lead] * _MILLIVOLTS[unit]
    windows = np.interp(places, np.arange(len(trace)), trace, left=np.nan, right=np.nan)
    is_whole = np.isfinite(windows).all(axis=1)
    labels = np.array([_CLASSES[own] for own in np.array(marks.symbol)[is_wanted]], dtype=str)
    levelled = windows[is_whole] - np.median(windows[is_whole], axis=1, keepdims=True)
    return levelled.astype(np.float32), labels[is_whole]
