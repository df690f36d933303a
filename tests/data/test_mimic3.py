import numpy as np
import pytest

import mindx
from tests.data.mimic_tables import HEART_RATE, at, event, stay, write

EYE, MOTOR, VERBAL = 220739, 223901, 223900


def observed(cohort, variable, row=0):
    series = cohort.values[row, :, cohort.variables.index(variable)]
    return {int(step): float(series[step]) for step in np.flatnonzero(~np.isnan(series))}


@pytest.mark.parametrize(
    ("variable", "item", "text", "unit", "expected"),
    [
        ("Systolic blood pressure", 220179, "120/80", "", 120),
        ("Diastolic blood pressure", 220180, "120/80", "", 80),
        ("Diastolic blood pressure", 227242, "61", "", 61),
        ("Diastolic blood pressure", 220180, "-12", "", None),
        ("Mean blood pressure", 220181, "5", "", 14),
        ("Fraction inspired oxygen", 190, "0.4", "torr", 0.4),
        ("Fraction inspired oxygen", 190, "1", "torr", 1),
        ("Fraction inspired oxygen", 223835, "40", "torr", 0.4),
        ("Fraction inspired oxygen", 223835, "5", "", None),
        ("Glucose", 807, "120.", "", 120),
        ("Glucose", 807, "+120", "", None),
        ("Glucose", 807, ">500", "", None),
        ("Oxygen saturation", 646, ".95", "", 95),
        ("Oxygen saturation", 646, "120", "", 100),
        ("Respiratory rate", 618, "7000400", "", None),
        ("Respiratory rate", 618, "see note", "", None),
        ("Respiratory rate", 618, "NULL", "", None),
        ("Temperature", 676, "98.6", "Deg. C", 37),
        ("Temperature", 223761, "37", "?F", 37),
        ("Weight", 226531, "200", "", 90.7184),
        ("Weight", 763, "200", "LB", 90.7184),
        ("Weight", 3582, "1600", "oz", 45.3592),
        ("Weight", 762, "70", "kg", 70),
        ("Weight", 762, "0", "kg", None),
        ("Height", 226707, "70", "Inch", 178),
        ("Height", 920, "75", "", 190),
        ("Height", 226730, "170.5", "cm", 170.5),
        ("Height", 226730, "0", "cm", None),
        ("pH", 3839, "7.1", "", None),
        ("Glascow coma scale eye opening", EYE, "None", "", 1),
        ("Glascow coma scale verbal response", 723, "1.0 ET/Trach", "", 1),
        ("Glascow coma scale total", 198, "9", "", 9),
        ("Capillary refill rate", 223951, "Abnormal >3 Seconds", "", 1),
        ("Capillary refill rate", 115, "Other/Remarks", "", None),
    ],
)
def test_a_charted_value(tmp_path, variable, item, text, unit, expected):
    write(tmp_path, [stay()], [event(), event(item, text, VALUEUOM=unit)])
    cohort = mindx.extract("mimic3", tmp_path)
    assert observed(cohort, variable) == pytest.approx({} if expected is None else {0: expected})


def test_only_blood_counts_among_lab_values(tmp_path):
    labs = [event(50820, "7.3"), event(51491, "8.0"), event(51478, "1000"), event(50931, "95")]
    cohort = mindx.extract("mimic3", write(tmp_path, [stay()], [], labs))
    assert observed(cohort, "pH") == pytest.approx({0: 7.3})
    assert observed(cohort, "Glucose") == {0: 95}


def test_bins_include_their_end_and_the_window_both_of_its_ends(tmp_path):
    moments = {-1: 1, 0: 2, 2881: 3, 5760: 4, 5761: 5, 172_800: 6, 172_801: 7, 365 * 86400: 8}
    charts = [event(value=value, seconds=seconds) for seconds, value in moments.items()]
    cohort = mindx.extract("mimic3", write(tmp_path, [stay()], charts))
    assert observed(cohort, "Heart Rate") == {0: 2, 1: 4, 2: 5, 59: 6}


def test_the_greatest_possible_number_wins_a_tie(tmp_path):
    charts = [event(value="99"), event(211, "100"), event(value="9999")]
    cohort = mindx.extract("mimic3", write(tmp_path, [stay()], charts))
    assert observed(cohort, "Heart Rate") == {0: 100}


def test_a_coma_total_is_summed_only_from_three_parts_without_a_total(tmp_path):
    def parts(seconds):
        answers = {EYE: "None", MOTOR: "Abnormal Flexion", VERBAL: "No Response-ETT"}
        return [event(item, text, seconds) for item, text in answers.items()]

    charts = [*parts(60), *parts(3000), event(198, "4", 3000), *parts(6000)[:2], parts(6001)[2]]
    cohort = mindx.extract("mimic3", write(tmp_path, [stay()], charts))
    assert observed(cohort, "Glascow coma scale total") == {0: 5, 1: 4}


def test_every_dropped_row_is_counted_under_its_reason(tmp_path):
    charts = [
        event(value="70", ICUSTAY_ID=""),
        *(event(**wrong) for wrong in ({"HADM_ID": ""}, {"SUBJECT_ID": 5}, {"ICUSTAY_ID": 7})),
        *(event(ERROR=1), event(item=1), event(CHARTTIME=""), event(seconds=-5)),
        *(event(value="?"), event(value="900")),
    ]
    cohort = mindx.extract("mimic3", write(tmp_path, [stay()], charts))
    assert observed(cohort, "Heart Rate") == {0: 70}
    assert cohort.provenance.rows == {
        "read": 10,
        "not a variable": 1,
        "not in a cohort admission": 2,
        "of another stay": 1,
        "marked as an error": 1,
        "no time": 1,
        "outside the first 48 hours": 1,
        "empty or not a number": 1,
        "impossible value": 1,
        "kept": 1,
    }


@pytest.mark.parametrize(
    ("changes", "is_kept"),
    [
        ({"LAST_WARDID": 6}, False),
        ({"LAST_CAREUNIT": "SICU"}, False),
        ({"FIRST_CAREUNIT": "", "LAST_CAREUNIT": ""}, False),
        ({"DOB": at(days=-18 * 365)}, True),
        ({"DOB": at(1, days=-18 * 365)}, False),
        ({"DOB": "1850-03-14 00:00:00"}, True),
        ({"DOB": at(days=400)}, False),
        ({"LOS": 2}, True),
        ({"LOS": 1.9999}, False),
        ({"LOS": ""}, False),
        ({"DEATHTIME": at(hours=48), "HOSPITAL_EXPIRE_FLAG": 1}, False),
        ({"DEATHTIME": at(1, hours=48), "HOSPITAL_EXPIRE_FLAG": 1}, True),
    ],
)
def test_cohort_rules(tmp_path, changes, is_kept):
    stays = [stay(1), stay(2, **changes)]
    cohort = mindx.extract("mimic3", write(tmp_path, stays, [event(of=own) for own in stays]))
    assert list(cohort.ids) == [201, 202][: 1 + is_kept]


def test_an_admission_needs_exactly_one_remaining_stay_with_a_value(tmp_path):
    twice = [stay(1), stay(1, ICUSTAY_ID=211)]
    once_left = [stay(2), stay(2, ICUSTAY_ID=212, LAST_WARDID=9)]
    charts = [event(of=own) for own in twice + once_left]
    cohort = mindx.extract("mimic3", write(tmp_path, [*twice, *once_left, stay(3)], charts))
    assert list(cohort.ids) == [202]


def test_a_stay_sees_only_its_own_events_and_its_own_outcome(tmp_path):
    first = stay(1, DOD=at(days=4))
    second = stay(1, HADM_ID=111, ICUSTAY_ID=211, DOD=at(days=4), HOSPITAL_EXPIRE_FLAG=1)
    charts = [event(value="60", of=first), event(value="90", seconds=3000, of=second)]
    cohort = mindx.extract("mimic3", write(tmp_path, [first, second], charts))
    assert [observed(cohort, "Heart Rate", row) for row in (0, 1)] == [{0: 60}, {1: 90}]
    assert list(cohort.y) == [0, 1]


def test_subjects_follow_the_benchmarks_split_lists(tmp_path):
    stays = [stay(n, SUBJECT_ID=subject) for n, subject in enumerate((10000, 100, 1000, 999_999))]
    charts = [event(HEART_RATE, of=own) for own in stays]
    cohort = mindx.extract("mimic3", write(tmp_path, stays, charts))
    assert list(cohort.split) == ["test", "val", "train", "train"]


def test_an_age_of_300_is_only_ever_the_oldest_band(tmp_path):
    cohort = mindx.extract("mimic3", write(tmp_path, [stay(DOB="1850-03-14 00:00:00")], [event()]))
    assert cohort.subgroups == {"sex": "female", "age": "80 and over", "unit": "MICU"}


def test_window_step_and_variables_are_settings(tmp_path):
    stays = [stay(1, LOS=1), stay(2, LOS=0.9)]
    parts = [event(EYE, "None"), event(MOTOR, "No response"), event(VERBAL, "No Response")]
    charts = [
        *parts,
        event(seconds=7201),
        event(seconds=86_401),
        event(676, "37"),
        event(of=stays[1]),
    ]
    names = ["heart rate", "Glascow coma scale total"]
    raw = write(tmp_path, stays, charts)
    cohort = mindx.extract("mimic3", raw, window_hours=24, step_hours=2, variables=names)
    assert (cohort.values.shape, cohort.variables[0]) == ((1, 12, 2), "Heart Rate")
    assert [observed(cohort, name) for name in cohort.variables] == [{1: 80}, {0: 3}]
    assert cohort.provenance.rows["not a variable"] == 1
    with pytest.raises(mindx.InputError, match="whole steps"):
        mindx.extract("mimic3", raw, window_hours=25)
    with pytest.raises(mindx.InputError, match="Did you mean 'Heart Rate'"):
        mindx.extract("mimic3", raw, window_hours=8, variables=["Hart Rate"])
