"""24 seeds on the paper's 2×200 LSTM, against the time of their matrix products alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

import mindx
from benchmarks.fits import fitted
from benchmarks.harness import Bench, Row
from benchmarks.meters import Run, timed
from mindx.models import onednn

WIDTH, ROWS, REPEATS = 200, 128, 2000


def products(bench: Bench) -> Iterator[Row]:
    cohort = bench.cohort(2_100)
    ours = bench.isolated(_counted, bench.model(cohort, "lstm-200"), cohort)
    peer = bench.isolated(_products_alone, *ours.found)
    yield Row(
        "Gates, 2×200 LSTM, 24 seeds",
        "Python",
        "2,100 made up",
        ours,
        "its matrix products alone",
        peer,
        0.5,
    )


def _counted(model: Path, cohort: Path) -> Run:
    """With the steps that went forward through the LSTM, and those that also went back."""
    steps, features = Counter[bool](), mindx.load_cohort(cohort).x.shape[2]

    def count(layer: torch.nn.Module, given: tuple[torch.Tensor, ...]) -> None:
        if isinstance(layer, torch.nn.LSTM):
            steps[given[0].requires_grad] += given[0].shape[:2].numel()

    with torch.nn.modules.module.register_module_forward_pre_hook(count):
        return replace(
            fitted(model, cohort, "gates", 24), found=(steps.total(), steps[True], features)
        )


def _products_alone(forward: int, backward: int, features: int) -> Run:
    """With the faster of MKL and oneDNN, on data that stays in the cache."""
    seconds = 0.0
    for inputs in (features + WIDTH, 2 * WIDTH):
        for steps, shape in ((forward, (4 * WIDTH, inputs)), (backward, (inputs, 4 * WIDTH))):
            x, weight = torch.randn(ROWS, shape[1]), torch.randn(shape)
            kernels = [(torch.nn.functional.linear, weight)]
            kernels += [(onednn.product, onednn.packed(weight))] if onednn.suits(x) else []
            seconds += min(_repeated(*own, x) for own in kernels) * steps / ROWS
    return Run(seconds)


def _repeated(product: object, weight: torch.Tensor, x: torch.Tensor) -> float:
    return (
        timed(lambda: all(product(x, weight) is not None for _ in range(REPEATS))).seconds / REPEATS
    )
