"""REBAR against enumeration."""

from itertools import product

import pytest
import torch
from torch.nn.functional import logsigmoid

from mindx.realx.methods import _at_rate
from mindx.realx.rebar import rebar, score

LOGITS = torch.tensor([-2, -0.5, 0.3, 1.5], dtype=torch.float64)
MASKS = torch.tensor(list(product([0, 1], repeat=4)), dtype=torch.float64)


def f(s):
    return logsigmoid(2 * s[..., 0] - 3 * s[..., 1] * s[..., 2] + s[..., 3] - 0.5)


def exact():
    logits = LOGITS.clone().requires_grad_()
    chances = logsigmoid((2 * MASKS - 1) * logits).sum(dim=1).exp()
    return torch.autograd.grad(chances @ f(MASKS), logits)[0]


def reinforce(logits):
    mask = logits.detach().sigmoid().bernoulli()
    return f(mask) * score(logits, mask)


@pytest.mark.parametrize(
    ("estimator", "variance"),
    [
        (lambda logits: rebar(logits, f, 0.1)[0], 1.8),
        (lambda logits: rebar(logits, f, 0.5)[0], 0.44),
        (reinforce, 1.3),
    ],
)
def test_the_gradient_is_unbiased(estimator, variance):
    assert exact().tolist() == pytest.approx([0.0756, -0.2762, -0.1889, 0.0830], abs=1e-4)
    torch.manual_seed(0)
    logits = LOGITS.repeat(400_000, 1).requires_grad_()
    (draws,) = torch.autograd.grad(estimator(logits).sum(), logits)
    assert ((draws.mean(dim=0) - exact()).abs() < 4 * draws.std(dim=0) / 400_000**0.5).all()
    assert draws.var(dim=0).sum().item() == pytest.approx(variance, rel=0.1)


def test_the_shift_meets_its_rate_and_no_gradient_can_move_that():
    logits = torch.randn(50, 4, generator=torch.Generator().manual_seed(0)).requires_grad_()
    offset = torch.zeros(())
    for _ in range(6):
        chances = _at_rate(logits - offset, 0.1, offset).sigmoid()
    assert chances.mean().item() == pytest.approx(0.1, abs=1e-4)
    assert torch.autograd.grad(chances.sum(), logits)[0].abs().max() < 1e-3
