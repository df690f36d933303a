import numpy as np
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from mindx.models.baseline import summarise
from mindx.models.metrics import Bootstrap, calibration_bins


def calibrated(stays):
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 3, stays).round(2)
    return rng.random(stays) < risk, risk


def test_figures_equal_scikit_learns_with_tied_risks():
    y, risk = calibrated(500)
    metrics = Bootstrap(y, np.arange(500)).metrics(risk)
    peers = {"auroc": roc_auc_score, "auprc": average_precision_score, "brier": brier_score_loss}
    for name, peer in peers.items():
        assert metrics[name].value == pytest.approx(peer(y, risk))


@pytest.mark.parametrize("bias", [0, 0.02, 0.15])
def test_the_calibration_errors_interval_holds_the_truth_and_its_own_estimate(bias):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(20):
        y = rng.random(600) < (risk := rng.uniform(0, 0.5, 600))
        ece = Bootstrap(y, np.arange(600)).metrics(risk + bias)["ece"]
        assert ece.low <= ece.value <= ece.high < ece.low + 0.12
        covered += ece.low <= bias <= ece.high
    assert covered >= 18


def test_calibration_error_is_the_bias_that_was_added():
    y, risk = calibrated(5000)
    bootstrap = Bootstrap(y, np.arange(5000))
    assert bootstrap.metrics(risk)["ece"].value < 0.025
    assert bootstrap.metrics(risk + 0.1)["ece"].value == pytest.approx(0.1, abs=0.015)


def test_the_interval_has_the_width_of_theory_and_counts_a_patient_once():
    y, risk = calibrated(800)
    theory = 2 * 1.96 * np.std((risk - y) ** 2) / np.sqrt(800)
    for copies in (1, 4):
        bootstrap = Bootstrap(np.tile(y, copies), np.tile(np.arange(800), copies))
        brier = bootstrap.metrics(np.tile(risk, copies))["brier"]
        assert brier.high - brier.low == pytest.approx(theory, rel=0.1)


def test_a_gain_is_paired():
    y, risk = calibrated(300)
    gain = Bootstrap(y, np.arange(300)).gain("auroc", risk, over=risk / 2)
    assert (gain.low, gain.value, gain.high) == (0, 0, 0)


def test_auroc_with_one_class_is_undefined():
    metrics = Bootstrap(np.zeros(5), np.arange(5)).metrics(np.full(5, 0.5))
    assert metrics["auroc"] is None
    assert metrics["brier"].value == 0.25


@pytest.mark.parametrize(("stays", "sizes"), [(19, []), (59, [29, 30]), (1000, [100] * 10)])
def test_no_calibration_bin_describes_few_patients(stays, sizes):
    assert list(calibration_bins(*calibrated(stays))[2]) == sizes


def test_summary_features():
    values = np.array([[[np.nan, np.nan], [4, np.nan], [1, np.nan], [7, np.nan], [np.nan, np.nan]]])
    seen, unseen = summarise(values).reshape(6, 2).T
    assert list(seen) == [4, 7, 1, 7, 4, 3]
    np.testing.assert_array_equal(unseen, [np.nan] * 5 + [0])
