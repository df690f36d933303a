"""The subgroups that every source gives where it can: sex, age band and unit."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_AGE_BANDS = {"under 45": 45, "45 to 64": 65, "65 to 79": 80, "80 and over": np.inf}


def standard_subgroups(
    sex: pd.Series, years: pd.Series, unit: pd.Series
) -> dict[str, NDArray[np.str_]]:
    letter = sex.astype("string").str[:1].str.upper()
    columns = {
        "sex": letter.map({"F": "female", "M": "male"}),
        "age": age_bands(years),
        "unit": unit,
    }
    return {name: as_text(column) for name, column in columns.items()}


def age_bands(years: pd.Series) -> pd.Series:
    return pd.cut(years, [0, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))


def as_text(column: pd.Series) -> NDArray[np.str_]:
    return np.array(column.astype(object).where(column.notna(), "unknown"), dtype=str)
