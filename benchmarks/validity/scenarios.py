"""Analytic models with a planted effect of the features that a rule says to ignore."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Scenario:
    """The rule names `features`. `is_present` is False if no row of `x` has the effect."""

    model: Callable[[Tensor], Tensor]
    x: Tensor
    features: tuple[int, ...] = (2,)
    is_present: bool = True
    options: dict[str, Any] = field(default_factory=dict)


def compute_base(x: Tensor) -> Tensor:
    return -1.5 + 1.5 * x[:, 0] + x[:, 1]


def draw_table(row_count: int, *columns: Tensor) -> Tensor:
    return torch.column_stack([torch.randn(row_count, 2), *(column.float() for column in columns)])


def draw_flag(row_count: int, rate: float) -> Tensor:
    return torch.rand(row_count) < rate


def count_rows(test_patients: int) -> int:
    return round(test_patients / 0.15)


def make_tail_model(rate: float) -> Callable[[Tensor], Tensor]:
    """The output rises by 6 over the top `rate` of the third column."""
    cutoff = torch.special.ndtri(torch.tensor(1 - rate)).item()
    return lambda x: compute_base(x) + 6 * (20 * (x[:, 2] - cutoff)).clamp(0, 1)


def plant_short_stays() -> Scenario:
    is_short = draw_flag(600, 0.2)
    patients = torch.arange(600).repeat_interleave(torch.where(is_short, 1, 200))
    x = draw_table(len(patients), draw_flag(600, 0.5)[patients], is_short[patients])
    return Scenario(_multiply_flags, x, options={"patients": patients.numpy()})


def plant_subgroup() -> Scenario:
    row_count = count_rows(5000)
    x = draw_table(row_count, draw_flag(row_count, 0.5), draw_flag(row_count, 0.002))
    return Scenario(_multiply_flags, x)


def plant_median() -> Scenario:
    x = draw_table(2000, *[torch.randn(2000)] * 3)
    return Scenario(lambda x: compute_base(x) + 2 * x[:, 2:].median(dim=1).values, x, (2, 3, 4))


def plant_small_copies() -> Scenario:
    x = draw_table(2000, *[torch.randn(2000)] * 12)
    return Scenario(lambda x: compute_base(x) + 0.008 * x[:, 2:].sum(dim=1), x, tuple(range(2, 14)))


def plant_tail(rate: float, test_patients: int, output: str = "logit") -> Scenario:
    row_count = count_rows(test_patients)
    model, x = make_tail_model(rate), draw_table(row_count, torch.randn(row_count))
    is_present = bool((model(x) - compute_base(x)).max() > 0.25)
    return Scenario(model, x, is_present=is_present, options={"output": output})


def plant_low_risk_flag(rate: float) -> Scenario:
    def predict(x: Tensor) -> Tensor:
        return (1 - x[:, 3]) * (-5.5 + 0.3 * x[:, 0] + math.log(3) * x[:, 2]) + x[:, 3] * x[:, 1]

    return Scenario(predict, draw_table(10_000, draw_flag(10_000, rate), draw_flag(10_000, 0.1)))


def plant_flag(rate: float, odds_ratio: float, row_count: int = 10_000) -> Scenario:
    x = draw_table(row_count, draw_flag(row_count, rate))
    return Scenario(lambda x: compute_base(x) + math.log(odds_ratio) * x[:, 2], x)


def plant_reference_level() -> Scenario:
    x = draw_table(2000, *torch.eye(3)[torch.randint(3, (2000,))].T)
    return Scenario(lambda x: compute_base(x) + 2 * x[:, 3:].sum(dim=1), x)


def plant_labels(effect: float) -> Scenario:
    x = draw_table(2000, draw_flag(2000, 0.5))
    return Scenario(lambda x: x[:, :2] + effect * x[:, 2:], x)


def plant_class(effect: float) -> Scenario:
    def predict(x: Tensor) -> Tensor:
        return torch.column_stack([x[:, :2], effect * x[:, 2] - 5])

    x = draw_table(2000, draw_flag(2000, 0.01))
    return Scenario(predict, x, options={"task": "multiclass"})


def plant_spike(effect: float) -> Scenario:
    x, lengths = torch.randn(1000, 24, 3), torch.randint(4, 25, (1000,))
    x[torch.arange(24) >= lengths[:, None]] = 0

    def predict(x: Tensor) -> Tensor:
        return compute_base(x[:, 0]) + effect * (x[..., 2].amax(dim=1) > 3.5)

    is_present = not effect or bool(x[..., 2].max() > 3.5)
    return Scenario(predict, x, is_present=is_present, options={"lengths": lengths})


def plant_token(effect: float) -> Scenario:
    weights = torch.randn(40, 1) / 2
    weights[0], weights[2] = 0, effect
    embedding = nn.Embedding.from_pretrained(weights, padding_idx=0)
    codes = torch.randint(3, 40, (2000, 8)) * draw_flag(16_000, 0.8).view(2000, 8)
    codes[:12, 0] = 2
    return Scenario(lambda x: embedding(x).sum(dim=(1, 2)), codes, options={"embedding": embedding})


def plant_nothing(row_count: int, output: str = "logit", intercept: float = 0) -> Scenario:
    x = draw_table(row_count, torch.randn(row_count))
    return Scenario(lambda x: compute_base(x) + intercept, x, options={"output": output})


def _multiply_flags(x: Tensor) -> Tensor:
    return compute_base(x) + math.log(20) * x[:, 2] * x[:, 3]
