"""Whether an explainer's choice of units tells more about the target than their values do."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mindx.errors import InputError
from mindx.mind.arguments import patient_ids, rows_of, whole_number
from mindx.models.metrics import Estimate, Floats, clustered_interval
from mindx.realx.evaluator import Evaluator
from mindx.realx.roles import Role
from mindx.realx.rows import Rows, as_rows
from mindx.realx.training import Optimiser, Training, learning, train_masked
from mindx.results import Result
from mindx.validation import validate_arguments

# In nats. Two trainings differ by about this much without any encoding.
MIN_DETECTED_GAIN, MAX_UNDETECTED_GAIN = 0.02, 0.05


@dataclass(frozen=True, repr=False)
class Encoding(Result):
    """`gain` is G in nats: what knowing the explainer adds to the values that it selects.

    It is `with_masks` less `with_shuffled_masks`, whose true value is 0.
    """

    gain: Estimate
    with_masks: float
    with_shuffled_masks: float

    @property
    def verdict(self) -> Literal["detected", "none detected", "inconclusive"]:
        """G cannot be below 0, so an estimate that clearly is shows the evaluator's own errors."""
        if self.gain.low > MIN_DETECTED_GAIN:
            return "detected"
        is_small = -MIN_DETECTED_GAIN <= self.gain.high < MAX_UNDETECTED_GAIN
        return "none detected" if is_small else "inconclusive"

    @property
    def table(self) -> pd.DataFrame:
        found = {"the masks": self.with_masks, "shuffled masks": self.with_shuffled_masks}
        return pd.Series(found, name="gain over Eval-X").to_frame()

    def findings(self) -> list[str]:
        return [f"Encoding: {self.verdict}. The choice of units adds {self.gain:.3f} nats."]


@validate_arguments
@learning()
def check_encoding(
    evaluator: Evaluator,
    x: Any,
    y: Any,
    mask: Any,
    *,
    split: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    seed: int = 0,
    training: Training | None = None,
) -> Encoding:
    """Train a model on the explainer's own masks, and see by how much it beats Eval-X.

    Give rows that the evaluator has not seen, or its own with its `split`, `patients` and `seed`.
    """
    if not isinstance(evaluator, Evaluator):
        raise InputError("`evaluator` must be a mindx.Evaluator, as fit_evalx returns.")
    model = evaluator.model
    if model.masking != "uniform":
        raise InputError("The check needs an evaluator that sees the mask: the default recipe.")
    data = as_rows(x, model.units)
    kept, count = model.units.selected(mask, len(data)), len(data)
    splits = rows_of(count, split, patients, whole_number("seed", seed, lowest=0))
    ids = patient_ids(count, patients)
    train, val, test = map(torch.from_numpy, splits)
    targets = model.task.targets(y, count)
    rows = Rows(data, targets, ids, model.units, model.task, train, val, test, seed, model.device)
    rows, shuffled = rows.reseeded(Role.ENCODING), kept.clone()
    for own in splits:
        shuffled[own] = kept[np.random.default_rng(rows.seed).permutation(own)]

    def gains(masks: Tensor) -> Floats:
        # Starting from the evaluator, it has only the encoding left to learn.
        knowing = deepcopy(model)
        optimiser = Optimiser(knowing, rows, training or Training(), share=0.25)
        train_masked(knowing, rows, optimiser, masks.__getitem__, "look for encoding")
        after, before = (
            rows.task.log_likelihood(own.scan(data, masks[test], test), targets[test])
            for own in (knowing, model)
        )
        return (after - before).double().numpy()

    real, control = gains(kept), gains(shuffled)
    if (gain := clustered_interval(real - control, ids[test.numpy()])) is None:
        raise InputError("The check needs at least two test patients.")
    return Encoding(gain, float(real.mean()), float(control.mean()))
