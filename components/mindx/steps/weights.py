"""Reads a state dict, whichever wrapper it was saved from."""

import re
from collections.abc import Collection
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from mindx.errors import InputError

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
# DataParallel and Lightning modules add these at the start.
_WRAPPER_PREFIXES = ("module.", "model.")
# torch.compile adds this after the name of whichever module it wraps.
_COMPILE_MARKER = re.compile(r"\b_orig_mod\.")


def load_weights(file: Path, model: nn.Module) -> dict[str, Tensor]:
    """Read `file`, with its keys renamed to those of `model` if only wrappers make them differ."""
    try:
        if file.suffix == ".safetensors":
            state = load_file(file)
        else:
            state = torch.load(file, map_location="cpu", weights_only=True)
            state = next((state[key] for key in _CHECKPOINT_KEYS if key in state), state)
        stored_keys, model_keys = _unwrap_keys(state), _unwrap_keys(model.state_dict())
    except Exception:
        raise InputError(
            f"{file.name} is damaged, or holds more than weights, which is not safe to load. "
            "Save model.state_dict()."
        ) from None
    if state.keys() == model.state_dict().keys():
        return state
    return {model_keys.get(name, name): state[key] for name, key in stored_keys.items()}


def _unwrap_keys(keys: Collection[str]) -> dict[str, str]:
    """Map each key without its wrappers' names to the key itself. All keys must share a prefix."""
    unwrapped = {_COMPILE_MARKER.sub("", key): key for key in keys}
    while shared := [
        prefix
        for prefix in _WRAPPER_PREFIXES
        if unwrapped and all(name.startswith(prefix) for name in unwrapped)
    ]:
        unwrapped = {name.removeprefix(shared[0]): key for name, key in unwrapped.items()}
    return unwrapped
