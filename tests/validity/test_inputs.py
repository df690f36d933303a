"""Features without a gradient, embeddings, pandas arguments and images."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import mindx
from mindx.mind.target import open_target
from tests.validity.synthetic import (
    NAMES,
    check_ignored,
    compute_logit,
    make_flag,
    make_noise,
    make_table,
)

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
X = make_table(1500, make_flag(1500, 0.5), make_noise(1500))
SMALL_FIT = {"output": "logit", "seeds": 2, "best": 1}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("weight", [0.15, 0.6, 3.0])
def test_discrete_feature_scores_as_its_differentiable_twin(weight, device):
    x = X.clone()
    x[:, 2] = torch.arange(1500) % 3  # Its mean rounds to the middle level.

    def fit(encode):
        def predict(batch):
            return compute_logit(batch) + weight * encode(batch[:, 2])

        return mindx.fit_mind(predict, x, device=device, **SMALL_FIT)

    expected, actual = fit(lambda column: column), fit(lambda column: (column + 0.5).long())
    assert (actual.ranking, actual.invariant_set) == (expected.ranking, expected.invariant_set)
    np.testing.assert_allclose(actual.scores["score"], expected.scores["score"], atol=0.03)


@pytest.mark.parametrize(
    ("encode", "expected"),
    [
        (lambda column: torch.bucketize(column.contiguous(), torch.tensor([-1.0, 1])), (3,)),
        (lambda column: column.round(), (3,)),
        (lambda column: column.detach(), (3,)),
        (lambda column: 0.01 * column + 2 * (column > 2.5), (3,)),
        (lambda column: torch.where(column > 0, column, 0.1 * column), ()),
        (lambda column: 0 * column, ()),
    ],
    ids=["buckets", "round", "detach", "slope and rare threshold", "continuous", "unused"],
)
def test_discrete_features_are_those_whose_gradient_misses_their_effect(encode, expected):
    with open_target(
        lambda batch: compute_logit(batch) + encode(batch[:, 3]), X, "logit"
    ) as target:
        assert target.train.model.discrete_indices == expected


def test_model_of_categories_alone_is_ranked_by_real_removal():
    codes = torch.randint(4, (1500, 3), generator=torch.Generator().manual_seed(0))
    tables = [
        nn.Embedding.from_pretrained(scale * torch.arange(-2.0, 2)[:, None])
        for scale in (0.5, 0, 2)
    ]

    def predict(batch):
        return sum(table(batch[:, column].long()) for column, table in enumerate(tables))

    result = mindx.fit_mind(predict, codes, **SMALL_FIT)
    assert (result.ranking, result.invariant_set) == (["x2", "x0", "x1"], ["x1"])
    with pytest.raises(mindx.InputError, match="recipe='paper' needs gradients"):
        mindx.fit_mind(predict, codes, recipe="paper", **SMALL_FIT)


class TokenModel(nn.Module):
    def __init__(self, compute):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = nn.Embedding(12, 1), nn.Embedding(12, 1)
        self.bag, self.compute = nn.EmbeddingBag(12, 1), compute

    def forward(self, codes):
        return self.compute(self, codes).flatten(1).sum(dim=1)


@pytest.mark.parametrize(
    ("compute", "embedding", "message"),
    [
        (lambda model, codes: model.first(codes + 5), "first", "changes the ids"),
        (lambda model, codes: model.first(codes % 3), "first", "changes the ids"),
        (lambda model, codes: model.first(codes) + model.second(codes), "first", "another embed"),
        (lambda model, codes: model.first(codes[:, 0]), "first", "`embedding` layer must get"),
        (lambda model, codes: model.bag(codes), "bag", "EmbeddingBag"),
        (lambda model, codes: model.bag(codes), None, "EmbeddingBag"),
    ],
)
def test_tokens_that_bypass_the_gated_embedding_are_refused(compute, embedding, message):
    codes = torch.randint(6, (400, 4), generator=torch.Generator().manual_seed(0))
    with pytest.raises(mindx.InputError, match=message):
        mindx.find_invariant_set(TokenModel(compute), codes, output="value", embedding=embedding)


def test_model_that_masks_token_zero_is_accepted():
    codes = torch.randint(1, 6, (400, 4), generator=torch.Generator().manual_seed(0))
    codes[::2, 2:] = 0
    model = TokenModel(lambda model, codes: model.first(codes) * (codes != 0)[..., None])
    assert (
        mindx.find_invariant_set(model, codes, output="value", embedding="first").ranking[-1]
        == "x0"
    )


FRAME = pd.DataFrame(X[:, :3].numpy(), columns=NAMES, index=np.arange(1500) * 7)


def test_pandas_arguments_align_by_index():
    patients = pd.Series(np.arange(1500) // 2, FRAME.index)
    arguments = {
        "patients": patients,
        "split": patients.map(lambda patient: ["train", "val", "test"][patient % 3]),
        "subgroups": pd.DataFrame({"high": FRAME["pulse"] > 0}),
    }
    shuffled = {
        name: value.sample(frac=1, random_state=seed)
        for seed, (name, value) in enumerate(arguments.items())
    }
    expected = mindx.find_invariant_set(compute_logit, FRAME, output="logit", **arguments)
    assert mindx.find_invariant_set(compute_logit, FRAME, output="logit", **shuffled) == expected


def test_labels_and_masks_align_by_index_and_column():
    y, training = FRAME["pulse"] > 0, mindx.Training(100)
    evaluator = mindx.fit_evalx(FRAME, y[::-1], training=training)
    mask = pd.DataFrame({"pulse": True, "extra": False, "creatinine": False}, FRAME.index[::-1])
    assert evaluator.score(FRAME, y[::-1], mask).auroc > 0.95


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (FRAME, {"patients": pd.Series(range(1500))}, "index of `patients`"),
        (
            FRAME.to_numpy(),
            {"patients": FRAME["pulse"], "subgroups": FRAME[::-1]},
            "`subgroups` and `patients` have the same index in different orders",
        ),
        (FRAME, {"feature_names": NAMES[::-1]}, "`feature_names` has 'extra' at position 0"),
        (FRAME.assign(pulse=pd.Timedelta(hours=1)), {}, "column 'pulse'"),
        (FRAME.assign(extra=np.inf), {}, "column 'extra'"),
        (torch.zeros(50, 3, 6, 5), {}, "`feature_axis`"),
        (torch.zeros(50, 12, 12), {}, "`feature_axis`"),
    ],
)
def test_ambiguous_rows_or_columns_are_refused(x, options, message):
    with pytest.raises(mindx.InputError, match=message):
        mindx.find_invariant_set(compute_logit, x, output="logit", **options)


def test_fit_realx_refuses_images_without_a_channel_axis():
    with pytest.raises(mindx.InputError, match="channel axis"):
        mindx.fit_realx(make_noise(50, 12, 12), np.arange(50) % 2)


def test_nullable_and_boolean_columns_are_read_as_numbers():
    frame = FRAME.astype({"pulse": "Float64", "extra": "boolean"})
    assert check_ignored(compute_logit, frame) == check_ignored(compute_logit, FRAME)
