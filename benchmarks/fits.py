"""A seed of each MIND fit on PhysioNet 2012, against plain PyTorch on the same objective."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import mindx
from benchmarks.harness import Bench, Row
from benchmarks.meters import Run, timed
from benchmarks.plain_mind import BUDGET, paper_schedule, steered
from mindx.mind.result import MindResult, pool_seeds
from mindx.mind.seeds import fit_seeds
from mindx.mind.target import open_target

NEAR = 1.02
# Where mindx's own λ ends. A plain solver that steers it does not settle on this network.
RESIDUAL_MULTIPLIER = 3.5
_DATA, _STOP = "PhysioNet", "paper's schedule, to its stop"


def lstm(bench: Bench) -> Iterator[Row]:
    return _gates(bench, "lstm", "2×48 LSTM")


def transformer(bench: Bench) -> Iterator[Row]:
    return _gates(bench, "transformer", "Transformer")


def cnn(bench: Bench) -> Iterator[Row]:
    return _gates(bench, "cnn", "CNN")


def transforms(bench: Bench) -> Iterator[Row]:
    for transform in ("trends", "periods", "residual"):
        race = _Race(bench, "lstm", transform, seeds=4, target=30)
        yield Row(
            f"{transform.capitalize()}, a seed", "Python", _DATA, race.ours, _STOP, race.paper, 30
        )
    as_good = race.paper_until(race.objective(race.ours.found["reached"]), "as good")
    name = "paper's schedule, until as good"
    yield Row("Residual, a seed", "Python", _DATA, race.ours, name, as_good, 30)


def fitted(model: Path, cohort_folder: Path, transform: str, seeds: int, device: Any = None) -> Run:
    """All of fit_mind but the invariant set, which no peer finds."""
    cohort, classifier = mindx.load_cohort(cohort_folder), mindx.load_classifier(model)
    options: Any = {"split": cohort.split, "transform": transform, "device": device}

    def fit() -> MindResult:
        with open_target(classifier, cohort.x, "logit", **options) as target:
            return pool_seeds(fit_seeds(target, seeds, target.limit(BUDGET, None), None), target, 5)

    return timed(fit)


def _gates(bench: Bench, name: str, label: str) -> Iterator[Row]:
    race, work = _Race(bench, name, "gates", seeds=24, target=200), f"Gates, {label}, a seed of 24"
    yield Row(work, "Python", _DATA, race.ours, _STOP, race.paper, 200)
    first = race.paper_until(NEAR * race.best, "within 2%")
    yield Row(work, "Python", _DATA, race.ours, "paper's schedule, until within 2%", first, 20)
    stock = race.judged(bench.isolated(steered, *race.problem, 250, 1))
    yield Row(work, "Python", _DATA, race.ours, "stock PyTorch, 250 steps", stock, 2)


class _Race:
    def __init__(self, bench: Bench, name: str, transform: str, *, seeds: int, target: int) -> None:
        self.problem = bench.model(cohort := bench.physionet(), name), cohort, transform
        self._multiplier, self._scores, runs = RESIDUAL_MULTIPLIER, None, []
        if transform != "residual":
            runs = [reference := bench.isolated(steered, *self.problem, 2000)]
            self._multiplier, self._scores = (
                reference.found[own] for own in ("multiplier", "scores")
            )
        run = bench.isolated(fitted, *self.problem, seeds)
        result = run.found
        reached = np.median(
            [result.seeds.distances / result.max_distance, result.seeds.penalties], 1
        )
        found = {"reached": reached, "scores": result.scores["score"]}
        ours = replace(run, seconds=run.seconds / seeds, found=found)
        paper = bench.isolated(
            paper_schedule, *self.problem, self._multiplier, bench.cut_off(ours, target)
        )
        self.best = min(self.objective(own.found["reached"]) for own in (*runs, ours, paper))
        self.ours, self.paper = self.judged(ours), self.judged(paper)

    def objective(self, reached: Any) -> float:
        return float(reached[0] + self._multiplier * reached[1])

    def paper_until(self, objective: float, quality: str) -> Run:
        """A run that never gets there would take longer than it ran."""
        for seconds, reached in self.paper.found["epochs"]:
            if self.objective(reached) <= objective:
                return Run(seconds, quality, self.paper.peak_mb)
        return replace(self.paper, is_cut_off=True)

    def judged(self, run: Run) -> Run:
        spent, penalty = reached = run.found["reached"]
        if self._scores is None:
            return replace(run, quality=f"ρ {penalty:.2f} at {spent:.0%} of budget")
        gap = np.abs(run.found["scores"] - self._scores).mean()
        return replace(
            run, quality=f"{self.objective(reached) / self.best - 1:+.1%}, gap {gap:.3f}"
        )
