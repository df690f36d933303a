"""Audit clinical neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING

from mindx.errors import InputError

if TYPE_CHECKING:
    from mindx.checks.attributions import Attributions, compare_attributions
    from mindx.checks.encoding import Encoding, check_encoding
    from mindx.checks.raters import Ranks, summarise_ranks
    from mindx.checks.roar import Roar, run_roar
    from mindx.checks.sanity import SanityCheck, check_sanity
    from mindx.checks.vocabulary import Vocabulary, analyse_tokens
    from mindx.data.cohort import Cohort, load_cohort
    from mindx.data.notes import Notes, load_notes
    from mindx.data.sources import extract, extract_notes, load_cases
    from mindx.data.sources.switch import make_switch
    from mindx.mind.comparison import Comparison, compare_models
    from mindx.mind.fit import fit_mind
    from mindx.mind.invariance import Invariance, find_invariant_set
    from mindx.mind.paper import PaperRecipe
    from mindx.mind.path import BudgetPath, fit_budget_path
    from mindx.mind.result import MindResult
    from mindx.mind.rule_results import Rules
    from mindx.mind.rules import check_rules
    from mindx.mind.transforms import Basis, Codec, Periods
    from mindx.models.architectures import load_classifier
    from mindx.models.checkpoints import Checkpoint
    from mindx.models.cnn import CNNClassifier
    from mindx.models.fine_tuning import fine_tune
    from mindx.models.lstm import LSTMClassifier
    from mindx.models.pgd import Attack
    from mindx.models.training import train
    from mindx.models.transformer import TransformerClassifier
    from mindx.realx.curves import Curves
    from mindx.realx.evaluator import Evaluator, fit_evalx
    from mindx.realx.explainer import Explainer
    from mindx.realx.fit import fit_realx
    from mindx.realx.training import Training
    from mindx.report.sheet import write_ranking_sheet
    from mindx.results import load_result

__version__ = "0.1.0"
__all__ = [
    "Attack",
    "Attributions",
    "Basis",
    "BudgetPath",
    "CNNClassifier",
    "Checkpoint",
    "Codec",
    "Cohort",
    "Comparison",
    "Curves",
    "Encoding",
    "Evaluator",
    "Explainer",
    "InputError",
    "Invariance",
    "LSTMClassifier",
    "MindResult",
    "Notes",
    "PaperRecipe",
    "Periods",
    "Ranks",
    "Roar",
    "Rules",
    "SanityCheck",
    "Training",
    "TransformerClassifier",
    "Vocabulary",
    "analyse_tokens",
    "check_encoding",
    "check_rules",
    "check_sanity",
    "compare_attributions",
    "compare_models",
    "extract",
    "extract_notes",
    "find_invariant_set",
    "fine_tune",
    "fit_budget_path",
    "fit_evalx",
    "fit_mind",
    "fit_realx",
    "load_cases",
    "load_classifier",
    "load_cohort",
    "load_notes",
    "load_result",
    "make_switch",
    "run_roar",
    "summarise_ranks",
    "train",
    "write_ranking_sheet",
]

# Imported on first use, so that the command line and finished steps never wait for torch.
_HOMES = {
    "Cohort": "data.cohort",
    "load_cohort": "data.cohort",
    "extract": "data.sources",
    "Comparison": "mind.comparison",
    "compare_models": "mind.comparison",
    "fit_mind": "mind.fit",
    "Invariance": "mind.invariance",
    "find_invariant_set": "mind.invariance",
    "BudgetPath": "mind.path",
    "fit_budget_path": "mind.path",
    "MindResult": "mind.result",
    "Rules": "mind.rule_results",
    "check_rules": "mind.rules",
    "Attributions": "checks.attributions",
    "compare_attributions": "checks.attributions",
    "SanityCheck": "checks.sanity",
    "check_sanity": "checks.sanity",
    "PaperRecipe": "mind.paper",
    "Basis": "mind.transforms",
    "Codec": "mind.transforms",
    "Periods": "mind.transforms",
    "CNNClassifier": "models.cnn",
    "LSTMClassifier": "models.lstm",
    "TransformerClassifier": "models.transformer",
    "load_classifier": "models.architectures",
    "train": "models.training",
    "Attack": "models.pgd",
    "load_cases": "data.sources",
    "make_switch": "data.sources.switch",
    "fit_realx": "realx.fit",
    "Explainer": "realx.explainer",
    "Evaluator": "realx.evaluator",
    "fit_evalx": "realx.evaluator",
    "Curves": "realx.curves",
    "Training": "realx.training",
    "Encoding": "checks.encoding",
    "check_encoding": "checks.encoding",
    "Roar": "checks.roar",
    "run_roar": "checks.roar",
    "Ranks": "checks.raters",
    "summarise_ranks": "checks.raters",
    "write_ranking_sheet": "report.sheet",
    "Notes": "data.notes",
    "load_notes": "data.notes",
    "extract_notes": "data.sources",
    "fine_tune": "models.fine_tuning",
    "Checkpoint": "models.checkpoints",
    "Vocabulary": "checks.vocabulary",
    "analyse_tokens": "checks.vocabulary",
    "load_result": "results",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mindx' has no attribute {name!r}")
    return getattr(import_module(f"mindx.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
