"""Faster kernels for a training pass on a CPU, without touching the model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
_LEVELS = 1 << 16


def bfloat16(is_allowed: bool) -> torch.autocast:
    """Mixed precision on a CPU that has the instructions for it."""
    return torch.autocast("cpu", enabled=is_allowed and _HAS_BFLOAT16)


def allows_bfloat16(model: nn.Module) -> bool:
    """A model has to say so: raw inputs or a long recurrence can need all of float32."""
    return getattr(model, "trains_in_bfloat16", False)


@contextmanager
def quickly(model: nn.Module) -> Iterator[None]:
    with bfloat16(allows_bfloat16(model)), _QuickDropout():
        yield


class _QuickDropout(TorchFunctionMode):
    """PyTorch draws a number for each cell, on one thread. Here one number serves four cells."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (_dropout if func is nn.functional.dropout else func)(*args, **kwargs or {})


def _dropout(x: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    dropped = round(p * _LEVELS)
    if inplace or not (training and x.is_cpu and 0 < dropped < _LEVELS):
        return nn.functional.dropout(x, p, training, inplace)
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)
    return (x * (draws >= dropped - _LEVELS // 2)).mul_(_LEVELS / (_LEVELS - dropped))
