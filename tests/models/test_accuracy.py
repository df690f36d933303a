import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mindx
from mindx.models.accuracy import measure_accuracy

RNG = np.random.default_rng(0)
ROWS = np.arange(600)


def test_several_classes_give_the_macro_auroc_and_priors_alone_are_chance():
    predictions = RNG.dirichlet([4, 1, 1], len(ROWS))
    y = (predictions.cumsum(axis=1) < RNG.random((len(ROWS), 1))).sum(axis=1)
    found = measure_accuracy(predictions, y, ROWS, is_probability=True)
    assert found.auroc.value == pytest.approx(roc_auc_score(y, predictions, multi_class="ovr"))
    assert not found.is_at_chance
    assert measure_accuracy(predictions[::-1], y, ROWS, is_probability=True).is_at_chance


def test_a_value_is_judged_by_its_order_and_its_mean():
    y = RNG.normal(50, 10, len(ROWS))
    found = measure_accuracy(y[:, None] / 100, y, ROWS, is_probability=False)
    assert (found.auroc.value, found.mean_observed / found.mean_predicted) == pytest.approx(
        (1, 100)
    )
    assert measure_accuracy(y[::-1, None], y, ROWS, is_probability=False).is_at_chance


def test_labels_that_are_not_the_models_classes_are_refused():
    with pytest.raises(mindx.InputError, match="y must be 0 to 1"):
        measure_accuracy(RNG.random((600, 1)), ROWS % 2 + 1, ROWS, is_probability=True)
