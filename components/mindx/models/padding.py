"""Which steps of a sequence are padding."""

from typing import Any

import torch
from torch import Tensor

from mindx.errors import InputError, unknown
from mindx.models.features import Features
from mindx.models.inputs import Inputs, as_tensor


def real_steps(inputs: Inputs, features: Features, lengths: Any, padding: Any) -> Tensor | None:
    """(rows, steps), True where a step is real. Each argument is an array or an input's key."""
    if lengths is None and padding is None:
        return None
    if lengths is not None and padding is not None:
        raise InputError("Give lengths or padding, not both.")
    shapes = {
        (len(inputs[key]), inputs[key].shape[axis])
        for key, cells in features.cells.items()
        if (axis := cells.step_axis(inputs[key].ndim))
    }
    if len(shapes) != 1:
        raise InputError("lengths and padding need gated sequences with one number of steps.")
    rows, steps = shape = shapes.pop()
    name, given = ("padding", padding) if lengths is None else ("lengths", lengths)
    if isinstance(given, int | str) and given not in inputs:
        raise unknown(f"input for `{name}`", str(given), map(str, inputs))
    values = (inputs[given] if isinstance(given, int | str) else as_tensor(given, name)).cpu()
    if lengths is None:
        if values.shape != shape or not ((values == 0) | (values == 1)).all():
            raise InputError(f"padding must have shape {shape}, and be True on padded steps.")
        # A mask of the real steps would give wrong scores silently.
        if values.bool().all(dim=1).any():
            raise InputError("padding covers all of some rows. It must be True on padded steps.")
        return ~values.bool()
    if values.shape != (rows,) or not torch.isin(values, torch.arange(steps + 1)).all():
        raise InputError(f"lengths must be {rows:,} whole numbers from 0 to {steps}.")
    return torch.arange(steps) < values[:, None]


def carry_forward(values: Tensor, valid_mask: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Fill each padded step from the last valid one, or on the left from the first valid one.

    Returns:
        The filled values, and a mask that is False for rows without any valid step.
    """
    last_valid = (valid_mask.cumsum(axis) * valid_mask).cummax(axis)
    first_valid = valid_mask.int().argmax(axis, keepdim=True)
    indices = last_valid.indices.where(last_valid.values > 0, first_valid)
    return values.take_along_dim(indices, axis), valid_mask.any(axis, keepdim=True)
