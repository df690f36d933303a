"""The ranking, the invariant set and subgroups, on models whose truth is planted."""

import numpy as np
import pandas as pd
import pytest
import torch

import mindx

RNG = np.random.default_rng(0)
X = RNG.normal(size=(6000, 5))
SPLIT = np.resize(["train", "train", "val", "test"], len(X))


def find(model, x=X, output="logit", **options):
    return mindx.find_invariant_set(model, x, output=output, split=SPLIT, **options)


def linear(*weights):
    return lambda x: x @ torch.tensor(weights, dtype=x.dtype)


def test_the_claim_is_what_removal_does_to_test_rows():
    model = linear(2, -0.02, 1, 0, 0.1)
    found = find(model, threshold=0.3)
    assert found.ranking == ["x0", "x2", "x4", "x1", "x3"]
    assert found.invariant_set == ["x4", "x1", "x3"]

    test = torch.tensor(X[SPLIT == "test"])
    without = test.clone()
    without[:, [1, 3, 4]] = torch.tensor(X[SPLIT == "train"].mean(axis=0)[[1, 3, 4]])
    before, after = model(test).sigmoid().numpy(), model(without).sigmoid().numpy()
    moved, change = np.abs(before - after), found.change
    expected = moved.mean(), np.quantile(moved, 0.99), moved.max()
    assert (change.mean, change.p99, change.largest) == pytest.approx(expected)
    assert change.flipped == np.mean((before >= 0.3) != (after >= 0.3)) > 0
    assert change.lower < change.mean < change.upper < found.max_distance


def test_the_set_is_the_longest_tail_within_the_budget():
    weights = np.geomspace(1, 0.01, 40)
    found = find(linear(*weights), RNG.normal(size=(6000, 40)), "value", budget=0.2)
    # Removing independent normal features moves a value in proportion to their weights' norm.
    shares = [np.linalg.norm(weights[kept:]) / np.linalg.norm(weights) for kept in range(40)]
    assert len(found.invariant_set) == pytest.approx(np.sum(np.less(shares, 0.2)), abs=1)
    assert found.change.flipped is None


def test_the_ranking_is_greedy_eliminations_even_where_features_cancel():
    x = X.copy()
    x[:, 1] = x[:, 0] + 0.2 * x[:, 1]
    weights, removed = np.array([1, -1.6, 1.3, 0.1, 0.3]), []

    def cost(feature):
        return np.abs(x[:, [*removed, feature]] @ weights[[*removed, feature]]).mean()

    while left := set(range(5)) - set(removed):
        removed.append(min(left, key=cost))
    assert removed != list(np.argsort(np.abs(weights)))
    assert find(linear(*weights), x, "value").ranking == [f"x{n}" for n in reversed(removed)]


def test_of_two_duplicates_only_the_unused_one_is_invariant():
    assert find(linear(0, 1, 1), X[:, [0, 0, 1]]).invariant_set == ["x0"]


def test_a_model_that_normalises_its_input_still_needs_its_features():
    def model(x):
        return 3 * torch.nn.functional.normalize(x[:, :3] - centre[:3], dim=1).sum(dim=1)

    centre = torch.tensor(X[SPLIT == "train"].mean(axis=0))
    result = mindx.fit_mind(model, X, output="logit", split=SPLIT, seeds=2)
    assert result.scores["score"].max() < 0.5
    assert set(result.invariant_set) == {"x3", "x4"}


def test_several_classes_flip_by_the_likeliest():
    found = find(
        lambda x: torch.stack([x[:, 0], x[:, 1], x[:, 2] + x[:, 3] / 20], dim=1) * 2,
        task="multiclass",
    )
    assert (found.invariant_set, found.threshold) == (["x3", "x4"], None)
    assert 0 < found.change.flipped < 0.05


@pytest.mark.parametrize("idle_features", [0, 100])
def test_a_feature_used_for_3_percent_of_patients_is_called_out(idle_features):
    rng = np.random.default_rng(1)
    on_dialysis = rng.random(len(X)) < 0.03
    x = np.column_stack([X[:, :3], on_dialysis, rng.normal(size=(len(X), idle_features))])

    def model(x):
        return 2 * x[:, 0] + 2 * x[:, 1] * x[:, 3] + 0.01 * x[:, 4:].sum(dim=1)

    subgroups = pd.DataFrame(
        {
            "dialysis": on_dialysis,
            "sex": rng.choice(["f", "m", None], len(X)),
            "age": rng.uniform(18, 90, len(X)),
            "rare": np.arange(len(X)) < 40,
        }
    )
    found = find(model, x, subgroups=subgroups, budget=0.15)
    assert "x1" in found.invariant_set
    called_out = {key for key in found.used_in_subgroups.index if key[0] != "x3"}
    assert called_out == {("x1", "dialysis", "True")}
    assert "x1 is ignored on average but used where dialysis is True" in " ".join(found.findings())
    shown = found.subgroups
    assert shown.loc[("dialysis", "True"), "lower"] > found.max_distance
    assert list(shown.loc["sex"].index) == ["f", "m", "unknown"]
    assert (len(shown.loc["age"]), list(shown.loc["rare"].index)) == (4, ["False"])


def test_a_few_patients_with_many_rows_prove_nothing():
    found = mindx.find_invariant_set(
        linear(1, 0, 0, 0, 0), X, output="logit", patients=np.arange(len(X)) % 30
    )
    assert found.invariant_set == []
    assert "No claim can be made" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 30}, "between 0 and 1"),
        ({"subgroups": {"sex": ["f"]}}, "has shape"),
        ({"subgroups": {"name": X[:, 0].astype(str)}}, "Is it an id"),
        ({"subgroups": ["sex"]}, "DataFrame"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(mindx.InputError, match=message):
        find(linear(1, 0, 0, 0, 0), **options)
