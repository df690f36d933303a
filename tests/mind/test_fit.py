import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import mindx
from mindx.mind.budget import meet_budget
from mindx.models.lstm import LSTMClassifier
from mindx.models.recurrent import MIN_UNROLLED_WIDTH
from mindx.models.training import train

SPLIT = np.repeat(["train", "val", "test"], [700, 150, 150])


@pytest.fixture(scope="module")
def x():
    return torch.randn(1000, 6, 8, generator=torch.Generator().manual_seed(0)) + 0.5


@pytest.fixture(scope="module", params=[16, MIN_UNROLLED_WIDTH])
def lstm(request, x):
    y = (x.mean(dim=1) - 0.5) @ torch.tensor([3, -2, 1, 0.5, 0, 0, 0, 0]) > 0
    model = LSTMClassifier(8, 6, width=request.param)
    train(model, (x[:700], y[:700]), (x[700:850], y[700:850]))
    model.lstm.weight_ih_l0.data[:, 4:] = 0  # Training leaves a little weight on noise.
    return model


def fit(model, x, **options):
    return mindx.fit_mind(model, x, **{"output": "logit", "split": SPLIT, "seeds": 3} | options)


def w1(model, x, gates, split):
    centre, rows = x[SPLIT == "train"].mean(dim=(0, 1)), x[split == SPLIT]
    gated = centre + torch.tensor(gates, dtype=torch.float32) * (rows - centre)
    return (model(gated).sigmoid() - model(rows).sigmoid()).abs().mean().item()


def test_a_seeds_gates_do_not_depend_on_its_shard(lstm, x):
    together = fit(lstm, x, seeds=6).seeds.scores
    for shard, batch_size in (([4], 50), ([5, 0, 2], 1000), ([1, 3], None)):
        apart = fit(lstm, x, seeds=shard, batch_size=batch_size).seeds.scores
        np.testing.assert_allclose(apart, together[shard], atol=0.01)
    assert len(np.unique(together, axis=0)) == 6


@pytest.mark.parametrize("budget", [0.005, 0.1, 0.45, 0.95])
def test_each_seed_spends_its_budget_on_validation_rows(lstm, x, budget):
    result = fit(lstm, x, budget=budget)
    limit = budget * w1(lstm, x, np.zeros(8), "val")
    for gates in result.seeds.scores:
        assert 0.9 <= w1(lstm, x, gates, "val") / limit <= 1 + 1e-4


def test_the_best_seeds_are_pooled_and_measured_on_test_rows(lstm, x):
    result = fit(lstm, x, seeds=7, best=3, budget=0.2)
    best = np.array(sorted(result.seeds.scores, key=np.mean)[:3])
    np.testing.assert_allclose(result.scores["score"], best.mean(axis=0))
    np.testing.assert_allclose(result.scores["std"], best.std(axis=0, ddof=1), atol=1e-12)
    assert result.distance == pytest.approx(w1(lstm, x, best.mean(axis=0), "test"), rel=1e-4)
    assert result.scores["score"][:2].min() > 0.7
    assert result.scores["score"][4:].max() < 0.05


def test_test_rows_play_no_part_in_the_fit(lstm, x):
    changed = x.clone()
    changed[SPLIT == "test"] *= 3
    before, after = fit(lstm, x), fit(lstm, changed)
    np.testing.assert_array_equal(after.seeds.scores, before.seeds.scores)
    assert after.distance != before.distance


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu(lstm, x):
    on_gpu = fit(lstm, x, device="cuda")
    np.testing.assert_allclose(on_gpu.seeds.scores, fit(lstm, x).seeds.scores, atol=0.01)
    assert next(lstm.parameters()).device.type == "cpu"


def test_an_ignored_feature_stays_closed_when_validation_rows_need_more_open_gates(x):
    wider = x.clone()
    wider[SPLIT == "val", :, 1] *= 1.5
    weights = torch.tensor([3, 0.3, 0, 0, 0, 0, 0, 0])
    result = fit(lambda x: x.mean(dim=1) @ weights, wider, output="value", budget=0.1)
    assert result.seeds.scores[:, 2:].max() == 0


def test_no_pass_is_larger_than_the_batch_size(x):
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return rows.mean(dim=(1, 2)) - 0.5

    fit(model, x, batch_size=10, rows_per_seed=256)
    assert max(sizes) == 10


def test_a_distance_that_jumps_over_the_window_ends_within_budget():
    path = torch.tensor([[1], [0.9], [0.7], [0.5], [0]])
    stops = 0, 0.75, 1, 1.33, 5
    gates, moved = meet_budget(path, stops, lambda g: 2.0 if g < 0.8 else 0.5, limit=1)
    assert (gates.item(), moved) == (pytest.approx(0.8, abs=1e-4), 0.5)


def test_a_result_names_its_features_saves_loads_and_draws(tmp_path):
    names = ["SpO2 (%)", "$x^$", "<b>"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=names)
    result = mindx.fit_mind(lambda x: x[:, 1], table, output="value", seeds=2)
    result.save(tmp_path / "mind")
    loaded = mindx.load_result(tmp_path / "mind")
    pd.testing.assert_frame_equal(loaded.scores, result.scores)
    assert repr(loaded) == repr(result)

    ax = result.plot(Figure().add_subplot())
    ax.figure.savefig(tmp_path / "scores.png")
    assert ax.get_yticklabels()[0].get_text() == "$x^$"
    assert [bar.get_width() for bar in ax.containers[0]] == pytest.approx([0.9, 0, 0], abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "logits"}, "Did you mean 'logit'"),
        ({"budget": 10}, "share between 0 and 1"),
        ({"budget": 0.1, "max_distance": 0.1}, "not both"),
        ({"max_distance": 5}, "all scores would be 0"),
        ({"seeds": 0}, "seeds must be a whole number"),
        ({"seeds": 10**12}, "1 to 1,000"),
        ({"seeds": [1, 1]}, "twice"),
        ({"feature_names": ["a"]}, "1 feature_names for the 8"),
        ({"feature_names": ["a"] * 8}, "8 features are named 'a'"),
        ({"split": SPLIT[1:]}, r"split has shape \(999,\)"),
        ({"split": ["train"] * 1000}, "in the 'val' split"),
        ({"split": ["valid"] * 1000}, "must be 'train', 'val' or 'test'"),
        ({"patients": np.arange(1000) % 500}, "two splits"),
    ],
)
def test_a_bad_argument_is_named(x, options, message):
    with pytest.raises(mindx.InputError, match=message):
        fit(lambda x: x.mean(dim=(1, 2)) - 0.5, x, **options)
