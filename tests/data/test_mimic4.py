"""MIMIC-IV, as tables and as MEDS."""

import numpy as np
import pandas as pd
import pytest

import mindx
from tests.data.mimic_tables import at, event, stay, tables
from tests.data.test_mimic3 import observed


def write_mimic4(folder, stays, charts, labs=()):
    made = tables(stays, charts, labs)
    made["PATIENTS"] = pd.DataFrame(stays)[["SUBJECT_ID", "GENDER", "ANCHOR_AGE", "ANCHOR_YEAR"]]
    for name, given in (("CHARTEVENTS", charts), ("LABEVENTS", labs)):
        made[name]["VALUENUM"] = [row["VALUENUM"] for row in given]
    for name, table in made.items():
        (module := folder / ("icu" if name in ("ICUSTAYS", "CHARTEVENTS") else "hosp")).mkdir(
            exist_ok=True
        )
        table = table.rename(columns={"ICUSTAY_ID": "STAY_ID"}).rename(columns=str.lower)
        unknown = ["error", "first_wardid", "last_wardid"]
        table.drop(columns=unknown, errors="ignore").to_csv(module / f"{name.lower()}.csv.gz")
    return folder


def test_numbers_come_from_valuenum_and_ages_from_the_anchor(tmp_path):
    ages = [(17, 2149), (17, 2150), (91, 2140)]
    stays = [stay(n, ANCHOR_AGE=age, ANCHOR_YEAR=year) for n, (age, year) in enumerate(ages, 1)]
    charts = [event(of=own, VALUENUM=80) for own in stays] + [
        event(223951, "Abnormal >3 Seconds", VALUENUM=""),
        *(event(item, "None", VALUENUM=1) for item in (220739, 223900, 223901)),
        event(226531, "200", VALUENUM=200),
    ]
    labs = [event(50931, "___", VALUENUM=140)]
    cohort = mindx.extract("auto", write_mimic4(tmp_path, stays, charts, labs))
    assert (list(cohort.ids), cohort.provenance.source) == ([201, 203], "mimic4")
    assert list(cohort.subgroups["age"]) == ["under 45", "80 and over"]
    names = "Glucose", "Capillary refill rate", "Glascow coma scale total", "Weight"
    assert [observed(cohort, name)[0] for name in names] == pytest.approx([140, 1, 3, 90.7184])
    with pytest.raises(mindx.InputError, match="for MIMIC-III alone"):
        mindx.extract("auto", tmp_path, profile="benchmark")


def test_the_demo_has_its_published_counts_and_its_meds_form_agrees(real_data):
    tabled, meds = (
        mindx.extract("auto", real_data(f"mimic-iv-demo{end}")) for end in ("", "-meds")
    )
    for cohort in (tabled, meds):
        assert list(cohort.provenance.stays_left.values())[:4] == [140, 129, 129, 112]
        assert (len(cohort), cohort.y.sum()) == (54, 9)

    def described(cohort):
        heart = cohort.values[..., cohort.variables.index("Heart Rate")]
        order = np.lexsort([np.nansum(heart, axis=1), cohort.patients])
        facts = cohort.patients, cohort.split, cohort.y, *cohort.subgroups.values()
        return [own[order] for own in facts], cohort.values[order]

    (facts, values), (meds_facts, meds_values) = described(tabled), described(meds)
    np.testing.assert_equal(meds_facts, facts)
    # MEDS has no admission ids, so it also keeps the few lab rows that lack one.
    assert np.isclose(values, meds_values, atol=1e-3, equal_nan=True).mean() > 0.999


def meds_stay(subject=1, outcome="HOME", days=0):
    return [
        (subject, None, "GENDER//F", None),
        (subject, "2090-01-01", "MEDS_BIRTH", None),
        (subject, at(days=days - 1), "HOSPITAL_ADMISSION//URGENT", None),
        (subject, at(days=days), "ICU_ADMISSION//MICU", None),
        (subject, at(60, days=days), "LAB//220045//bpm", 80 + days),
        (subject, at(days=days + 3), "ICU_DISCHARGE//MICU", None),
        (subject, at(days=days + 5), f"HOSPITAL_DISCHARGE//{outcome}", None),
    ]


def write_meds(folder, rows):
    table = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    table["time"] = pd.to_datetime(table["time"], format="ISO8601")
    for number, split in enumerate(["train", "held_out"]):
        (folder / "data" / split).mkdir(parents=True)
        table.iloc[number::2].to_parquet(folder / "data" / split / "0.parquet")
    return folder


def test_meds_stays_get_their_own_rows_and_outcomes(tmp_path):
    rows = meds_stay(1) + meds_stay(1, "DIED", days=30)[2:] + meds_stay(2)
    rows += [(2, at(days=5)[:10], "MEDS_DEATH", None), (2, at(60), "LAB//2200451//bpm", 200)]
    rows += [*meds_stay(3, "DIED"), (3, at(hours=30), "MEDS_DEATH", None)]
    rows += [(1, at(days=365), "LAB//220045", 99), (1, at(99), "LAB//220045//bpm", 7000400)]
    cohort = mindx.extract("meds", write_meds(tmp_path, rows))
    assert dict(zip(cohort.ids, cohort.y, strict=True)) == {"1-1": 0, "1-2": 1, "2-1": 0}
    assert [observed(cohort, "Heart Rate", row) for row in range(3)] == [{0: 80}, {0: 110}, {0: 80}]
    assert cohort.split[0] == cohort.split[1]
    assert cohort.provenance.rows == {
        "read": len(rows),
        "not a variable": len(rows) - 6,
        "not of a cohort patient": 1,
        "outside the first 48 hours": 1,
        "impossible value": 1,
        "kept": 3,
    }


def test_meds_with_its_own_codes_and_splits(tmp_path):
    rows = meds_stay(1) + meds_stay(2) + meds_stay(3)
    rows += [(1, at(9), "LACTATE//mmol", 2.5), (1, at(9), "WT", 100)]
    rows += [(2, at(days=4), "MEDS_DEATH", None), (3, at(days=5)[:10], "MEDS_DEATH", None)]
    raw = write_meds(tmp_path / "raw", rows)
    (raw / "metadata").mkdir()
    splits = pd.DataFrame({"subject_id": [1, 2, 3], "split": ["tuning", "held_out", "train"]})
    splits.to_parquet(raw / "metadata" / "subject_splits.parquet")
    (codes := tmp_path / "codes.yaml").write_text(
        "died: MEDS_DEATH\nvariables:\n  Lactate: [LACTATE]\n  Weight: {WT: lb}\n  Pulse: [LAB]\n"
    )
    cohort = mindx.extract("meds", raw, codes=codes)
    assert (list(cohort.y), list(cohort.split)) == ([0, 1], ["val", "test"])
    assert cohort.provenance.stays_left["with a clear outcome"] == 2
    assert cohort.variables == ["Lactate", "Weight", "Pulse"]
    assert cohort.values[0, 0] == pytest.approx([2.5, 45.3592, 80])
    with pytest.raises(mindx.InputError, match=r"Set codes\.stay_start"):
        mindx.extract("meds", raw, codes={"stay_start": "UNIT_IN"})
