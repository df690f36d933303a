"""Real-X and its rivals on rows in which what matters is planted."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from torch import nn

import mindx

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 6)).astype(np.float32)
# The last feature says which of the first two is read.
TRUTH = np.eye(6, dtype=bool)[(X[:, 5] > 0).astype(int)]
SIGNAL = X[TRUTH]
QUICK, TINY = mindx.Training(steps=900), mindx.Training(steps=6, batch_size=8)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module")
def explainer():
    return mindx.fit_realx(X, SIGNAL > 0, keep=1 / 3, training=QUICK)


def test_it_selects_each_rows_own_feature_at_the_rate_asked_for(explainer):
    mask = explainer.explain(X)
    assert (mask.shape, mask.dtype) == (X.shape, bool)
    assert mask.mean() == pytest.approx(1 / 3, abs=0.02)
    assert mask[TRUTH].mean() > 0.97
    assert mask[:, 2:5].mean() < 0.03
    assert ((explainer.predict(X)[:, 1] > 0.5) == (SIGNAL > 0)).mean() > 0.95


def test_a_mask_is_the_rows_own_even_on_the_threshold(explainer):
    # Rows on both sides of a change in the mask are bisected until rounding decides.
    low, high = X[:40].copy(), X[40:80].copy()
    for _ in range(30):
        middle = (low + high) / 2
        is_like_low = (explainer.explain(middle) == explainer.explain(low)).all(axis=1)
        low[is_like_low], high[~is_like_low] = middle[is_like_low], middle[~is_like_low]
    rows = torch.tensor(np.concatenate([low, high]))
    together = explainer.explain(torch.cat([torch.tensor(X), rows]))[len(X) :]
    assert explainer.scores(rows).abs().amin(dim=1).median() < 1e-5
    assert together.equal(torch.cat([explainer.explain(row[None]) for row in rows]))


def test_a_fit_is_seeded_and_shares_nothing_with_an_evaluator_of_the_same_seed():
    state, y = torch.random.get_rng_state(), SIGNAL > 0
    first = mindx.fit_realx(X, y, keep=0.3, training=TINY)
    with torch.inference_mode():
        again = mindx.fit_realx(X, y, keep=0.3, training=TINY)
    np.testing.assert_array_equal(first.scores(X), again.scores(X))
    twins = (first.predictor, mindx.fit_evalx(X, y, training=TINY).model)
    weights = torch.stack([own.network.body[1].weight.detach().flatten() for own in twins])
    assert weights.corrcoef()[0, 1].abs() < 0.15
    assert torch.random.get_rng_state().equal(state)


def test_without_a_rate_it_finds_the_fewest_units_even_if_one_class_is_rare():
    y = X[:, 0] + X[:, 1] > 2.4
    found = mindx.fit_realx(X, y, training=mindx.Training(steps=450))
    assert y.mean() < 0.05
    assert 0.1 < found.own_score.kept < 0.4
    assert found.explain(X[y])[:, :2].any(axis=1).mean() > 0.95


def test_a_higher_penalty_keeps_less():
    loose, tight = (
        mindx.fit_realx(X, SIGNAL > 0, penalty=own, training=mindx.Training(450)).own_score.kept
        for own in (0.02, 0.8)
    )
    assert loose > 0.4 > tight > 0.1


def test_a_value_is_explained_in_its_own_unit():
    table = pd.DataFrame(X * [1, 1000, 1, 1, 0.001, 1] + 50, columns=list("abcdef"))
    fraction = 55 + 10 * SIGNAL + RANDOM.normal(size=len(X))
    found = mindx.fit_realx(table, fraction, keep=1 / 3, training=QUICK)
    evaluator = mindx.fit_evalx(table, fraction, training=QUICK)
    score = evaluator.score(table, fraction, found.explain(table))
    assert (score.r2 > 0.85, score.error < 2.5, score.auroc) == (True, True, None)
    assert set(found.table.index[:3]) == set("abf")
    with pytest.raises(mindx.InputError, match="another order"):
        found.explain(table[list("bacdef")])


def test_a_model_is_explained_and_left_as_found():
    model = nn.Sequential(nn.Dropout(), nn.Linear(6, 1))
    model[1].weight.data = torch.tensor([[0.0, 0, 4, 0, 0, 0]])
    found = mindx.fit_realx(
        X, model=model, output="logit", keep=1 / 6, training=mindx.Training(300)
    )
    assert found.rates[2] > 0.9
    assert (model.training, model[1].weight.requires_grad) == (True, True)


@pytest.mark.parametrize("method", ["l2x", "invase", "basex"])
def test_a_rival_learns_to_predict_from_its_selection(method):
    found = mindx.fit_realx(X, SIGNAL > 0, keep=1 / 3, method=method, training=QUICK)
    assert found.own_score.accuracy > 0.85
    assert found.own_score.kept == pytest.approx(1 / 3, abs=0.03)
    assert method != "l2x" or (found.explain(X).sum(axis=1) == 2).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("shape", "planted", "options", "units"),
    [
        ((10, 4), np.s_[6:9, 1], {"feature_names": "abcd", "groups": {"ab": ["a", "b"]}}, 12),
        ((130, 1), np.s_[80:100], {"size": 20}, 7),
        ((1, 33, 34), np.s_[:, 12:24, 24:], {"size": 12}, 9),
    ],
    ids=["series", "signal", "image"],
)
def test_each_layouts_default_networks_find_a_planted_unit(
    shape, planted, options, units, device, tmp_path
):
    x, y = RANDOM.normal(size=(600, *shape)).astype(np.float32), RANDOM.random(600) < 0.5
    x[(slice(None), *np.index_exp[planted])] += (2 * y - 1).reshape(-1, *[1] * x[0][planted].ndim)
    training = mindx.Training(steps=240, batch_size=24)
    found = mindx.fit_realx(x, y, keep=1 / units, training=training, device=device, **options)
    assert len(found.unit_names) == units
    assert found.explain(x).mean(axis=0)[planted].min() > 0.8
    found.save(tmp_path / "saved")
    loaded = mindx.load_result(tmp_path / "saved")
    np.testing.assert_allclose(loaded.scores(x), found.scores(x), atol=0.05)
    assert loaded.plot(x[0], Figure().add_subplot()).has_data()


def test_a_mask_that_splits_a_unit_cannot_be_scored():
    x, y = X[:200, :, None].repeat(2, axis=2), SIGNAL[:200] > 0
    windows = mindx.fit_evalx(x, y, units="windows", size=4, training=TINY)
    by_map = mindx.fit_realx(x, y, units=[["a"]] * 4 + [["b"]] * 2, keep=0.5, training=TINY)
    assert windows.score(x, y, by_map.explain(x)) == windows.score(x, y, by_map.scores(x) > 0)
    with pytest.raises(mindx.InputError, match="only part of some units"):
        windows.score(x, y, x > 0)


class OwnPredictor(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(12), nn.Linear(12, 1))

    def forward(self, values, mask):
        return self.layers(torch.cat([values, mask], dim=1))[:, 0]


def test_any_architecture_can_be_passed_and_loaded_again(tmp_path):
    selector, y = nn.Linear(6, 6), np.where(X[:, 3] > 0, "yes", "no")
    before, training = deepcopy(selector.state_dict()), mindx.Training(600, learning_rate=0.05)
    own = {"selector": selector, "predictor": OwnPredictor}
    found = mindx.fit_realx(X, y, keep=1 / 6, training=training, **own)
    evaluator = mindx.fit_evalx(X, y, evaluator=OwnPredictor(), training=training)
    assert evaluator.score(X, y, found.explain(X)).auroc > 0.95
    torch.testing.assert_close(selector.state_dict(), before)
    found.save(tmp_path / "saved")
    assert (mindx.Explainer.load(tmp_path / "saved", **own).explain(X) == found.explain(X)).all()
    with pytest.raises(mindx.InputError, match="Give it as selector="):
        mindx.load_result(tmp_path / "saved")


def test_a_backbone_starts_from_its_weights_and_loads_without_them(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    pretrained = ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1]))
    pretrained.save_pretrained(folder := tmp_path / "backbone")
    x, y = RANDOM.integers(256, size=(60, 1, 24, 24), dtype=np.uint8), np.arange(60) % 2
    found = mindx.fit_evalx(x, y, evaluator=str(folder), training=TINY)
    kernels = (next(own.parameters()) for own in (found.model.network.body.encoder, pretrained))
    torch.testing.assert_close(*kernels, atol=0.01, rtol=0)
    found.save(tmp_path / "saved")
    (folder / "model.safetensors").unlink()
    mask = np.ones(x.shape, bool)
    assert mindx.load_result(tmp_path / "saved").score(x, y, mask) == found.score(x, y, mask)
    with pytest.raises(mindx.InputError, match="cannot be loaded"):
        mindx.fit_evalx(x, y, evaluator=str(folder))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keep": 10}, "share between 0 and 1"),
        ({"penalty": 1}, "not keep and penalty"),
        ({"y": None}, "either the labels y, or a model"),
        ({"y": np.ones(4000)}, "the same in every training row"),
        ({"y": np.where(SIGNAL > 2, np.nan, SIGNAL)}, "missing or infinite"),
        ({"y": (55 + 10 * SIGNAL).round()}, "classes or measurements"),
        ({"x": np.where(X > 3, np.nan, X)}, "NaN"),
        ({"x": np.zeros((4000, 8, 8, 3))}, "channels first"),
        ({"units": "patches"}, "units of a table are features"),
        ({"method": "l2"}, "Did you mean 'l2x'"),
        ({"selector": nn.Linear(6, 5)}, r"should return \(2, 6\)"),
    ],
)
def test_a_fault_is_named(arguments, message):
    with pytest.raises(mindx.InputError, match=message):
        mindx.fit_realx(**{"x": X, "y": SIGNAL > 0, "keep": 0.3, "training": TINY} | arguments)


@pytest.mark.parametrize(("name", "auroc"), [("S1", 0.821), ("S2", 0.822), ("S3", 0.903)])
def test_the_switch_sets_have_their_known_best_auroc(name, auroc):
    data = mindx.make_switch(name, rows=200_000)
    assert roc_auc_score(data.y, data.arrays["risk"]) == pytest.approx(auroc, abs=0.004)
