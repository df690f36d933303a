"""What the benchmarks share: their data, fresh processes, and the rows that they report."""

import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch

import mindx
from benchmarks.meters import Run, timed
from mindx.data.made_up import write_made_up_mimic
from mindx.models.architectures import new_classifier
from mindx.models.frozen import resolve_device

MINDX = Path(sys.executable).with_name("mindx")
TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
# No setting of mindx was chosen on a model or on made-up tables with this seed.
SEED = 7
STAYS = (2_100, 21_000)


class Row(NamedTuple):
    """The ratio is the peer's time over ours. `at_least` is its target."""

    work: str
    interface: str
    data: str
    ours: Run | None
    peer_name: str = ""
    peer: Run | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Bench:
    """`shared` holds the real data sets. What is made from them is kept in `out`."""

    shared: Path
    out: Path
    threads: int
    patient: bool

    def isolated(self, function: Callable[..., Run], *arguments: object) -> Run:
        """From a new process, with that process's peak memory."""
        print(f"running {function.__name__.strip('_')}", file=sys.stderr, flush=True)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_measure, self.threads, function, *arguments).result()

    def cut_off(self, ours: Run, target: float) -> float:
        """The seconds after which a peer has lost by more than the target."""
        return float("inf") if self.patient else 1.1 * target * ours.seconds

    def physionet(self) -> Path:
        return self._made("physionet", _extract, "physionet2012", self.shared / "physionet-2012")

    def tables(self, stays: int) -> Path:
        return self._made(f"tables-{stays}", _make_up, stays)

    def cohort(self, stays: int) -> Path:
        return self._made(f"cohort-{stays}", _extract, "mimic3", self.tables(stays))

    def model(self, cohort: Path, name: str) -> Path:
        return self._made(f"{cohort.name}-{name}", _train, cohort, name)

    def _made(self, name: str, make: Callable[..., Run], *arguments: object) -> Path:
        if not (folder := self.out / name).exists():
            self.isolated(make, folder, *arguments)
        return folder


def new_model(cohort: mindx.Cohort, name: str, seed: int = SEED) -> torch.nn.Module:
    """The paper's, but that "lstm" is 2×48 and "lstm-200" is its own size."""
    architecture, _, width = name.partition("-")
    sizes = {"width": int(width or 48)} if architecture == "lstm" else {}
    _, steps, features = cohort.x.shape
    return new_classifier(architecture, features=features, steps=steps, seed=seed, **sizes)


def _measure(threads: int, function: Callable[..., Run], *arguments: object) -> Run:
    torch.set_num_threads(threads)
    whole = timed(lambda: function(*arguments))
    return replace(whole.found, peak_mb=whole.peak_mb)


def _make_up(out: Path, stays: int) -> Run:
    return timed(lambda: write_made_up_mimic(out, stays, seed=SEED))


def _extract(out: Path, source: str, raw: Path) -> Run:
    return timed(lambda: mindx.extract(source, raw).save(out))


def _train(out: Path, cohort_folder: Path, name: str) -> Run:
    model = new_model(cohort := mindx.load_cohort(cohort_folder), name).to(resolve_device("auto"))
    run = timed(lambda: mindx.train(model, *map(cohort.labelled, ("train", "val")), seed=SEED))
    out.mkdir()
    model.save(out)
    return run
