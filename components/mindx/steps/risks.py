"""Predicted risks of the test stays. They stay in the store; their metrics are shared."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mindx.data.cohort import Cohort
from mindx.models.metrics import Bootstrap, Floats, calibration_bins
from mindx.plots.curves import calibration_figure
from mindx.plots.style import png
from mindx.steps.job import Job


def save_risks(job: Job, cohort: Cohort, risks: Mapping[str, Floats]) -> None:
    test = cohort.split == "test"
    pq.write_table(pa.table({"id": cohort.ids[test], **risks}), job.out / "risks.parquet")
    bootstrap = Bootstrap(cohort.y[test], cohort.patients[test])
    job.record(
        {
            f"{condition}_{metric}_{part}".removesuffix("_value"): number
            for condition, risk in risks.items()
            for metric, estimate in bootstrap.metrics(risk).items()
            for part, number in (asdict(estimate) if estimate else {}).items()
        }
    )
    bins = {name: calibration_bins(cohort.y[test], risk) for name, risk in risks.items()}
    image = png(calibration_figure(bins), made_up=cohort.provenance.made_up)
    (job.shared / "calibration.png").write_bytes(image)


def load_risks(output: Path) -> dict[str, Floats]:
    table = pq.ParquetFile(output / "risks.parquet").read().drop_columns("id")
    return {name: table[name].to_numpy() for name in table.column_names}
