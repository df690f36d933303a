"""Captum's attributions and the sanity check."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from torch import nn

import mindx
from mindx.catalogue import EXPLAINERS
from mindx.checks.captum import mean_attribution
from mindx.checks.sanity import SanityCheck
from mindx.checks.shuffling import shuffled, weighted_layers
from mindx.mind.target import open_target
from mindx.models.schedules import OneCycle

RANDOM = torch.Generator().manual_seed(0)
X = torch.randn(1200, 8, 12, generator=RANDOM)
WEIGHTS = torch.linspace(3, 0, 12) ** 2 / 3
SPLIT = np.repeat(["train", "val", "test"], [900, 150, 150])


def linear(x):
    return x.sum(dim=1) @ WEIGHTS


@pytest.fixture(scope="module")
def cnn():
    x = torch.randn(6000, 8, 12, generator=(random := torch.Generator().manual_seed(1)))
    y = torch.bernoulli((linear(x) / 6).sigmoid(), generator=random)
    model = mindx.CNNClassifier(12, 8, width=36)
    mindx.train(model, (x[:5000], y[:5000]), (x[5000:], y[5000:]), schedule=OneCycle(epochs=4))
    return model


def test_attributions_of_a_linear_model_have_their_closed_form(tmp_path):
    options = {"output": "value", "split": SPLIT}
    result, state = mindx.fit_mind(linear, X, seeds=1, **options), np.random.get_state()[1].copy()
    found = mindx.compare_attributions(linear, X, result, sample=150, **options)
    exact = WEIGHTS * (X[1050:] - X[:900].mean(dim=(0, 1))).abs().mean(dim=(0, 1))
    np.testing.assert_allclose(found.scores["saliency"], WEIGHTS, atol=1e-5)
    np.testing.assert_allclose(found.scores["integrated gradients"], exact, atol=1e-4)
    np.testing.assert_allclose(found.scores["SHAP"], exact, rtol=0.06, atol=1e-4)
    expected = spearmanr(result.scores["score"], WEIGHTS)
    assert found.table.loc["saliency"].tolist() == pytest.approx(expected)
    assert (np.random.get_state()[1] == state).all()
    found.save(tmp_path / "found")
    assert mindx.load_result(tmp_path / "found") == found


@pytest.mark.parametrize("method", EXPLAINERS)
def test_tokens_are_attributed_by_their_embeddings_and_padding_is_not(method):
    embedding = nn.Embedding.from_pretrained(
        torch.tensor([[9.0], [1], [-1], [0], [5]]), padding_idx=0
    )
    tokens = torch.randint(4, (300, 6), generator=RANDOM)

    def model(tokens):
        return embedding(tokens).square().sum(dim=(1, 2))

    with open_target(model, tokens, "value", embedding=embedding) as target:
        one, minus_one, zero = mean_attribution(target, target.test.rows, method)
    assert target.names == ["x1", "x2", "x3"]
    assert one == pytest.approx(minus_one, rel=0.2)
    assert method == "SHAP" or zero < 0.1 * one


def test_a_shuffle_permutes_one_layer_of_a_copy(cnn):
    before = deepcopy(cnn.state_dict())
    with open_target(cnn, X, "logit") as target:
        assert weighted_layers(target) == [*(f"body.conv{n}" for n in range(1, 9)), "head.linear"]
        after = shuffled(target, "body.conv3", 0).model.state_dict()
    assert [name for name in before if not before[name].equal(after[name])] == ["body.conv3.weight"]
    assert np.array_equal(*(np.sort(own["body.conv3.weight"], None) for own in (before, after)))
    torch.testing.assert_close(cnn.state_dict(), before, atol=0, rtol=0)


def test_check_sanity_separates_mind_from_a_model_blind_explainer(cnn, tmp_path):
    noise = np.random.default_rng(0)
    explainers = {
        "blind": lambda model: X.std(dim=(0, 1)),
        "$random$": lambda model: noise.random(200),
    }
    options = {"layers": ["body.conv1", "head.linear"], "shuffles": 3, "sample": 4}
    check = mindx.check_sanity(cnn, X, output="logit", explainers=explainers, **options)
    assert check.by_layer.loc[("MIND", "body.conv1"), "verdict"] == "passes"
    assert check.ceilings["MIND"] > 0.9
    assert (check.verdicts["blind"], check.verdicts["$random$"]) == ("fails", "inconclusive")
    assert "Blind fails the sanity check" in " ".join(check.findings())
    check.save(tmp_path / "check")
    assert mindx.load_result(tmp_path / "check") == check
    assert len(check.plot(Figure().add_subplot()).get_xticks()) == 3


def test_a_model_that_shuffling_makes_constant_has_no_correlation():
    model = nn.Sequential(nn.Linear(12, 12), nn.ReLU(), nn.Linear(12, 1, bias=False))
    model[0].weight.data.zero_()[0] = WEIGHTS
    model[0].bias.data.fill_(-100)[0] = 0
    model[2].weight.data.zero_()[0, 0] = 1
    check = mindx.check_sanity(model, X[:, 0], output="value", layers="2", shuffles=2, sample=20)
    assert check.correlations["MIND"] == {"2": [None, None]}
    assert check.verdicts["MIND"] == "inconclusive"
    assert "undefined for 2 of 2 shuffles" in check.findings()[0]


@pytest.mark.parametrize(
    ("shuffles", "verdict"),
    [([0.5, 0.6, None], "passes"), ([0.9, 0.85], "fails"), ([0.2, 1], "inconclusive")],
)
def test_a_drop_must_be_large_and_clear(shuffles, verdict):
    assert SanityCheck({"a": 0.95}, {"a": {"layer": shuffles}}).verdicts == {"a": verdict}


def test_what_cannot_be_shuffled_is_refused(cnn):
    with pytest.raises(mindx.InputError, match="needs a torch module"):
        mindx.check_sanity(linear, X, output="value")
    with pytest.raises(mindx.InputError, match=r"Did you mean 'body\.conv1'"):
        mindx.check_sanity(cnn, X, output="logit", layers=["conv1"])
