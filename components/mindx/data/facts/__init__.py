"""Item ids, ranges and split lists. NOTICE.md says where they come from."""

from pathlib import Path
from typing import Any

import pandas as pd


def read_facts(name: str, **options: Any) -> pd.DataFrame:
    # "None" is a Glasgow coma scale answer, not a missing value.
    return pd.read_csv(Path(__file__).parent / name, keep_default_na=False, **options)
