"""Starts workers' processes: where it is safe, by forking one that has loaded what they need."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes.util import find_library
from functools import cache
from multiprocessing import forkserver, resource_tracker
from multiprocessing.process import BaseProcess
from typing import Any

from mindx.steps.execute import START
from mindx.steps.spec import Step

# Left alone, glibc hands each batch's memory back, and faulting it in again can double a step's
# time. The image sets the same.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(512 << 20)}
# OpenMP's threads spin as they wait, which on a busy machine starves the ones they wait for.
_SHARE_CORES = {"GOMP_SPINCOUNT": "3000"}
# What libraries load only as a step runs: an optimiser its compiler, and transformers its models.
_IMPORTED_LATE = {
    "train": ["torch._dynamo"],
    "explain": ["torch._dynamo"],
    "encoder": ["transformers.models.auto.processing_auto", "transformers.modeling_layers"],
}


@cache
def has_cuda() -> bool:
    """Whether NVIDIA's driver is installed. Asking PyTorch would mean loading it."""
    return bool(find_library("cuda"))


def start_process(
    steps: Sequence[Step], target: Callable[..., None], *arguments: object
) -> BaseProcess:
    os.environ.update(_KEEP_MEMORY | _SHARE_CORES | dict(os.environ))
    job: dict[str, Any] = {"target": target, "args": arguments, "daemon": True}
    process: BaseProcess
    # A child cannot use CUDA once any import has touched it, and macOS has rules of that kind too.
    if sys.platform != "linux" or has_cuda():
        process = multiprocessing.get_context("spawn").Process(**job)
        with _hidden_from_ctrl_c():
            process.start()
        return process
    kinds = [step.kind for step in steps if step.kind != START]
    modules = [f"{__package__}.preload", target.__module__]
    modules += [f"mindx.steps.kinds.{kind}" for kind in kinds]
    modules += [module for kind in kinds for module in _IMPORTED_LATE.get(kind, ())]
    forkserver.set_forkserver_preload(list(dict.fromkeys(modules)))
    with _hidden_from_ctrl_c():
        forkserver.ensure_running()
    process = multiprocessing.get_context("forkserver").Process(**job)
    process.start()
    return process


@contextmanager
def _hidden_from_ctrl_c() -> Iterator[None]:
    """It reaches the whole process group. A child inherits this block, and the parent acts."""
    resource_tracker.ensure_running()  # Starting that would lift the block.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
