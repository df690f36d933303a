"""How often Real-X selects a unit that predicts the model's output, but that it never reads."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import mindx
from benchmarks.validity.rates import Rates, simulate
from mindx.realx.units import find_units

SEED_COUNT = 3
# A row's shape, and the options that cut it into 8 or 16 units.
LAYOUTS = {
    "table": ((8,), {}),
    "series": ((8, 4), {"size": 4}),
    "signal": ((128, 1), {"size": 16}),
    "image": ((1, 40, 40), {"size": 10}),
}
_WEIGHTS = torch.tensor([1.2, 1.0, 0.8])
_PROXY_UNIT = 3


def measure_rates() -> Iterator[Rates]:
    for layout in LAYOUTS:
        yield simulate(layout.capitalize(), partial(run_trial, layout), SEED_COUNT)


def run_trial(layout: str, seed: int, training: mindx.Training | None = None) -> dict[str, float]:
    """The model reads the means of three units. A fourth is their noisy sum, of weight 0."""
    shape, options = LAYOUTS[layout]
    units = find_units(shape, layout, None, options.get("size"), None, None)
    levels = torch.randn(3000, len(units))
    levels[:, _PROXY_UNIT] = levels[:, :3].sum(dim=1) / 3**0.5 + 0.2 * levels[:, _PROXY_UNIT]
    x = units.expand(levels) + 0.1 * torch.randn(3000, *shape)
    unit_size = units.number.numel() / len(units)

    def predict(batch: Tensor) -> Tensor:
        return units.total(batch)[:, :3] @ _WEIGHTS / unit_size

    options = options | {"keep": 2 / len(units), "seed": seed, "training": training}
    of_model = mindx.fit_realx(x[:2000], model=predict, output="logit", **options)
    of_labels = mindx.fit_realx(x[:2000], predict(x[:2000]) > 0, **options)
    model_rates, label_rates = (
        (explainer.scores(x[2000:]) > 0).double().mean(dim=0) for explainer in (of_model, of_labels)
    )
    return {
        "Proxy selected, `model=`": model_rates[_PROXY_UNIT].item(),
        "Selections that the model reads": (model_rates[:3].sum() / model_rates.sum()).item(),
        "Proxy selected, `y=`": label_rates[_PROXY_UNIT].item(),
    }
