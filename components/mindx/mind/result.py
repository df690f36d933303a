"""What `fit_mind` returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from mindx.errors import InputError
from mindx.limits import MIN_PATIENTS
from mindx.mind.change import Change
from mindx.mind.gated import GatedRows
from mindx.mind.invariance import Invariance
from mindx.mind.seeds import SEED_FILES, SeedFits, load_seeds
from mindx.mind.target import Target
from mindx.results import Result
from mindx.words import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DESCRIBED = (
    *("feature_names", "best_seeds", "distance", "closed_distance"),
    *("transform", "parts", "reconstruction", "counts"),
)


@dataclass(frozen=True, eq=False, repr=False)
class MindResult(Result):
    """`distance` is W1 on test rows at `scores`; `closed_distance` is with every gate closed.

    `reconstruction` is for a basis or a code: the share of x's variance that it leaves out, and the
    W1 of leaving that out. `invariance` is None only in the output of a study's `pool` step.
    For tokens, `counts` has how often each stands in the training rows, and in how many patients.
    """

    _FILES = (*Result._FILES, *SEED_FILES)

    feature_names: list[str]
    seeds: SeedFits
    best_seeds: list[int]
    distance: float
    closed_distance: float
    transform: str = "gates"
    parts: Sequence[str] = ()
    reconstruction: dict[str, float] | None = None
    invariance: Invariance | None = None
    counts: dict[str, list[int]] | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """Mean and spread of the best seeds' gates, or ρ. The spread is optimiser noise."""
        best = pd.DataFrame(self.best_scores)
        table = pd.DataFrame({"score": best.mean(), "std": best.std(), **(self.counts or {})})
        return table.set_axis(pd.Index(self.feature_names, name="feature"))

    @property
    def best_scores(self) -> NDArray[np.float64]:
        """One row for each of the best seeds."""
        return self.seeds.scores[self._is_best]

    @property
    def by_part(self) -> pd.DataFrame:
        """The scores as features by trends, periods or vectors."""
        if not self.parts:
            raise InputError(f"The {self.transform} transformation does not split a feature.")
        firsts = self.feature_names[:: len(self.parts)]
        index = pd.Index(
            [name.removesuffix(f": {self.parts[0]}") for name in firsts], name="feature"
        )
        grid = self.scores["score"].to_numpy().reshape(len(index), -1)
        return pd.DataFrame(grid, index, pd.Index(self.parts, name="part"))

    @property
    def max_distance(self) -> float:
        """The budget in the unit of the prediction."""
        return self.seeds.max_distance

    @property
    def ranking(self) -> list[str]:
        """Most needed first."""
        return self._proof.ranking

    @property
    def invariant_set(self) -> list[str]:
        """Features that can be replaced together by their training means, within the budget."""
        return self._proof.invariant_set

    @property
    def change(self) -> Change:
        """What removing the invariant set does to test rows."""
        return self._proof.change

    @property
    def unmeasured_change(self) -> Change | None:
        """The same with its variables marked as never measured, if they have missing indicators."""
        return self._proof.unmeasured_change

    @property
    def subgroups(self) -> pd.DataFrame:
        return self._proof.subgroups

    @property
    def used_in_subgroups(self) -> pd.DataFrame:
        return self._proof.used_in_subgroups

    @property
    def table(self) -> pd.DataFrame:
        if self.invariance is None:
            return self.scores.sort_values("score", ascending=False, kind="stable")
        return self.invariance.table.join(self.scores)

    def findings(self) -> list[str]:
        return [*(self.invariance.findings() if self.invariance else []), self.fit_finding()]

    def fit_finding(self) -> str:
        penalty = self.seeds.penalties[self._is_best].mean()
        change = "With every feature turned down to its MIND score"
        if self.transform == "residual":
            change = f"With the features rewritten to a mean ρ of {self.scores['score'].mean():.2f}"
        text = (
            f"{change}, from the best {len(self.best_seeds)} of {len(self.seeds.numbers)} seeds, "
            f"predictions move by {figure(self.distance)}."
        )
        if self.seeds.weight:
            text += (
                f" That is the paper's recipe at λ = {figure(self.seeds.weight)}. On validation "
                f"rows its {'mean gate' if self.counts else 'cosine'} is {penalty:.2f}, "
                "and its W1 is "
                f"{figure(self.seeds.distances[self._is_best].mean())} where the limit is "
                f"{figure(self.max_distance)}."
            )
        if lost := self.reconstruction:
            text += (
                f" The rest holds {lost['error']:.1%} of the variance of x, and leaving it out "
                f"moves predictions by {figure(lost['distance'])}."
            )
        return text

    def plot(self, ax: "Axes | None" = None, *, top: int = 40) -> "Axes":
        """Bars of the first `top` features' scores, on `ax` or on a new pyplot figure."""
        from mindx.plots.scores import plot_scores

        # A rare token can be a patient's name.
        table = self.table.query(f"patients >= {MIN_PATIENTS}") if self.counts else self.table
        return plot_scores(table.head(top), ax, is_rho=self.transform == "residual")

    @property
    def _is_best(self) -> NDArray[np.bool_]:
        return np.isin(self.seeds.numbers, self.best_seeds)

    @property
    def _proof(self) -> Invariance:
        if self.invariance is None:
            raise InputError("This result holds scores alone. Use mindx.find_invariant_set.")
        return self.invariance

    def _write(self, folder: Path) -> dict[str, Any]:
        self.seeds.save(folder)
        invariance = self.invariance and asdict(self.invariance)
        return {name: getattr(self, name) for name in _DESCRIBED} | {"invariance": invariance}

    @classmethod
    def _read(cls, folder: Path, content: dict[str, Any]) -> Self:
        stored = content.pop("invariance")
        return cls(
            **content,
            invariance=stored and Invariance._read(folder, stored),
            seeds=load_seeds(folder),
        )


def pool_seeds(fits: SeedFits, target: Target, best: int) -> MindResult:
    """Average the seeds with the lowest loss, and measure that once on test rows."""
    chosen, test = np.argsort(fits.losses, kind="stable")[:best], target.test
    # Networks and biases cannot be averaged, so each of those seeds has its own distance.
    if np.isnan(distance := float(fits.test_distances[chosen].mean())):
        distance = test.distance(torch.from_numpy(fits.scores[chosen].mean(axis=0)))
    return MindResult(
        feature_names=target.names,
        seeds=fits,
        best_seeds=fits.numbers[chosen].tolist(),
        distance=distance,
        closed_distance=test.closed_distance,
        transform=test.model.transform.name,
        parts=list(test.model.transform.parts),
        reconstruction=_reconstruction(test) if test.model.transform.has_rest else None,
        counts=test.model.features.counts.to_dict("list") if test.has_tokens else None,
    )


@torch.no_grad()
def _reconstruction(test: GatedRows) -> dict[str, float]:
    model, count = test.model, len(test.model.names)
    stride = len(model.transform.parts) or count
    gates, lost, total = test.gates(np.arange(stride - 1, count, stride)), 0.0, 0.0
    for rows in test.rows.split(test.batch_size):
        ((key, rebuilt),) = model.transformed(rows, gates[None]).items()
        x = model.cells(key, rows)
        lost += (x - rebuilt).square().sum().item()
        total += (x - model.centres[key]).square().sum().item()
    return {"error": lost / (total or 1), "distance": test.distance(gates)}
