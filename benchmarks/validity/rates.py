"""Runs a simulation over seeds, and reports its rates."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed

# No constant of mindx was chosen on these seeds.
FIRST_SEED = 10_000

# A trial returns whether each event happened. It omits an event that does not apply to its data.
Trial = Callable[[int], Mapping[str, float]]


class Rates(NamedTuple):
    """The mean of each event. The targets apply to the first event, or with `is_uniform` to all."""

    scenario: str
    trial_count: int
    means: dict[str, float]
    at_least: float | None = None
    at_most: float | None = None
    is_uniform: bool = False

    def describe_target(self) -> str:
        if self.at_least is None and self.at_most is None:
            return ""
        values = list(self.means.values())[: None if self.is_uniform else 1]
        if self.at_least is not None:
            target, is_met = f"≥ {self.at_least:.0%}", min(values) >= self.at_least
        else:
            target, is_met = f"≤ {self.at_most:.0%}", max(values) <= self.at_most
        return f"{target}: {'met' if is_met else '**missed**'}"


def simulate(scenario: str, trial: Trial, seed_count: int, **targets: Any) -> Rates:
    print(f"simulating {scenario}", file=sys.stderr, flush=True)
    seeds = range(FIRST_SEED, FIRST_SEED + seed_count)
    outcomes = Parallel(-1)(delayed(_run_trial)(trial, seed) for seed in seeds)
    outcomes = [outcome for outcome in outcomes if outcome]
    events = dict.fromkeys(event for outcome in outcomes for event in outcome)
    means = {
        event: float(np.mean([outcome[event] for outcome in outcomes if event in outcome]))
        for event in events
    }
    return Rates(scenario, len(outcomes), means, **targets)


def format_rates(rows: Iterable[Rates]) -> str:
    """A Markdown table. A new one starts wherever the events change."""
    lines, events = [], None
    for row in rows:
        if events != (events := list(row.means)):
            header = ["Scenario", "Runs", *events, "Target"]
            lines += ["", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
        cells = [row.scenario, str(row.trial_count), *(f"{m:.1%}" for m in row.means.values())]
        lines.append(f"| {' | '.join([*cells, row.describe_target()])} |")
    return "\n".join(lines) + "\n"


def _run_trial(trial: Trial, seed: int) -> Mapping[str, float]:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    return trial(seed)
