"""Gates on features that reach the model without a gradient, as through `.long()` or a threshold.

Such a feature cannot be scaled: a gate of 0.99 would already change a category. So the model only
sees it fully present or fully removed, and a fractional gate interpolates between those outputs.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad


def interpolate_outputs(
    compute_output: Callable[[Tensor], Tensor], gates: Tensor, discrete_indices: Sequence[int]
) -> Tensor:
    """The Lovász extension of `compute_output` along the gates at `discrete_indices`.

    It is exact for gates of 0 and 1, and linear for an additive model. Its gradient to a discrete
    gate is the effect of really removing that feature. It costs up to one pass more than there are
    discrete gates.
    """
    indices = torch.tensor(discrete_indices, device=gates.device)
    levels, order = gates.index_select(1, indices).sort(dim=1, descending=True, stable=True)
    weights = pad(levels, (1, 0), value=1) - pad(levels, (0, 1))
    ranks = order.argsort(dim=1)
    terms = [
        weight[:, None] * compute_output(gates.index_copy(1, indices, (ranks < count).to(gates)))
        for count, weight in enumerate(weights.T)
        if weight.requires_grad or weight.any()
    ]
    return torch.stack(terms).sum(dim=0)
