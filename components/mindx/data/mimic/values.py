"""From MIMIC's charted text to the 17 variables, each in one unit."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mindx.data.binning import Events, number_order
from mindx.data.columns import numbers_or_nan, positions
from mindx.data.facts import read_facts
from mindx.data.mimic.profiles import Profile
from mindx.data.tally import Tally

VARIABLES = read_facts("variables.csv").set_index("variable")
ORDINALS = read_facts("ordinals.csv")

KG_PER_POUND = 0.453592
REFILL = "Capillary refill rate"
COMA_TOTAL = "Glascow coma scale total"
COMA_PARTS = (
    "Glascow coma scale eye opening",
    "Glascow coma scale motor response",
    "Glascow coma scale verbal response",
)

_UNSIGNED = r"^(\d+\.?\d*|\.\d+)$"
_PRESSURE_PAIR = r"^(\d+\.?\d*)\s*/\s*(\d+\.?\d*)$"
_TIED_BY_TEXT = ("Heart Rate", "Mean blood pressure", "Respiratory rate", COMA_TOTAL)
_NUMBER_SIGNS = b"+-.0123456789Ee"


def label_of(variable: str) -> str:
    return variable.replace("Glascow", "Glasgow").replace("Heart Rate", "Heart rate")


def mimic3_items(profile: Profile) -> pd.DataFrame:
    """By item id: variable, unit and label."""
    items = read_facts("items.csv").assign(benchmark=1)
    items = pd.concat([items, read_facts("items-extra.csv").assign(benchmark=0)])
    return items[items[profile.name] == 1].set_index("itemid")


def mimic4_items() -> pd.DataFrame:
    return read_facts("items-mimic-iv.csv").query("corrected == 1").set_index("itemid")


def is_one_of(variable: NDArray[Any], *names: str) -> NDArray[np.bool_]:
    """Places past the 17 are a user's own variables."""
    return np.take([*(name in names for name in VARIABLES.index), False], variable, mode="clip")


def read_values(
    texts: pa.DictionaryArray, variable: NDArray[Any], profile: Profile
) -> NDArray[np.float64]:
    """What each text means under its variable, or NaN."""
    distinct, at = texts.dictionary, VARIABLES.index.get_loc
    readings = np.tile(numbers_or_nan(distinct), (len(VARIABLES), 1))
    unsigned = [at("Glucose"), at("pH"), at("Oxygen saturation")]
    readings[unsigned] = numbers_or_nan(distinct, _UNSIGNED)
    for name, side in (("Systolic blood pressure", r"\1"), ("Diastolic blood pressure", r"\2")):
        paired = pc.replace_substring_regex(distinct, _PRESSURE_PAIR, side)
        readings[at(name)] = numbers_or_nan(paired)
    for name in (REFILL, *COMA_PARTS):
        readings[at(name)] = _answers(name, distinct, profile.name)
    readings[at(COMA_TOTAL), ~np.isin(readings[at(COMA_TOTAL)], range(3, 16))] = np.nan
    return np.asarray(readings[variable, np.asarray(texts.indices)])


def tie_order(
    texts: pa.DictionaryArray, variable: NDArray[Any], value: NDArray[Any]
) -> NDArray[np.uint32]:
    """The reference compares some variables' texts, so that 99 beats 100."""
    index, order = np.asarray(texts.indices), number_order(value)
    # Eight signs of four bits each are more than a float32 can tell apart.
    signs = np.array(texts.dictionary.cast(pa.binary()).to_pylist(), "S8").view(np.uint8)
    ranks = np.searchsorted(list(_NUMBER_SIGNS), signs, side="right").reshape(-1, 8)
    as_text = ranks @ 16 ** np.arange(7, -1, -1)
    np.copyto(order, as_text[index], "unsafe", is_one_of(variable, *_TIED_BY_TEXT))
    for name in COMA_PARTS:
        rank = np.nan_to_num(_answers(name, texts.dictionary, "rank"))
        np.copyto(order, rank[index], "unsafe", is_one_of(variable, name))
    return order


def to_standard_units(
    value: NDArray[np.float64],
    variable: NDArray[Any],
    unit: pa.Array,
    label: pa.Array,
    profile: Profile,
) -> None:
    """In place. `unit` and `label` are dictionary arrays without nulls."""

    def convert(name: str, where: NDArray[np.bool_], converted: NDArray[np.float64]) -> None:
        np.copyto(value, converted, where=is_one_of(variable, name) & where)

    def mentions(word: str, *texts: pa.Array) -> NDArray[np.bool_]:
        found = (pc.match_substring(own.dictionary, word, ignore_case=True) for own in texts)
        rows = (
            np.asarray(has)[np.asarray(own.indices)] for has, own in zip(found, texts, strict=True)
        )
        return np.asarray(np.logical_or.reduce(list(rows)))

    is_percent = ~mentions("torr", unit) if profile.divides_oxygen_by_unit else value > 1
    convert("Fraction inspired oxygen", is_percent, value / 100)
    convert("Oxygen saturation", value <= 1, value * 100)
    convert("Temperature", value >= 79, (value - 32) * 5 / 9)
    ounces = mentions("oz", unit, label)
    convert("Weight", ounces, value / 16 * KG_PER_POUND)
    convert("Weight", mentions("lb", unit, label) & ~ounces, value * KG_PER_POUND)
    convert("Height", mentions("in", unit, label), np.round(value * 2.54))


def keep_possible(
    value: NDArray[np.float64], variable: NDArray[Any], profile: Profile, tally: Tally
) -> NDArray[np.bool_]:
    """The rows to keep. Their values are clipped in place."""
    rules = {"empty or not a number": ~(np.abs(value) <= np.finfo(np.float32).max)}
    if profile.applies_ranges:
        outlier_low, valid_low, valid_high, outlier_high = (
            np.append(VARIABLES[bound], -np.inf if "low" in bound else np.inf).take(
                variable, mode="clip"
            )
            for bound in ("outlier_low", "valid_low", "valid_high", "outlier_high")
        )
        no_body = (value == 0) & is_one_of(variable, "Height", "Weight")
        rules["impossible value"] = (value < outlier_low) | (value > outlier_high) | no_body
        value.clip(valid_low, valid_high, out=value)
    return tally.sift(rules)


def coma_totals(coma: Events) -> Events:
    """The sum of the three parts, wherever they were charted together without a total."""
    moments, row = np.unique(coma.stay.astype(np.int64) << 32 | coma.seconds, return_inverse=True)
    total, *_ = columns = VARIABLES.index.get_indexer([COMA_TOTAL, *COMA_PARTS])
    charted = np.full((len(moments), len(columns)), -np.inf, dtype=np.float32)
    np.maximum.at(
        charted.reshape(-1), len(columns) * row + positions(coma.variable, columns), coma.value
    )
    sums = charted[:, 1:].sum(axis=1)
    derived = np.isfinite(sums) & ~np.isfinite(charted[:, 0])
    stay, seconds = np.divmod(moments[derived], 1 << 32)
    return Events(stay, seconds, np.full(len(stay), total), sums[derived])


def _answers(variable: str, texts: pa.Array, column: str) -> NDArray[np.float64]:
    known, meanings = _answer_table(variable, column)
    return np.asarray(meanings[positions(pc.utf8_lower(texts), known)])


@cache
def _answer_table(variable: str, column: str) -> tuple[list[str], NDArray[np.float64]]:
    own = ORDINALS[ORDINALS["variable"] == variable]
    own = own.assign(rank=own["text"].astype(object).rank())
    return list(own["text"].str.lower()), np.append(pd.to_numeric(own[column]), np.nan)
