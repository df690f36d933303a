"""The targets for one GPU. Without one, the rows say so."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.fits import fitted
from benchmarks.harness import MINDX, STAYS, Bench, Row
from benchmarks.meters import Run, command, with_gpu_memory
from benchmarks.plain_mind import steered

SEEDS = 24


def gates(bench: Bench) -> Iterator[Row]:
    work = f"Gates, 2×200 LSTM, {SEEDS} seeds"
    for stays in STAYS:
        data = f"{stays:,} made up"
        ours, stock = _race(bench, bench.cohort(stays)) if torch.cuda.is_available() else [None] * 2
        yield Row(work, "Python", data, ours, "the limit", Run(5), 1)
        yield Row(work, "Python", data, ours, "stock PyTorch, 250 steps", stock)


def study(bench: Bench) -> Iterator[Row]:
    run = None
    if torch.cuda.is_available():
        shutil.rmtree(store := bench.out / "store", ignore_errors=True)
        words = MINDX, "run", "mortality", "--data", bench.tables(STAYS[1]), "--out", store
        run = with_gpu_memory(lambda: command(*words))
    data = f"{STAYS[1]:,} made up"
    yield Row("The whole mortality study", "pipeline", data, run, "the limit", Run(600), 1)


def _race(bench: Bench, cohort: Path) -> list[Run]:
    problem = bench.model(cohort, "lstm-200"), cohort, "gates"
    reference = bench.isolated(steered, *problem, 2000, 0, "cuda").found["scores"]
    ours = with_gpu_memory(lambda: bench.isolated(fitted, *problem, SEEDS, "cuda"))
    stock = with_gpu_memory(lambda: bench.isolated(_one_after_another, *problem))
    return [
        replace(run, quality=f"gap {np.abs(scores - reference).mean():.3f}")
        for run, scores in ((ours, ours.found.scores["score"]), (stock, stock.found))
    ]


def _one_after_another(model: Path, cohort: Path, transform: str) -> Run:
    """Its time leaves out starting CUDA, which mindx's includes."""
    runs = [steered(model, cohort, transform, 250, seed, "cuda") for seed in range(SEEDS)]
    scores = np.mean([run.found["scores"] for run in runs], axis=0)
    return Run(sum(run.seconds for run in runs), found=scores)
