"""A user's model is a guest: it works as it comes, or is refused, and is left as it was."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import mindx

X = torch.randn(600, 4, generator=torch.Generator().manual_seed(0))
WEIGHTS = torch.tensor([2.0, -1.0, 0.4, 0.0])


def scores(model, x=X, output="logit", **options):
    result = mindx.fit_mind(model, x, output=output, budget=0.2, seeds=2, **options)
    return result.scores["score"].to_numpy()


@pytest.fixture
def network():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Tanh(), nn.Linear(16, 1)
    )
    model[0].bias.requires_grad_(False)
    model[3].eval()
    return model


def state(model):
    return (
        [module.training for module in model.modules()],
        [(weight.requires_grad, weight.grad) for weight in model.parameters()],
        [tensor.tolist() for tensor in model.state_dict().values()],
    )


@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: model.forward, lambda model: lambda x: model(x)]
)
def test_train_mode_gives_the_scores_of_eval_mode_and_changes_nothing(network, wrap):
    before = state(network)
    np.testing.assert_array_equal(scores(wrap(network)), scores(deepcopy(network).eval()))
    assert state(network) == before


def test_the_model_is_restored_after_an_error(network):
    before = state(network)
    with pytest.raises(RuntimeError, match="shapes"):
        scores(network, X[:, :3])
    assert state(network) == before


@pytest.mark.parametrize(
    ("model", "output"),
    [
        (lambda x: (x @ WEIGHTS)[:, None], "logit"),
        (lambda x: (x @ WEIGHTS).sigmoid(), "probability"),
        (lambda x: torch.stack([x[:, 3], x[:, 3] + x @ WEIGHTS], dim=1).log_softmax(1), "logit"),
        (lambda x: torch.stack([0 * x[:, 0], x @ WEIGHTS], dim=1).softmax(1), "probability"),
        (lambda x: x.mul_(WEIGHTS).sum(dim=1), "logit"),
    ],
)
def test_forms_of_one_binary_model_agree_and_leave_the_data_alone(model, output):
    x = X.clone()
    np.testing.assert_allclose(scores(model, x, output), scores(lambda x: x @ WEIGHTS), atol=0.01)
    assert torch.equal(x, X)


@pytest.mark.parametrize(
    ("wrap", "pick"),
    [
        (lambda logit: (None, logit), 1),
        (lambda logit: {"risk": logit, "other": 1}, "risk"),
        (lambda logit: SimpleNamespace(risk=logit), "risk"),
        (lambda logit: SimpleNamespace(logits=logit), None),
        (lambda logit: torch.stack([-logit, logit, 5 * logit], dim=1), 1),
        (lambda logit: [[logit]], lambda returned: returned[0][0]),
    ],
)
def test_pick_finds_the_prediction(wrap, pick):
    found = scores(lambda x: wrap(x @ WEIGHTS), pick=pick)
    np.testing.assert_allclose(found, scores(lambda x: x @ WEIGHTS), atol=1e-6)


def test_a_function_around_a_module_takes_its_precision(network):
    found = scores(lambda x: network(x), X.double().numpy())
    np.testing.assert_allclose(found, scores(network), atol=1e-6)


def test_several_classes():
    found = scores(lambda x: 2 * x[:, :3], task="multiclass")
    assert found[:3].min() > 0.6
    assert found[3] == 0


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_other_precisions(network, dtype):
    expected = scores(network)
    np.testing.assert_allclose(scores(network.to(dtype), X.numpy()), expected, atol=0.03)


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_a_caller_with_gradients_off(network, context):
    with context():
        found = scores(network, X.clone())
    np.testing.assert_array_equal(found, scores(network))


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [
        (lambda x: 0 * x[:, 0] + 1, "logit", "the same for every row"),
        (lambda x: x[:, 0].detach(), "logit", "no gradient"),
        (lambda x: x[:, 0], "probability", r"outside \[0, 1\]"),
        (lambda x: x.sigmoid(), "probability", "do not sum to 1"),
        (lambda x: x[:, 0].log(), "value", "NaN or infinity"),
        (lambda x: x, "value", r"shape \(16, 4\) for 16 rows"),
        (lambda x: (x[:, 0], x), "logit", "returns a tuple"),
        (lambda x: {"a": x, "b": x}, "logit", "returns a dict of a, b"),
        (lambda x: nn.functional.dropout(x).sum(dim=1), "logit", "two different predictions"),
    ],
)
def test_an_unusable_model_is_refused(model, output, message):
    with pytest.raises(mindx.InputError, match=message):
        scores(model, output=output)


@pytest.mark.parametrize(
    ("x", "message"),
    [(X.log(), "NaN or infinity in"), (X[0], r"shape \(4,\)"), ([["a"]], "other than numbers")],
)
def test_unusable_data_is_refused(x, message):
    with pytest.raises(mindx.InputError, match=message):
        scores(lambda x: x @ WEIGHTS, x)
