"""What a model's columns are: classes, labels, steps or horizons."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

import mindx
from mindx.mind.target import open_target
from mindx.models.accuracy import measure_label_accuracy
from tests.validity.synthetic import (
    NAMES,
    check_ignored,
    compute_logit,
    make_flag,
    make_noise,
    make_table,
)

X = make_table(1500, make_flag(1500, 0.4))


def make_shared_shift(column_count):
    """Every logit moves equally with the last feature, which a softmax cancels."""
    weights = make_noise(2, column_count)
    return lambda batch: batch[:, :2] @ weights.to(batch) + batch[:, 2:]


@pytest.mark.parametrize(
    ("column_count", "task", "holds"),
    [
        (2, None, False),
        (2, "multiclass", True),
        (4, "multiclass", True),
        (4, "multilabel", False),
        (4, "survival", False),
        (4, "per_step", False),
    ],
)
def test_task_decides_whether_a_shared_shift_counts(column_count, task, holds):
    model = make_shared_shift(column_count)
    assert bool(check_ignored(model, X, task=task)) == holds
    result = mindx.find_invariant_set(model, X, output="logit", task=task, feature_names=NAMES)
    assert ("extra" in result.invariant_set) == holds


def test_two_logits_without_task_must_also_hold_as_classes():
    def predict(batch):
        return batch[:, :2] + batch[:, 2:] * torch.tensor([0.07, -0.07])

    x = make_table(1500, make_flag(1500, 0.002))
    assert check_ignored(predict, x, task="multilabel")
    assert not check_ignored(predict, x)


def test_more_than_two_logits_need_a_task_unless_config_or_labels_decide():
    model = make_shared_shift(3)
    with pytest.raises(mindx.InputError, match="`task`"):
        check_ignored(model, X)
    undecided = [np.arange(1500) % 2, np.eye(3)[np.arange(1500) % 3]]
    for labels in undecided:
        with pytest.raises(mindx.InputError, match="`task`"):
            open_target(model, X, "logit", labels=labels).__enter__()
    for labels, task in ((np.arange(1500) % 3, "multiclass"), (np.ones((1500, 3)), "multilabel")):
        with open_target(model, X, "logit", labels=labels) as target:
            assert target.test.spec.task == task
    model.config = SimpleNamespace(problem_type="multi_label_classification")
    assert not check_ignored(model, X)


def test_rules_must_hold_for_every_label():
    def predict(batch):
        logits = compute_logit(batch)[:, None].repeat(1, 30)
        return torch.cat([logits, batch[:, :1] + batch[:, 2:] - 6], dim=1)

    options = {"output": "logit", "task": "multilabel", "feature_names": NAMES}
    rules = mindx.check_rules(
        predict, X, must_ignore=["extra"], must_use=["creatinine", "pulse"], **options
    )
    assert [rule.holds for rule in rules.rules] == [False, True, False]
    assert rules.rules[2].unused_outputs == 1


def test_fit_mind_scores_a_feature_that_one_label_reads():
    result = mindx.fit_mind(
        lambda batch: 2 * batch[:, [0, 0, 0, 2]],
        make_noise(1500, 4),
        output="logit",
        task="multilabel",
        seeds=1,
    )
    assert set(result.invariant_set) == {"x1", "x3"}
    assert result.scores["score"].round().tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("output", ["logit", "value"])
def test_per_step_outputs_do_not_count_on_padded_steps(output, device):
    lengths = 1 + torch.arange(1200) % 5
    x = {"series": make_noise(1200, 7, 3), "lengths": lengths}

    def predict(series, lengths):
        is_padded = torch.arange(7, device=lengths.device) >= lengths[:, None]
        logits = series[..., 0] + is_padded * series[:, :1, 2]
        logits = logits.where(is_padded.cumsum(dim=1) < 2, torch.nan)
        return logits[:, : lengths.max(), None]

    options = {"output": output, "task": "per_step", "gated": "series", "lengths": "lengths"}
    options |= {"feature_names": NAMES, "device": device}
    assert mindx.check_rules(predict, x, must_ignore=["extra"], must_use=NAMES[:1], **options)
    assert mindx.fit_mind(predict, x, seeds=1, **options).ranking[0] == "creatinine"


@pytest.mark.parametrize("method", ["check_rules", "fit_realx"])
def test_probabilities_are_not_taken_for_logits(method):
    def predict(batch):
        return compute_logit(batch).sigmoid()

    def call():
        if method == "check_rules":
            return check_ignored(predict, X)
        return mindx.fit_realx(
            X, model=predict, output="logit", keep=0.5, training=mindx.Training(3)
        )

    with pytest.raises(mindx.InputError, match="output='probability'"):
        call()
    predict.returns_logits = True
    assert call().findings()


def test_logits_that_leave_the_unit_interval_in_one_row_are_accepted():
    x = X.sigmoid()
    x[-1, 0] = 3
    assert check_ignored(lambda batch: batch[:, 0], x)


def test_squeezed_output_of_a_single_row_keeps_its_columns():
    torch.manual_seed(0)
    layer = nn.Linear(3, 4)
    options = {"output": "logit", "task": "multilabel", "batch_size": 32}  # 225 = 7 × 32 + 1
    expected = mindx.find_invariant_set(layer, X, **options)
    assert mindx.find_invariant_set(lambda batch: layer(batch).squeeze(), X, **options) == expected


def test_label_accuracy_is_the_mean_auroc_over_known_labels():
    rng = np.random.default_rng(0)
    risks = rng.random((500, 3)) * [0.2, 0.5, 1]
    y = np.where(rng.random((500, 3)) < 0.2, np.nan, rng.random((500, 3)) < risks)
    is_known = ~np.isnan(y)
    expected = [roc_auc_score(y[is_known[:, k], k], risks[is_known[:, k], k]) for k in range(3)]
    accuracy = measure_label_accuracy(risks, y, np.arange(500), is_probability=True)
    assert accuracy.auroc.value == pytest.approx(np.mean(expected))
