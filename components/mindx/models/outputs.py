"""What a model's output columns mean, and how a change in them is measured."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from mindx.errors import InputError

Output = Literal["logit", "probability", "value"]
OutputTask = Literal["multiclass", "multilabel", "per_step", "survival"]
Pick = int | str | Callable[[Any], Any] | None

# Log-odds are clipped at ±9.21, so a change between two negligible risks does not count.
MIN_PROBABILITY = 1e-4
_SUM_TOLERANCE = 0.02
_TASK_BY_PROBLEM_TYPE: dict[str | None, OutputTask] = {
    "single_label_classification": "multiclass",
    "multi_label_classification": "multilabel",
}
_TASK_HINT = (
    "Set `task` to 'multiclass' if the columns are exclusive classes, or to 'multilabel', "
    "'per_step' or 'survival' if each is a separate output; or select one column with `pick`."
)


@dataclass(frozen=True)
class OutputSpec:
    """Converts raw outputs to predictions of shape (rows, columns): probabilities or values.

    `task` is "single" for one column. It is "ambiguous" for two logits that may be classes or
    labels; the predictions are then both labels' probabilities followed by that of class 1.
    """

    output: Output
    task: OutputTask | Literal["single", "ambiguous"]

    @property
    def is_probability(self) -> bool:
        return self.output != "value"

    def convert_output(self, raw_output: Tensor) -> Tensor:
        if self.output != "logit":
            return raw_output
        if self.task == "multiclass":
            return raw_output.softmax(dim=1)
        if self.task == "ambiguous":
            raw_output = torch.cat([raw_output, raw_output.diff(dim=1)], dim=1)
        return raw_output.sigmoid()

    def validate_predictions(self, predictions: Tensor) -> None:
        if not predictions.isfinite().all():
            raise InputError("The model gives NaN or infinity for some rows.")
        if self.output != "probability":
            return
        if not _is_in_unit_interval(predictions):
            raise InputError(
                "`output` is 'probability', but the model gives numbers outside [0, 1]. "
                "Use output='logit' or output='value'."
            )
        if self.task == "multiclass" and not _sums_to_one(predictions):
            raise InputError(f"The model's probabilities do not sum to 1 in each row. {_TASK_HINT}")

    def compute_changes(self, before: Tensor, after: Tensor) -> Tensor:
        """(rows, outputs): absolute changes. Classes are one output, with the total variation."""
        difference = after - before
        # Unlike abs(), this has a nonzero gradient where the difference is exactly 0.
        changes = torch.where(difference < 0, -difference, difference)
        return changes.sum(dim=1, keepdim=True) / 2 if self.task == "multiclass" else changes

    def compute_distances(self, before: Tensor, after: Tensor) -> Tensor:
        """Each row's W1. It is the largest over the outputs, so a bound on it holds for each."""
        return self.compute_changes(before, after).amax(dim=1)

    def compute_effects(self, before: Tensor, after: Tensor) -> Tensor:
        """Each row's largest change in any column's log-odds, or in its value."""
        before, after = before.double(), after.double()
        if self.is_probability:
            before, after = before.logit(MIN_PROBABILITY), after.logit(MIN_PROBABILITY)
        return (after - before).abs().amax(dim=1)

    def resolve_threshold(self, threshold: float | None, column_count: int) -> float | None:
        if self.task == "multiclass" and column_count > 2:
            if threshold is not None:
                raise InputError(
                    "With several classes the likeliest is the decision. Remove `threshold`."
                )
            return None
        if not self.is_probability:
            return threshold
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"`threshold` is a probability between 0 and 1; got {threshold!r}.")
        return threshold or 0.5

    def find_flips(self, before: Tensor, after: Tensor, threshold: float | None) -> Tensor | None:
        """Whether any of each row's decisions changes. None if there are no decisions."""
        if self.task == "multiclass" and before.shape[1] > 2:
            return before.argmax(dim=1) != after.argmax(dim=1)
        if threshold is None:
            return None
        flips = (before >= threshold) != (after >= threshold)
        return flips[:, -1] if self.task == "multiclass" else flips.any(dim=1)

    def select_columns(
        self, predictions: Tensor, row_indices: Tensor, valid_mask: Tensor | None
    ) -> Tensor:
        """(rows, 1): the column to differentiate in each row.

        That is the predicted class. Separate outputs are distributed evenly over the rows.
        """
        if self.task in ("single", "multiclass"):
            return predictions.argmax(dim=1, keepdim=True)
        valid_counts = (torch.ones_like(predictions) if valid_mask is None else valid_mask).cumsum(
            1
        )
        fractions = (row_indices.double() * (math.sqrt(5) - 1) / 2 % 1).to(predictions.device)
        is_reached = valid_counts > fractions[:, None] * valid_counts[:, -1:]
        return is_reached.int().argmax(dim=1, keepdim=True)


def extract_columns(
    returned: Any, row_count: int, output: Output, pick: Pick, valid_mask: Tensor | None = None
) -> Tensor:
    """The raw output as (rows, columns), with 0 wherever `valid_mask` marks a padded step."""
    tensor = columns = _pick_tensor(returned, pick, output)
    if tensor.ndim < 2:  # After squeeze(), one row's columns are on the first axis.
        columns = tensor.reshape(1, -1) if row_count == 1 else tensor.reshape(-1, 1)
    elif tensor.ndim > 2 and math.prod(tensor.shape[1:]) == max(tensor.shape[1:]):
        columns = tensor.flatten(1)
    if columns.ndim > 2 or len(columns) != row_count:
        raise InputError(
            f"The model returns shape {tuple(tensor.shape)} for {row_count} rows, not "
            f"({row_count},) or ({row_count}, outputs). Use `pick` to select the predictions."
        )
    columns = columns.to(torch.promote_types(columns.dtype, torch.float32))
    if valid_mask is None:
        return columns
    # A packed sequence comes back only as long as the longest row of its batch.
    missing_count = valid_mask.shape[1] - columns.shape[1]
    if missing_count < 0 or valid_mask[:, columns.shape[1] :].any():
        raise InputError(
            f"`task` is 'per_step', but the model returns {columns.shape[1]} columns for inputs "
            f"padded to {valid_mask.shape[1]} steps."
        )
    padded = torch.nn.functional.pad(columns, (0, missing_count))
    return padded.where(valid_mask.to(padded.device), 0)


def resolve_output_spec(
    raw_output: Tensor, output: Output, task: OutputTask | None, model: object, labels: Any = None
) -> OutputSpec:
    """Decide what the columns are from `task`, the model's config, the output or `labels`."""
    row_count, column_count = raw_output.shape
    if output == "value" and column_count > 1 and task not in ("per_step", "survival"):
        raise InputError(
            f"The model returns shape {(row_count, column_count)} for {row_count} rows, not "
            f"({row_count},). Select one value with `pick`, or set `task` to 'per_step' or "
            "'survival' if all columns have the same unit."
        )
    if column_count == 1:
        return OutputSpec(output, "single")
    is_normalized = _sums_to_one(raw_output)
    if output == "logit":
        is_normalized = bool(raw_output.logsumexp(dim=1).abs().max() < 1e-4)
    task = task or _get_configured_task(model) or ("multiclass" if is_normalized else None)
    task = task or _infer_task(labels, column_count)
    if task:
        return OutputSpec(output, task)
    if column_count == 2:
        return OutputSpec(output, "ambiguous" if output == "logit" else "multilabel")
    detail = " that do not sum to 1" if output == "probability" else ""
    raise InputError(f"The model returns {column_count} columns{detail}. {_TASK_HINT}")


def validate_logits(raw_batches: Iterable[Tensor], model: object) -> None:
    """Refuse supposed logits that all lie in [0, 1]. The first other value ends the scan."""
    if getattr(model, "returns_logits", False) or _get_configured_task(model):
        return
    extremes = set[float]()
    for batch in raw_batches:
        if not _is_in_unit_interval(batch):
            return
        extremes.update(torch.stack(batch.aminmax()).tolist())
    if len(extremes) > 1:
        raise InputError(
            "`output` is 'logit', but every output lies in [0, 1]. Use output='probability'. "
            "If they are logits, set `returns_logits = True` on the model."
        )


def _get_configured_task(model: object) -> OutputTask | None:
    """A transformers classifier records its task in its config."""
    return _TASK_BY_PROBLEM_TYPE.get(getattr(getattr(model, "config", None), "problem_type", None))


def _infer_task(labels: Any, column_count: int) -> OutputTask | None:
    """Binary or one-hot labels are compatible with either reading, so they decide nothing."""
    labels = np.asarray(labels)
    if labels.dtype.kind not in "biuf":
        return None
    if labels.shape[1:] == (column_count,):
        return None if (labels.sum(axis=1) == 1).all() else "multilabel"
    classes = np.unique(labels)
    are_indices = len(classes) > 2 and np.isin(classes, range(column_count)).all()
    return "multiclass" if are_indices and classes[-1] == column_count - 1 else None


def _is_in_unit_interval(tensor: Tensor) -> bool:
    return bool(((tensor >= 0) & (tensor <= 1)).all())


def _sums_to_one(probabilities: Tensor) -> bool:
    return bool((probabilities.sum(dim=1) - 1).abs().max() <= _SUM_TOLERANCE)


def _pick_tensor(returned: Any, pick: Pick, output: Output) -> Tensor:
    if pick is None and output == "logit":
        returned = getattr(returned, "logits", returned)
    elif callable(pick):
        returned = pick(returned)
    elif pick is not None:
        try:
            if isinstance(pick, str) and not isinstance(returned, Mapping):
                returned = getattr(returned, pick)
            else:
                returned = returned[(slice(None), pick) if torch.is_tensor(returned) else pick]
        except (LookupError, AttributeError, TypeError):
            raise InputError(
                f"`pick` is {pick!r}, but the model returns {_describe_output(returned)}."
            ) from None
    if not isinstance(returned, Tensor):
        raise InputError(
            f"The model returns {_describe_output(returned)}, not a tensor. "
            "Set `pick` to the key, the position or a function that gives the prediction."
        )
    return returned


def _describe_output(returned: Any) -> str:
    if isinstance(returned, Tensor):
        return f"shape {tuple(returned.shape)}"
    keys = f" of {', '.join(map(str, returned))}" if isinstance(returned, Mapping) else ""
    return f"a {type(returned).__name__}{keys}"
