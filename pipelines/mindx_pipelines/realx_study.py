"""The study that explains each row with Real-X, and judges explanations with Eval-X."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from mindx.data.settings import CaseSettings
from mindx.limits import MAX_REPLICATES
from mindx.steps.settings import RealXSettings, Share
from mindx_pipelines.study import Study

SMOKE_REALX = {"steps": 24, "batch_size": 16, "sample": 16, "cases": 2, "keeps": [0.1, 0.4]}


class RealXStudy(Study):
    kind: Literal["realx"] = "realx"
    """Trains Real-X and its rivals, and judges them and Captum's attributions with Eval-X."""
    cases: CaseSettings
    """The rows to explain."""
    switch: dict[Literal["S1", "S2", "S3"], Share] = Field(
        default={"S1": 0.4, "S2": 0.4, "S3": 0.5}, min_length=1
    )
    """For the switch source: its sets, each with its share to keep, unless realx.keep is null."""
    replicates: int = Field(default=1, ge=1, le=MAX_REPLICATES)
    """Trainings of Real-X and Eval-X. Rivals and checks use the first."""
    realx: RealXSettings = RealXSettings()
    """The explainers and the evaluator."""
    share_patient_views: bool = False
    """Whether pictures of single cases go to MLflow as well as to the store."""

    @model_validator(mode="after")
    def _switch_has_its_own_keeps(self) -> Self:
        if self.cases.source == "switch" and self.realx.keep not in (None, RealXSettings().keep):
            raise ValueError("each switch set has its own keep, so set switch={S1: 0.3} instead")
        return self

    @classmethod
    def smoke(cls, settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        small = {"cases": {"max_rows": 400, "side": 40}, "switch": {"S1": 0.4}, "replicates": 1}
        return small | {"realx": SMOKE_REALX}
