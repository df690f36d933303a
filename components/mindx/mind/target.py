"""A user's model and data, checked, frozen and split: where every audit starts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from mindx import defaults
from mindx.errors import InputError, memory_advice
from mindx.mind.arguments import check_budget, patient_ids, rows_of, whole_number
from mindx.mind.bounds import round_up
from mindx.mind.discrete import find_discrete_features
from mindx.mind.gated import GatedRows
from mindx.mind.transforms import as_transform
from mindx.models.features import (
    Features,
    Groups,
    find_features,
    gated_keys,
    is_image_like,
    token_key,
)
from mindx.models.frozen import CallContext, Model, freeze, holding_called
from mindx.models.gating import GatedModel, Transform
from mindx.models.inputs import Inputs, Key, as_inputs, get_column_names, name_of
from mindx.models.outputs import Output, OutputTask, Pick, validate_logits
from mindx.models.padding import real_steps
from mindx.models.token_routing import validate_token_routing
from mindx.models.tokens import IDS, MASK, as_tokens, positions_used, token_names
from mindx.models.vocabulary import embedding_name, find_embedding, seen_in_training

# A fit draws on no more training and validation rows than this, so its time stops growing.
MOST_TRAINING_ROWS, MOST_VALIDATION_ROWS = 16_384, 4096
_PROBE_ROWS, _WEIGHTS_OF_A_SMALL_MODEL = 16, 1 << 17


class Options(TypedDict, total=False):
    """What every audit function takes besides its own arguments. See docs/models.md."""

    task: OutputTask | None
    feature_names: Sequence[str] | None
    feature_axis: int | Sequence[int] | None
    groups: Groups | None
    gated: Key | Sequence[Key] | None
    lengths: Any
    padding: Any
    embedding: str | nn.Embedding | None
    tokenizer: Any
    pool_rare: bool
    pick: Pick
    transform: str | Transform
    split: ArrayLike | None
    patients: ArrayLike | None
    seed: int
    device: torch.device | str | None
    batch_size: int | None


@dataclass(frozen=True, eq=False)
class Target:
    """Without `has_split` the splits are random, so `test` may have trained the user's model."""

    train: GatedRows
    val: GatedRows
    test: GatedRows
    all_rows: GatedRows
    seed: int
    has_split: bool

    @property
    def names(self) -> list[str]:
        return self.test.model.names

    @property
    def model(self) -> Model:
        """The user's own."""
        return self.test.model.model.model

    @cached_property
    def max_change(self) -> float:
        """The largest change that upper bounds allow for in a patient who was not observed.

        A value has no natural range, so the largest deviation of any prediction stands in for it.
        """
        if self.test.is_probability:
            return 1.0
        splits = self.train, self.val, self.test
        values = np.concatenate([split.get_valid_predictions() for split in splits])
        return round_up(np.abs(values - np.median(values)).max())

    def replace_model(self, model: GatedModel) -> "Target":
        names = ("train", "val", "test", "all_rows")
        return replace(self, **{name: replace(getattr(self, name), model=model) for name in names})

    def limit(self, budget: float | None, max_distance: float | None) -> float:
        """The budget in the unit of the prediction."""
        check_budget(budget, max_distance)
        closed, predictions = self.val.closed_distance, self.val.predictions
        if closed <= 2 * torch.finfo(predictions.dtype).eps * predictions.abs().max().item():
            raise InputError(
                "The model predicts the same for every row, whatever its gated inputs are, so "
                "there is nothing to score."
            )
        if max_distance is not None and max_distance >= closed:
            raise InputError(
                f"max_distance is {max_distance:g}, but closing every gate moves predictions by "
                f"only {closed:.3g}, so all scores would be 0. Lower it, or use budget."
            )
        return max_distance or (budget or defaults.BUDGET) * closed

    def tolerance(self, share: float) -> float:
        """A share of the all-closed W1, in the unit of the prediction."""
        if not 0 < share < 1:
            raise InputError(f"tolerance is a share between 0 and 1, such as 0.01, not {share!r}.")
        return self.limit(share, None)


@contextmanager
def open_target(
    model: Model,
    x: Any,
    output: Output,
    *,
    task: OutputTask | None = None,
    feature_names: Sequence[str] | None = None,
    feature_axis: int | Sequence[int] | None = None,
    groups: Groups | None = None,
    gated: Key | Sequence[Key] | None = None,
    lengths: Any = None,
    padding: Any = None,
    embedding: str | nn.Embedding | None = None,
    tokenizer: Any = None,
    pool_rare: bool = False,
    pick: Pick = None,
    transform: str | Transform = "gates",
    split: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    seed: int = 0,
    device: torch.device | str | None = None,
    batch_size: int | None = None,
    needs_gradients: bool = True,
    labels: Any = None,
    call_context: CallContext = nullcontext,
) -> Iterator[Target]:
    """The last three parameters are internal. `labels` can decide a missing `task`."""
    if tokenizer is not None:
        x, embedding = as_tokens(model, x, tokenizer), embedding or model.get_input_embeddings()  # type: ignore[attr-defined]
        gated, pick = IDS, "logits" if pick is None else pick
    if isinstance(embedding, nn.Embedding):
        embedding = embedding_name(model, embedding)
    inputs, transform = as_inputs(x), as_transform(transform)
    columns = get_column_names(x)
    gated_inputs = {key: inputs[key] for key in gated_keys(inputs, gated, columns)}
    count = len(next(iter(inputs.values())))
    splits = rows_of(count, split, patients, whole_number("seed", seed, lowest=0))
    ids = patient_ids(count, patients)
    layer = find_embedding(model, embedding)
    if layer and tokenizer is not None:
        feature_names = token_names(tokenizer, layer.num_embeddings)
    if feature_axis is None:
        feature_axis = -1
        if feature_names is None and lengths is None and padding is None:
            _refuse_images(model, gated_inputs, has_tokens=layer is not None)
    with torch.inference_mode(False):  # Gradients will pass through these.
        features = find_features(gated_inputs, columns, feature_names, feature_axis, groups, layer)
        real = real_steps(inputs, features, lengths, padding)
        if layer:
            key, rows = token_key(gated_inputs), splits[0]
            features = seen_in_training(
                features,
                key,
                inputs[key][rows].long(),
                None if real is None else real[rows],
                ids[rows],
                special=() if tokenizer is None else tokenizer.all_special_ids,
                pool_rare=pool_rare,
            )

    used = None if tokenizer is None else positions_used(inputs[MASK])
    size = _PROBE_ROWS if batch_size is None else whole_number("batch_size", batch_size)
    sample = _sample(inputs, features, min(size, _PROBE_ROWS), is_text=used is not None)
    padding_token = getattr(tokenizer, "pad_token_id", getattr(layer, "padding_idx", None))
    output_mask = None
    if task == "per_step":
        output_mask = _find_valid_steps(inputs, features, real, padding_token)
    valid_mask = None if output_mask is None else output_mask[: len(next(iter(sample.values())))]
    reading: Any = {"task": task, "labels": labels, "valid_mask": valid_mask}
    with (
        memory_advice("batch_size (in a study, mind.batch_size)"),
        freeze(model, output, sample, pick, device, call_context=call_context, **reading) as frozen,
    ):
        train, val, test = map(torch.from_numpy, splits)
        layer = find_embedding(frozen.model, embedding)  # The model may now be a copy.
        near = _near(inputs, frozen.device)
        gated_model = GatedModel(
            frozen, near, features, real, layer, train, transform, used, output_mask, padding_token
        )
        batch_size = batch_size or _usual_batch_size(frozen.model, frozen.device, used)
        row_sets = [
            GatedRows(gated_model, rows, ids[rows.numpy()], batch_size)
            for rows in (train, val, test, torch.arange(count))
        ]
        if not layer:  # A sample would miss rare tokens.
            row_sets[0] = row_sets[0].sample(MOST_TRAINING_ROWS)
            row_sets[1] = row_sets[1].sample(MOST_VALIDATION_ROWS)
        target = Target(*row_sets, seed, has_split=split is not None)  # type: ignore[arg-type, call-arg, misc]
        # An encoder and a decoder are guests too. Naming the gates is what first calls them.
        with holding_called(lambda: gated_model.names):
            _validate_model(target)
            if needs_gradients and (indices := find_discrete_features(target.train)):
                target = target.replace_model(replace(gated_model, discrete_indices=indices))
            yield target


@torch.no_grad()
def _validate_model(target: Target) -> None:
    model, batches = target.test.model, target.all_rows.rows.split(target.test.batch_size)
    if target.test.spec.output == "logit":
        validate_logits((model.compute_raw_output(rows, {}) for rows in batches), model.model.owner)
    validate_token_routing(model, batches[0] if model.used is None else batches[0][:2])


def _refuse_images(model: Model, gated_inputs: Inputs, *, has_tokens: bool) -> None:
    """The default feature axis of an image would be its pixel columns."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    has_convolution = any(isinstance(m, nn.Conv2d) and min(m.kernel_size) > 1 for m in modules)
    for key, tensor in gated_inputs.items():
        is_image = is_image_like(tensor) or (tensor.ndim == 3 and has_convolution)
        if is_image and not (has_tokens and not tensor.is_floating_point()):
            raise InputError(
                f"{name_of(key)} has shape {tuple(tensor.shape)}, which may be images. Set "
                "`feature_axis`: (-2, -1) scores pixels, and -1 scores the last axis of a series."
            )


def _find_valid_steps(
    inputs: Inputs, features: Features, valid_mask: Tensor | None, padding_token: int | None
) -> Tensor | None:
    """(rows, steps), by `lengths` or `padding`, or else by the padding token."""
    token_inputs = [inputs[key] for key, cells in features.cells.items() if cells.is_tokens]
    if valid_mask is not None or padding_token is None or not token_inputs:
        return valid_mask
    is_token = token_inputs[0].cpu() != padding_token
    return is_token if is_token.ndim == 2 else is_token.flatten(2).any(dim=2)


def _sample(inputs: Inputs, features: Features, rows: int, *, is_text: bool) -> Inputs:
    """A few rows, in the types that the model will get."""
    if is_text:
        return {key: own[: min(rows, 2)].long() for key, own in inputs.items()}
    sample = {key: own[:rows] for key, own in inputs.items()}
    for key, cells in features.cells.items():
        if not sample[key].is_floating_point():
            sample[key] = sample[key].to(torch.long if cells.is_tokens else torch.float32)
    return sample


def _usual_batch_size(model: Model, device: torch.device, lengths: torch.Tensor | None) -> int:
    # Threads need work to share. A small model loses more to memory than it gains by that.
    weights = sum(own.numel() for own in model.parameters()) if isinstance(model, nn.Module) else 0
    cpu_rows = 256 if torch.get_num_threads() > 1 and weights > _WEIGHTS_OF_A_SMALL_MODEL else 128
    rows, tokens = (cpu_rows, 4096) if device.type == "cpu" else (2048, 16_384)
    return rows if lengths is None else max(1, min(rows, tokens // int(lengths.max())))


def _near(inputs: Inputs, device: torch.device) -> Inputs:
    """On the GPU if they leave it ample room. Otherwise each batch is copied there."""
    size = sum(own.nbytes for own in inputs.values())
    if device.type == "cuda" and size < torch.cuda.mem_get_info(device)[0] / 4:
        return {key: own.to(device) for key, own in inputs.items()}
    return inputs
