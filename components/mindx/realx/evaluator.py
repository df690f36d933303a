"""Eval-X: a model of the target given any subset of units, which has never seen an explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, Unpack

import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from mindx import defaults
from mindx.errors import unknown
from mindx.files import StrPath, read_json
from mindx.mind.arguments import patient_ids
from mindx.realx.curves import Curves, score_table, trace_curves
from mindx.realx.parts import (
    PAPER_NETWORK,
    MaskedModel,
    NetworkChoice,
    new_masked_model,
)
from mindx.realx.roles import Role, score_masks, score_on_test
from mindx.realx.rows import RowOptions, as_rows, open_rows
from mindx.realx.scores import Score, read_score
from mindx.realx.storage import NETWORKS, load_parts, save_parts
from mindx.realx.training import Optimiser, PaperOptimiser, Training, learning, train_masked
from mindx.results import Result
from mindx.validation import validate_arguments


@dataclass(frozen=True, eq=False, repr=False)
class Evaluator(Result):
    """`full` and `empty` are its scores on test rows with every unit, and with none."""

    _FILES = (*Result._FILES, NETWORKS)

    model: MaskedModel
    full: Score
    empty: Score

    @validate_arguments
    def score(self, x: Any, y: Any, mask: Any, *, patients: Any = None) -> Score:
        """eACC, eAUROC and log-likelihood of a mask, on rows that no fit has trained on."""
        rows, targets, ids = self._held_out(x, y, patients)
        return score_masks(
            self.model, rows, targets, ids, self.model.units.selected(mask, len(rows))
        )

    @validate_arguments
    def compare(
        self,
        x: Any,
        y: Any,
        explanations: Mapping[str, Any],
        *,
        keeps: Sequence[float] = defaults.KEEPS,
        patients: Any = None,
    ) -> Curves:
        """Score each explanation's top units at each share in `keeps`, beside random ones.

        An explanation is an Explainer, a MindResult, or attributions for each cell or unit.
        """
        rows, targets, ids = self._held_out(x, y, patients)
        judge = partial(score_masks, self.model, rows, targets, ids)
        return trace_curves(judge, self.model.units, rows, explanations, keeps)

    @property
    def table(self) -> pd.DataFrame:
        return score_table({"full": self.full, "empty": self.empty})

    def findings(self) -> list[str]:
        return [
            f"On test rows, Eval-X has a log-likelihood of {self.full.log_likelihood:.3f} with all "
            f"{len(self.model.units):,} units and {self.empty.log_likelihood:.3f} with none."
        ]

    @classmethod
    def load(cls, folder: StrPath, *, evaluator: NetworkChoice = None) -> Self:
        """As `mindx.load_result`, given again the network if it was your own."""
        return cls._read(Path(folder), read_json(Path(folder) / "result.json"), evaluator=evaluator)

    def _held_out(self, x: Any, y: Any, patients: Any) -> tuple[Tensor, Tensor, NDArray[Any]]:
        rows = as_rows(x, self.model.units)
        ids = patient_ids(len(rows), patients)
        return rows, self.model.task.targets(y, len(rows)), ids

    def _write(self, folder: Path) -> dict[str, Any]:
        scores = [asdict(self.full), asdict(self.empty)]
        return save_parts(folder, {"evaluator": self.model}) | {"scores": scores}

    @classmethod
    def _read(cls, folder: Path, content: dict[str, Any], **own: NetworkChoice) -> Self:
        scores = map(read_score, content["scores"])
        return cls(load_parts(folder, content, own)["evaluator"], *scores)


@validate_arguments
@learning()
def fit_evalx(
    x: Any,
    y: Any = None,
    *,
    evaluator: NetworkChoice = None,
    recipe: Literal["default", "paper"] = "default",
    training: Training | None = None,
    **options: Unpack[RowOptions],
) -> Evaluator:
    """Train on random masks, to judge explanations whose units are these or unions of these.

    The "paper" recipe is the authors' evaluator for MNIST: half of the units hidden with zeros, no
    mask shown, their network and their 500 epochs. Its scores compare with published ones alone.
    """
    if recipe not in ("default", "paper"):
        raise unknown("recipe", str(recipe), ("default", "paper"))
    rows = open_rows(x, y, **options).reseeded(Role.EVALUATOR)
    if recipe == "paper":
        model = new_masked_model(rows, evaluator or PAPER_NETWORK, "paper")
    else:
        model = new_masked_model(rows, evaluator, "uniform")
    optimiser = PaperOptimiser if recipe == "paper" else Optimiser
    train_masked(model, rows, optimiser(model, rows, training or Training()))
    everything = torch.ones(len(rows.test), len(rows.units), dtype=torch.bool)
    full, empty = (score_on_test(model, rows, own) for own in (everything, ~everything))
    return Evaluator(model, full, empty)
