"""A model's series in standard units, so that a residual fit is blind to each feature's unit."""

from collections.abc import Callable

import torch
from torch import Tensor

from mindx.mind.gated import GatedRows
from mindx.mind.transforms import series_of
from mindx.models.gating import GatedModel
from mindx.models.inputs import rows_per_scan

KERNEL = 5

# From standardised series (rows, steps, channels) to what is added to them.
Change = Callable[[Tensor], Tensor]


class StandardSeries:
    def __init__(self, model: GatedModel) -> None:
        self._model = model
        self.key, self._axis = series_of(model, "The residual transformation")
        model.require_gradients("transform='residual'")
        self._centre = model.centres[self.key].flatten()
        scans = model.training_rows.split(rows_per_scan(model.inputs[self.key]))
        squares = sum(
            (self._steps_first(own) - self._centre).square().mean(1).sum(0) for own in scans
        )
        spread = (squares / len(model.training_rows)).sqrt()  # type: ignore[union-attr]
        # A constant differs from its own mean by rounding.
        self._spread = spread * (spread > 1e-6 * self._centre.abs())
        self.channels = len(spread)

    def changed(self, rows: Tensor, change: Change) -> tuple[Tensor, Tensor]:
        """T(x) as the model takes it, and means (rows, 5, channels) for `correlation`."""
        x = self._steps_first(rows)
        before = (x - self._centre) / self._spread.where(self._spread > 0, torch.inf)
        after = before + (added := change(before))
        terms = (before, after, before.square(), after.square(), before * after)
        means = torch.stack([term.mean(dim=1) for term in terms], dim=1)
        return torch.addcmul(x, added, self._spread).movedim(1, self._axis), means

    @torch.no_grad()
    def scan(self, split: GatedRows, change: Change, predict: bool = True) -> tuple[float, Tensor]:
        """W1, and each channel's ρ over all rows and steps."""
        total_distance = sums = self._centre.new_zeros((), dtype=torch.float64)
        for part in torch.arange(len(split)).split(split.batch_size):
            cells, means = self.changed(rows := split.rows[part], change)
            sums = sums + means.double().sum(dim=0)
            if predict:
                predictions = split.model.given(rows, {self.key: cells})
                distances = split.spec.compute_distances(split.predictions[part], predictions)
                total_distance = total_distance + distances.double() @ total_distance.new_tensor(
                    split.row_weights[part.numpy()]
                )
        return total_distance.item() / len(split), correlation(sums / len(split))

    def by_feature(self, rho: Tensor) -> Tensor:
        """The mean over each feature's channels, of those that are not NaN."""
        features = self._model.features
        member = features.cells[self.key].feature.flatten().to(rho.device)
        total = rho.new_zeros(len(features.names))
        defined = total.index_add(0, member, rho.isfinite().to(rho))
        return total.index_add(0, member, rho.nan_to_num()) / defined

    def _steps_first(self, rows: Tensor) -> Tensor:
        return self._model.cells(self.key, rows).movedim(self._axis, 1)


def correlation(means: Tensor, floor: float = 0) -> Tensor:
    """Pearson's ρ from means (..., 5, channels), and NaN where x never varies.

    With a `floor` under the variance of T(x), it is smooth and always defined.
    """
    x, y, xx, yy, xy = means.unbind(dim=-2)
    x_variance, y_variance = (xx - x * x).clamp(min=0), (yy - y * y).clamp(min=0)
    if floor:
        return (xy - x * y) / ((x_variance + 1e-3) * (y_variance + floor)).sqrt()
    rho = (xy - x * y) / (x_variance * (y_variance + 1e-12)).sqrt()
    return rho.clamp(-1, 1).where(x_variance > 1e-5 * xx, torch.nan)
