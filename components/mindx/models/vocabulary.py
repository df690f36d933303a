"""Which entries of an embedding are features, and how the model is handed their gated form."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mindx.errors import InputError, unknown
from mindx.limits import MIN_PATIENTS
from mindx.models.features import Features
from mindx.models.frozen import BAG_HINT, COLUMN_HINT, Model
from mindx.models.inputs import Key

RARE_TOKENS = "(rare tokens)"


def embedding_name(model: Model, layer: nn.Embedding) -> str | nn.Embedding:
    """A name also finds the layer in a copy of the model. A function's layer has none."""
    return next((name for name, own in _embeddings(model).items() if own is layer), layer)


def find_embedding(model: Model, embedding: str | nn.Embedding | None) -> nn.Embedding | None:
    owner = getattr(model, "__self__", model)
    modules = dict(owner.named_modules()) if isinstance(owner, nn.Module) else {}
    if isinstance(modules.get(embedding, embedding), nn.EmbeddingBag):
        raise InputError(f"`embedding` is an EmbeddingBag, which is not supported. {BAG_HINT}")
    if not isinstance(embedding, str):
        return embedding
    if not (layers := _embeddings(model)):
        raise InputError(
            "The model has no named nn.Embedding. Give the layer itself as `embedding`."
        )
    if embedding not in layers:
        raise unknown("embedding", embedding, layers)
    return layers[embedding]


def tied_embeddings(model: Model, layer: nn.Embedding) -> list[nn.Embedding]:
    """An encoder and a decoder can each have a layer of their own on one table."""
    return list(
        {layer, *(own for own in _embeddings(model).values() if own.weight is layer.weight)}
    )


def seen_in_training(
    features: Features,
    key: Key,
    ids: Tensor,
    real: Tensor | None,
    patients: NDArray[Any],
    *,
    special: Collection[int],
    pool_rare: bool,
) -> Features:
    """Without the tokens that `ids`, the training rows, lack, and with the others' counts."""
    feature = features.cells[key].feature.numpy().copy()
    if ids.min() < 0 or ids.max() >= len(feature):
        raise InputError(
            f"Token ids must be 0 to {len(feature) - 1:,}, the indices of `embedding`. "
            "Is this the model's tokenizer?"
        )
    feature[[own for own in special if own < len(feature)]] = -1
    found = feature.astype(np.int32)[ids.cpu().flatten(1).numpy()]
    found = found if real is None else np.where(real.numpy(), found, -1)
    names = np.array(features.names, dtype=object)
    is_token = np.isin(np.arange(len(names)), features.cells[key].feature)
    counts = count_by_patient(found, patients, len(names))
    if pool_rare:
        names[is_token & (counts["patients"] < MIN_PATIENTS)] = RARE_TOKENS
    names[is_token & (counts["count"] == 0)] = None
    numbers, distinct = pd.factorize(names)
    if not len(distinct):
        raise InputError("The training rows hold nothing but padding and special tokens.")
    numbers = np.append(numbers, -1)
    counts = (
        count_by_patient(numbers[found], patients, len(distinct))
        if pool_rare
        else counts[numbers[:-1] >= 0]
    )
    # A feature that is no token stands once in every row.
    counts.loc[counts["count"] == 0] = len(ids), len(np.unique(patients))
    cells = {
        own: replace(
            cells, feature=torch.from_numpy(numbers)[feature if own == key else cells.feature]
        )
        for own, cells in features.cells.items()
    }
    return Features(list(distinct), cells, features.channel_names, counts.set_axis(distinct))


def count_by_patient(found: NDArray[Any], patients: NDArray[Any], size: int) -> pd.DataFrame:
    """How often each number below `size` stands in `found`, and in how many patients' rows."""
    counts = np.zeros((size + 1, 2), np.int64)
    for rows in pd.Series(patients).groupby(patients).indices.values():
        distinct, times = np.unique(found[rows], return_counts=True)
        counts[distinct, 0] += times
        counts[distinct, 1] += 1
    return pd.DataFrame(counts[:size], columns=["count", "patients"])


@contextmanager
def embedding_as(layers: list[nn.Embedding], ids: Tensor, cells: Tensor) -> Iterator[None]:
    """While it lasts, the `layers` give `cells` for the tokens `ids`."""

    def substitute(layer: nn.Embedding, given: Any, embedded: Tensor) -> Tensor:
        if len(embedded) != len(cells) or embedded.ndim != cells.ndim:
            raise InputError(
                f"The `embedding` layer must get the tokens in the shape of `x`. {COLUMN_HINT}"
            )
        if given[0].equal(ids[:, : given[0].shape[1]]):
            return cells[:, : given[0].shape[1]].to(embedded.dtype, copy=True)
        # A decoder reads them shifted, so each is looked up in its row.
        own, asked = ids.flatten(1), given[0].flatten(1)
        places = own.new_full((len(own), layer.num_embeddings), -1)
        places.scatter_(1, own, torch.arange(own.shape[1], device=own.device).expand_as(own))
        place = places.gather(1, asked)[..., None]
        found = cells.flatten(1, -2).take_along_dim(place.clamp(min=0), 1).to(embedded.dtype)
        return found.where(place >= 0, embedded.flatten(1, -2)).view_as(embedded)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(substitute))
        yield


def _embeddings(model: Model) -> dict[str, nn.Embedding]:
    owner = getattr(model, "__self__", model)
    named = owner.named_modules() if isinstance(owner, nn.Module) else ()
    return {name: layer for name, layer in named if isinstance(layer, nn.Embedding)}
