"""Finds the other features that predict a feature linearly: one-hot columns, copies and proxies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from mindx.mind.gated import GatedRows
from mindx.models.inputs import Key, rows_per_scan
from mindx.models.metrics import Floats
from mindx.words import listed

MIN_DETERMINED_R2, MIN_PROXY_R2 = 0.99, 0.25
_MAX_PREDICTORS, _MAX_TABLE_ELEMENTS = 1024, 1 << 25
# With fewer patients for each predictor, noise alone would fit, or would spoil the held-out fit.
_PATIENTS_PER_PREDICTOR, _PATIENTS_PER_HELD_OUT_PREDICTOR = 3, 10
_RIDGE = 1e-6

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Proxies:
    """`features` predict the feature of a rule with the coefficient of determination `r2`.

    If `is_determined`, changing the feature alone gives rows that no patient has.
    """

    features: list[str]
    r2: float
    is_determined: bool

    def describe(self, feature: str) -> str:
        names = listed(self.features)
        if self.is_determined:
            return (
                f"{feature} follows from {names} (R² {self.r2:.2f}), so it cannot be tested alone. "
                "Put them in one of `groups`, and name the group."
            )
        return (
            f"It can be predicted from {names} (out-of-sample R² {self.r2:.2f}), a possible proxy."
        )


class ProxyFinder:
    """Holds one column for each channel's mean over steps, and one for each token's presence.

    A linear identity between channels, such as a one-hot encoding, also holds for their means.
    Pixels are left out, since neighbours always predict each other.
    """

    def __init__(self, split: GatedRows, feature_indices: Sequence[int]) -> None:
        self._model = model = split.model
        cells = model.features.cells if model.gates_whole_features else {}
        self._keys = [key for key, entry in cells.items() if len(entry.axes) == 1]
        self._tokens = self._select_tokens(feature_indices)
        owners = [cells[key].feature.flatten().numpy() for key in self._keys]
        self._owners = np.concatenate([*owners, self._tokens])
        max_rows = _MAX_TABLE_ELEMENTS // max(1, len(self._owners))
        sample = split.sample(max_rows)
        self._patients = np.unique(sample.patients, return_inverse=True)[1]
        scan_size = min(1024, *map(rows_per_scan, model.inputs.values()))
        self._table = np.concatenate([self._read(rows) for rows in sample.rows.split(scan_size)])
        varies = np.ptp(self._table, axis=0) > 1e-6 * np.abs(self._table).max(axis=0)
        self._table, self._owners = self._table[:, varies], self._owners[varies]
        self._table -= self._table.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._table /= self._table.std(axis=0, dtype=np.float64).astype(np.float32)

    def find_proxies(self, index: int, ignored_indices: Collection[int]) -> Proxies | None:
        """Features at `ignored_indices` are known to be ignored, so they are no proxies."""
        targets = np.flatnonzero(self._owners == index)
        is_harmless = np.isin(self._owners, [index, *ignored_indices])
        if not len(targets) or is_harmless.all():
            return None
        return self._find_identity(targets, is_harmless) or self._find_correlates(
            targets, np.flatnonzero(~is_harmless)
        )

    def _find_identity(self, targets: Indices, is_harmless: NDArray[np.bool_]) -> Proxies | None:
        """Fitted on all rows, as a held-out fit could lack a rare level of a one-hot encoding."""
        others = np.setdiff1d(np.arange(len(self._owners)), targets)
        count = (self._patients.max() + 1) // _PATIENTS_PER_PREDICTOR
        if len(targets) > min(count, _MAX_PREDICTORS):
            return None
        screened = _screen(self._table, targets, others, count - len(targets))
        columns = np.concatenate([targets, screened])
        correlation = _compute_gram(self._table[:, columns], self._table[:, columns])
        r2, coefficients = _regress_on_the_rest(correlation, len(targets))
        harmless = np.flatnonzero(is_harmless[columns])
        harmless_r2, _ = _regress_on_the_rest(correlation[np.ix_(harmless, harmless)], len(targets))
        is_determined = (r2 >= MIN_DETERMINED_R2) & (harmless_r2 < MIN_DETERMINED_R2)
        if not is_determined.any():
            return None
        sizes = np.abs(coefficients[is_determined]).max(axis=0)[len(targets) :]
        names = self._get_names(screened, sizes, min_fraction=0.02)
        return Proxies(names, float(r2[is_determined].max()), is_determined=True)

    def _find_correlates(self, targets: Indices, others: Indices) -> Proxies | None:
        is_training = self._patients % 2 == 0
        train, test = self._table[is_training], self._table[~is_training]
        count = (self._patients.max() + 1) // 2 // _PATIENTS_PER_HELD_OUT_PREDICTOR
        if not count:
            return None
        offset = train.mean(axis=0)
        train, test = train - offset, test - offset
        columns = _screen(train, targets, others, count)
        gram = _compute_gram(train[:, columns], train[:, columns]) + 1e-3 * np.eye(len(columns))
        coefficients = np.linalg.solve(gram, _compute_gram(train[:, columns], train[:, targets]))
        errors = np.square(test[:, columns] @ coefficients - test[:, targets]).mean(axis=0)
        variances = test[:, targets].var(axis=0)
        r2 = np.where(variances > 1e-9, 1 - errors / variances.clip(1e-9), 0)
        if r2.max() < MIN_PROXY_R2:
            return None
        names = self._get_names(columns, np.abs(coefficients[:, r2.argmax()]), min_fraction=0.3)
        return Proxies(names, float(r2.max()), is_determined=False)

    def _get_names(self, columns: Indices, sizes: Floats, min_fraction: float) -> list[str]:
        order = np.argsort(-sizes, kind="stable")
        owners = self._owners[columns[order][sizes[order] >= min_fraction * sizes.max()]]
        return [self._model.names[owner] for owner in dict.fromkeys(owners.tolist())]

    def _select_tokens(self, feature_indices: Sequence[int]) -> Indices:
        """The commonest tokens, and those of the rules."""
        tokens = np.array(sorted(self._model.token_gate_indices), dtype=np.intp)
        if not len(tokens):
            return tokens
        patient_counts = self._model.features.counts["patients"].to_numpy()[tokens]
        commonest = tokens[np.argsort(-patient_counts, kind="stable")[:_MAX_PREDICTORS]]
        return np.union1d(commonest, np.intersect1d(tokens, feature_indices))

    def _read(self, rows: torch.Tensor) -> NDArray[np.float32]:
        columns = [self._compute_channel_means(key, rows) for key in self._keys]
        if len(self._tokens):
            columns.append(self._model.counts_in(rows)[:, self._tokens] > 0)
        arrays = [column.float().cpu().numpy() for column in columns]
        return np.concatenate([np.empty((len(rows), 0), np.float32), *arrays], axis=1)

    def _compute_channel_means(self, key: Key, rows: torch.Tensor) -> torch.Tensor:
        (axis,) = self._model.features.cells[key].axes
        values = self._model.cells(key, rows) - self._model.centres[key]
        valid_mask = self._model.get_valid_mask(key, rows)
        weights = torch.ones_like(values) if valid_mask is None else valid_mask.expand_as(values)
        totals, counts = (
            tensor.movedim(axis, 1).reshape(len(rows), values.shape[axis], -1).sum(dim=2)
            for tensor in (values * weights, weights)
        )
        return totals / counts.clamp(min=1)


def _screen(table: NDArray[np.float32], targets: Indices, others: Indices, count: int) -> Indices:
    """The `count` columns of `others` that correlate most with any of `targets`."""
    correlations = np.abs(table[:, targets].T @ table).max(axis=0)[others]
    return others[np.argsort(-correlations, kind="stable")[: min(count, _MAX_PREDICTORS)]]


def _compute_gram(left: NDArray[np.float32], right: NDArray[np.float32]) -> Floats:
    return left.T.astype(np.float64) @ right.astype(np.float64) / len(left)


def _regress_on_the_rest(correlation: Floats, count: int) -> tuple[Floats, Floats]:
    """R² and coefficients of each of the first `count` columns on all the other columns."""
    identity = np.eye(len(correlation))
    precision = np.linalg.solve(correlation + _RIDGE * identity, identity[:, :count]).T
    diagonal = precision.diagonal()
    return 1 - 1 / diagonal, -precision / diagonal[:, None]
