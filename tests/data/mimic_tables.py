"""Tiny made-up MIMIC-III tables, written cell by cell."""

from datetime import datetime, timedelta

import pandas as pd

INTIME = datetime(2150, 3, 14, 8)
HEART_RATE = 220045


def at(seconds=0, **more):
    return str(INTIME + timedelta(seconds=seconds, **more))


def stay(number=1, **changes):
    ids = {"SUBJECT_ID": 900_000 + number, "HADM_ID": 100 + number, "ICUSTAY_ID": 200 + number}
    units = {"FIRST_CAREUNIT": "MICU", "LAST_CAREUNIT": "MICU", "FIRST_WARDID": 5, "LAST_WARDID": 5}
    course = {"INTIME": at(), "LOS": 3.5, "DEATHTIME": "", "HOSPITAL_EXPIRE_FLAG": 0}
    course |= {"ADMITTIME": at(days=-1), "DISCHTIME": at(days=5), "ICD9_CODE": "0389"}
    return ids | units | course | {"DOB": "2090-01-20 00:00:00", "DOD": "", "GENDER": "F"} | changes


def event(item=HEART_RATE, value="80", seconds=60, of=None, **changes):
    ids = {name: (of or stay())[name] for name in ("SUBJECT_ID", "HADM_ID", "ICUSTAY_ID")}
    charted = {"ITEMID": item, "CHARTTIME": at(seconds), "VALUE": value, "VALUEUOM": ""}
    return ids | charted | {"ERROR": ""} | changes


def tables(stays, charts, labs=()):
    stays = pd.DataFrame(stays)
    admission = [
        "SUBJECT_ID",
        "HADM_ID",
        "DEATHTIME",
        "HOSPITAL_EXPIRE_FLAG",
        "ADMITTIME",
        "DISCHTIME",
    ]
    return {
        "PATIENTS": stays[["SUBJECT_ID", "DOB", "DOD", "GENDER"]].drop_duplicates(),
        "ADMISSIONS": stays[admission].drop_duplicates(),
        "ICUSTAYS": stays.drop(columns=["DOB", "DOD", "GENDER", *admission[2:]]),
        "DIAGNOSES_ICD": stays[["HADM_ID", "ICD9_CODE"]],
        "D_ICD_DIAGNOSES": pd.DataFrame({"ICD9_CODE": ["0389"]}),
        "CHARTEVENTS": pd.DataFrame(charts, columns=list(event())),
        "LABEVENTS": pd.DataFrame(labs, columns=list(event())).drop(
            columns=["ICUSTAY_ID", "ERROR"]
        ),
    }


def write(folder, stays, charts, labs=()):
    for name, table in tables(stays, charts, labs).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder
