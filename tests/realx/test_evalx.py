"""Eval-X, its intervals and the encoding check, against exact answers."""

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from scipy.stats import norm, t
from sklearn.metrics import r2_score, roc_auc_score

import mindx
from mindx.models.tasks import Task
from mindx.realx.scores import row_terms, score_of

RANDOM = np.random.default_rng(0)
# y copies the first bit if the third is 1, and else the second. One in ten is flipped.
BITS = RANDOM.integers(2, size=(120_000, 3))
ACTIVE = np.eye(3, dtype=bool)[1 - BITS[:, 2]]
Y = BITS[ACTIVE] ^ (RANDOM.random(len(BITS)) < 0.1)
THIRD = np.array([False, False, True])
QUICK = mindx.Training(steps=500, batch_size=512)


@pytest.fixture(scope="module")
def evaluator():
    return mindx.fit_evalx(BITS, Y, training=QUICK)


@pytest.mark.parametrize(
    ("mask", "log_likelihood", "auroc", "gain"),
    [
        (ACTIVE | THIRD, -0.3251, 0.9, 0),
        (ACTIVE, -0.4414, 0.9, 0.1163),
        (THIRD & (BITS[ACTIVE] == 1)[:, None], -0.6931, None, 0.3681),
        (np.tile(THIRD[::-1], (len(BITS), 1)), -0.6109, 0.7, 0),
    ],
    ids=["honest", "active bit alone", "signal", "constant"],
)
def test_the_three_bit_table(evaluator, mask, log_likelihood, auroc, gain):
    score = evaluator.score(BITS, Y, mask)
    # An evaluator's small errors change the score of a mask that encodes in the first order.
    assert score.log_likelihood == pytest.approx(log_likelihood, abs=0.02 if gain else 0.005)
    assert auroc is None or score.auroc == pytest.approx(auroc, abs=0.01)
    found = mindx.check_encoding(evaluator, BITS, Y, mask, training=QUICK)
    assert found.gain.value == pytest.approx(gain, abs=0.02 if gain else 0.003)
    assert found.verdict == ("detected" if gain else "none detected")


def test_any_attribution_is_scored_beside_random_full_and_empty_masks(evaluator, tmp_path):
    x, y, honest = BITS[:8000], Y[:8000], (ACTIVE | THIRD)[:8000]
    mind = mindx.fit_mind(lambda x: x[:, 0], x, output="value", seeds=1, rows_per_seed=256)
    explanations = {"signed": -1.0 * honest, "$tensor$": torch.tensor(honest), "MIND": mind}
    curves = evaluator.compare(x, y, explanations, keeps=[0.3, 0.6])
    assert (
        curves.curves["signed"][1] == curves.curves["$tensor$"][1] == evaluator.score(x, y, honest)
    )
    assert curves.curves["MIND"][0].auroc == pytest.approx(0.7, abs=0.02)
    assert curves.curves["random"][1].log_likelihood < -0.45
    assert (curves.full.accuracy, curves.empty.auroc) == pytest.approx((0.9, 0.5), abs=0.01)
    assert curves.table.loc["random"].index.tolist() == pytest.approx([1 / 3, 2 / 3])
    curves.save(tmp_path / "curves")
    loaded = mindx.load_result(tmp_path / "curves")
    assert len(loaded.plot(Figure().add_subplot(), figure="auroc").get_legend().get_texts()) == 4


def test_an_evaluator_comes_back_from_disk(evaluator, tmp_path):
    evaluator.save(tmp_path / "saved")
    loaded = mindx.load_result(tmp_path / "saved")
    assert (repr(loaded), loaded.score(BITS, Y, ACTIVE)) == (
        repr(evaluator),
        evaluator.score(BITS, Y, ACTIVE),
    )


def test_the_authors_evaluator_cannot_tell_a_hidden_unit_from_a_zero():
    theirs = mindx.fit_evalx(BITS[:3000], Y[:3000], recipe="paper", training=mindx.Training(30))
    everything = np.ones_like(ACTIVE)
    assert theirs.score(BITS, Y, BITS == 1).auroc == theirs.score(BITS, Y, everything).auroc
    assert theirs.model.random_masks(2000).sum(dim=1).float().var() == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize(("sense", "expected"), [("remove", 0.5), ("keep", 0.9)])
def test_roar_retrains_without_the_top_units_or_on_them_alone(sense, expected):
    x = BITS[:6000]
    y = x[:, 0] ^ (RANDOM.random(6000) < 0.1)
    right = {"right": np.tile([3, 2, 1], (6000, 1))}
    found = mindx.run_roar(x, y, right, sense=sense, fractions=[0.3], training=mindx.Training(200))
    accuracy = found.table["accuracy"][0.3]
    assert accuracy["right"] == pytest.approx(expected, abs=0.04)
    assert 0.56 < accuracy["random"] < 0.84


def test_figures_equal_scikit_learns():
    outputs, labels = torch.randn(300, 4).round(decimals=1), RANDOM.integers(4, size=300)
    task = Task([0, 1, 2, 3])
    auroc = row_terms(task, outputs, task.targets(labels, 300))["auroc"].mean()
    expected = roc_auc_score(labels, outputs.double().softmax(dim=1), multi_class="ovr")
    assert auroc == pytest.approx(expected, abs=1e-4)

    task, y = Task([], mean=55, spread=10), RANDOM.normal(55, 10, 300)
    terms, predicted = (
        row_terms(task, outputs[:, :2], task.targets(y, 300)),
        55 + 10 * outputs[:, 0],
    )
    spread = 10 * (torch.nn.functional.softplus(outputs[:, 1]) + 0.02)
    assert terms["r2"].mean() == pytest.approx(r2_score(y, predicted), abs=1e-5)
    np.testing.assert_allclose(
        terms["log_likelihood"], t.logpdf(y, 4, predicted, spread), rtol=1e-4
    )


@pytest.mark.parametrize("rows_each", [1, 5])
def test_the_auroc_interval_covers_the_truth_however_many_rows_a_patient_has(rows_each):
    task, rng, covered = Task([0, 1]), np.random.default_rng(1), []
    patients = np.arange(200).repeat(rows_each)
    for _ in range(400):
        y = (rng.random(200) < 0.3)[patients]
        risk = y + 0.8 * rng.normal(size=200)[patients] + 0.6 * rng.normal(size=len(y))
        terms = row_terms(task, torch.tensor(risk)[:, None], torch.eye(2)[y.astype(int)])
        found = score_of(terms, torch.ones(1), patients).intervals["auroc"]
        covered.append(found.low < norm.cdf(0.5**0.5) < found.high)
    assert 0.94 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(
    ("x", "y", "mask", "message"),
    [
        (BITS[:9, :2], Y[:9], ACTIVE[:9], "but the fit had"),
        (BITS[:9], Y[:9] + 1, ACTIVE[:9], "a class that the fit did not have"),
        (BITS[:9], Y[:9], ACTIVE[:8], "The mask has shape"),
        (BITS[:9], Y[:9], ACTIVE[:9] / 2, "use Evaluator.compare"),
    ],
)
def test_what_cannot_be_scored_is_refused(evaluator, x, y, mask, message):
    with pytest.raises(mindx.InputError, match=message):
        evaluator.score(x, y, mask)
