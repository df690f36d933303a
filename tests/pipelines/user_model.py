"""A user's project with made-up rows: a model in two files, and weights with and without a leak."""

import numpy as np
import torch

from tests.pipelines.command import SMOKE

AUDIT = "audit", "model.py:make", "--data", "rows.npz", "--output", "logit", *SMOKE

MODEL = """
import torch
from parts import layers

def make():
    return layers.head()

def loaded(model, path):
    model.load_state_dict(torch.load(path))
    return model
"""


def save_weights(path, weights):
    torch.save({"weight": torch.tensor([weights]).float(), "bias": torch.zeros(1)}, path)


def write_project(folder):
    (folder / "parts").mkdir()
    (folder / "parts/layers.py").write_text("import torch\nhead = lambda: torch.nn.Linear(4, 1)\n")
    (folder / "model.py").write_text(MODEL)
    (folder / "unrelated.py").write_text("")
    save_weights(folder / "clean.pt", [2, 1, 0, 0])
    save_weights(folder / "leaky.pt", [2, 1, 2, 0])
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4))
    died = 2 * x[:, 0] + x[:, 1] + rng.logistic(size=3000) > 0
    x[:, 2] = died - 0.5
    columns = {"feature_names": ["age", "lactate", "ms.lactate", "<bed>"]}
    columns["subgroup.sex"] = rng.choice(["f", "m"], 3000)
    np.savez(folder / "rows.npz", x=x, y=died, **columns)
    return folder
