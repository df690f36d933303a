"""Token gates on models whose answer is known, and on each family of transformers models."""

import numpy as np
import pytest
import torch
import transformers
from scipy.stats import ks_2samp, spearmanr
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from torch import nn

import mindx
from mindx.checks.vocabulary import read_word_list
from mindx.mind.target import open_target
from mindx.models.tokens import tokenise
from mindx.report.notes import NotesReport, Removable

FILLER = [f"w{number}" for number in range(40)]
SPECIAL = ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
VOCABULARY = [*SPECIAL, "fever", "coma", "sep", "##sis", "<script>", "zebedee", "unseen", *FILLER]
# They cancel on average, so that a closed gate gives about 0.
EFFECTS = {"fever": 1, "coma": 3, "sep": -0.7, "##sis": -0.7, "<script>": -1, "zebedee": 0.5}


def new_tokenizer(**options):
    words = Tokenizer(
        models.WordPiece({own: n for n, own in enumerate(VOCABULARY)}, unk_token="[UNK]")
    )
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    words.decoder = decoders.WordPiece()
    names = dict(zip(("pad_token", "cls_token", "sep_token", "unk_token"), SPECIAL, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, **names | options)


def made_up_texts(count):
    rng, chances = (
        np.random.default_rng(0),
        {"fever": 0.3, "sepsis": 0.2, "<script>": 0.1, "coma": 0.02},
    )
    texts = [
        [
            *rng.choice(FILLER, rng.integers(3, 20)),
            *(w for w, p in chances.items() if rng.random() < p),
        ]
        for _ in range(count)
    ]
    return [" ".join(own + ["zebedee"] * 20 * (row < 3)) for row, own in enumerate(texts)]


class Sum(nn.Module):
    """The sum of its tokens' effects, where filler has a faint one."""

    def __init__(self):
        super().__init__()
        effects = [EFFECTS.get(own, 0.02 * (-1) ** n) for n, own in enumerate(VOCABULARY)]
        self.words = nn.Embedding.from_pretrained(torch.tensor(effects)[:, None])
        self.config = None

    def get_input_embeddings(self):
        return self.words

    def forward(self, input_ids, attention_mask):
        return {"logits": (self.words(input_ids)[..., 0] * attention_mask).sum(dim=1)}


TOKENIZER, TEXTS = new_tokenizer(), made_up_texts(1500)
SPLIT = np.array(["train"] * 1100 + ["val"] * 200 + ["test"] * 200)
OPTIONS = {"output": "value", "tokenizer": TOKENIZER, "split": SPLIT, "batch_size": 256}


@pytest.fixture(scope="module")
def result():
    return mindx.fit_mind(Sum(), TEXTS, seeds=2, budget=0.3, **OPTIONS)


def test_planted_tokens_rank_above_filler_however_rare(result, tmp_path):
    result.save(tmp_path / "saved")
    scores = mindx.load_result(tmp_path / "saved").scores
    planted = sorted(set(EFFECTS) - {"zebedee"})
    assert set(scores.index) == {*EFFECTS, *FILLER}
    assert scores["score"][planted].min() > scores["score"][FILLER].max() + 0.3
    assert set(result.ranking[:6]) == set(EFFECTS)
    assert result.invariant_set
    assert result.change.mean < result.max_distance
    assert scores.loc["coma", "count"] == sum("coma" in own for own in TEXTS[:1100])
    assert scores.loc["zebedee", ["count", "patients"]].tolist() == [60, 3]


def test_the_papers_plain_l1_closes_a_rare_token_as_fast_as_filler():
    paper = mindx.fit_mind(Sum(), TEXTS, seeds=1, budget=0.3, recipe="paper", **OPTIONS)
    scores = paper.scores["score"]
    assert scores["fever"] > 0.9
    assert scores["coma"] < scores[FILLER].mean() + 0.05 < 0.9


def test_the_analysis_equals_scipys_and_names_no_rare_word(result):
    medical = ["Fever", "coma", "sepsis", "w1", "w2"]
    found = mindx.analyse_tokens(result, TOKENIZER, TEXTS[:1100], word_list=medical)
    scores = result.scores
    is_medical = scores.index.isin(["fever", "coma", "w1", "w2"])
    own, others = scores[is_medical], scores[~is_medical]
    assert found.tokens.ks[0] == pytest.approx(ks_2samp(own["score"], others["score"]).statistic)
    assert found.tokens.groups["other"].trend.rho == pytest.approx(
        spearmanr(others["count"], others["score"])[0]
    )
    (word,) = (own for own in found.words.highest if own.text == "sepsis")
    assert word.score == pytest.approx(scores["score"][["sep", "##sis"]].mean())
    assert word.count == word.patients == sum("sepsis" in own for own in TEXTS[:1100])
    assert (found.words.groups["medical"].size, found.words.withheld) == (5, 1)

    data = {"made_up": False, "source": "", "left": {}, "rows": {}}
    model = {"cut": {"texts": 0, "tokens": 0}, "rows": 0, "patients": 0}
    settings = {"name": "", "encoder": ""}
    report = NotesReport(settings, data, model, found, Removable.found_in(result), None)
    page, labels = report.page(report.figures()), result.plot().get_yticklabels()
    assert "zebedee" not in f"{page} {report.summary()} {labels}"
    assert ("&lt;script&gt;" in page, "<script>" in page) == (True, False)


def test_rare_tokens_can_be_pooled_under_one_name():
    found = mindx.find_invariant_set(Sum(), TEXTS, pool_rare=True, **OPTIONS)
    assert set(found.ranking) == {*EFFECTS, *FILLER, "(rare tokens)"} - {"zebedee"}


SIZES = {"vocab_size": len(VOCABULARY) + 3, "pad_token_id": 0, "eos_token_id": 2, "num_labels": 3}
BART = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 1), ("ffn_dim", 8))
}
FAMILIES = {
    "bert": {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 8,
    },
    "distilbert": {"dim": 8, "n_layers": 1, "n_heads": 1, "hidden_dim": 8},
    "gpt2": {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 1},
    "bart": {"d_model": 8, "scale_embedding": True, **BART},
    "t5": {
        "d_model": 8,
        "d_kv": 8,
        "d_ff": 8,
        "num_layers": 1,
        "num_heads": 1,
        "decoder_start_token_id": 0,
    },
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("family", FAMILIES)
def test_removing_tokens_equals_overwriting_their_embeddings(family, device):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **FAMILIES[family])
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    for weight in model.parameters():
        weight.data.normal_(0, 0.5)
    x = TOKENIZER(TEXTS[::10], padding=True, return_tensors="pt")
    options = {"output": "logit", "tokenizer": TOKENIZER, "split": SPLIT[::10], "device": device}
    with open_target(model, x, task="multiclass", **options) as target:
        removed_tokens = target.names[::2]
        actual = target.test.distance(target.test.gates(range(0, len(target.names), 2)))

    test, table = (
        {name: own[130:] for name, own in x.items()},
        model.get_input_embeddings().weight.data,
    )
    before, train = model(**test).logits.softmax(dim=1), x["input_ids"][:110]
    table[TOKENIZER.convert_tokens_to_ids(removed_tokens)] = table[train[train > 3]].mean(dim=0)
    moved = (model(**test).logits.softmax(dim=1) - before).abs().sum(dim=1).mean() / 2
    assert actual == pytest.approx(moved.item(), rel=2e-3)


def test_a_cut_keeps_the_last_special_token_and_is_counted():
    tokens = tokenise(TOKENIZER, ["fever sepsis coma w1", "", "[SEP] é"], 5)
    assert tokens.ids.tolist() == [[1, 4, 6, 7, 2], [1, 2, 0, 0, 0], [1, 2, 3, 2, 0]]
    assert tokens.starts[0].tolist() == [True, True, True, False, True]
    assert tokens.cut == {"texts": 1 / 3, "tokens": 2 / 13}


@pytest.mark.parametrize(
    ("model", "texts", "tokenizer", "message"),
    [
        (Sum(), [*TEXTS[:50], float("nan")], TOKENIZER, "1 of the texts are missing"),
        (Sum(), [""] * 50, TOKENIZER, "nothing but padding and special tokens"),
        (Sum(), TEXTS, new_tokenizer(pad_token=None), "no padding token"),
        (
            Sum(),
            {"input_ids": np.full((50, 3), 999), "attention_mask": np.ones((50, 3), int)},
            TOKENIZER,
            "model's tokenizer",
        ),
        (nn.Linear(1, 1), TEXTS, TOKENIZER, "needs a transformers model"),
    ],
)
def test_what_cannot_work_is_named(model, texts, tokenizer, message):
    with pytest.raises(mindx.InputError, match=message):
        mindx.fit_mind(model, texts, output="value", tokenizer=tokenizer)


def test_a_hunspell_file_and_a_plain_list_give_the_same_words(tmp_path):
    (tmp_path / "own.dic").write_text("2\n    A comment\n\nfever/MS\nœdème\n", "utf-8")
    (tmp_path / "own.txt").write_text("\ufefffever \r\n\r\nœdème", "utf-8")
    assert (
        read_word_list(tmp_path / "own.dic")
        == read_word_list(tmp_path / "own.txt")
        == {"fever", "œdème"}
    )
