"""Training the 2×48 LSTM, against a plain PyTorch loop on the paper's schedule."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as loss_of

import mindx
from benchmarks.harness import SEED, Bench, Row, new_model
from benchmarks.meters import Run, timed
from mindx.models.schedules import PaperSchedule
from mindx.models.training import predict

EPSILON, STEPS, SAME_AUROC = 0.02, 3, 0.002


def training(bench: Bench) -> Iterator[Row]:
    """When a peer first gets there is much a matter of luck, so the median seed counts."""
    for is_pgd in (False, True):
        pairs = []
        for seed in range(SEED, SEED + 3):
            ours = bench.isolated(trained, *(problem := (bench.physionet(), is_pgd, seed)))
            pairs.append(
                (ours, bench.isolated(_plain, *problem, ours.found, bench.cut_off(ours, 4)))
            )
        ours, peer = sorted(pairs, key=lambda pair: pair[1].seconds / pair[0].seconds)[1]
        work = "PGD training" if is_pgd else "Training"
        yield Row(work, "Python", "PhysioNet", ours, "plain loop, until as good", peer, 2)


def trained(cohort_folder: Path, is_pgd: bool, seed: int = SEED) -> Run:
    model = new_model(cohort := mindx.load_cohort(cohort_folder), "lstm", seed)
    rows, attack = list(map(cohort.labelled, ("train", "val"))), mindx.Attack(EPSILON, STEPS)
    torch.optim.SGD(model.parameters())  # Neither side is charged for what that imports.
    run = timed(lambda: mindx.train(model, *rows, attack=attack if is_pgd else None, seed=seed))
    wanted = {own: _auroc(model, cohort, "val", own) - SAME_AUROC for own in {False, is_pgd}}
    return replace(run, quality=_on_test(model, cohort), found=wanted)


def _plain(
    cohort_folder: Path, is_pgd: bool, seed: int, wanted: dict[bool, float], seconds: float
) -> Run:
    """`wanted` has the AUROC clean and, for PGD, attacked. Watching them is not timed."""
    torch.manual_seed(seed)
    model, schedule = (
        new_model(cohort := mindx.load_cohort(cohort_folder), "lstm", seed),
        PaperSchedule(),
    )
    (x, y), (val_x, val_y) = map(cohort.labelled, ("train", "val"))
    optimizer, spent, is_as_good = schedule.start(model.parameters(), 0), 0.0, False
    while not is_as_good and spent < seconds and not schedule.finished:
        started = time.perf_counter()
        for rows in torch.randperm(len(x)).split(schedule.batch_size):
            given = _attacked(model.eval(), x[rows], y[rows].float()) if is_pgd else x[rows]
            optimizer.zero_grad()
            loss_of(model.train()(given), y[rows].float()).backward()
            optimizer.step()
        with torch.no_grad():
            schedule.after_epoch(loss_of(model.eval()(val_x), val_y.float()).item())
        spent += time.perf_counter() - started
        is_as_good = all(_auroc(model, cohort, "val", own) >= wanted[own] for own in wanted)
    return Run(spent, _on_test(model, cohort), is_cut_off=not is_as_good)


def _attacked(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    shift = torch.empty_like(x).uniform_(-EPSILON, EPSILON)
    for _ in range(STEPS):
        (gradient,) = torch.autograd.grad(loss_of(model(x + shift.requires_grad_()), y), shift)
        shift = (shift.detach() + 2.5 * EPSILON / STEPS * gradient.sign()).clamp(-EPSILON, EPSILON)
    return x + shift


def _auroc(model: nn.Module, cohort: mindx.Cohort, split: str, is_attacked: bool) -> float:
    x, y = cohort.labelled(split)
    return roc_auc_score(
        y, predict(model, x, y, attack=mindx.Attack(EPSILON, 10) if is_attacked else None)
    )


def _on_test(model: nn.Module, cohort: mindx.Cohort) -> str:
    clean, attacked = (_auroc(model, cohort, "test", own) for own in (False, True))
    return f"AUROC {clean:.3f}, attacked {attacked:.3f}"
