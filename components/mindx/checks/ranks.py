"""Rank correlation that says when it is undefined."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import spearmanr


@dataclass(frozen=True)
class Spearman:
    rho: float
    p: float

    def __format__(self, spec: str) -> str:
        return f"{self.rho:{spec}} (p {'< 0.001' if self.p < 0.001 else f'= {self.p:.3f}'})"


def spearman(first: ArrayLike, second: ArrayLike) -> Spearman | None:
    """Over the features that both score. None for fewer than 3, or if either is constant."""
    pair = np.array([first, second], dtype=np.float64)
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    if pair.shape[1] < 3 or not np.ptp(pair, axis=1).all():
        return None
    return Spearman(*map(float, spearmanr(*pair)))


def compute_rank_agreement(first: ArrayLike, second: ArrayLike) -> float | None:
    """Spearman's ρ over the largest ρ that the two vectors' ties allow.

    Breaking ties lowers ρ even if no two features change order. This stays at 1 in that case.
    """
    pair = np.array([first, second], dtype=np.float64)
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    actual, highest = spearman(*pair), spearman(*np.sort(pair))
    return max(-1, actual.rho / highest.rho) if actual and highest else None
