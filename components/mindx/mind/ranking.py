"""Orders features by backward elimination, with gradients in place of trial removals.

Greedy elimination tries every open feature at every step. One backward pass instead gives each
row's slope to every gate, and so an estimate of all those trials at once.
"""

import math
from collections import deque

import numpy as np
import torch
from torch import Tensor

from mindx.mind.gated import GatedRows
from mindx.mind.sampling import draw_rows
from mindx.mind.target import Target
from mindx.progress import progress

ROWS_PER_ROUND = 640
_SHARE_PER_ROUND = 0.13
_CHOICES_PER_ROUND = 16
_ROUNDS_REMEMBERED = 2
_NEAR_CERTAIN = 1e-6


def rank_features(target: Target) -> list[int]:
    """Feature numbers, most needed first. Only training rows are used."""
    train, sizes = target.train, [len(target.names)]
    while sizes[-1] > 1:
        sizes.append(math.floor(sizes[-1] * (1 - _SHARE_PER_ROUND)))
    fresh = min(ROWS_PER_ROUND, len(train))
    rng = np.random.default_rng(target.seed)
    rows, weights = (own.view(-1, fresh) for own in draw_rows(train, [rng], len(sizes) * fresh))
    gates, removed = train.gates(), list[int]()
    recent = deque[tuple[LinearRows, Tensor]](maxlen=_ROUNDS_REMEMBERED)

    def cheapest(count: int) -> Tensor:
        candidates = gates.nonzero()[:, 0]
        costs = torch.stack([linear.changes(candidates) @ weight for linear, weight in recent])
        return candidates[costs.sum(dim=0).argsort(stable=True)[:count]]

    with progress("rank features") as done:
        for number, leaving in enumerate(np.abs(np.diff(sizes)).tolist()):
            # A slope taken halfway is right to second order for the features likely to go next.
            halfway = gates.index_fill(0, cheapest(leaving), 0.5) if recent else gates
            recent.append((LinearRows(train, halfway, rows[number]), weights[number]))
            recent[-1][0].move(gates - halfway)
            for choice in np.array_split(range(leaving), min(leaving, _CHOICES_PER_ROUND)):
                closing = cheapest(len(choice))
                for linear, _ in recent:
                    linear.move(torch.zeros_like(gates).index_fill(0, closing, -1))
                gates[closing] = 0
                removed += closing.tolist()
            done((number + 2) / len(sizes))
    return [*gates.nonzero()[:, 0].tolist(), *reversed(removed)]


class LinearRows:
    """Some rows' predictions, as linear in the gates near `gates`.

    A probability is linearised as a logit, so its saturation stays exact. Of several classes, each
    row follows the one that it was predicted to be, and of several outputs, one in turn.
    """

    def __init__(self, split: GatedRows, gates: Tensor, chosen: Tensor) -> None:
        def followed(predictions: Tensor, places: Tensor) -> Tensor:
            rows = split.rows[places]
            valid_mask = split.model.get_output_mask(rows)
            columns = split.spec.select_columns(split.predictions[places], rows, valid_mask)
            return predictions.gather(1, columns)[:, 0]

        self._is_probability = split.is_probability
        self._before = followed(split.predictions[chosen], chosen)
        self._level, slopes = split.differentiate(followed, gates.expand(len(chosen), -1), chosen)
        if self._is_probability:
            probability = self._level.clamp(_NEAR_CERTAIN, 1 - _NEAR_CERTAIN)
            slopes /= (probability * (1 - probability))[:, None]
            self._level = probability.logit()
        self._slopes = slopes.T.nan_to_num().contiguous()

    def changes(self, features: Tensor) -> Tensor:
        """(features, rows): each row's W1, were that feature closed as well."""
        after = self._level - self._slopes[features]
        return (after.sigmoid_() if self._is_probability else after).sub_(self._before).abs_()

    def move(self, step: Tensor) -> None:
        """Add `step` to the gates."""
        self._level += step @ self._slopes
