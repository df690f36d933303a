"""Real-X with `model=` selects what the model reads, and not what correlates with it."""

import pytest
import torch

import mindx
from tests.validity.synthetic import make_noise

TRAINING = mindx.Training(steps=300, batch_size=64)
# A row's shape, and a function from a batch to the means of its four units.
LAYOUTS = {
    "table": ((4,), {}, lambda x: x),
    "series": ((6, 4), {"units": "features"}, lambda x: x.mean(dim=1)),
    "signal": ((128, 1), {"size": 32}, lambda x: x.view(-1, 4, 32).mean(dim=2)),
    "image": (
        (1, 34, 34),
        {"size": 17},
        lambda x: x.view(-1, 2, 17, 2, 17).mean((2, 4)).flatten(1),
    ),
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fit_realx_skips_a_proxy_that_the_model_does_not_read(layout, device):
    shape, options, compute_means = LAYOUTS[layout]
    levels = make_noise(1200, 4)
    levels[:, 0] = levels[:, 1:].sum(dim=1) / 3**0.5 + 0.1 * levels[:, 0]
    # The Jacobian is positive exactly on each unit's elements.
    jacobian = torch.autograd.functional.jacobian(compute_means, torch.zeros(1, *shape))
    x = (levels @ (jacobian[0, :, 0] > 0).flatten(1).float()).view(-1, *shape)
    explainer = mindx.fit_realx(
        x,
        model=lambda batch: compute_means(batch)[:, 1:].sum(dim=1),
        output="logit",
        keep=0.25,
        training=TRAINING,
        device=device,
        **options,
    )
    assert explainer.rates[0] < 0.1
    assert sum(explainer.rates) == pytest.approx(1, abs=0.2)


def test_model_error_is_the_change_from_replacing_hidden_units(tmp_path):
    x, weights = make_noise(4000, 3), torch.tensor([4.0, 2, 1])
    explainer = mindx.fit_realx(
        x, model=lambda batch: batch @ weights, output="value", keep=0.4, training=TRAINING
    )
    # Other rows have mean 0, so a linear model loses exactly its hidden terms.
    expected = ((x * ~explainer.explain(x)) @ weights).abs().mean().item()
    assert explainer.model_error == pytest.approx(expected, rel=0.2)
    explainer.save(tmp_path)
    assert mindx.load_result(tmp_path).model_error == explainer.model_error


@pytest.mark.parametrize(
    ("task", "is_selected"), [(None, True), ("multilabel", True), ("multiclass", False)]
)
def test_fit_realx_sees_a_shift_of_all_logits_unless_they_are_classes(task, is_selected):
    x = make_noise(1500, 4)
    explainer = mindx.fit_realx(
        x,
        model=lambda batch: torch.stack([batch[:, 0], -batch[:, 1]], dim=1) + 3 * batch[:, 2:3],
        output="logit",
        task=task,
        keep=0.4,
        training=TRAINING,
    )
    assert explainer.rates[2] > 0.6 if is_selected else explainer.rates[2] < 0.2
    assert explainer.predict(x).shape == (1500, 2)


def test_fit_realx_and_evalx_take_independent_labels():
    x = make_noise(1500, 5)
    y, options = x[:, [0, 0, 3]] > 0, {"task": "multilabel", "training": TRAINING}
    mask = mindx.fit_realx(x, y, within=0.1, **options).explain(x)
    assert mask[:, [0, 3]].float().mean() > 5 * mask[:, [1, 2, 4]].float().mean()
    assert mindx.fit_evalx(x, y, **options).score(x, y, mask).auroc > 0.9
