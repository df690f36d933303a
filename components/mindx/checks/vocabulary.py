"""What token scores say of a vocabulary: the MIND paper's Figure 5 and Table 2."""

from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import ks_2samp

from mindx.checks.ranks import Spearman, spearman
from mindx.data.tables import file_errors
from mindx.errors import InputError
from mindx.files import StrPath
from mindx.limits import MIN_PATIENTS
from mindx.mind.arguments import patient_ids
from mindx.mind.result import MindResult
from mindx.models.tokens import Tokens, token_names, tokenise
from mindx.results import Result
from mindx.validation import validate_arguments
from mindx.words import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN, BIN_SIZE = 30, 100
_FEWEST_BINS = 10


@dataclass(frozen=True)
class Term:
    text: str
    score: float
    count: int
    patients: int


@dataclass(frozen=True)
class Group:
    """`bins` have the mean count and score of terms of like count. `trend` is score on count."""

    size: int
    mean_score: float
    trend: Spearman | None
    bins: list[tuple[float, float]]


@dataclass(frozen=True)
class Level:
    """Of tokens, or of whole words. `groups` are "all", and perhaps "medical" and "other".

    `ks` is the Kolmogorov–Smirnov statistic between the last two, and its p.
    """

    highest: list[Term]
    lowest: list[Term]
    withheld: int
    groups: dict[str, Group]
    ks: tuple[float, float] | None


@dataclass(frozen=True, repr=False)
class Vocabulary(Result):
    """It names no term of fewer than 11 patients, so it can be shared."""

    tokens: Level
    words: Level

    @property
    def table(self) -> pd.DataFrame:
        ends = {"highest": self.words.highest, "lowest": self.words.lowest}
        return pd.concat({end: pd.DataFrame(terms[:20]) for end, terms in ends.items()})

    def findings(self) -> list[str]:
        words, groups = self.words, self.tokens.groups
        highest, lowest = (listed(t.text for t in own[:7]) for own in (words.highest, words.lowest))
        lines = [f"The words that score highest are {highest}. The lowest are {lowest}."]
        if ks := self.tokens.ks:
            medical, other = groups["medical"], groups["other"]
            lines.append(
                f"The {medical.size:,} tokens in the word list score {medical.mean_score:.2f} on "
                f"average, and the {other.size:,} others {other.mean_score:.2f} "
                f"(Kolmogorov–Smirnov {ks[0]:.3f}, p = {ks[1]:.2g})."
            )
        return lines if highest else lines[1:]

    def plot(self, ax: "Axes | None" = None, *, level: str = "tokens") -> "Axes":
        """Score against count for "tokens" or "words", on `ax` or on a new pyplot figure."""
        from mindx.plots.tokens import plot_frequency

        groups = getattr(self, level).groups
        shown = [name for name in groups if name != "all"] or ["all"]
        return plot_frequency({f"{own} {level}": groups[own].bins for own in shown}, ax)


@validate_arguments
def analyse_tokens(
    result: MindResult,
    tokenizer: Any,
    texts: Any,
    *,
    patients: ArrayLike | None = None,
    word_list: StrPath | Collection[str] | None = None,
) -> Vocabulary:
    """Whole words are counted in `texts`, and score the mean of their tokens.

    `word_list` has the medical words: one a line in a file, or a Hunspell .dic.
    """
    if result.counts is None:
        raise InputError("The result is not of tokens. Give fit_mind a tokenizer.")
    tokens = texts if isinstance(texts, Tokens) else tokenise(tokenizer, list(texts))
    medical = read_word_list(word_list) if isinstance(word_list, str | PathLike) else word_list
    pieces = result.table
    scores = pieces["score"].reindex(token_names(tokenizer, len(tokenizer))).to_numpy()
    words = _whole_words(tokens, patient_ids(len(tokens.ids), patients), scores, tokenizer)
    text = [tokenizer.convert_tokens_to_string([name]).strip() or name for name in pieces.index]
    return Vocabulary(_level(pieces.assign(text=text), medical), _level(words, medical))


def read_word_list(file: StrPath) -> set[str]:
    """A .dic has its size first, indented comments, and flags after a slash."""
    if not (path := Path(file)).is_file():
        raise InputError(f"There is no word list {path}.")
    with file_errors(path):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    if path.suffix.lower() == ".dic":
        lines = [line.partition("/")[0] for line in lines[1:] if not line[:1].isspace()]
    if not (words := {line.strip(' \t",;') for line in lines} - {""}):
        raise InputError(f"The word list {path} is empty.")
    return words


def _whole_words(
    tokens: Tokens, patients: NDArray[Any], scores: NDArray[Any], tokenizer: Any
) -> pd.DataFrame:
    ids, firsts = tokens.ids[tokens.mask], np.flatnonzero(tokens.starts[tokens.mask])
    sizes = np.diff(firsts, append=len(ids))
    # A word is told by a 64-bit hash of its tokens and their places in it.
    places = np.arange(len(ids)) - firsts.repeat(sizes)
    keys = np.add.reduceat(pd.util.hash_array(places << 32 | ids), firsts)
    patient = pd.factorize(patients)[0].repeat((tokens.starts & tokens.mask).sum(axis=1))
    words = (
        pd.DataFrame({"patient": patient})
        .reset_index()
        .groupby(keys, sort=False)
        .agg(at=("index", "first"), count=("patient", "size"), patients=("patient", "nunique"))
    )
    spelt = [ids[firsts[at] : firsts[at] + sizes[at]] for at in words["at"]]
    text = [own.strip() for own in tokenizer.batch_decode([own.tolist() for own in spelt])]
    words = words.assign(text=text, score=[scores[own].mean() for own in spelt])
    return words[words["score"].notna() & (words["text"] != "")]


def _level(terms: pd.DataFrame, medical: Collection[str] | None) -> Level:
    named = terms[terms["patients"] >= MIN_PATIENTS]

    def end(*, ascending: bool) -> list[Term]:
        order = named.sort_values(["score", "count"], ascending=[ascending, False], kind="stable")
        rows = order.head(min(SHOWN, (len(named) + 1) // 2))[["text", "score", "count", "patients"]]
        return [Term(*row) for row in rows.itertuples(index=False)]

    parts, ks = {"all": terms}, None
    is_medical = terms["text"].str.casefold().isin({word.casefold() for word in medical or ()})
    if is_medical.any() and not is_medical.all():
        parts |= {"medical": terms[is_medical], "other": terms[~is_medical]}
        test = ks_2samp(parts["medical"]["score"], parts["other"]["score"], method="asymp")
        ks = float(test.statistic), float(np.nan_to_num(test.pvalue, nan=1))
    groups = {name: _group(own) for name, own in parts.items() if len(own)}
    return Level(end(ascending=False), end(ascending=True), len(terms) - len(named), groups, ks)


def _group(terms: pd.DataFrame) -> Group:
    # Terms of equal count are binned in no order, or a bin would follow the ranking.
    pairs = terms.sample(frac=1, random_state=0).sort_values("count", kind="stable")
    count = min(len(terms), max(_FEWEST_BINS, len(terms) // BIN_SIZE))
    parts = np.array_split(pairs[["count", "score"]].to_numpy(), count)
    bins = [tuple(own.mean(axis=0).tolist()) for own in parts]
    return Group(
        len(terms), float(terms["score"].mean()), spearman(terms["count"], terms["score"]), bins
    )
