"""What can be set, with defaults and limits. `mindx init` prints the descriptions as comments."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mindx import defaults
from mindx.data.settings import Extraction
from mindx.limits import MAX_BUDGETS, MAX_SEEDS
from mindx.settings import Settings

Share = Annotated[float, Field(gt=0, lt=1)]


class MadeUpSettings(Settings):
    stays: int = Field(default=5000, ge=1, le=1_000_000)
    """ICU stays to make up. About 90% enter the cohort."""
    seed: int = Field(default=0, ge=0)
    """Fixes every made-up row."""


class CohortSettings(Extraction):
    max_stays: int | None = Field(default=None, ge=1)
    """Keep a fixed sample of this many stays. null keeps all."""


class LSTMSettings(Settings):
    width: int = Field(default=200, ge=1, le=4096)
    """Hidden units in each layer."""
    layers: int = Field(default=2, ge=1, le=16)
    """Stacked LSTM layers."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    """On the input and on the last hidden state, in training only."""


class TransformerSettings(Settings):
    width: int = Field(default=50, ge=1, le=4096)
    """Of the encoder and of its feed-forward layers."""
    heads: int = Field(default=5, ge=1)
    """Attention heads. They must divide the width."""
    layers: int = Field(default=2, ge=1, le=48)
    """Encoder layers."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """On what each attention and feed-forward layer adds, in training only."""

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}")
        return self


class CNNSettings(Settings):
    width: int = Field(default=120, ge=1, le=4096)
    """Channels of the widest layer. The other seven keep the paper's proportions."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    """On the input, in training only."""


class TrainingSettings(Settings):
    schedule: Literal["fast", "paper"] = "fast"
    """fast: one cycle of AdamW. paper: AMSGrad, halving the rate on each plateau."""
    epochs: int | None = Field(default=None, ge=1, le=10_000)
    """null: 8. The paper's schedule has none, as it stops by itself."""
    batch_size: int | None = Field(default=None, ge=1)
    """null: 64, or 100 for the paper's schedule."""
    learning_rate: float | None = Field(default=None, gt=1e-5, le=1)
    """null: 0.004, or 0.001 for the paper's schedule."""
    weight_decay: float | None = Field(default=None, ge=0)
    """null: 0.3, or 0 for the paper's schedule."""
    seed: int = Field(default=0, ge=0, lt=2**62)
    """Fixes the first weights, the batches and the dropout. Each further replicate adds 1."""

    @model_validator(mode="after")
    def _no_epochs_for_the_paper(self) -> Self:
        if self.schedule == "paper" and self.epochs is not None:
            raise ValueError("the paper's schedule stops by itself, so set epochs to null")
        return self


class FineTuningSettings(Settings):
    max_tokens: int = Field(default=defaults.MAX_TOKENS, ge=8, le=8192)
    """Of each text, from its start. The encoder's own limit holds too."""
    epochs: int = Field(default=4, ge=1, le=10_000)
    """Passes over the training texts."""
    batch_size: int = Field(default=16, ge=1)
    """Texts in each step."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    """null: 0.00003 at BERT-base's width, and more for a narrower encoder."""
    seed: int = Field(default=0, ge=0, lt=2**62)
    """Fixes the new head, the batches and the dropout."""


class AttackSettings(Settings):
    epsilon: float = Field(default=0.02, gt=0)
    """The most that any input cell may move, in standard deviations for a value."""
    steps: int = Field(default=3, ge=2, le=1000)
    """Attack steps on each training batch."""


class EvaluationSettings(Settings):
    attack_steps: int = Field(default=20, ge=2, le=1000)
    """Steps of the attack on test rows, which uses pgd.epsilon."""


class FitSettings(Settings):
    recipe: Literal["default", "paper"] = "default"
    """paper: a cosine penalty, a learned bias and AMSGrad, to a max_distance of 0.05 if null."""
    paper_weight: float | None = Field(default=None, gt=0)
    """The paper's λ. null: each shard searches for one that meets the paper's limits."""
    budget: Share = defaults.BUDGET
    """How far predictions may move, as a share of how far they move with every gate closed."""
    max_distance: float | None = Field(default=None, gt=0)
    """The same limit as a mean change in prediction. If set, it replaces budget."""
    rows_per_seed: int | None = Field(default=None, ge=1, le=1_000_000)
    """Training rows that each seed draws. null: 4096, or for tokens 4/3 of them."""
    batch_size: int | None = Field(default=None, ge=1)
    """The most rows in one pass of the model. null: 128 to 256; 2048 on a GPU; fewer texts."""

    @property
    def limit(self) -> tuple[float | None, float | None]:
        """The budget and the max_distance, of which one is None."""
        return None if self.max_distance else self.budget, self.max_distance


class MindSettings(FitSettings):
    seeds: int = Field(default=24, ge=1, le=MAX_SEEDS)
    """Restarts of each fit."""
    other_seeds: int | None = Field(default=None, ge=1, le=MAX_SEEDS)
    """Restarts of every fit but the gates of the LSTM, or of your own model. null: seeds."""
    best: int = Field(default=5, ge=1)
    """How many of them are pooled."""
    shards: int = Field(default=2, ge=1, le=100)
    """Steps that share each fit's seeds. Scores do not depend on it."""


class CheckSettings(Settings):
    sample: int = Field(default=100, ge=1, le=100_000)
    """Random test patients whose attributions are averaged."""
    shuffles: int = Field(default=5, ge=1, le=1000)
    """Of each layer, in the sanity check."""
    seeds: int = Field(default=1, ge=1, le=MAX_SEEDS)
    """Restarts of MIND after each shuffle."""
    shards: int = Field(default=10, ge=1, le=100)
    """Steps that share the layers. Results do not depend on it."""


class RealXSettings(Settings):
    keep: Share | None = 0.1
    """The share of units to select. null: the fewest that keep the accuracy, as `within` says."""
    within: Share = defaults.WITHIN
    """The share of the full input's accuracy that may be lost, if keep is null."""
    penalty: float | None = Field(default=None, gt=0)
    """λ, the cost of keeping every unit. If set, it replaces keep and within."""
    task: Literal["classification", "regression"] | None = None
    """null: as the labels suggest."""
    units: Literal["features", "windows", "cells", "patches"] | None = None
    """null: a table's features, a series' variable × window cells, a signal's windows, patches."""
    size: int | None = Field(default=None, ge=1)
    """A window's steps, or a patch's side. null: 4 windows, 24 in a signal, or 8 × 8 patches."""
    backbone: str | None = None
    """For images, a Hugging Face name or an absolute path, for predictors and the evaluator."""
    steps: int | None = Field(default=None, ge=1, le=10_000_000)
    """Of a predictor or an evaluator. A selector takes a third. null: by the number of rows."""
    batch_size: int | None = Field(default=None, ge=1)
    """null: 256 for a table or a small image, 32 for an image, and else 64."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    """null: 0.003; 0.01 for a series, and 0.0002 for a backbone."""
    seed: int = Field(default=0, ge=0, lt=2**62)
    """Each further replicate adds 1."""
    rivals: list[Literal["l2x", "invase", "basex"]] = []
    """Any of l2x, invase and basex."""
    sample: int = Field(default=2000, ge=2)
    """The most test rows that Captum attributes."""
    keeps: list[Share] = Field(default=list(defaults.KEEPS), min_length=1, max_length=MAX_BUDGETS)
    """The sparsities at which attributions are scored."""
    roar: list[Share] = Field(default=[], max_length=MAX_BUDGETS)
    """Fractions of the units at which to retrain, in both of ROAR's senses."""
    authors: bool = False
    """Also score Real-X under its authors' evaluator, which trains for 500 epochs."""
    cases: int = Field(default=20, ge=1, le=500)
    """Test cases in the blind ranking sheet. Up to 10 of them are also drawn with names."""

    @property
    def sparsity(self) -> dict[str, float]:
        if self.penalty:
            return {"penalty": self.penalty}
        return {"keep": self.keep} if self.keep else {"within": self.within}
