"""The budget path, and what every result can do."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import mindx
from mindx.plots.style import png
from tests.mind.test_invariance import X, linear

NAMES = ["<script>", "$x^{2$", "SpO2 (%)", "=1+1", "{{x}}"]
MODEL = linear(2, 1, 0.4, 0.1, 0)
OPTIONS = {"output": "logit", "feature_names": NAMES}
AUDITS = {
    "mind": lambda: mindx.fit_mind(MODEL, X, seeds=2, subgroups={"a": X[:, 0] > 0}, **OPTIONS),
    "invariance": lambda: mindx.find_invariant_set(MODEL, X, **OPTIONS),
    "path": lambda: mindx.fit_budget_path(MODEL, X, budgets=[0.1, 0.3], seeds=1, **OPTIONS),
    "rules": lambda: mindx.check_rules(MODEL, X, must_ignore=NAMES, **OPTIONS),
    "comparison": lambda: mindx.compare_models(MODEL, linear(0, 0, 1, 1, 1), X, **OPTIONS),
}


@pytest.mark.parametrize("name", AUDITS)
def test_a_result_prints_shows_draws_saves_and_loads(name, tmp_path):
    result = AUDITS[name]()
    assert "<script>" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()

    ax = Figure().add_subplot()
    assert result.plot(ax) is ax
    assert ax.has_data()
    assert png(ax.figure).startswith(b"\x89PNG")

    result.save(tmp_path / "result")
    loaded = mindx.load_result(tmp_path / "result")
    assert (type(loaded), repr(loaded)) == (type(result), repr(result))
    assert getattr(loaded, "invariance", loaded) == getattr(result, "invariance", result)


def test_the_warm_path_gives_the_scores_of_separate_fits():
    path = mindx.fit_budget_path(MODEL, X, output="logit", budgets=[0.4, 0.02, 0.1])
    assert list(path.scores.columns) == [0.02, 0.1, 0.4]
    for budget, distance in zip(path.budgets, path.distances, strict=True):
        cold = mindx.fit_mind(MODEL, X, output="logit", budget=budget, seeds=4)
        np.testing.assert_allclose(path.scores[budget], cold.scores["score"], atol=0.05)
        assert distance == pytest.approx(cold.distance, rel=0.05)
