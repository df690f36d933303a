"""ROAR: retrain from scratch without an explanation's top units, or with them alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import pandas as pd
import torch

from mindx.errors import unknown
from mindx.mind.arguments import check_shares
from mindx.realx.curves import RANDOM, score_table, unit_ranks, units_kept
from mindx.realx.parts import NetworkChoice
from mindx.realx.roles import Role, score_on_test, train_on_masks
from mindx.realx.rows import RowOptions, open_rows
from mindx.realx.scores import Score
from mindx.realx.training import Training, learning
from mindx.results import Result
from mindx.validation import validate_arguments

Sense = Literal["remove", "keep"]
FRACTIONS = (0.1, 0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True, repr=False)
class Roar(Result):
    """For each explanation, and for "random", a retrained model's test score at each fraction."""

    sense: Sense
    fractions: list[float]
    scores: dict[str, list[Score]]

    @property
    def table(self) -> pd.DataFrame:
        tables = {
            fraction: score_table({name: own[number] for name, own in self.scores.items()})
            for number, fraction in enumerate(self.fractions)
        }
        return pd.concat(tables, names=["fraction"])

    def findings(self) -> list[str]:
        done, better = ("without", "lower") if self.sense == "remove" else ("on", "higher")
        return [
            f"Models retrained {done} each explanation's top units. A {better} score than random "
            "is better, but the model can also learn from which units are missing."
        ]


@validate_arguments
@learning()
def run_roar(
    x: Any,
    y: Any,
    explanations: Mapping[str, Any],
    *,
    sense: Sense = "remove",
    fractions: Sequence[float] = FRACTIONS,
    predictor: NetworkChoice = None,
    training: Training | None = None,
    **options: Unpack[RowOptions],
) -> Roar:
    """Each explanation covers all rows of x, in any form that `Evaluator.compare` takes.

    "remove" is Hooker et al.'s ROAR. "keep" is the ROAR of Real-X's authors.
    """
    if sense not in ("remove", "keep"):
        raise unknown("sense", str(sense), ("remove", "keep"))
    check_shares("fractions", fractions)
    rows, scores = open_rows(x, y, **options).reseeded(Role.ROAR), dict[str, list[Score]]()
    for name, own in (
        dict(explanations) | {RANDOM: torch.zeros(len(rows.x), len(rows.units))}
    ).items():
        ranks = unit_ranks(rows.units, rows.x, own)
        for fraction in fractions:
            kept = (ranks < units_kept(rows.units, fraction)) == (sense == "keep")
            model = train_on_masks(rows, kept, predictor, training or Training())
            scores.setdefault(str(name), []).append(score_on_test(model, rows, kept[rows.test]))
    return Roar(sense, list(fractions), scores)
