"""Feature rankings: the removal curve and the time of mindx and of six other methods."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.harness import Bench, Row
from benchmarks.meters import Run, timed
from benchmarks.ranking_models import mnist, physionet
from benchmarks.ranking_peers import Peers
from mindx.mind.ranking import rank_features
from mindx.mind.target import open_target

SEEDS = range(3)
PEERS = ("saliency", "integrated_gradients", "gradient_shap", "ablation", "sage", "greedy")


def compare(kind: str, data: Path, seed: int) -> Run:
    problem = mnist(data, seed) if kind == "mnist" else physionet(data, kind, seed)
    peers = Peers(problem, seed)

    def ours() -> list[int]:
        with open_target(problem.model, problem.x, "logit", split=problem.split, seed=seed) as own:
            return rank_features(own)

    methods = {"mindx": ours} | {name: getattr(peers, name) for name in PEERS}
    if kind == "mnist":
        del methods["sage"]
        methods["greedy"] = lambda: peers.greedy(rounds=1)
    rows = []
    for name, method in methods.items():
        run = timed(method)
        seconds, curve = run.seconds, peers.removal_curve(run.found)
        if (kind, name) == ("mnist", "greedy"):
            # Its rounds try d, d − 1, ... features. Only the first is run, and its time is scaled.
            seconds, curve = seconds * (peers.features + 1) / 2, None
        rows.append({"method": name, "curve": curve, "seconds": seconds, "peak": run.peak_mb})
    return Run(0, found=rows)


def ranking(bench: Bench) -> Iterator[Row]:
    """Beside greedy elimination, and beside whichever other method has the lowest curve."""
    data = dict.fromkeys(("lstm", "cnn", "mlp"), bench.physionet()) | {
        "mnist": bench.shared / "mnist"
    }
    for kind, folder in data.items():
        runs = [bench.isolated(compare, kind, folder, seed) for seed in SEEDS]
        means = (
            pd.DataFrame(row for run in runs for row in run.found)
            .groupby("method")[["curve", "seconds", "peak"]]
            .mean()
        )
        found = {
            name: Run(seconds, "scaled from one round" if pd.isna(curve) else f"{curve:.3f}", peak)
            for name, curve, seconds, peak in means.itertuples()
        }
        work, source = ("MLP", "MNIST") if kind == "mnist" else (kind.upper(), "PhysioNet")
        for peer in ("greedy", means["curve"].drop(["mindx", "greedy"]).idxmin()):
            yield Row(
                f"Ranking, {work}",
                "Python",
                source,
                found["mindx"],
                peer.replace("_", " "),
                found[peer],
            )
