"""Makes up or reads the rows of a Real-X study."""

from mindx.data.cohort import load_cohort
from mindx.data.prepared import Prepared, from_cohort, is_cohort, read_arrays
from mindx.data.settings import CaseSettings
from mindx.data.sources import PREPARED, load_cases
from mindx.data.sources.switch import make_switch
from mindx.steps.job import Job


def run(job: Job) -> None:
    given = dict(job.settings)
    made_up = given.pop("made_up", None)
    settings = CaseSettings(**given)
    if made_up:
        data = make_switch(**made_up)
    elif settings.source != PREPARED:
        data = load_cases(raw=job.inputs["raw"], **settings.model_dump(exclude={"max_rows"}))
    elif is_cohort(raw := job.inputs["raw"]):
        cohort = load_cohort(raw)
        data = from_cohort(cohort, cohort.x, cohort.feature_names, "A cohort of stays.")
    else:
        data = Prepared(read_arrays(raw), "Your own arrays.")
    data = data.sample(settings.max_rows) if settings.max_rows else data
    job.record({"rows": len(data.y)})
    data.save(job.out)
