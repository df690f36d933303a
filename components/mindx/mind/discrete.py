"""Finds the features whose effect on a model its gradient does not show.

A feature is a candidate if its gradient is 0 in every sampled row, or if it feeds an operation that
cuts the gradient. A candidate is discrete if really removing it changes the predictions by more
than the integral of the gradient explains. Candidates are tested in groups, by bisection.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mindx.errors import InputError
from mindx.limits import MAX_DISCRETE_FEATURES
from mindx.mind.gated import GatedRows

_TRACED_ROWS, _INTEGRATED_ROWS = 64, 32
# A feature that has a gradient is usually continuous, so fewer rows are spent on it.
_ROWS_WITHOUT_GRADIENT, _ROWS_WITH_GRADIENT = 4096, 512
_INTEGRATION_STEPS = 8
_MAX_UNEXPLAINED_FRACTION = 0.2
# A larger group is only split if the gradient fails to explain its joint removal.
_MAX_EXHAUSTIVE_GROUP = 32
_STEP_FUNCTIONS = {"round", "floor", "ceil", "trunc", "sign", "sgn", "heaviside", "floor_divide"}


def find_discrete_features(train: GatedRows) -> tuple[int, ...]:
    """Return the gate indices of the features that need real removal.

    Raises:
        InputError: If a continuous model is merely detached, or too many features are discrete.
    """
    without_gradient, with_gradient = _find_candidates(train)
    indices = _bisect(train, without_gradient, _select_evenly(len(train), _ROWS_WITHOUT_GRADIENT))
    indices += _bisect(train, with_gradient, _select_evenly(len(train), _ROWS_WITH_GRADIENT))
    if len(indices) > MAX_DISCRETE_FEATURES:
        raise InputError(
            f"{len(indices):,} features of `x` reach the model without a gradient, and the limit "
            f"is {MAX_DISCRETE_FEATURES}. Combine them with `groups`."
        )
    return tuple(sorted(indices))


class _GradientCutTracer(TorchFunctionMode):
    """Collects the tensors that enter an operation through which no gradient flows."""

    def __init__(self) -> None:
        super().__init__()
        self.cut_tensors: list[Tensor] = []
        self.has_discretization = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        name = getattr(func, "__name__", "")
        reads_only_shape = name.endswith("_like") or name.startswith("new_")
        if isinstance(result, Tensor) and not reads_only_shape:
            is_step = name.strip("_") in _STEP_FUNCTIONS or "floordiv" in name
            if is_step or not result.requires_grad:
                sources = [arg for arg in args if isinstance(arg, Tensor) and arg.requires_grad]
                # Gradients are off inside a custom autograd function, which supplies its own.
                self.cut_tensors += sources if torch.is_grad_enabled() else []
                self.has_discretization |= is_step or not result.is_floating_point()
        return result


def _find_candidates(train: GatedRows) -> tuple[list[int], list[int]]:
    """The gates that have no gradient, and those that have one but also feed a cut."""
    model = train.model
    if len(model.token_gate_indices) == len(model.names):
        train.differentiate(
            lambda after, _: after[:, 0], train.gates()[None], torch.zeros(1, dtype=torch.long)
        )
        return [], []
    rows = train.rows[_select_evenly(len(train), min(_TRACED_ROWS, train.batch_size))]
    gates = train.gates().requires_grad_()
    cells = model.transformed(rows, gates[None])
    with _GradientCutTracer() as tracer:
        raw_output = model.compute_raw_output(rows, cells)
    if not raw_output.requires_grad and not tracer.has_discretization:
        raise InputError(
            "The model's output has no gradient to its input. Remove any detach(), no_grad() or "
            "conversion to NumPy on the way."
        )
    has_gradient = _find_dependencies([raw_output], gates)
    without_gradient, with_gradient = (
        sorted(set(mask.nonzero()[:, 0].tolist()) - model.token_gate_indices)
        for mask in (~has_gradient, has_gradient & _find_dependencies(tracer.cut_tensors, gates))
    )
    return without_gradient, with_gradient


def _find_dependencies(tensors: list[Tensor], gates: Tensor) -> Tensor:
    """Which gates any of `tensors` has a gradient to. Random weights keep terms from cancelling."""
    generator = torch.Generator().manual_seed(0)
    tensors = [tensor for tensor in tensors if tensor.requires_grad]
    weights = [torch.rand(tensor.shape, generator=generator).to(tensor) + 1 for tensor in tensors]
    if not tensors:
        return torch.zeros_like(gates, dtype=torch.bool)
    (gradient,) = torch.autograd.grad(
        tensors, gates, weights, retain_graph=True, materialize_grads=True
    )
    return gradient != 0


def _bisect(train: GatedRows, candidates: list[int], positions: Tensor) -> list[int]:
    if not candidates:
        return []
    gates = train.gates(candidates)
    differences = train.predict(gates, train.rows[positions]) - train.predictions[positions]
    sizes = differences.abs().amax(dim=1).cpu()
    # Another batch size can change the rounding.
    is_changed = sizes > 1e-5 * train.predictions.abs().max().item()
    if not is_changed.any():
        return []
    if len(candidates) == 1 or len(candidates) > _MAX_EXHAUSTIVE_GROUP:
        largest = sizes.topk(min(_INTEGRATED_ROWS, int(is_changed.sum()))).indices
        if _is_explained_by_gradient(train, gates, positions[largest], differences[largest]):
            return []
        if len(candidates) == 1:
            return candidates
    middle = len(candidates) // 2
    halves = candidates[:middle], candidates[middle:]
    return [index for half in halves for index in _bisect(train, half, positions[is_changed])]


def _is_explained_by_gradient(
    train: GatedRows, closed_gates: Tensor, positions: Tensor, differences: Tensor
) -> bool:
    columns = differences.abs().argmax(dim=1, keepdim=True)
    direction = closed_gates - 1
    integral = differences.new_zeros(len(positions))
    for step in range(_INTEGRATION_STEPS):
        gates = 1 + direction * (step + 0.5) / _INTEGRATION_STEPS
        gates = gates.repeat(len(positions), 1).requires_grad_()
        for batch in torch.arange(len(positions)).split(train.batch_size):
            predictions = train.model(train.rows[positions[batch]], gates[batch])
            if predictions.requires_grad:
                total = predictions.gather(1, columns[batch]).sum()
                (gradient,) = torch.autograd.grad(total, gates, materialize_grads=True)
                integral += gradient @ direction / _INTEGRATION_STEPS
    actual = differences.gather(1, columns)[:, 0]
    return bool((actual - integral).abs().sum() <= _MAX_UNEXPLAINED_FRACTION * actual.abs().sum())


def _select_evenly(total: int, count: int) -> Tensor:
    count = min(count, total)
    return torch.arange(count) * total // count
