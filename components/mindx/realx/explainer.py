"""What `fit_realx` returns."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from mindx.files import StrPath, read_json
from mindx.realx.methods import METHOD_NAMES, Method
from mindx.realx.parts import MaskedModel, NetworkChoice, Selector
from mindx.realx.rows import as_rows
from mindx.realx.scores import Score, read_score
from mindx.realx.storage import NETWORKS, load_parts, save_parts
from mindx.results import Result
from mindx.words import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Explainer(Result):
    """`own_score` is its own predictor's on test rows, against what it was trained on.

    `rates` has the share of test rows that select each unit. For an explainer of a model,
    `model_error` is how far its prediction moves on average when other rows fill the hidden units.
    """

    _FILES = (*Result._FILES, NETWORKS)

    method: Method
    selector: Selector
    predictor: MaskedModel
    own_score: Score
    rates: list[float]
    model_error: float | None = None

    def explain(self, x: Any) -> Any:
        """True where a cell is selected, in the shape of `x`. A row's mask is its own alone."""
        return _like(x, self.selector.units.expand(self._logits(x) > 0))

    def scores(self, x: Any) -> Any:
        """(rows, units): logits that rank the units. Those above 0 are selected."""
        return _like(x, self._logits(x))

    def predict(self, x: Any) -> Any:
        """Its own predictor's probabilities or values, from the selected units alone."""
        outputs = self.predictor.scan(as_rows(x, self.selector.units), self._logits(x) > 0)
        return _like(x, self.predictor.task.predictions(outputs))

    @property
    def unit_names(self) -> list[str]:
        return self.selector.units.names

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame({"selected": self.rates}, pd.Index(self.unit_names, name="unit"))
        return table.sort_values("selected", ascending=False, kind="stable")

    def findings(self) -> list[str]:
        own = self.own_score
        reached = (
            f"an accuracy of {own.accuracy:.3f}"
            if own.accuracy is not None
            else f"a mean error of {own.error:.3g}"
        )
        fidelity = ""
        if self.model_error is not None:
            fidelity = (
                " With the hidden units taken from other rows, the model's own prediction moves by "
                f"{figure(self.model_error)} on average."
            )
        return [
            f"{METHOD_NAMES[self.method]} keeps {own.kept:.1%} of {len(self.rates):,} units on "
            f"test rows. From them its own predictor reaches {reached}. That can flatter it: "
            f"judge the masks with Eval-X.{fidelity}"
        ]

    def plot(self, row: Any, ax: "Axes | None" = None) -> "Axes":
        """One row with its selection in red, on `ax` or on a new pyplot figure."""
        from mindx.plots.selections import plot_selection

        x, units = as_rows([np.asarray(row)]).numpy(), self.selector.units
        return plot_selection(x[0], self.explain(x)[0], units.layout, units.feature_names, ax)

    @classmethod
    def load(
        cls, folder: StrPath, *, selector: NetworkChoice = None, predictor: NetworkChoice = None
    ) -> Self:
        """As `mindx.load_result`, given again the networks that were your own."""
        content = read_json(Path(folder) / "result.json")
        return cls._read(Path(folder), content, selector=selector, predictor=predictor)

    def _logits(self, x: Any) -> Tensor:
        return self.selector.scan(as_rows(x, self.selector.units))

    def _write(self, folder: Path) -> dict[str, Any]:
        stored = save_parts(folder, {"selector": self.selector, "predictor": self.predictor})
        return stored | {
            "method": self.method,
            "score": asdict(self.own_score),
            "rates": self.rates,
            "model_error": self.model_error,
        }

    @classmethod
    def _read(cls, folder: Path, content: dict[str, Any], **own: NetworkChoice) -> Self:
        parts = load_parts(folder, content, own)
        score = read_score(content["score"])
        networks = parts["selector"], parts["predictor"]
        return cls(
            content["method"], *networks, score, content["rates"], content.get("model_error")
        )


def _like(x: Any, found: Tensor) -> Any:
    return found.to(x.device) if isinstance(x, Tensor) else found.numpy()
