"""Real-X's time a row against Captum's integrated gradients and KernelSHAP, on the same model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from captum.attr import IntegratedGradients, KernelShap
from torch import Tensor, nn

import mindx
from benchmarks.harness import Bench, Row
from benchmarks.meters import Run, timed
from mindx.checks.judgement import matched_masks
from mindx.realx.roles import Unmasked, train_on_everything
from mindx.realx.rows import open_rows

MOST_ROWS, KERNEL_ROWS = 1200, 8


def explaining(bench: Bench) -> Iterator[Row]:
    races = {
        "PhysioNet": bench.isolated(
            physionet, bench.model(bench.physionet(), "lstm"), bench.physionet()
        ),
        "heartbeats": bench.isolated(ecg, bench.shared / "mit-bih-subset"),
    }
    for data, race in races.items():
        ours, *peers = race.found.items()
        for name, peer in peers:
            work = f"Explaining a row, after {race.seconds:.0f} s of training"
            yield Row(work, "Python", data, ours[1], name, peer)


def physionet(model_folder: Path, cohort_folder: Path) -> Run:
    cohort, model = mindx.load_cohort(cohort_folder), mindx.load_classifier(model_folder)
    options = {name: getattr(cohort, name) for name in ("split", "feature_names", "groups")}
    return _race(model, cohort.x, cohort.y, 0.1, options)


def ecg(folder: Path) -> Run:
    beats = mindx.load_cases("ecg", folder)
    full = train_on_everything(open_rows(beats.x, beats.y, **beats.options), None, mindx.Training())
    return _race(Unmasked(full), torch.tensor(beats.x), beats.y, 0.125, beats.options)


def _race(model: nn.Module, x: Tensor, y: Any, keep: float, options: Any) -> Run:
    model.eval().requires_grad_(False)
    rows = open_rows(x, y, **options)
    test = rows.test[:: math.ceil(len(rows.test) / MOST_ROWS)]
    new, centre = x[test], rows.scaling[0][None].expand(1, *x.shape[1:])

    def risk(given: Tensor) -> Tensor:
        logits = model(given)
        return logits.sigmoid() if logits.ndim == 1 else logits.softmax(dim=1)[:, 1]

    def gradients() -> Tensor:
        method = IntegratedGradients(risk)
        return torch.cat(
            [
                method.attribute(own, centre, n_steps=50, internal_batch_size=128)
                for own in new.split(128)
            ]
        )

    def kernel() -> None:
        # As many coalitions as the shap package draws by default.
        sizes = {"n_samples": 2 * len(rows.units) + 2048, "perturbations_per_eval": 128}
        for row in new[:KERNEL_ROWS].split(1):
            KernelShap(risk).attribute(row, centre, feature_mask=rows.units.number[None], **sizes)

    training = timed(lambda: mindx.fit_realx(x, model=model, output="logit", keep=keep, **options))
    explainer, attributed = training.found, timed(gradients)
    turns = [timed(lambda: explainer.explain(new)) for _ in range(5)]
    kept = explainer.scores(new) > 0
    matched = matched_masks(rows, new, kept, {"theirs": attributed.found})["theirs"]
    evaluator = mindx.fit_evalx(x, y, **options)
    ours, theirs = (evaluator.score(new, y[test.numpy()], own).auroc for own in (kept, matched))
    found = {
        "Real-X": _a_row(
            sorted(turns, key=lambda own: own.seconds)[2], len(new), f"eAUROC {ours:.3f}"
        ),
        "integrated gradients": _a_row(attributed, len(new), f"{theirs:.3f}"),
        "KernelSHAP": _a_row(timed(kernel), KERNEL_ROWS),
    }
    return Run(training.seconds, found=found)


def _a_row(run: Run, rows: int, quality: str = "") -> Run:
    return Run(run.seconds / rows, quality, run.peak_mb)
