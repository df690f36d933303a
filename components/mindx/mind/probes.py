"""The values that a sweep gives to features: observed ones for numbers, and absence for tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mindx.mind.gated import GatedRows
from mindx.models.gating import GatedModel
from mindx.models.inputs import Inputs, rows_per_scan
from mindx.models.metrics import Floats
from mindx.models.tokens import MASK

MAX_EXHAUSTIVE_PROBES = 16
_PROBES_BY_RANK, _PROBES_BY_RANGE = 10, 6
# Stands for the mean embedding, where a model has no padding token.
_MEAN_TOKEN = -1


@dataclass(frozen=True, eq=False)
class Probe:
    """Gives closed numeric features the values of row `donor`, and closed tokens the id `token`."""

    gates: Tensor
    donor: int | None
    token: int | None

    def __call__(self, model: GatedModel, rows: Tensor) -> Tensor:
        gates, token_key = self.gates.to(model.model.device, model.dtype)[None], model.token_key
        cells: Inputs = {}
        if self.donor is not None:
            cells = model.transformed(rows, gates, rows.new_tensor([self.donor]))
            cells = {key: values for key, values in cells.items() if key != token_key}
        if token_key is None or self.token is None:
            return model.given(rows, cells)
        if self.token == _MEAN_TOKEN:
            return model.given(rows, cells | {token_key: model.transformed(rows, gates)[token_key]})
        is_replaced = model.spread(token_key, rows, gates)[..., 0] == 0
        ids = model.read_input(token_key, rows)
        overrides = {token_key: ids.masked_fill(is_replaced, self.token)}
        if model.used is not None and self.token == model.padding_token:
            overrides[MASK] = model.read_input(MASK, rows).masked_fill(is_replaced, 0)
        return model.given(rows, cells, overrides)


@dataclass(frozen=True, eq=False)
class ProbeSet:
    """`positions` are the rows that a probe can change. A constant feature has no `probes`."""

    probes: list[Probe]
    positions: Tensor


def select_probes(split: GatedRows, indices: Sequence[int]) -> ProbeSet:
    """Select the probes for the features at `indices`, which are changed together."""
    token_indices = sorted(split.model.token_gate_indices.intersection(indices))
    numeric_indices = sorted(set(indices).difference(token_indices))
    donors = _select_donors(split, numeric_indices) if numeric_indices else []
    tokens, positions = list[int](), torch.arange(len(split))
    if token_indices:
        tokens, token_positions = _select_tokens(split, token_indices)
        positions = positions if donors else token_positions
    pairs = zip(cycle(donors or [None]), cycle(tokens or [None]))
    gates, count = split.gates(indices), max(len(donors), len(tokens))
    return ProbeSet([Probe(gates, *pair) for pair in islice(pairs, count)], positions)


def _select_donors(split: GatedRows, indices: Sequence[int]) -> list[int]:
    """Rows whose values span those observed. For a scalar, peak, trough and mean coincide."""
    fingerprints, means, peaks, troughs = _summarize_rows(split, indices).T
    distinct = np.unique(fingerprints, return_index=True)[1]
    if len(distinct) > MAX_EXHAUSTIVE_PROBES:
        distinct = distinct[np.argsort(means[distinct], kind="stable")]
        by_rank = np.linspace(0, len(distinct) - 1, _PROBES_BY_RANK).round().astype(int)
        grid = np.linspace(means.min(), means.max(), _PROBES_BY_RANGE + 2)[1:-1]
        by_range = np.abs(means[distinct] - grid[:, None]).argmin(axis=1)
        extremes = peaks[distinct].argmax(), troughs[distinct].argmin()
        distinct = distinct[np.unique([*by_rank, *by_range, *extremes])]
    return split.rows[distinct].tolist() if len(distinct) > 1 else []


@torch.no_grad()
def _summarize_rows(split: GatedRows, indices: Sequence[int]) -> Floats:
    """(rows, 4): a fingerprint of the features' values, and their mean, peak and trough.

    Whole features are standardized, so that a rare flag is the peak of a group of any unit.
    """
    model, gates = split.model, split.gates(indices)[None]
    keys = [key for key in model.features.cells if key != model.token_key]
    scan_size = min(rows_per_scan(model.inputs[key]) for key in keys)
    summaries = []
    # Other transforms may call an encoder, which must not get more rows than the model does.
    for rows in split.rows.split(scan_size if model.gates_whole_features else split.batch_size):
        if model.gates_whole_features:
            deviations = [model.compute_z_scores(key, rows, indices) for key in keys]
        else:
            closed = model.transformed(rows, gates)
            deviations = [(model.cells(key, rows) - closed[key]).flatten(1) for key in keys]
        values = torch.cat(deviations, dim=1).double()
        weights = torch.arange(1, values.shape[1] + 1).to(values).sin() + 2
        statistics = (values * weights).sum(1), values.mean(1), values.amax(1), values.amin(1)
        summaries.append(torch.stack(statistics, dim=1).cpu())
    return torch.cat(summaries).numpy()


def _select_tokens(split: GatedRows, indices: Sequence[int]) -> tuple[list[int], Tensor]:
    """The replacement ids, and the rows that have any of the tokens.

    Tokens are deleted, unless every row has equally many, as it has levels of one category.
    Several tokens also replace each other. No other token is a probe, as it has its own effect.
    """
    model, gates, key = split.model, split.gates(indices)[None], split.model.token_key
    assert key is not None
    counts, members = [], []
    for rows in split.rows.split(rows_per_scan(model.inputs[key])):
        is_member = model.spread(key, rows, gates)[..., 0] == 0
        counts.append(is_member.flatten(1).sum(dim=1).cpu())
        members.append(model.read_input(key, rows)[is_member].cpu())
    row_counts = torch.cat(counts)
    ids, frequencies = torch.cat(members).unique(return_counts=True)
    commonest: NDArray[np.int64] = ids[frequencies.argsort(descending=True, stable=True)].numpy()
    tokens = commonest[:MAX_EXHAUSTIVE_PROBES].tolist() if len(ids) > 1 else []
    if row_counts.min() < row_counts.max():
        tokens.insert(0, _MEAN_TOKEN if model.padding_token is None else model.padding_token)
    return tokens, row_counts.nonzero()[:, 0]
