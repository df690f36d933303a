"""Synthetic rows and analytic models whose true behaviour is known."""

import numpy as np
import torch

import mindx

NAMES = ["creatinine", "pulse", "extra"]


def make_table(row_count, *extra_columns, seed=11):
    """Two normal columns that `compute_logit` reads, followed by `extra_columns`."""
    base = np.random.default_rng(seed).normal(size=(row_count, 2))
    return torch.tensor(np.column_stack([base, *extra_columns]), dtype=torch.float32)


def make_flag(row_count, rate, seed=12):
    return np.random.default_rng(seed).random(row_count) < rate


def make_noise(*shape, seed=13):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def compute_logit(batch):
    return -1 + 1.2 * batch[:, 0] - 0.8 * batch[:, 1]


def check_ignored(model, x, features=("extra",), **options):
    defaults = {"output": "logit", "feature_names": NAMES, "batch_size": 4096}
    return mindx.check_rules(model, x, must_ignore=list(features), **defaults | options)
