"""The cost of `must_ignore`, against its limit of 40 forward passes for each named feature."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import nn

import mindx
from benchmarks.harness import SEED, Bench, Row
from benchmarks.meters import Run, timed

MAX_PASSES, BATCH_SIZE = 40, 128


def cost(bench: Bench) -> Iterator[Row]:
    for name in ("MLP", "LSTM"):
        for row_count in (2000, 20_000):
            for feature_count in (1, 2):
                race = bench.isolated(_time_rule, name, row_count, feature_count)
                work = f"`must_ignore`, {feature_count} of an {name}'s 34 features"
                peer_name = f"{MAX_PASSES * feature_count} forward passes"
                data = f"{row_count:,} synthetic rows"
                yield Row(work, "Python", data, replace(race, found=None), peer_name, race.found, 1)


def _time_rule(name: str, row_count: int, feature_count: int) -> Run:
    """The named features have weight 0, so every probe and the joint sweep are run."""
    torch.manual_seed(SEED)
    if name == "MLP":
        layers = nn.Linear(34, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 1)
        model, x = nn.Sequential(*layers), torch.randn(row_count, 34)
    else:
        model, x = mindx.LSTMClassifier(34, 24, width=48), torch.randn(row_count, 24, 34)
    next(model.eval().parameters()).data[:, :feature_count] = 0
    batch_sizes = []
    model.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))
    check_rules, names = mindx.check_rules, [f"x{index}" for index in range(feature_count)]
    run = timed(lambda: check_rules(model, x, output="logit", must_ignore=names))
    passes = sum(batch_sizes) / row_count / feature_count
    with torch.no_grad():
        peer = timed(lambda: [model(batch) for _ in range(4) for batch in x.split(BATCH_SIZE)])
    quality = f"{'holds' if run.found else 'fails'}, in {passes:.1f} passes a feature"
    return Run(run.seconds, quality, found=Run(peer.seconds / 4 * MAX_PASSES * feature_count))
