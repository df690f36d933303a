"""Trends, periods, bases, codes and the residual network, on models whose reading is known."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import conv1d

import mindx
from mindx.mind.descent import Descent
from mindx.mind.residual import _filter
from mindx.mind.shampoo import Shampoo
from mindx.mind.target import open_target

STEPS = 14
X = torch.randn(1500, STEPS, 3, generator=torch.Generator().manual_seed(0)) * 2 + torch.arange(3)
TIME = torch.linspace(-1, 1, STEPS)
# Neither orthogonal nor complete.
WAVES = torch.stack([torch.cos(3 * TIME), 1 + torch.sin(2 * TIME)], dim=1)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def lossy_codec():
    torch.manual_seed(0)
    return mindx.Codec(nn.Sequential(nn.Linear(3, 2), nn.Tanh(), nn.Dropout()), nn.Linear(2, 3))


TRANSFORMS = ["gates", "trends", "periods", mindx.Periods(3), mindx.Basis(WAVES), lossy_codec()]


def slope(x):
    return x[:, :, 1] @ TIME.to(x.device)


def fit(model, transform, x=X, **options):
    options = {"output": "value", "seeds": 2, "feature_names": "abc", "budget": 0.05} | options
    return mindx.fit_mind(model, x, transform=transform, **options)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_open_gates_give_the_input_and_closed_ones_the_training_mean(transform):
    with open_target(slope, X, "value", transform=transform) as target:
        train, test = target.train, target.test
        opened, closed = (
            test.model.transformed(test.rows, own * test.gates()[None])[0] for own in (1, 0)
        )
    torch.testing.assert_close(opened, X[test.rows], atol=1e-5, rtol=0)
    mean = X[train.rows].mean(dim=(0, 1)).expand_as(closed)
    torch.testing.assert_close(closed, mean, atol=1e-5, rtol=0)


def test_each_seeds_filter_is_a_convolution_of_its_own_rows_two_signs():
    weights = torch.randn(2, 3, 5, 6, generator=torch.Generator().manual_seed(0))
    for own, rows, found in zip(
        weights, X[:8].chunk(2), _filter(weights, X[:8]).chunk(2), strict=True
    ):
        signs = torch.cat([rows.clamp(min=0), -rows.clamp(max=0)], dim=2)
        torch.testing.assert_close(found, conv1d(signs.mT, own.mT, padding=2).mT, atol=1e-4, rtol=0)


def test_shampoo_crosses_a_tilted_valley_in_which_adam_crawls():
    torch.manual_seed(0)
    tilt = torch.linalg.qr(torch.randn(16, 16))[0]
    curvature, best = tilt * torch.logspace(-4, 0, 16) @ tilt.T, torch.randn(2, 16, 5, 4)
    shampoo, by_shampoo = Shampoo(best), torch.zeros_like(best)
    adam = Descent(torch.zeros_like(best), 0.1, steps=200, are_gates=False)
    for _ in range(200):
        pulls = [
            torch.einsum("ij,sjkl->sikl", curvature, own - best)
            for own in (by_shampoo, adam.values)
        ]
        by_shampoo -= 0.1 * adam.decay * shampoo.direction(pulls[0])
        adam.step(pulls[1])
    assert (by_shampoo - best).norm() < 0.1 * best.norm() < (adam.values - best).norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("size", [1e-9, 1, 1e4])
def test_shampoo_whitens_a_gradient_that_is_zero_for_most_features(size, device):
    torch.manual_seed(0)
    is_used = torch.rand(40, 88, 1) < torch.linspace(0, 0.2, 40)[:, None, None]
    gradient = (size * is_used * torch.randn(40, 88, 50)).to(device)
    found = Shampoo(gradient).direction(gradient).cpu()
    assert found.masked_fill(is_used, 0).abs().max() < 1e-3
    uphill = (found * gradient.cpu()).sum(dim=(1, 2)) > 0
    assert uphill.equal(is_used.any(dim=(1, 2)))


@pytest.mark.parametrize("device", DEVICES)
def test_a_model_of_one_slope_scores_that_linear_trend_alone(device):
    result = fit(slope, "trends", device=device)
    expected = np.zeros((3, 4))
    expected[1, 1] = 0.95
    np.testing.assert_allclose(result.by_part, expected, atol=0.02)
    assert result.by_part.loc["b"].idxmax() == "linear"
    assert result.ranking[0] == "b: linear"
    assert len(result.invariant_set) == 11


def test_a_model_of_the_last_quarter_scores_that_period_alone():
    x = X[:, :12].mT
    result = fit(lambda x: x[:, :, 9:].sum(dim=(1, 2)), "periods", x, feature_axis=1)
    np.testing.assert_allclose(result.by_part, [[0, 0, 0, 0.95]] * 3, atol=0.05)
    assert result.reconstruction is None


def test_a_users_basis_gates_least_squares_coefficients_and_reports_what_it_leaves_out(tmp_path):
    inverse = torch.linalg.pinv(WAVES)
    split = np.repeat(["train", "val", "test"], 500)
    result = fit(lambda x: x[:, :, 2] @ inverse[0], mindx.Basis(WAVES, ["cos", "sin"]), split=split)
    assert result.scores.query("score > 0.02").index.tolist() == ["c: cos"]
    centred = (X[1000:] - X[:500].mean(dim=(0, 1))).transpose(0, 1).flatten(1).double().numpy()
    left = np.linalg.lstsq(WAVES.double(), centred)[1].sum() / np.square(centred).sum()
    assert result.reconstruction == pytest.approx({"error": left, "distance": 0}, abs=1e-4)
    result.save(tmp_path / "result")
    assert f"The rest holds {left:.1%}" in mindx.load_result(tmp_path / "result").findings()[-1]


def test_a_lossless_code_finds_the_direction_that_is_read():
    turn = torch.linalg.qr(torch.randn(3, 3, generator=torch.Generator().manual_seed(1)))[0]
    codec = mindx.Codec(lambda x: x @ turn, lambda z: z @ turn.T, names="uvw")
    result = fit(lambda x: x @ turn[:, 1], codec, X[:, 0])
    np.testing.assert_allclose(result.scores["score"], [0, 0.95, 0, 0], atol=0.02)
    assert result.reconstruction["error"] < 1e-10


def test_what_a_lossy_code_drops_is_scored_as_the_rest_and_the_codec_is_left_as_found():
    encoder = nn.Sequential(nn.Linear(3, 1), nn.Dropout())
    encoder[0].weight.data = torch.tensor([[1.0, 0, 0]])
    codec = mindx.Codec(encoder, lambda z: nn.functional.pad(z - encoder[0].bias, (0, 2)))
    result = fit(lambda x: x[:, 2], codec, X[:, 0])
    np.testing.assert_allclose(result.scores["score"], [0, 0.95], atol=0.02)
    assert result.reconstruction["error"] == pytest.approx(2 / 3, abs=0.1)
    assert result.reconstruction["distance"] == pytest.approx(result.closed_distance, rel=1e-4)
    assert (encoder[1].training, encoder[0].weight.requires_grad) == (True, True)


@pytest.mark.parametrize("device", DEVICES)
def test_rho_separates_used_from_ignored_features_whatever_their_unit(device):
    used = torch.randn(STEPS, 2, generator=torch.Generator().manual_seed(2)).to(device)
    x = torch.cat([X, X.roll(1, 0)[..., :1], torch.full((1500, STEPS, 1), 0.3)], dim=2)
    x *= torch.tensor([1, 1000, 1, 0.001, 1])

    def model(x):
        return (x[..., :2] * used / x.new_tensor([1, 1000])).sum(dim=(1, 2))

    result = fit(model, "residual", x, feature_names="abcde", rows_per_seed=2048, device=device)
    rho = result.scores["score"]
    assert rho[["a", "b"]].min() > 0.9
    assert rho[["c", "d"]].max() < -0.9
    assert np.isnan(rho["e"])
    assert result.seeds.distances.max() <= result.max_distance
    assert result.distance < 0.07 * result.closed_distance
    assert set(result.invariant_set) == set("cde")


def test_the_residual_fit_trades_features_that_the_model_only_adds():
    def model(x):
        return (x[..., :2] * TIME[:, None].cos()).sum(dim=(1, 2))

    result = fit(model, "residual")
    # Scaling alone would leave both at 1.
    assert result.scores["score"][["a", "b"]].max() < 0.9
    assert result.scores["score"]["c"] < -0.95
    assert result.distance < 0.07 * result.closed_distance


@pytest.mark.parametrize("transform", ["trends", "residual"])
def test_a_seed_does_not_depend_on_those_beside_it(transform):
    def model(x):
        return (x[:, -4:] @ torch.tensor([1, 0.3, 0])).mean(dim=1)

    together, alone = (
        fit(model, transform, seeds=seeds, rows_per_seed=1024).seeds.scores for seeds in (3, [2])
    )
    np.testing.assert_allclose(alone[0], together[2], atol=0.02)


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        ("trend", {}, "Did you mean 'trends'"),
        ("trends", {"x": X[:, 0], "model": lambda x: x[:, 0]}, "needs series of shape"),
        ("periods", {"lengths": np.full(1500, 5)}, "no padding"),
        ("periods", {"x": X[:, :3], "model": lambda x: x[:, 0, 0]}, "3 steps cannot be split"),
        (mindx.Basis(WAVES[:5]), {}, "basis has 5 steps, and x has 14"),
        (mindx.Codec(lambda x: x[..., :2], lambda z: z), {}, "decode returns shape"),
        (mindx.Codec(lambda x: x, lambda z: z, ["one"]), {}, "1 names for the 3"),
    ],
)
def test_a_transformation_that_does_not_fit_is_refused(transform, options, message):
    with pytest.raises(mindx.InputError, match=message):
        fit(**{"model": slope, "transform": transform} | options)


def test_a_basis_given_the_wrong_way_round_is_refused():
    with pytest.raises(mindx.InputError, match=r"should be \(steps, vectors\)"):
        mindx.Basis(WAVES.T)
