"""What the notes study says, as a summary and as a page. Neither holds a note or a rare word."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from mindx.checks.token_removal import SHARES, Removals
from mindx.checks.vocabulary import Vocabulary
from mindx.data.made_up_notes import PLANTED_WORDS
from mindx.limits import MIN_PATIENTS
from mindx.mind.change import Change
from mindx.mind.result import MindResult
from mindx.plots.style import new_figure, png
from mindx.plots.tokens import plot_choices
from mindx.report.shared import shareable
from mindx.report.templates import render
from mindx.words import figure, listed

_REMOVABLE_SHOWN = 60


@dataclass(frozen=True)
class Removable:
    """The invariant vocabulary. `commonest` names only tokens of at least 11 patients."""

    size: int
    of: int
    share_of_text: float
    commonest: list[str]
    change: Change
    max_distance: float
    closed_distance: float

    @classmethod
    def found_in(cls, result: MindResult) -> "Removable":
        table = result.table
        own = table[table["invariant"]].sort_values("count", ascending=False, kind="stable")
        names = list(own.index[own["patients"] >= MIN_PATIENTS][:_REMOVABLE_SHOWN])
        share = float(own["count"].sum() / table["count"].sum())
        limits = result.max_distance, result.closed_distance
        return cls(len(own), len(table), share, names, result.change, *limits)


@dataclass(frozen=True)
class NotesReport:
    """`data` and `model` are what the steps that read the notes and fine-tuned wrote of them."""

    settings: dict[str, Any]
    data: dict[str, Any]
    model: dict[str, Any]
    vocabulary: Vocabulary
    removable: Removable
    removals: Removals | None

    def findings(self) -> list[str]:
        planted = f"The notes are made up. The stay was made to depend on {listed(PLANTED_WORDS)}."
        cut = self.model["cut"]
        return [
            *[planted] * self.data["made_up"],
            self._accuracy(),
            f"The limit of {self.model['longest']} tokens cuts {cut['texts']:.1%} of the texts "
            f"short, and with them {cut['tokens']:.1%} of all tokens."
            if cut["texts"]
            else "No text is cut short by the limit on tokens.",
            *self.vocabulary.findings(),
            self._removable(),
            *(self._removal(measure) for measure in self.removals or ()),
        ]

    def summary(self) -> dict[str, Any]:
        return {"findings": self.findings()} | shareable(self)

    def figures(self) -> dict[str, bytes]:
        drawn = {"frequency": new_figure(10, 3.6)}
        for ax, level in zip(drawn["frequency"].subplots(1, 2), ("tokens", "words"), strict=True):
            self.vocabulary.plot(ax, level=level)
        if self.removals:
            drawn["removal"] = new_figure(10, 3.6)
            for ax, measure in zip(drawn["removal"].subplots(1, 2), self.removals, strict=True):
                plot_choices(SHARES, self.removals[measure], measure, ax)
        return {name: png(own, made_up=self.data["made_up"]) for name, own in drawn.items()}

    def page(self, figures: dict[str, bytes]) -> str:
        return render("notes.html", report=self, settings=self.settings, figures=figures)

    def _accuracy(self) -> str:
        own, tested = self.model, f"On {self.model['rows']:,} test texts"
        if own["patients"] < MIN_PATIENTS:
            return f"There are fewer than {MIN_PATIENTS} test patients, too few for conclusions."
        if own["classes"]:
            return (
                f"{tested}, the model picks the right one of {own['classes']} classes in "
                f"{own['score']:.1%}. Always naming the commonest would give {own['guess']:.1%}."
            )
        unit = " hours" * (self.data["source"] == "mimic3-notes")
        return (
            f"{tested}, the model's mean error is {figure(own['score'])}{unit}. Always giving the "
            f"median would miss by {figure(own['guess'])}."
        )

    def _removable(self) -> str:
        own, change = self.removable, self.removable.change
        if change.upper is None or not own.size:
            return "No token could be shown to be replaceable within the budget."
        return (
            f"{own.size:,} of the {own.of:,} tokens, or {own.share_of_text:.0%} of the text, "
            "can be replaced together by the mean embedding, within the budget of "
            f"{figure(own.max_distance)}. Predictions for {change.patients:,} test patients then "
            f"move by {figure(change.mean)} on average (95% upper bound {figure(change.upper)}), "
            f"against {figure(own.closed_distance)} with every token replaced."
        )

    def _removal(self, measure: str) -> str:
        mind, rarest, least = map(fmean, (self.removals or {})[measure].values())
        return (
            f"Removing {SHARES[0]:.0%} to {SHARES[-1]:.0%} of the {measure}, MIND's choice moves "
            f"predictions {mind:.1%} as far as removing all, the rarest tokens {rarest:.1%}, and "
            f"those of least mean attribution {least:.1%}."
        )
