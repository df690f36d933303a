"""What the audit of a user's model says, as a summary and as a page."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mindx.checks.attributions import Attributions
from mindx.checks.sanity import SanityCheck
from mindx.mind.comparison import Comparison
from mindx.mind.path import BudgetPath
from mindx.mind.result import MindResult
from mindx.mind.rule_results import Rules
from mindx.models.accuracy import Accuracy
from mindx.plots.curves import calibration_figure
from mindx.plots.style import png
from mindx.report.figures import drawn
from mindx.report.shared import shareable
from mindx.report.templates import render
from mindx.words import figure

POOR_CALIBRATION = 0.1
_DRAWN = ("path", "rules", "comparison", "sanity")


@dataclass(frozen=True)
class Audit:
    settings: dict[str, Any]
    origin: str
    made_up: bool
    accuracy: Accuracy | None
    mind: MindResult
    path: BudgetPath | None
    rules: Rules | None
    comparison: Comparison | None
    transformed: dict[str, MindResult]
    attributions: Attributions | None
    sanity: SanityCheck | None

    def findings(self) -> list[str]:
        results = (self.rules, self.mind.invariance, self.comparison)
        return [
            *["The data is made up and describes no patient."] * self.made_up,
            f"{self._accuracy()} {self.origin}",
            *(line for result in results if result is not None for line in result.findings()),
            *([self.sanity.finding("MIND")] if self.sanity else ()),
        ]

    def summary(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"invariance": self.mind.invariance} | {
            name: getattr(self, name) for name in ("accuracy", "attributions", *_DRAWN)
        }
        if self.rules is not None:
            parts["rules"] = self.rules.suppress_small_counts()
        return {
            "findings": self.findings(),
            "failures": [] if self.rules is None else self.rules.failures(),
            "settings": self.settings,
            "scores": self.mind.scores["score"].to_dict(),
            "transformed": {
                name: {
                    "scores": own.scores["score"].dropna().to_dict(),
                    "reconstruction": own.reconstruction,
                }
                for name, own in self.transformed.items()
            },
        } | {name: shareable(own) for name, own in parts.items() if own is not None}

    def page(self) -> str:
        results = {"scores": self.mind, "removal": self.mind.invariance}
        results |= {name: getattr(self, name) for name in _DRAWN} | self.transformed
        pictures = {
            name: drawn(own, made_up=self.made_up)
            for name, own in results.items()
            if own is not None
        }
        if self.accuracy and any(self.accuracy.bins):
            predicted, observed, rows = map(np.array, self.accuracy.bins)
            calibration = calibration_figure({"Model": (predicted, observed, rows)})
            pictures["calibration"] = png(calibration, made_up=self.made_up)
        return render("audit.html", audit=self, settings=self.settings, pictures=pictures)

    def _accuracy(self) -> str:
        if not (own := self.accuracy):
            return (
                "There are no labels, so nothing shows that the model was given the right inputs."
            )
        auroc = f"{own.auroc:.3f}" if own.auroc else "undefined"
        rows = "test rows" if own.has_split else "randomly sampled rows"
        text = f"The model's AUROC on {own.rows:,} {rows} is {auroc}"
        text += ", no better than chance." if own.is_at_chance else "."
        if not own.has_split:
            text += (
                " The data has no split, so these rows may have trained the model and the figure "
                "may be optimistic."
            )
        text += (
            f" It predicts {figure(own.mean_predicted)} on average where "
            f"{figure(own.mean_observed)} is observed"
        )
        if not (error := own.calibration_error):
            return f"{text}."
        poor = " That is poor: check the scaling of its inputs." * (error.value > POOR_CALIBRATION)
        return f"{text}, and its calibration error is {error:.3f}.{poor}"
