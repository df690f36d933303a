"""Moves a fitted transformation until it spends its budget on validation rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

LOWEST, AIM = 0.98, 0.99
_MAX_TRIALS = 40


def meet_budget(
    path: Tensor, stops: Sequence[float], distance: Callable[[Tensor], float], limit: float
) -> tuple[Tensor, float]:
    """Values whose `distance` is 98 to 100% of `limit`, and that distance.

    `path` starts at the identity, and spends about `stops` times the budget. Each trial is a pass
    over the validation rows, so this is a secant search that stops at its first hit. If the
    distance jumps across the window, the nearest values within the limit are returned.
    """
    too_open, too_closed = stops[0], stops[-1]
    within = path[0], 0.0
    position, last_position, last_moved = 1.0, 0.0, 0.0
    for _ in range(_MAX_TRIALS):
        share, before = math.modf(np.interp(position, stops, range(len(stops))))
        values = path[int(before)].lerp(path[min(int(before) + 1, len(path) - 1)], share)
        moved = distance(values)
        if moved <= limit:
            within, too_open = (values, moved), position
            if moved >= LOWEST * limit:
                break
        else:
            too_closed = position
        run = (position - last_position) / ((moved - last_moved) or math.nan)
        last_position, last_moved = position, moved
        position += (AIM * limit - moved) * run
        if not too_open < position < too_closed:
            position = (too_open + too_closed) / 2
    return within
