"""The audit of a user's model, as a study."""

import re
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

from mindx import defaults
from mindx.catalogue import TRANSFORMS
from mindx.limits import MAX_BUDGETS, MAX_SEEDS
from mindx.settings import Settings
from mindx.steps.job import OWN_TRANSFORM
from mindx.steps.settings import CheckSettings, MindSettings, Share
from mindx_pipelines.study import Study

if TYPE_CHECKING:
    Part = str
else:
    Part = Literal[*(name for name in TRANSFORMS if name != "gates"), "attributions", "sanity"]


class CodeSource(Settings):
    factory: str
    """package.module:function or file.py:function, which takes no argument."""
    include: list[str] = []
    """Files to put beside the code, other than the modules that it imports."""

    @field_validator("factory")
    @classmethod
    def _names_a_function(cls, factory: str) -> str:
        if not re.fullmatch(r"(.+\.py|\w+(\.\w+)*):\w+", factory):
            raise ValueError("write package.module:function or file.py:function")
        return factory


class ModelSource(CodeSource):
    weights: str | None = None
    """A state dict, as .safetensors or from torch.save."""


class InputSettings(Settings):
    output: Literal["logit", "probability", "value"]
    """What the model returns: logit, probability or value."""
    task: Literal["multiclass", "multilabel", "per_step", "survival"] | None = None
    """What several output columns are: multiclass, multilabel, per_step or survival."""
    pick: int | str | None = None
    """The key or position of the prediction, if the model returns several things."""
    feature_axis: int | list[int] | None = None
    """The axis of the features, or several. null: the last, unless the input may be images."""
    gated: list[str] | None = None
    """Of several inputs, those to audit. The rest pass through."""
    lengths: str | None = None
    """The input that holds each row's number of real steps."""
    padding: str | None = None
    """The input that is true on padded steps."""
    embedding: str | None = None
    """For integer tokens, the name of the embedding layer."""
    groups: dict[str, list[str]] | None = None
    """Features that close together, by the group's name."""
    group_indicators: bool = False
    """Group each variable of a cohort with its missing indicator."""
    seed: int = Field(default=0, ge=0)
    """Fixes the split, if the data has none, and every restart."""


class RuleSettings(Settings):
    must_ignore: list[str] = []
    """The run fails unless each of these is shown to be ignored."""
    must_use: list[str] = []
    """The run fails unless each of these is shown to be used."""
    max_odds_ratio: float = Field(default=defaults.MAX_ODDS_RATIO, gt=1)
    """The most that an ignored feature may change any patient's odds."""
    max_change: float | None = Field(default=None, gt=0)
    """The same limit for a value. null: a tenth of the predictions' standard deviation."""
    tolerance: Share = defaults.TOLERANCE
    """The limit on the mean change, as a fraction of that with every feature removed."""
    max_tail: float | None = Field(default=None, gt=0)
    """The limit on the change's 99th percentile. null: 0.01, or for a value ten tolerances."""


class PathSettings(Settings):
    budgets: list[Share] = Field(default=list(defaults.BUDGETS), max_length=MAX_BUDGETS)
    """An empty list skips the path."""
    seeds: int = Field(default=4, ge=1, le=MAX_SEEDS)
    """Restarts at each budget."""


class AuditStudy(Study):
    kind: Literal["audit"] = "audit"
    """An audit of your own model. Running it runs your code."""
    model: ModelSource
    """The model. Paths are relative to this file."""
    old_model: ModelSource | None = None
    """A model to compare it with, which takes the same inputs."""
    inputs: InputSettings
    """How the model is called."""
    threshold: float | None = None
    """Where a prediction becomes a decision. null: 0.5 for a probability."""
    allow_chance: bool = False
    """Go on even if the labels show that the model is no better than chance."""
    rules: RuleSettings = RuleSettings()
    """What must hold for a release."""
    mind: MindSettings = MindSettings()
    """The budget, and the gates."""
    path: PathSettings = PathSettings()
    """Scores across budgets."""
    also: list[Part] = []
    """More to do: trends, periods, residual, attributions or sanity."""
    own_transform: CodeSource | None = None
    """Code that returns a mindx.Basis, Codec or Periods, whose gates are fitted as well."""
    checks: CheckSettings = CheckSettings()
    """For attributions and sanity."""

    @classmethod
    def smoke(cls, settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        return super().smoke(settings, changes) | {"path.seeds": 1}

    @property
    def sources(self) -> dict[str, CodeSource]:
        """The user's code, by its role."""
        roles = {
            "model": self.model,
            "old_model": self.old_model,
            OWN_TRANSFORM: self.own_transform,
        }
        return {role: source for role, source in roles.items() if source}
