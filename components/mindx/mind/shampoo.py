"""Shampoo (Gupta et al., 2018): momentum, whitened along each axis by its gradients' covariance.

A model feels a few mixtures of features and steps strongly, and most others hardly at all. Adam
has to crawl in every direction for the sake of those few.
"""

import math

import torch
from torch import Tensor

_MEAN_KEPT, _COVARIANCE_KEPT = 0.9, 0.97
_STEPS_PER_WHITENING, _DAMPING = 16, 1e-3


class Shampoo:
    """For gradients of shape (seeds, ...), each seed by itself."""

    def __init__(self, like: Tensor) -> None:
        self._mean, self._taken = torch.zeros_like(like), 0
        self._covariances = [like.new_zeros(len(like), size, size) for size in like.shape[1:]]

    def direction(self, gradient: Tensor) -> Tensor:
        """Uphill, with a root mean square of 1."""
        for axis, covariance in enumerate(self._covariances, start=1):
            flat = gradient.movedim(axis, 1).flatten(2)
            covariance.baddbmm_(flat, flat.mT, beta=_COVARIANCE_KEPT)
        if self._taken % _STEPS_PER_WHITENING == 0:
            self._whiteners = list(map(_inverse_root, self._covariances))
        self._taken += 1
        step = self._mean.lerp_(gradient, 1 - _MEAN_KEPT)
        # Each product moves its axis to the end, so the last leaves them in their first order.
        for whitener in self._whiteners:
            step = (step.flatten(2).mT @ whitener).view(len(step), *step.shape[2:], -1)
        unit = torch.nn.functional.normalize(step.flatten(1), eps=1e-30)
        return unit.view_as(step) * math.sqrt(unit.shape[1])


def _inverse_root(covariances: Tensor) -> Tensor:
    # A seed that has diverged is named later.
    shares = covariances.double().nan_to_num(0, 0, 0)
    shares /= shares.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None] + 1e-30
    # Unused features are rows of zeros, on which eigh does not converge unless they are damped.
    shares.diagonal(dim1=1, dim2=2).add_(_DAMPING)
    values, vectors = torch.linalg.eigh(shares)
    whitener: Tensor = vectors * values.clamp(min=_DAMPING).rsqrt()[:, None] @ vectors.mT
    return whitener.to(covariances.dtype)
