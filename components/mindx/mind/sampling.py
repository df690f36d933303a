"""Draws the training rows that an audit pays for."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mindx.mind.gated import GatedRows

_UNIFORM_SHARE = 0.2


def draw_rows(
    train: GatedRows, generators: Sequence[np.random.Generator], count: int
) -> tuple[Tensor, Tensor]:
    """Places (generators, count) and the weights that make their mean unbiased, over patients.

    A probability near 0 or 1 hardly moves, so such rows are drawn less often.
    """
    if train.has_tokens:  # A rare token is in few rows, so no row is passed over.
        rows = np.stack([np.resize(rng.permutation(len(train)), count) for rng in generators])
        return torch.from_numpy(rows), torch.from_numpy(train.row_weights[rows]).to(train.gates())
    predictions = train.predictions.double().cpu().numpy()
    chance = np.ones(len(predictions))
    if train.is_probability:
        doubt = (predictions * (1 - predictions)).sum(axis=1) + 1e-9
        chance = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * doubt / doubt.mean()
    # Multiples of the golden ratio cover the rows evenly over every stretch of draws.
    spacing = np.arange(count) * (math.sqrt(5) - 1) / 2
    points = np.stack([(rng.random() + spacing) % 1 for rng in generators])
    density = chance * train.row_weights
    rows = np.searchsorted(np.cumsum(density)[:-1] / density.sum(), points)
    return torch.from_numpy(rows), torch.from_numpy(density.mean() / chance[rows]).to(train.gates())
