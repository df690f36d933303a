"""Each network has its own first weights, batches and masks, even under one seed.

A selector exploits its predictor's errors, and an evaluator that was its twin would endorse them.
"""

from enum import IntEnum, auto
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mindx.realx.parts import MaskedModel, NetworkChoice, new_masked_model
from mindx.realx.rows import Rows
from mindx.realx.scores import Score, row_terms, score_of
from mindx.realx.training import Optimiser, Training, train_masked


class Role(IntEnum):
    PREDICTOR = auto()
    SELECTOR = auto()
    EVALUATOR = auto()
    FULL = auto()
    ENCODING = auto()
    ROAR = auto()


def train_on_masks(
    rows: Rows, kept: Tensor, network: NetworkChoice, training: Training
) -> MaskedModel:
    """A new model that sees each row under its one mask in `kept`."""
    model = new_masked_model(rows, network, "uniform")
    optimiser = Optimiser(model, rows, training, share=0.5)
    return train_masked(model, rows, optimiser, kept.__getitem__, "train").requires_grad_(False)


def train_on_everything(rows: Rows, network: NetworkChoice, training: Training) -> MaskedModel:
    everything = torch.ones(1, dtype=torch.bool).expand(len(rows.x), len(rows.units))
    return train_on_masks(rows.reseeded(Role.FULL), everything, network, training)


class Unmasked(nn.Module):
    """A masked model as a plain one, of logits or a value."""

    returns_logits = True

    def __init__(self, model: MaskedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.model(x, x.new_ones(len(x), len(self.model.units)))
        return self.model.task.predictions(outputs) if self.model.task.is_regression else outputs


def score_on_test(model: MaskedModel, rows: Rows, kept: Tensor) -> Score:
    terms = row_terms(rows.task, model.scan(rows.x, kept, rows.test), rows.targets[rows.test])
    return score_of(terms, kept, rows.patients[rows.test.numpy()])


def score_masks(
    model: MaskedModel, x: Tensor, targets: Tensor, patients: NDArray[Any], kept: Tensor
) -> Score:
    return score_of(row_terms(model.task, model.scan(x, kept), targets), kept, patients)
