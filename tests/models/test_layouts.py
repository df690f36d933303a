"""Several inputs, padding, tokens, channels first, images and groups."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import mindx

GENERATOR = torch.Generator().manual_seed(0)
SERIES = torch.randn(1200, 6, 3, generator=GENERATOR)
STATIC = torch.randn(1200, 2, generator=GENERATOR)
LENGTHS = torch.randint(1, 7, (1200,), generator=GENERATOR)
PADDING = torch.arange(6) >= LENGTHS[:, None]
TOKENS = torch.randint(1, 6, (1200, 6), generator=GENERATOR).masked_fill(PADDING, 0)


def fit(model, x, **options):
    return mindx.fit_mind(model, x, output="logit", seeds=2, **options)


def needed(result):
    assert set(result.scores.query("score > 0.3").index).isdisjoint(result.invariant_set)
    return set(result.ranking) - set(result.invariant_set)


def two_inputs(series, static):
    return series[..., 0].mean(dim=1) * 3 + static[:, 1]


def test_the_named_inputs_are_gated_and_the_rest_pass_through():
    by_keyword = {"static": STATIC, "series": SERIES}
    only_series = fit(two_inputs, by_keyword, gated="series")
    assert (len(only_series.ranking), needed(only_series)) == (3, {"series0"})
    assert needed(fit(two_inputs, by_keyword, gated=["series", "static"])) == {"series0", "static1"}
    by_position = fit(two_inputs, (SERIES, STATIC), gated=0)
    np.testing.assert_array_equal(by_position.scores, only_series.scores)


@pytest.mark.parametrize("given", [{"lengths": "lengths"}, {"padding": PADDING.numpy()}])
def test_padding_is_neither_gated_nor_counted(given):
    def model(series, lengths):
        real = torch.arange(6) < lengths[:, None]
        assert (series[~real] == filler).all()
        return (series[..., 0] * real).sum(dim=1)

    found = []
    for filler in (0, -999):
        x = {"series": SERIES.masked_fill(PADDING[..., None], filler), "lengths": LENGTHS}
        found.append(fit(model, x, gated="series", **given))
        assert mindx.check_rules(
            model, x, output="logit", gated="series", must_use="series0", **given
        )
    np.testing.assert_array_equal(found[0].scores, found[1].scores)
    assert found[0].closed_distance == found[1].closed_distance


def test_channels_first_gives_the_same_scores():
    def model(series):
        return two_inputs(series, series[:, -1])

    last = fit(model, SERIES, lengths=LENGTHS)
    first = fit(lambda x: model(x.mT), SERIES.mT, feature_axis=1, lengths=LENGTHS)
    np.testing.assert_allclose(first.scores, last.scores, atol=1e-3)


class Codes(nn.Module):
    """Tokens 2 and 3 push opposite ways. The others do nothing, and padding would stand out."""

    def __init__(self):
        super().__init__()
        weights = torch.tensor([[99.0, 0], [0, 1], [1, 0], [-1, 0], [0, 2], [0, 3]])
        self.codes = nn.Embedding.from_pretrained(weights, padding_idx=0)

    def forward(self, tokens):
        embedded = self.codes(tokens)[..., 0]
        assert (embedded[tokens == 0] == 99).all()
        return (embedded * (tokens != 0)).sum(dim=1)


def test_tokens_are_gated_after_their_embedding():
    model, names = Codes(), ["pad", "the", "sepsis", "stable", "of", "and"]
    options = {"embedding": "codes", "feature_names": names}
    result = fit(model, TOKENS, **options)
    assert (needed(result), set(result.invariant_set)) == (
        {"sepsis", "stable"},
        {"the", "of", "and"},
    )
    assert mindx.check_rules(model, TOKENS, output="logit", must_use=["sepsis"], **options)
    assert not model.codes._forward_hooks


def test_images_by_pixel_and_by_patch():
    images = torch.randint(256, (1200, 3, 4, 4), generator=GENERATOR, dtype=torch.uint8)

    def model(x):
        return (x[:, :, 0, 3].mean(dim=1) - x[:, 1, 1, 2]) / 50

    assert needed(fit(model, images, feature_axis=(2, 3))) == {"x0_3", "x1_2"}
    patches = np.array([["nw", "ne"], ["sw", "se"]]).repeat(2, 0).repeat(2, 1)
    by_patch = fit(model, images, feature_axis=(1, 2, 3), groups=patches)
    assert (len(by_patch.ranking), needed(by_patch)) == (4, {"ne"})


def test_a_group_closes_as_one_and_columns_name_the_features():
    table = pd.DataFrame(SERIES[:, 0].numpy(), columns=["pH", "bed", "ms.pH"])
    result = fit(lambda x: x[:, 2], table, groups={"pH": ["pH", "ms.pH"]})
    assert (result.ranking, result.invariant_set) == (["pH", "bed"], ["bed"])


def test_mapped_data_is_not_copied_and_no_pass_is_over_the_batch_size(tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", SERIES.numpy())
    mapped, sizes = np.load(tmp_path / "x.npy", mmap_mode="r"), set()
    select = torch.Tensor.index_select

    def watched(source, axis, rows):
        if source.shape[1:] == mapped.shape[1:] and axis == 0:
            assert source.data_ptr() == mapped.ctypes.data
            sizes.add(len(rows))
        return select(source, axis, rows)

    def model(x):
        assert len(x) <= 7
        return x[:, 0, 0]

    monkeypatch.setattr(torch.Tensor, "index_select", watched)
    monkeypatch.setattr("mindx.models.inputs._CELLS_PER_SCAN", 7 * 18)
    assert needed(fit(model, mapped, batch_size=7, rows_per_seed=512)) == {"x0"}
    assert max(sizes) == 7


@pytest.mark.parametrize(
    ("model", "x", "options", "message"),
    [
        (two_inputs, (SERIES, STATIC), {}, "Set gated to one or more of 0, 1"),
        (two_inputs, {"series": SERIES, "static": STATIC}, {"gated": "serie"}, "inputs are"),
        (two_inputs, (SERIES, STATIC[:5]), {"gated": 0}, "same rows"),
        (two_inputs, SERIES, {"feature_axis": 3}, "feature_axis is 3"),
        (two_inputs, SERIES, {"padding": ~PADDING}, "True on padded steps"),
        (two_inputs, SERIES, {"lengths": LENGTHS + 1}, "from 0 to 6"),
        (two_inputs, STATIC, {"lengths": LENGTHS}, "need gated sequences"),
        (two_inputs, SERIES, {"groups": {"a": ["x0"], "b": ["x0"]}}, "in two groups"),
        (two_inputs, SERIES, {"groups": {"x1": ["x0"]}}, "name of a feature"),
        (two_inputs, SERIES, {"groups": {"a": ["x00"]}}, "Did you mean 'x0'"),
        (two_inputs, SERIES, {"groups": [1, 2]}, "groups has shape"),
        (two_inputs, torch.zeros(30, 400, 400), {"feature_axis": (1, 2)}, "limit is 100,000"),
        (Codes(), TOKENS, {}, "Set embedding"),
        (Codes(), TOKENS, {"embedding": "code"}, "Did you mean 'codes'"),
    ],
)
def test_a_layout_that_cannot_work_is_named(model, x, options, message):
    with pytest.raises(mindx.InputError, match=message):
        fit(model, x, **options)
