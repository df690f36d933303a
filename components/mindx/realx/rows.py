"""A user's rows and targets, checked and split: where Real-X and Eval-X start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from mindx.errors import InputError, unknown
from mindx.mind.arguments import patient_ids, rows_of, whole_number
from mindx.models.features import is_image_like, validate_column_names
from mindx.models.frozen import Model, resolve_device
from mindx.models.inputs import as_inputs, check_finite, rows_per_scan
from mindx.models.outputs import Output, OutputTask, Pick
from mindx.models.tasks import Task, TaskName, as_label_matrix, as_labels, task_of
from mindx.realx.teacher import Teacher, create_teacher
from mindx.realx.units import Layout, UnitKind, Units, find_units

PASS_CELLS = 1 << 20


class RowOptions(TypedDict, total=False):
    """What Real-X and Eval-X take besides their own arguments. See docs/realx.md."""

    model: Model | None
    output: Output | None
    pick: Pick
    task: TaskName | OutputTask | None
    layout: Layout | None
    units: UnitKind | ArrayLike | None
    size: int | None
    feature_names: Sequence[str] | None
    groups: Mapping[str, Sequence[str]] | None
    split: ArrayLike | None
    patients: ArrayLike | None
    seed: int
    device: torch.device | str | None


@dataclass(frozen=True, eq=False)
class Rows:
    """`train`, `val` and `test` are row numbers. `x` stays as it was given, perhaps mapped.

    `teacher` is the model that is explained, if the targets are its predictions.
    """

    x: Tensor
    targets: Tensor
    patients: NDArray[Any]
    units: Units
    task: Task
    train: Tensor
    val: Tensor
    test: Tensor
    seed: int
    device: torch.device
    teacher: Teacher | None = None

    @property
    def split(self) -> NDArray[np.str_]:
        names = np.full(len(self.x), "train")
        names[self.val.numpy()], names[self.test.numpy()] = "val", "test"
        return names

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        x = self.x.index_select(0, rows.to(self.x.device)).to(self.device, torch.float32)
        return x, self.targets[rows].to(self.device)

    def shuffled(self, size: int) -> Iterator[Tensor]:
        """Batches of training rows, epoch after epoch."""
        while True:
            order = self.train[torch.randperm(len(self.train))]
            yield from order.tensor_split(max(1, len(order) // size))

    def reseeded(self, *role: int) -> "Rows":
        """With a seed that no other role shares."""
        return replace(self, seed=int(np.random.default_rng([self.seed, *role]).integers(2**62)))

    @cached_property
    def scaling(self) -> tuple[Tensor, Tensor]:
        """Each feature's mean and standard deviation over training rows, shaped for a row."""
        over = [axis for axis in range(self.x.ndim) if axis != self.units.feature_axis]
        sums = torch.zeros((), dtype=torch.float64, device=self.device)
        for rows in self.train.split(rows_per_scan(self.x)):
            x = self.batch(rows)[0].double()
            powers = [own.mean(over, keepdim=True)[0] for own in (x, x.square())]
            sums = sums + torch.stack(powers) * len(rows)
        mean, square = (sums / len(self.train)).cpu()
        spread = (square - mean.square()).clamp(min=0).sqrt()
        return mean.float(), spread.where(spread > 1e-6 * mean.abs(), 1).float()


def as_rows(x: Any, units: Units | None = None) -> Tensor:
    """With `units`, the rows must be like those of a fit."""
    if isinstance(x, Mapping | tuple):
        raise InputError("x must be one array. Join several inputs along their last axis.")
    columns = list(map(str, getattr(x, "columns", ())))
    pairs = zip(columns, units.feature_names if units else (), strict=False)
    if units and any(column != name and column in units.feature_names for column, name in pairs):
        raise InputError("The columns of x are in another order than they were in the fit.")
    rows = as_inputs(x)[0]
    if units and rows.shape[1:] != units.number.shape:
        raise InputError(
            f"Each row of x has shape {tuple(rows.shape[1:])}, but the fit had "
            f"{tuple(units.number.shape)}. One row alone needs a first axis of 1."
        )
    check_finite(rows, "x", columns or None)
    return rows


def rows_per_pass(units: Units) -> int:
    return min(4096, max(8, PASS_CELLS // units.number.numel()))


def open_rows(
    x: Any,
    y: Any,
    *,
    model: Model | None = None,
    output: Output | None = None,
    pick: Pick = None,
    task: TaskName | OutputTask | None = None,
    layout: Layout | None = None,
    units: UnitKind | ArrayLike | None = None,
    size: int | None = None,
    feature_names: Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    split: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    seed: int = 0,
    device: torch.device | str | None = None,
) -> Rows:
    if (y is None) == (model is None):
        raise InputError("Give either the labels y, or a model and its output.")
    if model is None and (output is not None or pick is not None):
        raise InputError("`output` and `pick` describe `model`. Omit them when you give y.")
    if task not in (None, *(task_names := (*get_args(TaskName), *get_args(OutputTask)))):
        raise unknown("task", str(task), task_names)
    data, columns = as_rows(x), getattr(x, "columns", None)
    if layout is None and feature_names is None and data.ndim == 3 and is_image_like(data):
        raise InputError(
            f"x has shape {tuple(data.shape)}, which may be images. Add a channel axis, as in "
            "x[:, None], or set `layout` to 'series'."
        )
    names = columns if feature_names is None else feature_names
    found = find_units(tuple(data.shape[1:]), layout, units, size, names, groups)
    validate_column_names(columns, found.feature_names)
    splits = rows_of(len(data), split, patients, whole_number("seed", seed, lowest=0))
    train, val, test = map(torch.from_numpy, splits)
    target_device, teacher = resolve_device(data.device if device is None else device), None
    if model is not None:
        teacher, targets = create_teacher(model, output, pick, task, data, train, target_device)
        predicted = teacher.task
    elif task in ("multilabel", "per_step", "survival"):
        targets = as_label_matrix(y, len(data))
        predicted = Task([], label_count=targets.shape[1])
    else:
        name: Any = "classification" if task == "multiclass" else task
        predicted = task_of(as_labels(y, len(data)), splits[0], name)
        targets = predicted.targets(y, len(data))
    ids = patient_ids(len(data), patients)
    return Rows(
        data, targets, ids, found, predicted, train, val, test, seed, target_device, teacher
    )
