"""The study that trains mortality models and audits them."""

from typing import Any, Literal

from pydantic import Field

from mindx.limits import MAX_REPLICATES
from mindx.steps.settings import (
    AttackSettings,
    CheckSettings,
    CNNSettings,
    CohortSettings,
    EvaluationSettings,
    LSTMSettings,
    MadeUpSettings,
    MindSettings,
    RealXSettings,
    TrainingSettings,
    TransformerSettings,
)
from mindx_pipelines.realx_study import SMOKE_REALX
from mindx_pipelines.study import Study


class MortalityStudy(Study):
    kind: Literal["mortality"] = "mortality"
    """Trains the MIND paper's models, regularly and with PGD, and audits them as it does."""
    made_up: MadeUpSettings | None = None
    """Made-up MIMIC-III tables, used when no data is given."""
    cohort: CohortSettings = CohortSettings()
    """The stays to study."""
    replicates: int = Field(default=1, ge=1, le=MAX_REPLICATES)
    """Trainings of each model. With 1, the findings describe those weights alone."""
    lstm: LSTMSettings = LSTMSettings()
    """The LSTM."""
    transformer: TransformerSettings = TransformerSettings()
    """The Transformer."""
    cnn: CNNSettings = CNNSettings()
    """The 8-layer CNN."""
    training: TrainingSettings = TrainingSettings()
    """Every model is trained this way."""
    pgd: AttackSettings = AttackSettings()
    """The attack that the PGD models are trained against."""
    evaluation: EvaluationSettings = EvaluationSettings()
    """Accuracy and robustness on test rows."""
    mind: MindSettings = MindSettings()
    """The gates, and the other transformations."""
    checks: CheckSettings = CheckSettings()
    """Captum's attributions, and the sanity check."""
    realx: RealXSettings = RealXSettings()
    """Real-X on the first LSTM, judged by Eval-X."""
    share_patient_views: bool = False
    """Whether pictures of single stays go to MLflow as well as to the store."""

    @classmethod
    def smoke(cls, settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        small: dict[str, Any] = {
            "cohort.max_stays": 300,
            "lstm.width": 8,
            "transformer": {"width": 8, "heads": 1, "layers": 1},
            "cnn.width": 12,
            "realx": SMOKE_REALX,
            "pgd.steps": 2,
            "evaluation.attack_steps": 2,
        }
        if changes.get("training.schedule") != "paper":
            small |= {"training.schedule": "fast", "training.epochs": 2}
        if settings.get("made_up") is not None:
            small["made_up.stays"] = 300
        return super().smoke(settings, changes) | small
