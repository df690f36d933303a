"""Time and peak memory, of a call and of a command."""

import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import psutil
import torch


@dataclass(frozen=True)
class Run:
    """A run that `is_cut_off` would have taken longer. `found` is for the benchmark's own use."""

    seconds: float
    quality: str = ""
    peak_mb: float | None = None
    is_cut_off: bool = False
    found: Any = None
    gpu_mb: float | None = None


def timed(work: Callable[[], Any]) -> Run:
    """Memory is that of this whole process, while the work lasts."""
    return _watched(work, lambda: psutil.Process().memory_info().rss, every=0.05)


def command(*words: object) -> Run:
    """Memory is that of all its processes together."""

    def run() -> None:
        subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)

    return _watched(run, _memory_of_children, every=1)


def with_gpu_memory(work: Callable[[], Run]) -> Run:
    """The most that `work` added to the memory in use on the GPU, by any process."""
    free = torch.cuda.mem_get_info()[0]
    whole = _watched(work, lambda: free - torch.cuda.mem_get_info()[0], every=0.1)
    return replace(whole.found, gpu_mb=whole.peak_mb)


def _watched(work: Callable[[], Any], memory: Callable[[], int], every: float) -> Run:
    ended = Event()

    def watch() -> int:
        peak, pause = memory(), 0.01  # Short work would end within the first long pause.
        while not ended.wait(pause):
            peak, pause = max(peak, memory()), min(1.2 * pause, every)
        return peak

    with ThreadPoolExecutor(1) as thread:
        peak, started = thread.submit(watch), time.perf_counter()
        try:
            found, seconds = work(), time.perf_counter() - started
        finally:
            ended.set()
    return Run(seconds, peak_mb=peak.result() / 2**20, found=found)


def _memory_of_children() -> int:
    """Pages that forked workers share count once, where the system can tell (PSS)."""
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += getattr(used := child.memory_full_info(), "pss", used.rss)
    return total
