"""Training Real-X and Eval-X on MNIST, against the published settings in plain PyTorch.

Those are 500 epochs for each of three networks, whatever happens. So a few epochs are timed and
scaled, and the eACC is the published one.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import mindx
from benchmarks.harness import SEED, Bench, Row
from benchmarks.meters import Run, timed
from mindx.realx.rebar import rebar

EPOCHS, EPOCHS_TIMED, KEEP = 500, 3, 0.04


def training(bench: Bench) -> Iterator[Row]:
    peer = bench.isolated(_published, folder := bench.shared / "mnist")
    ours, name = bench.isolated(_ours, folder), "published settings, scaled from 3 epochs"
    yield Row("Real-X and Eval-X training", "Python", "MNIST", ours, name, peer, 10)


def _ours(folder: Path) -> Run:
    digits = mindx.load_cases("mnist", folder)
    given = digits.options | {"size": 1, "seed": SEED}
    run = timed(
        lambda: (
            mindx.fit_realx(digits.x, digits.y, keep=KEEP, **given),
            mindx.fit_evalx(digits.x, digits.y, **given),
        )
    )
    (explainer, evaluator), test = run.found, given["split"] == "test"
    score = evaluator.score(x := digits.x[test], digits.y[test], explainer.explain(x))
    return replace(run, quality=f"eACC {score.accuracy:.3f} at {score.kept:.1%}", found=None)


def _published(folder: Path) -> Run:
    digits = mindx.load_cases("mnist", folder)
    train = digits.options["split"] != "test"
    x, y = torch.tensor(digits.x[train]).float().flatten(1), torch.tensor(digits.y[train]).long()
    hidden = [
        own for size in (784, 200) for own in (nn.Linear(size, 200), nn.ReLU(), nn.BatchNorm1d(200))
    ]
    predictor = nn.Sequential(*hidden, nn.Linear(200, 10))
    selector = nn.Sequential(
        nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 784)
    )

    def seconds(network: nn.Module, loss: Callable[[Tensor, Tensor], Tensor]) -> float:
        optimizer = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=2e-3)

        def epochs() -> None:
            for rows in torch.cat([torch.randperm(len(x)) for _ in range(EPOCHS_TIMED)]).split(
                1000
            ):
                optimizer.zero_grad()
                loss(x[rows], y[rows]).backward()
                optimizer.step()

        return timed(epochs).seconds * EPOCHS / EPOCHS_TIMED

    def selecting(x: Tensor, y: Tensor) -> Tensor:
        def gains(masks: Tensor) -> Tensor:
            return torch.stack(
                [-cross_entropy(predictor(x * own), y, reduction="none") for own in masks]
            )

        return 5 * (logits := selector(x)).sigmoid().mean() - rebar(logits, gains, 0.1)[0].mean()

    masked = seconds(
        predictor, lambda x, y: cross_entropy(predictor(x * (torch.rand_like(x) < 0.5)), y)
    )
    predictor.eval().requires_grad_(False)
    return Run(2 * masked + seconds(selector, selecting), "published 0.940 at 4.0%")
