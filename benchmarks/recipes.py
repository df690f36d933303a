"""The paper's recipe beside the default, on a made-up logistic model."""

from collections.abc import Iterator
from typing import Any

import torch

import mindx
from benchmarks.harness import Bench, Row
from benchmarks.meters import Run, timed

WEIGHTS = torch.tensor([2, 0.5, 0.05, 0])


def recipes(bench: Bench) -> Iterator[Row]:
    ours, paper = (bench.isolated(_fitted, own) for own in ("default", "paper"))
    yield Row(
        "`fit_mind`, one seed", "Python", "4 made-up features", ours, '`recipe="paper"`', paper
    )


def _fitted(recipe: Any) -> Run:
    x, fit = (
        torch.randn(2000, len(WEIGHTS), generator=torch.Generator().manual_seed(0)),
        mindx.fit_mind,
    )
    run = timed(lambda: fit(lambda x: x @ WEIGHTS, x, output="logit", recipe=recipe, seeds=1))
    return Run(run.seconds, "scores " + " ".join(f"{own:.2f}" for own in run.found.scores["score"]))
