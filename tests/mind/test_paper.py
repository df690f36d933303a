"""The paper's recipe, against its objective worked out here."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

import mindx
from mindx.mind import paper, paper_forms

X = torch.randn(360, 4, 3, generator=torch.Generator().manual_seed(0))
SPLIT = np.repeat(["train", "val", "test"], [200, 80, 80])


def model(x):
    return 3 * x[:, :, 0].mean(dim=1)


def fit(recipe, **options):
    return mindx.fit_mind(model, X, output="logit", split=SPLIT, recipe=recipe, **options)


@pytest.fixture(autouse=True)
def quick_schedule(monkeypatch):
    """The same schedule at a higher rate, which takes hundreds of epochs and not thousands."""
    schedule = paper.PaperSchedule
    quick = {"learning_rate": 0.01, "final_rate": 0.001, "patience": 3}
    monkeypatch.setattr(paper, "PaperSchedule", lambda **given: schedule(**given, **quick))


def test_the_loss_is_w1_and_the_cosine_of_gates_with_a_bias(monkeypatch):
    forms, scores = [], paper_forms._BiasedGates.scores
    monkeypatch.setattr(
        paper_forms._BiasedGates, "scores", lambda own: (forms.append(own), scores(own))[1]
    )
    result = fit(mindx.PaperRecipe(weight=0.05, weight_decay=1e-3), seeds=3, best=1)
    losses = []
    for form, distance in zip(forms, result.seeds.test_distances, strict=True):
        gates, bias = form.gates, form.bias
        moved = (model(X * gates + bias).sigmoid() - model(X).sigmoid()).abs()
        cosine = cosine_similarity(X.flatten(1), (X * gates + bias).flatten(1))
        losses.append((moved + 0.05 * cosine)[SPLIT == "val"].mean().item())
        assert distance == pytest.approx(moved[SPLIT == "test"].mean().item(), abs=1e-6)
        assert 0 <= gates.min() <= gates.max() <= 1
    np.testing.assert_allclose(result.seeds.losses, losses, atol=1e-6)
    assert result.best_seeds == [np.argmin(losses)]


def test_the_weight_is_searched_until_the_papers_limits_hold():
    result = fit("paper", seeds=1)
    assert result.max_distance == 0.05
    assert result.seeds.distances[0] <= 0.05
    assert result.seeds.penalties[0] <= 0.5
    assert "the paper's recipe at λ" in result.findings()[-1]


def test_a_weight_that_moves_predictions_too_far_is_lowered(monkeypatch):
    monkeypatch.setattr(paper, "_FIRST_WEIGHT", 50)
    result = fit("paper", seeds=1)
    assert result.seeds.weight < 50
    assert result.seeds.distances[0] <= 0.05


def test_the_residual_network_follows_the_recipe_too():
    result = fit(mindx.PaperRecipe(weight=0.1), transform="residual", seeds=1)
    used, *ignored = result.scores["score"]
    assert used > max(ignored) + 0.5
