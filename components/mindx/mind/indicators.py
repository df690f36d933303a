"""Variables that have a missing indicator, and what it means never to measure them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mindx.data.cohort import INDICATOR_PREFIX
from mindx.mind.gated import GatedRows
from mindx.models.gating import GatedModel
from mindx.models.inputs import Key, rows_per_scan


class Channel(NamedTuple):
    """The entry at `position` on `axis` of the input `key`. Its gate is at `gate_index`."""

    name: str
    key: Key
    axis: int
    position: int
    gate_index: int


class IndicatorPair(NamedTuple):
    value: Channel
    indicator: Channel


def find_indicator_pairs(model: GatedModel) -> Iterator[IndicatorPair]:
    """Pair each channel NAME with the channel ms.NAME, which is 1 where NAME is missing."""
    channels = {}
    for key, names in model.features.channel_names.items() if model.gates_whole_features else ():
        cells = model.features.cells[key]
        if len(cells.axes) == 1:
            for position, gate_index in enumerate(cells.feature.flatten().tolist()):
                name = names[position]
                channels[name] = Channel(name, key, cells.axes[0], position, gate_index)
    for name, value in channels.items():
        if indicator := channels.get(INDICATOR_PREFIX + name):
            yield IndicatorPair(value, indicator)


def find_removed_pairs(model: GatedModel, indices: Collection[int]) -> list[IndicatorPair]:
    return [pair for pair in find_indicator_pairs(model) if pair.value.gate_index in indices]


def predict_unmeasured(
    split: GatedRows, indices: Sequence[int], pairs: Sequence[IndicatorPair]
) -> Tensor:
    """Predict with the variables of `pairs` missing, and the rest of `indices` at their means."""
    model, gates = split.model, split.gates(indices)[None]
    fill_values = {pair.indicator: 1.0 for pair in pairs}
    fill_values |= {pair.value: _find_fill_value(model, pair) for pair in pairs}

    def predict_batch(rows: Tensor) -> Tensor:
        cells = model.transformed(rows, gates)
        for channel, fill_value in fill_values.items():
            _select(cells[channel.key], channel).fill_(fill_value)
        return model.given(rows, {key: model.keep_padding(key, rows, cells[key]) for key in cells})

    return split.predict_with(predict_batch)


def _find_fill_value(model: GatedModel, pair: IndicatorPair) -> float:
    """The commonest value where the variable is missing, or its mean if it never is."""
    rows = model.training_rows[: rows_per_scan(model.inputs[pair.value.key])]
    values, indicators = (_select(model.cells(channel.key, rows), channel) for channel in pair)
    is_missing = indicators == 1
    if (valid_mask := model.get_valid_mask(pair.indicator.key, rows)) is not None:
        is_missing &= valid_mask.select(pair.indicator.axis, 0)
    if values.shape == is_missing.shape and is_missing.any():
        return float(torch.mode(values[is_missing].cpu()).values)
    return float(_select(model.centres[pair.value.key], pair.value))


def _select(values: Tensor, channel: Channel) -> Tensor:
    return values.select(channel.axis, channel.position)
