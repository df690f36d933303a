"""The model that Real-X explains, and what it predicts when only some units are a row's own.

A predictor that is trained on f(x) from masked rows learns the data's correlations: a feature that
the model never reads predicts f(x) as well as the features that it correlates with. So the
predictor is trained on f(x on the mask, z elsewhere) for random other rows z instead.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from mindx.errors import InputError
from mindx.models.frozen import FrozenModel, Model, freeze
from mindx.models.outputs import Output, OutputSpec, OutputTask, Pick, validate_logits
from mindx.models.tasks import Task, TaskName, task_of

_PROBE_ROWS, _BATCH_ROWS = 16, 256
_ERROR_DONORS, _ERROR_ROWS = 32, 256

# From rows, masks in their shape, and the rows that fill the rest, to a Task's targets.
Labeler = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Teacher:
    open_model: Callable[[], AbstractContextManager[FrozenModel]]
    task: Task

    @contextmanager
    def open_labeler(self) -> Iterator[Labeler]:
        with self.open_model() as frozen:

            def compute_targets(x: Tensor, mask: Tensor, donors: Tensor) -> Tensor:
                predictions = _predict(frozen, x.where(mask, donors))
                return _convert_predictions(predictions, frozen.spec, self.task).to(x.device)

            yield compute_targets

    def compute_model_error(
        self, x: Tensor, rows: Tensor, expand_mask: Callable[[Tensor], Tensor], donor_rows: Tensor
    ) -> float:
        """The mean of |f(x) − mean over z of f(x on the mask, z elsewhere)|, on a sample of `rows`.

        `expand_mask` gives the masks of some rows of `x`, in their shape.
        """
        generator = torch.Generator().manual_seed(0)
        sample = x[rows[torch.randperm(len(rows), generator=generator)[:_ERROR_ROWS]]]
        mask = expand_mask(sample).to(x.device)
        draws = torch.randint(len(donor_rows), (_ERROR_DONORS, len(sample)), generator=generator)
        with self.open_model() as frozen:
            mixed = [_predict(frozen, sample.where(mask, x[donor_rows[draw]])) for draw in draws]
            expected = torch.stack(mixed).mean(dim=0)
            return frozen.spec.compute_distances(_predict(frozen, sample), expected).mean().item()


def create_teacher(
    model: Model,
    output: Output | None,
    pick: Pick,
    task: TaskName | OutputTask | None,
    x: Tensor,
    train_rows: Tensor,
    device: torch.device,
) -> tuple[Teacher, Tensor]:
    """Return the teacher, and its predictions for all of `x` as targets."""
    if output is None:
        raise InputError("With a model, give `output`: 'logit', 'probability' or 'value'.")
    output_task = (
        "multiclass" if task == "classification" else None if task == "regression" else task
    )
    # A model that is already on a GPU stays there.
    open_model = partial(
        freeze,
        model,
        output,
        {0: x[:_PROBE_ROWS].float()},
        pick,
        device if device.type != "cpu" else None,
        task=output_task,
    )
    with open_model() as frozen, torch.no_grad():
        if output == "logit":
            batches = (frozen.compute_raw_output({0: b.float()}) for b in x.split(_BATCH_ROWS))
            validate_logits(batches, frozen.owner)
        predictions, spec = _predict(frozen, x).cpu(), frozen.spec
    variation = (predictions[train_rows] - predictions[train_rows[0]]).abs().max()
    if variation <= 1e-6 * predictions.abs().max():
        raise InputError("`model` predicts the same for every row, so there is nothing to explain.")
    predicted = _create_task(predictions, spec, train_rows)
    return Teacher(open_model, predicted), _convert_predictions(predictions, spec, predicted)


def _create_task(predictions: Tensor, spec: OutputSpec, train_rows: Tensor) -> Task:
    column_count = predictions.shape[1]
    if not spec.is_probability:
        if column_count > 1:
            raise InputError("Real-X explains one value for each row. Select it with `pick`.")
        return task_of(predictions[:, 0].numpy(), train_rows.numpy(), "regression")
    if spec.task == "ambiguous":
        return Task([0, 1], label_count=2)
    if spec.task in ("single", "multiclass"):
        return Task(list(range(max(2, column_count))))
    return Task([], label_count=column_count)


def _convert_predictions(predictions: Tensor, spec: OutputSpec, task: Task) -> Tensor:
    if task.is_regression:
        return (predictions - task.mean) / task.spread
    if spec.task in ("single", "ambiguous"):
        positive = predictions[:, -1:]
        return torch.cat([1 - positive, positive, predictions[:, :-1]], dim=1)
    return predictions


@torch.no_grad()
def _predict(frozen: FrozenModel, x: Tensor) -> Tensor:
    predictions = torch.cat([frozen({0: batch.float()}).float() for batch in x.split(_BATCH_ROWS)])
    frozen.spec.validate_predictions(predictions)
    return predictions
