"""Checks that tokens reach a model only through the embedding that is gated."""

import torch
from torch import Tensor

from mindx.errors import InputError
from mindx.models.frozen import COLUMN_HINT
from mindx.models.gating import GatedModel


@torch.no_grad()
def validate_token_routing(model: GatedModel, rows: Tensor) -> None:
    """Permuting the token ids of `rows` must have the same effect as permuting their embeddings.

    Raises:
        InputError: If the model changes the ids before the lookup, or also reads them elsewhere.
    """
    key, embedding = model.token_key, model.embedding
    valid_mask = None if key is None else model.get_valid_mask(key, rows)
    if key is None or embedding is None or valid_mask is None:
        return
    ids = model.read_input(key, rows)
    is_permuted = valid_mask[..., 0] & ~_find_undeclared_padding(ids)
    vocabulary, positions = ids[is_permuted].unique(return_inverse=True)
    permuted_ids = ids.masked_scatter(is_permuted, vocabulary.roll(1)[positions])
    embedded = embedding.forward(permuted_ids).to(model.dtype)
    actual = model.compute_raw_output(rows, {key: embedded})
    try:
        expected = model.compute_raw_output(rows, {}, {key: permuted_ids})
    except IndexError:  # Another lookup has a smaller table.
        expected = actual + torch.inf
    tolerance = max(1e-4, 8 * torch.finfo(model.model.dtype).eps) * actual.abs().max()
    if (actual - expected).abs().max() > tolerance:
        raise InputError(
            "The tokens also reach the model other than through `embedding`, so their scores would "
            "be wrong. The model changes the ids before the lookup, or has another embedding. "
            f"Give it the final ids for one nn.Embedding. {COLUMN_HINT}"
        )


def _find_undeclared_padding(ids: Tensor) -> Tensor:
    """Many models mask id 0 without declaring it. It is padding if it only ends or starts rows."""
    is_zero = ids == 0
    steps = is_zero.int().diff(dim=-1)
    return is_zero & ((steps >= 0).all() | (steps <= 0).all())
