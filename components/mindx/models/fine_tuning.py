"""Fine-tunes a pretrained text encoder to predict a value or a class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss

from mindx import defaults
from mindx.data.splits import rows_by_split, split_at_random
from mindx.errors import InputError
from mindx.files import StrPath
from mindx.models.checkpoints import Checkpoint
from mindx.models.frozen import resolve_device
from mindx.models.loop import History, Loop
from mindx.models.pretrained import load_model, load_tokenizer, transformers
from mindx.models.schedules import OneCycle
from mindx.models.seeding import seeded
from mindx.models.tasks import Task, TaskName, as_labels, task_of
from mindx.models.tokens import IDS, MASK, Tokens, token_limit, tokenise
from mindx.validation import validate_arguments

# BERT-base's usual rate. A narrower model needs a higher one.
_RATE_AT_WIDTH_768 = 3e-5
_BATCHES_PER_BUCKET = 16


class FineTuned(NamedTuple):
    """A plain transformers model. Its logits are of `classes`, or else a value in y's unit."""

    model: Any
    tokenizer: Any
    classes: list[Any]
    history: History
    tokens: Tokens


@validate_arguments
def fine_tune(
    texts: Sequence[str],
    y: Any,
    *,
    encoder: StrPath = defaults.ENCODER,
    task: TaskName | None = None,
    split: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    max_tokens: int = defaults.MAX_TOKENS,
    epochs: int = 4,
    batch_size: int = 16,
    learning_rate: float | None = None,
    seed: int = 0,
    device: torch.device | str = "auto",
    checkpoint: Checkpoint | None = None,
) -> FineTuned:
    """Train with L1 loss on a value, or cross-entropy on classes. See docs/notes.md."""
    labels, place = as_labels(y, len(texts)), resolve_device(device)
    if split is None:
        split = split_at_random(
            np.asarray(range(len(texts)) if patients is None else patients), seed
        )
    if np.shape(split) != labels.shape:
        raise InputError(f"There are {len(texts):,} texts, and split or patients has another size.")
    train, val, _ = map(torch.from_numpy, rows_by_split(split, patients))
    predicted, tokenizer = task_of(labels, train.numpy(), task), load_tokenizer(encoder)
    model = _with_new_head(encoder, tokenizer, predicted, seed).to(place)
    tokens = tokenise(tokenizer, list(texts), token_limit(model, max_tokens))
    head = [own for own in model.modules() if isinstance(own, nn.Linear)][-1]
    if head.bias is None:
        predicted = Task(predicted.classes, 0, predicted.spread)
    arrays = (torch.from_numpy(tokens.ids), torch.from_numpy(tokens.mask.sum(axis=1)))
    lesson = _Texts(*arrays, predicted.targets(labels, len(labels)), train, val, batch_size)
    rate = learning_rate or min(1e-3, _RATE_AT_WIDTH_768 * (768 / model.config.hidden_size) ** 1.5)
    schedule = OneCycle(epochs, batch_size, rate, weight_decay=0.01)
    is_half = _precision(place) == torch.float16
    history = Loop(model, lesson, schedule, seed, checkpoint, is_half).run()
    if not predicted.classes:
        head.weight.data.mul_(predicted.spread)
        if head.bias is not None:
            head.bias.data.mul_(predicted.spread).add_(predicted.mean)
        losses = np.multiply([history.train_loss, history.val_loss], predicted.spread)
        history = History(*losses.tolist())
    return FineTuned(model, tokenizer, predicted.classes, history, tokens)


def _with_new_head(encoder: StrPath, tokenizer: Any, task: Task, seed: int) -> Any:
    with seeded(seed, torch.device("cpu")):
        body = load_model("AutoModel", encoder)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        config = body.config
        config.id2label = dict(enumerate(map(str, task.classes or ["value"])))
        config.label2id = {name: number for number, name in config.id2label.items()}
        config.pad_token_id = tokenizer.pad_token_id
        config.problem_type = "single_label_classification" if task.classes else "regression"
        # Dropout on attention weights rules out the fused kernel, and triples a CPU's time.
        config.attention_probs_dropout_prob = 0.0
        model = transformers().AutoModelForSequenceClassification.from_config(config).float()
    model.base_model.load_state_dict(body.state_dict(), strict=False)
    return model


def _precision(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16


@dataclass(frozen=True, eq=False)
class _Texts:
    ids: Tensor = field(repr=False)
    lengths: Tensor = field(repr=False)
    targets: Tensor = field(repr=False)
    train: Tensor = field(repr=False)
    val: Tensor = field(repr=False)
    batch_size: int

    @property
    def rows(self) -> int:
        return len(self.train)

    @property
    def tensors(self) -> Iterable[Tensor]:
        return self.ids, self.targets, self.train, self.val

    def order(self, batches: int) -> Tensor:
        """Each batch has texts of like length, so that little of it is padding."""
        shuffled = self.train[torch.randperm(self.rows)]
        # Whole batches are shuffled, and the few rows left over are spread among them.
        size = self.rows // batches
        even, rest = shuffled[: size * batches], shuffled[size * batches :]
        buckets = map(self._by_length, even.split(size * _BATCHES_PER_BUCKET))
        grid = torch.cat(list(buckets)).view(batches, size)[torch.randperm(batches)]
        longer = torch.cat([grid[: len(rest)], rest[:, None]], dim=1)
        return torch.cat([longer.flatten(), grid[len(rest) :].flatten()])

    def loss(self, model: nn.Module, rows: Tensor) -> Tensor:
        return self._mean_loss(model.train(), rows.cpu())

    @torch.no_grad()
    def val_loss(self, model: nn.Module) -> float:
        parts = self._by_length(self.val).split(self.batch_size)
        return float(sum(self._mean_loss(model.eval(), own) * len(own) for own in parts)) / len(
            self.val
        )

    def _by_length(self, rows: Tensor) -> Tensor:
        return rows[self.lengths[rows].argsort(stable=True)]

    def _mean_loss(self, model: nn.Module, rows: Tensor) -> Tensor:
        device, lengths = next(model.parameters()).device, self.lengths[rows]
        mask = torch.arange(int(lengths.max())) < lengths[:, None]
        given = {IDS: self.ids[rows, : mask.shape[1]], MASK: mask}
        with torch.autocast(device.type, _precision(device), enabled=device.type == "cuda"):
            logits = model(**{k: own.to(device, torch.long) for k, own in given.items()}).logits
        targets = self.targets[rows].to(device)
        return (l1_loss if targets.shape[1] == 1 else cross_entropy)(logits.float(), targets)
