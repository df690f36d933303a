import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mindx
from mindx.data.binning import Events, Grid, Window
from mindx.data.cohort import Provenance
from mindx.data.splits import rows_by_split, split_at_random, split_by_hash

NAN = np.nan


@pytest.fixture
def cohort():
    # Variables: ordinary, constant, and never seen in training.
    values = [[[1, 5, NAN], [3, NAN, NAN]], [[NAN, 5, 2], [102, 6, NAN]], [[0, 5, NAN], [2, 5, 1]]]
    return mindx.Cohort(
        ids=np.array([7, 8, 9]),
        patients=np.array(["007", "08", "9"]),
        split=np.array(["train", "val", "test"]),
        y=np.array([0, 1, 0], dtype=np.int8),
        values=np.array(values, dtype=np.float32),
        variables=["a", "b", "c"],
        labels=["A", "B", "C"],
        provenance=Provenance("mimic3", stays_left={"all": 3}),
    )


def test_inputs_are_scaled_by_the_training_split_alone(cohort):
    assert cohort.feature_names == ["a", "b", "c", "ms.a", "ms.b", "ms.c"]
    assert cohort.x[0].tolist() == [[-1, 0, 0, 0, 0, 1], [1, 0, 0, 0, 1, 1]]
    assert cohort.x[1].tolist() == [[0, 0, 2, 1, 0, 0], [100, 1, 0, 0, 0, 1]]


def test_a_saved_cohort_loads_whole_and_can_be_saved_over(cohort, tmp_path):
    replace(cohort, y=1 - cohort.y).save(tmp_path / "cohort")
    cohort.save(tmp_path / "cohort")
    loaded = mindx.load_cohort(tmp_path / "cohort")
    for name in ("ids", "patients", "split", "y", "values", "variables", "labels", "provenance"):
        np.testing.assert_equal(getattr(loaded, name), getattr(cohort, name))
    assert [path.name for path in tmp_path.iterdir()] == ["cohort"]
    assert (tmp_path / "cohort").stat().st_mode & 0o077 == 0


def test_saving_never_replaces_other_files(cohort, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(mindx.InputError, match="already holds other files"):
        cohort.save(tmp_path)
    assert (tmp_path / "thesis.tex").read_text() == "mine"


def test_a_later_format_is_refused(cohort, tmp_path):
    cohort.save(tmp_path)
    (tmp_path / "cohort.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(mindx.InputError, match="format version 99"):
        mindx.load_cohort(tmp_path)


def test_a_hashed_split_depends_on_the_patient_alone():
    split = split_by_hash(np.arange(20_000))
    np.testing.assert_array_equal(split_by_hash(np.arange(20_000)[::-7]), split[::-7])
    shares = [np.mean(split == name) for name in ("train", "val", "test")]
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.01)


def test_a_random_split_keeps_patients_together():
    patients = np.tile(np.arange(100), 3)
    rows = rows_by_split(split_at_random(patients, seed=0))
    assert [len(set(patients[own])) for own in rows] == [70, 15, 15]


SECONDS = st.sampled_from([0, 1, 2879, 2880, 2881, 5760, 172_799, 172_800])
EVENT = st.tuples(st.integers(0, 1), SECONDS, st.integers(0, 1), st.integers(-3, 3))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(EVENT, min_size=1, max_size=30))
def test_binning_equals_writing_events_in_order(events):
    expected = np.full((2, 60, 2), NAN)
    for stay, seconds, variable, value in sorted(events):
        expected[stay, max(0, int(np.ceil(seconds / 2880)) - 1), variable] = value
    grid = Grid(2, 2, Window())
    for part in np.array_split(events, 3):
        grid.add(Events(*part.T))
    np.testing.assert_array_equal(grid.values, expected)
