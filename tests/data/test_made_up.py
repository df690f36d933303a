import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mindx
from mindx.data.made_up import PLANTED, write_made_up_mimic


def test_only_the_planted_inputs_carry_the_outcome(tmp_path):
    write_made_up_mimic(tmp_path, 2500, seed=1)
    cohort = mindx.extract("mimic3", tmp_path)
    assert cohort.provenance.made_up
    for name, means in zip(cohort.feature_names, cohort.x.mean(dim=1).T, strict=True):
        signal = abs(roc_auc_score(cohort.y, means) - 0.5)
        assert signal > 0.15 if name in PLANTED else signal < 0.05, name
    assert len(set(cohort.patients)) < len(cohort)


def test_mixed_units_and_dirt_come_out_clean(made_up_tables):
    cohort = mindx.extract("mimic3", made_up_tables)
    for name, centre in {"Temperature": 37, "Weight": 81, "Fraction inspired oxygen": 0.5}.items():
        quartiles = np.nanpercentile(cohort.values[..., cohort.variables.index(name)], [25, 75])
        assert quartiles == pytest.approx(centre, rel=0.2)
    dirt = {"impossible value", "empty or not a number", "marked as an error", "not a variable"}
    assert dirt <= set(cohort.provenance.rows)


def test_the_same_seed_gives_the_same_bytes(made_up_tables, tmp_path):
    write_made_up_mimic(tmp_path, 300)
    for path in made_up_tables.iterdir():
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_the_schema_and_items_are_mimics(made_up_tables, real_data):
    real = real_data("mimic-iii-demo")
    for path in made_up_tables.glob("*.gz"):
        ours, theirs = (pd.read_csv(own, nrows=0).columns for own in (path, real / path.name))
        assert list(ours.str.lower()) == list(theirs)
    for events, dictionary in (("CHARTEVENTS", "D_ITEMS"), ("LABEVENTS", "D_LABITEMS")):
        used = pd.read_csv(made_up_tables / f"{events}.csv.gz", usecols=["ITEMID"])["ITEMID"]
        assert set(used) <= set(pd.read_csv(real / f"{dictionary}.csv.gz")["itemid"])
