"""How far a frozen model's predictions move under gates, and the gradient of that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from mindx.errors import InputError
from mindx.models.gating import GatedModel
from mindx.models.inputs import Key
from mindx.models.metrics import Floats
from mindx.models.outputs import OutputSpec


@dataclass(frozen=True, eq=False)
class GatedRows:
    """One split's `rows`. No pass has more than `batch_size`, however many seeds share it."""

    model: GatedModel
    rows: Tensor
    patients: NDArray[Any]
    batch_size: int

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def spec(self) -> OutputSpec:
        return self.model.model.spec

    @property
    def is_probability(self) -> bool:
        return self.spec.is_probability

    @cached_property
    def patient_count(self) -> int:
        return len(np.unique(self.patients))

    @cached_property
    def row_weights(self) -> Floats:
        """Weights with mean 1 under which each patient counts once."""
        _, patient_indices, counts = np.unique(
            self.patients, return_inverse=True, return_counts=True
        )
        return np.asarray(len(self) / len(counts) / counts[patient_indices])

    def sample(self, max_rows: int) -> "GatedRows":
        """A fixed sample, in which no patient has a second row before every patient has one."""
        if len(self) <= max_rows:
            return self
        order = np.random.default_rng(0).permutation(len(self))
        patients = pd.Series(self.patients[order])
        turns = patients.groupby(patients).cumcount().to_numpy()
        # Within a turn the order is by patient, or those with many rows would come first.
        patient_ranks = np.random.default_rng(0).permutation(self.patient_count)
        ranks = patient_ranks[np.unique(patients, return_inverse=True)[1]]
        positions = np.sort(order[np.lexsort([ranks, turns])[:max_rows]])
        return replace(self, rows=self.rows[positions], patients=self.patients[positions])

    @property
    def has_tokens(self) -> bool:
        return self.model.embedding is not None

    def gates(self, closed: Any = ()) -> Tensor:
        """(features,), open but for the numbers in `closed`."""
        gates = torch.ones(len(self.model.names), dtype=self.model.dtype)
        gates[torch.as_tensor(closed, dtype=torch.long)] = 0
        return gates.to(self.model.model.device)

    @cached_property
    def predictions(self) -> Tensor:
        """f(x), worked out once."""
        return self.predict(None)

    def recall(self, predictions: Tensor) -> None:
        """Take f(x) from one who has worked it out for this model and these rows."""
        vars(self)["predictions"] = predictions.to(self.model.model.device)

    def get_valid_predictions(self) -> Floats:
        """All of f(x) as one flat array, without padded steps."""
        valid_mask = self.model.get_output_mask(self.rows)
        values = self.predictions.flatten() if valid_mask is None else self.predictions[valid_mask]
        return values.double().cpu().numpy()

    @cached_property
    def closed_predictions(self) -> Tensor:
        """The predictions with every gate closed."""
        rows = self.rows[:1] if self.model.closes_rows_alike else self.rows
        return self.predict(0 * self.gates(), rows).expand_as(self.predictions)

    @cached_property
    def closed_distance(self) -> float:
        """W1 with every gate closed."""
        return self.compute_mean_distance(self.closed_predictions)

    def predict(
        self, gates: Tensor | None, rows: Tensor | None = None, *, donors: Tensor | None = None
    ) -> Tensor:
        """Under gates of shape (features,). With `donors`, closed ones give those rows' values."""
        rows = self.rows if rows is None else rows
        shared_gates = None if gates is None else gates.to(self.gates())[None]

        def predict_batch(positions: Tensor) -> Tensor:
            batch_donors = None if donors is None else donors[positions]
            return self.model(rows[positions], shared_gates, batch_donors)

        return self._predict_in_batches(predict_batch, rows)

    def predict_with(
        self, predict: Callable[[Tensor], Tensor], rows: Tensor | None = None
    ) -> Tensor:
        """Call `predict` on the row indices of each batch, and join the results."""
        selected = self.rows if rows is None else rows
        return self._predict_in_batches(lambda positions: predict(selected[positions]), selected)

    def distance(self, gates: Tensor) -> float:
        """W1 under `gates`."""
        return self.compute_mean_distance(self.predict(gates))

    def compute_mean_distance(self, after: Tensor) -> float:
        """W1 from f(x) to `after`, as a mean over patients."""
        distances = self.spec.compute_distances(self.predictions, after).double().cpu().numpy()
        return float(np.mean(distances * self.row_weights))

    @torch.no_grad()
    def _predict_in_batches(
        self, predict_batch: Callable[[Tensor], Tensor], rows: Tensor
    ) -> Tensor:
        predictions = torch.empty(0)
        for positions in self.model.passes(rows, self.batch_size):
            batch = predict_batch(positions)
            # Small results kept between large batches would pin the batches' memory.
            if not len(predictions):
                predictions = batch.new_empty(len(rows), batch.shape[1])
            predictions[positions] = batch
        self.spec.validate_predictions(predictions)
        return predictions

    def distances_and_gradients(self, gates: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """For gates (seeds, features) and places (seeds, n): each row's W1 and its gradient."""
        own = gates.repeat_interleave(chosen.shape[1], dim=0)
        moved, gradients = self.differentiate(self._moved, own, chosen.flatten())
        return moved.view(chosen.shape), gradients.view(*chosen.shape, -1)

    def cell_gradients(self, key: Key, cells: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Each chosen row's W1 with `cells` as that input, and its gradient to them."""
        return self.differentiate(
            self._moved, cells, chosen, lambda rows, own: self.model.given(rows, {key: own})
        )

    def differentiate(
        self,
        measure: Callable[[Tensor, Tensor], Tensor],
        gates: Tensor,
        chosen: Tensor,
        predict: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """`measure(predictions, places)` of each chosen row, and its gradient to that row's gates.

        Every row has its own copy of the gates, so passes can be cut anywhere.
        """
        values, gradients = gates.new_empty(len(chosen)), gates.new_empty(gates.shape)
        for places in self.model.passes(self.rows[chosen], self.batch_size):
            own, part = gates.detach()[places].requires_grad_(), chosen[places]
            value = measure((predict or self.model)(self.rows[part], own), part)
            gradient = (
                torch.autograd.grad(value.sum(), own, allow_unused=True)[0]
                if value.requires_grad
                else None
            )
            if gradient is None:
                raise InputError(
                    "The model's output has no gradient to its input. Remove any detach(), "
                    "no_grad(), argmax or conversion to NumPy on the way."
                )
            values[places], gradients[places] = value.detach().to(gates.dtype), gradient
        return values, gradients

    def _moved(self, after: Tensor, part: Tensor) -> Tensor:
        return self.spec.compute_distances(self.predictions[part], after)
