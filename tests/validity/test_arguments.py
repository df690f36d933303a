"""Every bad argument raises InputError, which names the parameter."""

import inspect
from typing import get_args

import numpy as np
import pytest
import torch

import mindx
from mindx.errors import unknown
from tests.validity.synthetic import make_noise

X = make_noise(120, 3)
MODEL = torch.nn.Linear(3, 1)
MODEL.returns_logits = True
MIND = {"model": MODEL, "x": X, "output": "logit"}
REALX = {"x": X, "y": X[:, 0] > 0, "training": mindx.Training(2)}
VALID_CALLS = {
    mindx.fit_mind: MIND | {"seeds": 1, "rows_per_seed": 32},
    mindx.find_invariant_set: MIND,
    mindx.fit_budget_path: MIND | {"seeds": 1, "rows_per_seed": 32},
    mindx.check_rules: MIND | {"must_ignore": ["x0"]},
    mindx.compare_models: {"old": MODEL, "new": MODEL, "x": X, "output": "logit"},
    mindx.check_sanity: MIND | {"rows_per_seed": 32, "shuffles": 1, "sample": 2},
    mindx.fit_realx: REALX | {"keep": 0.5},
    mindx.fit_evalx: REALX,
    mindx.run_roar: REALX | {"explanations": {}},
}
INVALID_VALUES = [object(), float("nan"), -7, [[1, 2], [3]], {"a": object()}, "no/such thing"]


def list_parameters(function):
    parameters = dict(inspect.signature(function).parameters)
    options = get_args(parameters.pop("options").annotation)[0]
    return [*parameters, *options.__annotations__]


@pytest.mark.parametrize("function", VALID_CALLS, ids=lambda function: function.__name__)
def test_invalid_value_raises_input_error_that_names_the_parameter(function):
    problems = []
    for name in list_parameters(function):
        # For a network, a string is the name of a pretrained model.
        is_network = name in ("selector", "predictor", "evaluator")
        for value in INVALID_VALUES[: -1 if is_network else None]:
            try:
                function(**VALID_CALLS[function] | {name: value})
                problems.append((name, value, "accepted"))
            except Exception as error:
                if not isinstance(error, mindx.InputError) or name not in str(error):
                    problems.append((name, value, repr(error)))
    assert not problems


def test_misspelled_keyword_is_named():
    with pytest.raises(mindx.InputError, match=r"argument 'patient'. Did you mean 'patients'"):
        mindx.fit_mind(**MIND, patient=np.arange(120))


def test_missing_patient_id_is_refused():
    with pytest.raises(mindx.InputError, match="`patients` is missing in 1 rows"):
        mindx.fit_mind(**MIND, patients=[None, *range(119)])


@pytest.mark.parametrize(
    ("name", "suggestion"), [("LACTATE", "lactate"), ("lactat", "lactate"), ("race", None)]
)
def test_unknown_suggests_only_near_matches(name, suggestion):
    message = str(unknown("feature", name, ["age", "lactate", "bed"]))
    assert ("Did you mean" in message) == (suggestion is not None)
    assert suggestion is None or f"'{suggestion}'?" in message
