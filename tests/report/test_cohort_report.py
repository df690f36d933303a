from dataclasses import replace

import numpy as np
import pytest

import mindx
from mindx.report.cohort import cohort_page, coverage


def test_coverage_and_percentiles_which_few_patients_do_not_get(made_up_tables):
    cohort = mindx.extract("mimic3", made_up_tables, variables=["pH", "Height"]).sample(20)
    values = np.full((20, 60, 2), np.nan, dtype=np.float32)
    values[:15, :7, 0] = np.arange(105).reshape(15, 7)
    values[:10, 0, 1] = 171.234
    cohort = replace(cohort, values=values, labels=["<pH>", "Height"], patients=np.arange(20))
    table = coverage(cohort)
    assert list(table.loc["<pH>"]) == pytest.approx([0.75, 105 / 1200, 5.2, 26, 52, 78, 98.8])
    page = cohort_page(cohort, table)
    assert all(text in page for text in ("&lt;pH&gt;", "Made-up", "with no transfer", "kept"))
    assert "<td>171" not in page
