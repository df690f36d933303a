"""Collects the measurements of the selected stays into a cohort."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mindx.data.binning import Events, Grid, Window, chosen_variables, join_events
from mindx.data.cohort import Cohort, Provenance
from mindx.data.mimic.profiles import Profile
from mindx.data.mimic.values import (
    COMA_PARTS,
    COMA_TOTAL,
    VARIABLES,
    coma_totals,
    is_one_of,
    label_of,
)
from mindx.data.settings import Extraction
from mindx.data.subgroups import standard_subgroups
from mindx.data.tally import Tally


class Builder:
    """`stays` has the columns id, subject_id, split and died, and perhaps sex, age and unit.

    A variable's number is its place in `names`: the 17, and then any others that are `offered`.
    """

    def __init__(
        self,
        stays: pd.DataFrame,
        extraction: Extraction,
        profile: Profile,
        tally: Tally,
        offered: Sequence[str] = tuple(VARIABLES.index),
    ) -> None:
        self.stays, self.profile, self.tally = stays, profile, tally
        self.window = Window(extraction.window_hours, extraction.step_hours)
        self.names = pd.Index(dict.fromkeys([*VARIABLES.index, *offered]))
        self._source = extraction.source
        self._chosen = [offered[place] for place in chosen_variables(offered, extraction.variables)]
        self._column = pd.Index(self._chosen).get_indexer(self.names)
        self._grid = Grid(len(stays), len(self._chosen), self.window)
        self._sums_coma = profile.sums_coma_parts and COMA_TOTAL in self._chosen
        self._coma: list[Events] = []

    @property
    def wanted(self) -> set[str]:
        return {*self._chosen, *COMA_PARTS * self._sums_coma}

    def add(self, events: Events, order: NDArray[np.uint32] | None = None) -> None:
        if self._sums_coma:
            coma = events.take(is_one_of(events.variable, COMA_TOTAL, *COMA_PARTS))
            small: Any = (np.int32, np.int32, np.int8, np.float32)
            self._coma.append(Events(*map(np.ndarray.astype, coma, small)))
        self._bin(events, order)

    def cohort(self, *, made_up: bool = False) -> Cohort:
        if self._coma:
            self._bin(coma_totals(join_events(self._coma)), None)
        stays, described = self.stays, "sex" in self.stays
        return Cohort(
            ids=np.array(stays["id"].tolist()),
            patients=stays["subject_id"].to_numpy(np.int64),
            split=stays["split"].to_numpy(str),
            y=stays["died"].to_numpy(np.int8),
            values=self._grid.values,
            variables=self._chosen,
            labels=list(map(label_of, self._chosen)),
            provenance=Provenance.of(
                self._source, self.window, self.tally, self.profile.name, made_up
            ),
            subgroups=standard_subgroups(stays["sex"], stays["age"], stays["unit"])
            if described
            else {},
        )

    def _bin(self, events: Events, order: NDArray[np.uint32] | None) -> None:
        column = self._column[events.variable]
        kept = column >= 0 if (column < 0).any() else slice(None)
        chosen = events._replace(variable=column).take(kept)
        self._grid.add(chosen, None if order is None else order[kept])
