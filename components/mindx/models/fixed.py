"""Swaps in better kernels for layers whose weights are fixed, without touching the model."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from mindx.models import onednn
from mindx.models.recurrent import RECURRENT, fixed_recurrence

# A smaller product does not repay the call.
_FEWEST_MULTIPLICATIONS = 1 << 22


class FixedWeights(TorchFunctionMode):
    """Inside this block weights may get no gradient, and recurrent layers have no dropout."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if kwargs:
            return func(*args, **kwargs)
        if func in RECURRENT:
            return fixed_recurrence(func, args)
        if func is nn.functional.linear and len(args) == 3 and _is_large_and_fixed(*args):
            needs_gradient = args[0].requires_grad
            return onednn.FixedLinear.apply(*args) if needs_gradient else onednn.product(*args)
        return func(*args)


def _is_large_and_fixed(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    # A weight that is no parameter could have been made from the input.
    are_fixed = type(weight) is nn.Parameter and (bias is None or type(bias) is nn.Parameter)
    is_large = weight.ndim == 2 and x.numel() * len(weight) >= _FEWEST_MULTIPLICATIONS
    return are_fixed and is_large and onednn.suits(x) and onednn.suits(weight)
