"""Made-up rows in which the eleventh feature decides which of the others matter.

These are Syn4 to Syn6 of INVASE (Yoon, Jordon and van der Schaar, 2019).
"""

import numpy as np
from scipy.special import expit

from mindx.data.prepared import Prepared
from mindx.errors import unknown

SETS = {"S1": "AB", "S2": "AC", "S3": "BC"}
_FEATURES = {"A": [0, 1], "B": [2, 3, 4, 5], "C": [6, 7, 8, 9]}


def make_switch(name: str, *, rows: int = 20_000, seed: int = 0) -> Prepared:
    """Half of the rows are test rows. `truth` marks the features that each row's `risk` reads."""
    if name not in SETS:
        raise unknown("set", name, SETS)
    rng = np.random.default_rng([seed, list(SETS).index(name)])
    x = rng.standard_normal((rows, 11))
    branches = {
        "A": x[:, 0] * x[:, 1],
        "B": np.square(x[:, 2:6]).sum(axis=1) - 4,
        "C": -10 * np.sin(0.2 * x[:, 6]) + np.abs(x[:, 7]) + x[:, 8] + np.exp(-x[:, 9]) - 2.4,
    }
    risk, truth = np.empty(rows), np.tile(np.arange(11) == 10, (rows, 1))
    for branch, is_active in zip(SETS[name], (x[:, 10] < 0, x[:, 10] >= 0), strict=True):
        risk[is_active] = expit(-branches[branch][is_active])
        truth[:, _FEATURES[branch]] = is_active[:, None]
    arrays = {
        "x": x.astype(np.float32),
        "y": (rng.random(rows) < risk).astype(np.int8),
        "split": np.array(["train", "val", "test"])[
            np.digitize(np.arange(rows) / rows, [0.45, 0.5])
        ],
        "feature_names": np.array([f"x{number + 1}" for number in range(11)]),
        "truth": truth,
        "risk": risk,
    }
    return Prepared(arrays, f"{name}: made-up rows whose x11 decides which features matter.", True)
