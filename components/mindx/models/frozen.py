"""The one adapter through which a user's model is called."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, get_args

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from mindx.errors import InputError, unknown
from mindx.models.fixed import FixedWeights
from mindx.models.inputs import Inputs
from mindx.models.outputs import (
    Output,
    OutputSpec,
    OutputTask,
    Pick,
    extract_columns,
    resolve_output_spec,
)
from mindx.models.seeding import repeatable

Model = Callable[..., Any]
CallContext = Callable[[], AbstractContextManager[object]]

BAG_HINT = "To score its tokens, replace the EmbeddingBag with an Embedding and a sum or a mean."
COLUMN_HINT = (
    "To score columns of category codes, call .long() on them in the model and omit `embedding`."
)


@dataclass(frozen=True)
class FrozenModel:
    """Maps rows to predictions of shape (rows, columns). Each call runs inside `call_context`."""

    model: Model
    spec: OutputSpec
    pick: Pick
    device: torch.device
    dtype: torch.dtype
    call_context: CallContext

    @property
    def owner(self) -> object:
        """The model, or the module whose method it is."""
        return getattr(self.model, "__self__", self.model)

    def __call__(self, batch: Inputs, valid_mask: Tensor | None = None) -> Tensor:
        return self.spec.convert_output(self.compute_raw_output(batch, valid_mask))

    def compute_raw_output(self, batch: Inputs, valid_mask: Tensor | None = None) -> Tensor:
        """`valid_mask` is (rows, steps) for a per-step model, and False on padded steps."""
        # The copies keep a model's in-place operations off the caller's data.
        given = {
            key: own.to(self.device, self.dtype if own.is_floating_point() else None, copy=True)
            for key, own in batch.items()
        }
        row_count = len(next(iter(batch.values())))
        positional = [given.pop(key) for key in batch if isinstance(key, int)]
        with self.call_context(), FixedWeights():
            returned = self.model(*positional, **{str(key): own for key, own in given.items()})
        return extract_columns(returned, row_count, self.spec.output, self.pick, valid_mask)


@contextmanager
def freeze(
    model: Model,
    output: Output,
    sample: Inputs,
    pick: Pick = None,
    device: torch.device | str | None = None,
    *,
    task: OutputTask | None = None,
    labels: Any = None,
    valid_mask: Tensor | None = None,
    call_context: CallContext = nullcontext,
) -> Iterator[FrozenModel]:
    """Hold `model` in eval mode with fixed weights, try it on `sample`, and restore it afterwards.

    It runs on `device`, or else where its weights are, or else where `sample` is. `labels` can
    decide a missing `task`. `valid_mask` marks the valid steps of `sample`, for a per-step model.
    """
    if output not in get_args(Output):
        raise unknown("output", str(output), get_args(Output))
    if task not in (None, *get_args(OutputTask)):
        raise unknown("task", str(task), get_args(OutputTask))
    owner = getattr(model, "__self__", model)
    home, dtype = _home_of([owner], sample)
    target = home if device is None else resolve_device(device)
    if target != home and isinstance(owner, nn.Module):
        owner = deepcopy(owner).to(target)
        model = owner if isinstance(model, nn.Module) else getattr(owner, model.__name__)
    frozen = FrozenModel(model, OutputSpec(output, "single"), pick, target, dtype, call_context)
    with ExitStack() as restore, torch.inference_mode(False), torch.enable_grad(), repeatable():
        held: list[nn.Module] = []

        def hold(called: object, given: tuple[Any, ...] = ()) -> None:
            if given:
                _validate_lookup(called, given[0])
            for module in called.modules() if isinstance(called, nn.Module) else ():
                if module not in held:
                    held.append(module)
                    _hold(module, restore)

        hold(owner)
        # A function's modules, and so its device and precision, are found by watching it run.
        with register_module_forward_pre_hook(hold), torch.no_grad():
            try:
                raw_output = frozen.compute_raw_output(sample, valid_mask)
            except (RuntimeError, ValueError):
                home, dtype = _home_of(held, sample)
                if (home, dtype) == (frozen.device, frozen.dtype):
                    raise
                frozen = replace(frozen, device=home, dtype=dtype)
                raw_output = frozen.compute_raw_output(sample, valid_mask)
            spec = resolve_output_spec(raw_output, output, task, owner, labels)
            frozen = replace(frozen, spec=spec)
            _validate_determinism(frozen, sample, valid_mask, spec.convert_output(raw_output))
        yield frozen


@contextmanager
def holding_called(call: Callable[[], object]) -> Iterator[None]:
    """Hold the modules that `call` runs as `freeze` holds a model."""
    with ExitStack() as restore:

        def hold(called: nn.Module, given: object) -> None:
            for module in called.modules():
                _hold(module, restore)

        with register_module_forward_pre_hook(hold):
            call()
        yield


def resolve_device(device: torch.device | str) -> torch.device:
    """`auto` is the GPU if there is one."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        if torch.device(device).type == "cuda" and not torch.cuda.is_available():
            raise InputError(f"`device` is '{device}', but PyTorch finds no GPU. Use 'cpu'.")
        return torch.empty(0, device=device).device
    except (RuntimeError, TypeError):
        raise InputError("`device` must be an available device, such as 'cpu' or 'cuda'.") from None


def _home_of(owners: Iterable[object], sample: Inputs) -> tuple[torch.device, torch.dtype]:
    modules = [owner for owner in owners if isinstance(owner, nn.Module)]
    weights = (tensor for own in modules for tensor in chain(own.parameters(), own.buffers()))
    floating = (own for own in chain(weights, sample.values()) if own.is_floating_point())
    first = next(floating, torch.empty(0))
    return first.device, first.dtype


def _hold(module: nn.Module, restore: ExitStack) -> None:
    restore.callback(setattr, module, "training", module.training)
    module.training = False
    for parameter in module.parameters(recurse=False):
        if parameter.requires_grad:
            restore.callback(parameter.requires_grad_, True)
            parameter.requires_grad_(False)


def _validate_lookup(layer: object, indices: Any) -> None:
    """A gated input is converted to floats, which an embedding layer cannot look up."""
    forward = getattr(type(layer), "forward", None)
    is_lookup = forward in (nn.Embedding.forward, nn.EmbeddingBag.forward)
    if is_lookup and indices.is_floating_point():
        is_bag = isinstance(layer, nn.EmbeddingBag)
        hint = BAG_HINT if is_bag else "Set embedding to that layer's name to score its tokens."
        raise InputError(
            f"The model passes a gated input to an {type(layer).__name__}. {hint} {COLUMN_HINT}"
        )


def _validate_determinism(
    frozen: FrozenModel, sample: Inputs, valid_mask: Tensor | None, first: Tensor
) -> None:
    frozen.spec.validate_predictions(first)
    # Seeds share passes, so a row's prediction must depend on that row alone.
    rows = slice((len(first) + 1) // 2)
    half_sample = {key: tensor[rows] for key, tensor in sample.items()}
    half = frozen(half_sample, None if valid_mask is None else valid_mask[rows])
    tolerance = max(1e-2, 8 * torch.finfo(frozen.dtype).eps) * first.abs().max()
    if (half - first[: len(half)]).abs().max() > tolerance:
        raise InputError(
            "The model gave the same row two different predictions. Turn off what is random or "
            "depends on the batch, such as dropout called with training=True."
        )
