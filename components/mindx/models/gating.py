"""A frozen model behind gates: T(x) = centre + gate × (x − centre), for each feature's cells."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor, nn

from mindx.errors import InputError
from mindx.models.discrete_gates import interpolate_outputs
from mindx.models.features import Features, check_count
from mindx.models.frozen import FrozenModel
from mindx.models.inputs import Inputs, Key, rows_per_scan
from mindx.models.padding import carry_forward
from mindx.models.vocabulary import embedding_as, tied_embeddings
from mindx.words import listed


class Transform:
    """What the gates act on: here each feature as a whole. mind/transforms.py has the others.

    Under any of them, open gates give `x` and closed gates give `closed`.
    """

    name: ClassVar[str] = "gates"
    # What each feature is split into, if it is.
    parts: Sequence[str] = ()
    # Whether the last part, or else the last gate, is what a basis or a code leaves out.
    has_rest: ClassVar[bool] = False

    def gate_names(self, model: "GatedModel") -> list[str]:
        return model.features.names

    def apply(
        self, model: "GatedModel", key: Key, rows: Tensor, x: Tensor, closed: Tensor, gates: Tensor
    ) -> Tensor:
        # lerp is exact at both ends, so an open gate, and with it padding, keeps every bit.
        return torch.lerp(closed, x, model.spread(key, rows, gates))


@dataclass(frozen=True, eq=False)
class GatedModel:
    """Rows are read from `inputs` only as they are needed. `real` is False on padding.

    A gated input's cells are its numbers, or for tokens their embeddings. Past a row's entry in
    `used`, a text model reads nothing. `output_mask` is False on a per-step model's padded steps.
    The gates at `discrete_indices` belong to features that have no gradient.
    """

    model: FrozenModel
    inputs: Inputs
    features: Features
    real: Tensor | None
    embedding: nn.Embedding | None
    training_rows: Tensor
    transform: Transform
    used: Tensor | None
    output_mask: Tensor | None
    padding_token: int | None
    discrete_indices: tuple[int, ...] = ()

    @property
    def dtype(self) -> torch.dtype:
        return torch.promote_types(self.model.dtype, torch.float32)

    @property
    def closes_rows_alike(self) -> bool:
        """Whether nothing of a row is left when every gate is closed."""
        passes_through = len(self.inputs) > len(self.features.cells)
        return not passes_through and self.real is None and self.embedding is None

    @property
    def gates_whole_features(self) -> bool:
        """Whether each gate is one feature, and not a trend, a period or a code's coordinate."""
        return type(self.transform).apply is Transform.apply

    @property
    def token_key(self) -> Key | None:
        return next(filter(self._is_tokens, self.features.cells), None)

    @cached_property
    def token_gate_indices(self) -> set[int]:
        if self.token_key is None:
            return set()
        return set(self.features.cells[self.token_key].feature.tolist()) - {-1}

    @cached_property
    def names(self) -> list[str]:
        """Of the gates."""
        check_count(len(names := self.transform.gate_names(self)))
        return names

    @cached_property
    def most_features_in_a_row(self) -> int:
        sizes = (
            self.inputs[key][0].numel() if own.is_tokens else own.feature.numel()
            for key, own in self.features.cells.items()
        )
        return min(sum(sizes), len(self.names))

    @cached_property
    def centres(self) -> Inputs:
        """Each gated input's mean over the real steps of the training rows."""
        return {key: self._centre(key).to(self.dtype) for key in self.features.cells}

    def require_gradients(self, purpose: str) -> None:
        if self.discrete_indices:
            names = listed(self.names[index] for index in self.discrete_indices)
            raise InputError(f"{purpose} needs gradients, and the model has none to {names}.")

    def only_key(self, purpose: str) -> Key:
        key, *others = self.features.cells
        if others or self.real is not None or self.embedding:
            raise InputError(f"{purpose} needs one gated input of numbers, with no padding.")
        return key

    def __call__(
        self, rows: Tensor, gates: Tensor | None = None, donors: Tensor | None = None
    ) -> Tensor:
        """Predictions under `gates` (1 or rows, gates).

        With `donors`, a closed gate gives that other row's values in place of the centre.
        """
        if gates is None:
            return self.given(rows, {})

        def compute_output(gate_values: Tensor) -> Tensor:
            return self.compute_raw_output(rows, self.transformed(rows, gate_values, donors))

        if not self.discrete_indices:
            return self.model.spec.convert_output(compute_output(gates))
        raw_output = interpolate_outputs(compute_output, gates, self.discrete_indices)
        return self.model.spec.convert_output(raw_output)

    def transformed(self, rows: Tensor, gates: Tensor, donors: Tensor | None = None) -> Inputs:
        return {
            key: self.transform.apply(
                self, key, rows, self.cells(key, rows), self.closed(key, donors), gates
            )
            for key in self.features.cells
        }

    def given(self, rows: Tensor, cells: Inputs, overrides: Inputs | None = None) -> Tensor:
        """Predictions with `cells` in place of the gated inputs, and `overrides` of any input."""
        return self.model.spec.convert_output(self.compute_raw_output(rows, cells, overrides))

    def compute_raw_output(
        self, rows: Tensor, cells: Inputs, overrides: Inputs | None = None
    ) -> Tensor:
        replaced = {key: values for key, values in cells.items() if not self._is_tokens(key)}
        embedded = [key for key in cells if key not in replaced]
        replaced |= overrides or {}
        batch = {k: replaced[k] if k in replaced else self.read_input(k, rows) for k in self.inputs}
        tokens = [(batch[key], cells[key]) for key in embedded]
        if self.used is not None:
            width = int(self.used[rows.cpu()].max())
            batch = {key: values[:, :width].long() for key, values in batch.items()}
        with embedding_as(self._embeddings, *tokens[0]) if tokens else nullcontext():
            return self.model.compute_raw_output(batch, self.get_output_mask(rows))

    def get_output_mask(self, rows: Tensor) -> Tensor | None:
        if self.output_mask is None:
            return None
        return self.output_mask[rows.cpu()].to(self.model.device)

    def passes(self, rows: Tensor, size: int) -> tuple[Tensor, ...]:
        """Places in `rows`, at most `size` at a time. Texts of like length go together."""
        order = (
            torch.arange(len(rows)) if self.used is None else self.used[rows].argsort(stable=True)
        )
        return tuple(order.split(size))

    def cells(self, key: Key, rows: Tensor) -> Tensor:
        values = self.read_input(key, rows)
        if self._is_tokens(key) and self.embedding:
            return self.embedding.forward(values).to(self.dtype)
        return values

    def spread(self, key: Key, rows: Tensor, gates: Tensor) -> Tensor:
        """From one gate a feature to one a cell, or a shape that broadcasts so. Padding gets 1."""
        cells = self.features.cells[key]
        feature = cells.feature.to(gates.device)
        if cells.is_tokens:
            own = feature[self.read_input(key, rows)].clamp(min=0)
            opening = gates.expand(len(rows), -1).gather(1, own.flatten(1)).view(*own.shape, 1)
        else:
            opening = gates.index_select(1, feature.flatten()).view(len(gates), *feature.shape)
        real = self.get_valid_mask(key, rows)
        return opening if real is None else opening.where(real, 1)

    def closed(self, key: Key, donors: Tensor | None) -> Tensor:
        if donors is None:
            return self.centres[key]
        values, valid_mask = self.cells(key, donors), self.get_valid_mask(key, donors)
        if valid_mask is None:
            return values
        if not self._is_tokens(key):
            axis = self.features.cells[key].step_axis(values.ndim)
            values, valid_mask = carry_forward(values, valid_mask, axis or 1)
        return values.where(valid_mask, self.centres[key])

    def gather(self, key: Key, rows: Tensor, cells: Tensor) -> Tensor:
        """(features,): the sum of each feature's real cells. It is `spread`, transposed."""
        gates = cells.new_ones(1, len(self.features.names), requires_grad=True)
        return torch.autograd.grad((self.spread(key, rows, gates) * cells).sum(), gates)[0][0]

    def counts_in(self, rows: Tensor) -> Tensor:
        """(rows, features): how often each token stands in each row, and 1 for other features."""
        counts = torch.zeros(len(rows), len(self.names), dtype=self.dtype, device=self.model.device)
        for key, cells in self.features.cells.items():
            feature = cells.feature.to(counts.device)
            if (real := self.get_valid_mask(key, rows)) is not None and cells.is_tokens:
                own = feature[self.read_input(key, rows)].clamp(min=0).flatten(1)
                counts.scatter_add_(1, own, real.flatten(1).to(counts))
            else:
                counts[:, feature.flatten()] = 1
        return counts

    def compute_z_scores(self, key: Key, rows: Tensor, indices: Sequence[int]) -> Tensor:
        """(rows, elements): the z-scores of the numeric features at `indices`; 0 on padding."""
        feature = self.features.cells[key].feature
        is_selected = torch.isin(feature, torch.tensor(indices)).expand(self.inputs[key].shape[1:])
        values = (self.cells(key, rows) - self.centres[key]) / self._scales[key]
        if (valid_mask := self.get_valid_mask(key, rows)) is not None:
            values = values.where(valid_mask, 0)
        return values.flatten(1)[:, is_selected.flatten().to(values.device)]

    def keep_padding(self, key: Key, rows: Tensor, cells: Tensor) -> Tensor:
        real = self.get_valid_mask(key, rows)
        return cells if real is None else cells.where(real, self.cells(key, rows))

    @cached_property
    def _scales(self) -> Inputs:
        """Each numeric input's standard deviations over the training rows, or 1 where that is 0."""
        scales = {}
        for key in self.features.cells.keys() - {self.token_key}:
            deviation = self._average(key, squared=True).sqrt().to(self.dtype)
            scales[key] = deviation.where(deviation > 1e-6 * self.centres[key].abs(), 1)
        return scales

    @cached_property
    def _embeddings(self) -> list[nn.Embedding]:
        return tied_embeddings(self.model.model, self.embedding) if self.embedding else []

    def _is_tokens(self, key: Key) -> bool:
        return self.features.cells[key].is_tokens

    def read_input(self, key: Key, rows: Tensor) -> Tensor:
        source, cells = self.inputs[key], self.features.cells.get(key)
        dtype = (torch.long if cells.is_tokens else self.dtype) if cells else None
        return source.index_select(0, rows.to(source.device)).to(self.model.device, dtype)

    def get_valid_mask(self, key: Key, rows: Tensor) -> Tensor | None:
        """It broadcasts over those rows' cells. None if nothing can be padding."""
        cells, ndim, real = self.features.cells[key], self.inputs[key].ndim, None
        if self.real is not None and (step_axis := cells.step_axis(ndim)):
            shape = [-1 if axis == step_axis else 1 for axis in range(1, ndim)]
            real = self.real[rows.cpu()].view(len(rows), *shape).to(self.model.device)
        if cells.is_tokens:
            is_token = cells.feature.to(self.model.device)[self.read_input(key, rows)] >= 0
            return (is_token if real is None else is_token & real)[..., None]
        return real

    def _centre(self, key: Key) -> Tensor:
        if self._is_tokens(key) and self.embedding:
            return self._mean_embedding(key, self.embedding)
        return self._average(key, squared=False)

    def _average(self, key: Key, *, squared: bool) -> Tensor:
        """Each channel's mean over the training rows, or if `squared` its variance."""
        source, cells = self.inputs[key], self.features.cells[key]
        over = [axis for axis in range(source.ndim) if axis not in cells.axes]
        total = count = torch.zeros((), dtype=torch.float64, device=self.model.device)
        for rows in self.training_rows.split(rows_per_scan(source)):
            values, real = self.cells(key, rows), self.get_valid_mask(key, rows)
            if squared:
                values = (values - self.centres[key]).square()
            weights = values.new_ones(()) if real is None else real.to(values.dtype)
            total = total + (values * weights).sum(over, keepdim=True, dtype=torch.float64)
            count = count + weights.expand_as(values).sum(over, keepdim=True)
        return total / count.clamp(min=1)

    def _mean_embedding(self, key: Key, embedding: nn.Embedding) -> Tensor:
        size, source = embedding.num_embeddings, self.inputs[key]
        counts = torch.zeros(size, dtype=torch.float64, device=self.model.device)
        for rows in self.training_rows.split(rows_per_scan(source)):
            is_real = self.get_valid_mask(key, rows)[..., 0]  # type: ignore[index]
            counts += self.read_input(key, rows)[is_real].bincount(minlength=size)
        seen = counts.nonzero()[:, 0]
        mean = counts[seen] @ embedding.forward(seen).double() / counts.sum().clamp(min=1)
        return mean.view(*[1] * source.ndim, -1)
