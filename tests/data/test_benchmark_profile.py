"""The reference extractor's rules, each beside its correction."""

import tarfile

import numpy as np
import pytest

import mindx
from tests.data.mimic_tables import at, event, stay, write
from tests.data.test_mimic3 import EYE, MOTOR, VERBAL, observed


def both(folder, *tables):
    write(folder, *tables)
    return [mindx.extract("mimic3", folder, profile=own) for own in ("benchmark", "corrected")]


@pytest.fixture(scope="module")
def expected(real_data):
    return np.load(real_data("mimic-iii-demo-expected") / "expected.npz")


def test_the_demo_equals_the_reference_in_every_cell(real_data, expected):
    cohort = mindx.extract("mimic3", real_data("mimic-iii-demo"), profile="benchmark")
    assert (len(cohort), cohort.y.sum()) == (57, 17)
    assert list(cohort.provenance.stays_left.values())[:4] == [136, 126, 126, 115]
    assert cohort.provenance.rows["read"] == 758_355 + 76_074
    renamed = {"icustay_id": "ids", "subject_id": "patients"}
    for name in set(expected) - {"values"}:
        np.testing.assert_array_equal(getattr(cohort, renamed.get(name, name)), expected[name])
    np.testing.assert_allclose(cohort.values, expected["values"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("has_validation_list", [True, False])
def test_the_references_own_folder_gives_that_cohort(
    real_data, expected, tmp_path, has_validation_list
):
    with tarfile.open(*real_data("mimic-iii-demo-expected").glob("*.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for listfile in () if has_validation_list else tmp_path.glob("*/*_listfile.csv"):
        listfile.unlink()
    cohort = mindx.extract("mimic3-benchmark", tmp_path)
    # Listfiles have no stay ids, so stays are matched by patient and content.
    theirs = list(zip(*(expected[n] for n in ("subject_id", "split", "y", "values")), strict=True))
    assert len(cohort) == len(theirs)
    for *own, values in zip(cohort.patients, cohort.split, cohort.y, cohort.values, strict=True):
        same = [np.allclose(values, v, 0, 1e-4, True) and own == rest for *rest, v in theirs]
        del theirs[same.index(True)]
    next(tmp_path.glob("*/test/*_timeseries.csv")).unlink()
    with pytest.raises(mindx.InputError, match="lacks 1 of the episodes"):
        mindx.extract("auto", tmp_path)


@pytest.mark.parametrize(
    ("variable", "charted", "benchmark", "corrected"),
    [
        ("Fraction inspired oxygen", [(189, "0.4")], 0.004, 0.4),
        ("Fraction inspired oxygen", [(3420, "40", "torr")], 40, 0.4),
        ("Fraction inspired oxygen", [(223835, "40")], 0.4, 0.4),
        ("Fraction inspired oxygen", [(190, "0.4")], None, 0.4),
        ("Systolic blood pressure", [(51, "120/80")], 120, 120),
        ("Diastolic blood pressure", [(8368, "120/80")], 80, 80),
        ("Diastolic blood pressure", [(8368, "-12")], -12, None),
        ("Glucose", [(807, "7.")], 7, 33),
        ("Glucose", [(807, "-90")], None, None),
        ("Glucose", [(51478, "1000")], 1000, None),
        ("pH", [(51491, "6.5")], 6.5, None),
        ("Oxygen saturation", [(646, ".5")], 50, 50),
        ("Temperature", [(676, "79", "C")], 235 / 9, 235 / 9),
        ("Temperature", [(678, "78", "F")], 78, None),
        ("Weight", [(3582, "160")], 4.53592, 4.53592),
        ("Weight", [(3581, "10")], 4.53592, 4.53592),
        ("Weight", [(763, "0")], 0, None),
        ("Height", [(1394, "75")], 190, 190),
        ("Height", [(226707, "70")], 70, 178),
        ("Respiratory rate", [(618, "7000400")], 7000400, None),
        ("Respiratory rate", [(618, "N/A")], None, None),
        ("Respiratory rate", [(618, "see note")], None, None),
        ("Capillary refill rate", [(3348, "Delayed")], 1, 1),
        ("Capillary refill rate", [(3348, "Abnormal >3 Seconds")], None, 1),
        ("Glascow coma scale eye opening", [(EYE, "None")], 0, 1),
        ("Glascow coma scale eye opening", [(184, "1 No Response")], 1, 1),
        (
            "Glascow coma scale total",
            [(EYE, "None"), (MOTOR, "No response"), (VERBAL, "No Response")],
            None,
            3,
        ),
        # Ties
        ("Heart Rate", [(211, "99"), (220045, "100")], 99, 100),
        ("Mean blood pressure", [(52, "9"), (456, "80.5"), (52, "80")], 9, 80.5),
        ("Respiratory rate", [(618, "2"), (618, "20"), (618, "19")], 20, 20),
        ("Glascow coma scale total", [(198, "9"), (198, "15")], 9, 15),
        ("Glascow coma scale eye opening", [(EYE, "To Pain"), (EYE, "Spontaneously")], 2, 4),
        ("Glucose", [(807, "99"), (811, "100")], 100, 100),
        ("Temperature", [(678, "96.8"), (676, "37")], 37, 37),
    ],
)
def test_charted_values(tmp_path, variable, charted, benchmark, corrected):
    charts = [event(item, text, VALUEUOM="".join(unit)) for item, text, *unit in charted]
    for rows in (charts, charts[::-1]):
        cohorts = both(tmp_path, [stay()], [event(763, "80", 9000), *rows])
        found = [observed(cohort, variable).get(0) for cohort in cohorts]
        assert found == pytest.approx([benchmark, corrected])


@pytest.mark.parametrize(
    ("changes", "benchmark", "corrected"),
    [
        ({"DOB": at(days=400)}, 0, None),
        ({"DOB": "1850-03-14 00:00:00"}, 0, 0),
        ({"DOB": at(days=-17 * 365)}, None, None),
        ({"ICD9_CODE": "389"}, None, 0),
        ({"ICD9_CODE": ""}, None, 0),
        ({"LAST_WARDID": ""}, None, None),
        ({"LOS": 1.99}, None, None),
        ({"DOD": at(days=5)[:10] + " 00:00:00"}, 1, 0),
        ({"DOD": at(days=6)[:10] + " 00:00:00"}, 0, 0),
        ({"DEATHTIME": at(days=5), "HOSPITAL_EXPIRE_FLAG": 1}, 1, 1),
        ({"DEATHTIME": at(1, days=5), "HOSPITAL_EXPIRE_FLAG": 1}, 0, 1),
        ({"DEATHTIME": at(hours=30), "HOSPITAL_EXPIRE_FLAG": 1}, 1, None),
    ],
)
def test_who_enters_the_cohort_and_with_which_label(tmp_path, changes, benchmark, corrected):
    stays = [stay(1), stay(2, **changes)]
    cohorts = both(tmp_path, stays, [event(of=own) for own in stays])
    assert [dict(zip(c.ids, c.y, strict=True)).get(202) for c in cohorts] == [benchmark, corrected]


def test_rows_marked_as_errors(tmp_path):
    cohorts = both(tmp_path, [stay()], [event(value="70"), event(value="90", ERROR=1)])
    assert [observed(cohort, "Heart Rate") for cohort in cohorts] == [{0: 90}, {0: 70}]


def test_rows_of_the_patients_other_stays(tmp_path):
    first = stay(1)
    overlapping = stay(1, HADM_ID=111, ICUSTAY_ID=211, INTIME=at(2880))
    too_short = stay(1, HADM_ID=121, ICUSTAY_ID=221, LOS=1)
    transferred = stay(1, HADM_ID=131, ICUSTAY_ID=231, LAST_WARDID=9)
    stays = [first, overlapping, too_short, transferred]
    charts = [event(value=60 + n, seconds=2880 * n + 9, of=own) for n, own in enumerate(stays)]
    charts += [event(CHARTTIME=""), event(seconds=365 * 86400), event(HADM_ID="")]
    benchmark, corrected = both(tmp_path, stays, charts)
    assert [observed(benchmark, "Heart Rate", row) for row in (0, 1)] == [
        {0: 60, 1: 61, 2: 62},
        {0: 61, 1: 62},
    ]
    assert [observed(corrected, "Heart Rate", row) for row in (0, 1)] == [{0: 60}, {0: 61}]
    assert benchmark.provenance.rows == {
        "read": 7,
        "not in a cohort admission": 2,
        "no time": 1,
        "outside the first 48 hours": 1,
        "kept": 3,
    }
