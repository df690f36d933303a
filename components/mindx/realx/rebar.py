"""REBAR (Tucker et al., 2017): an unbiased gradient through Bernoulli masks."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus


def rebar(
    logits: Tensor, f: Callable[[Tensor], Tensor], temperature: float
) -> tuple[Tensor, Tensor]:
    """For each row, a term whose gradient estimates that of E f(mask), and the mask drawn.

    `f` maps masks (copies, rows, units) to (copies, rows), and must take fractional ones.
    """
    noise = torch.rand(2, *logits.shape, dtype=logits.dtype, device=logits.device).logit_(1e-6)
    z = logits + noise[0]
    mask = (z > 0).to(logits.dtype)
    sign = 2 * mask - 1
    # z given the mask. It must stay differentiable in the logits.
    given = sign * softplus(sign * noise[1] + softplus(sign * logits))
    relaxed, conditional = f((torch.stack([z, given]) / temperature).sigmoid())
    with torch.no_grad():
        advantage = f(mask[None])[0] - conditional
    return advantage * score(logits, mask) + relaxed - conditional, mask


def score(logits: Tensor, mask: Tensor) -> Tensor:
    """A term with the gradient of the mask's log-probability."""
    return ((mask - logits.detach().sigmoid()) * logits).sum(dim=-1)
