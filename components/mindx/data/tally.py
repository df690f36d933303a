"""Counts of the stays and the rows that each rule drops."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindx.errors import InputError


class Tally:
    def __init__(self) -> None:
        self.read = 0
        self.dropped: Counter[str] = Counter()
        self.stays_left: dict[str, int] = {}

    def sift(self, rules: Mapping[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
        """The rows that no rule drops. A row counts against the first rule that drops it."""
        kept = np.ones_like(next(iter(rules.values())))
        for reason, dropped in rules.items():
            self.dropped[reason] += int(np.count_nonzero(kept & dropped))
            kept &= ~dropped
        return kept

    def select(
        self, stays: pd.DataFrame, rules: Mapping[str, Callable[[pd.DataFrame], pd.Series]]
    ) -> pd.DataFrame:
        """The stays that each rule in turn keeps."""
        self.stays_left.setdefault("all", len(stays))
        for rule, keeps in rules.items():
            stays = stays[keeps(stays)]
            self.stays_left[rule] = len(stays)
        if stays.empty:
            raise empty_cohort(self.stays_left)
        return stays

    @property
    def rows(self) -> dict[str, int]:
        return {"read": self.read, **+self.dropped, "kept": self.read - self.dropped.total()}


def empty_cohort(stays_left: dict[str, int]) -> InputError:
    rule = next(rule for rule, count in stays_left.items() if count == 0)
    total = next(iter(stays_left.values()))
    return InputError(f"The cohort is empty: of {total:,} stays, none is left at '{rule}'.")
