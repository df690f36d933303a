"""Seeds PyTorch for a block, and leaves the caller's random state as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), repeatable():
        for generator in generators(device):
            generator.manual_seed(seed)
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """Left alone, cuDNN sums a convolution's gradient in an order that differs from run to run."""
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = before


def generators(device: torch.device) -> list[torch.Generator]:
    """Those that work on `device` draws from."""
    on_gpu = [torch.cuda.default_generators[device.index or 0]] if device.type == "cuda" else []
    return [torch.default_generator, *on_gpu]
