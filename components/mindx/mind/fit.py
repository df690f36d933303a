"""`fit_mind`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

from mindx.errors import unknown
from mindx.mind.arguments import seed_numbers, whole_number
from mindx.mind.invariance import prove_invariance
from mindx.mind.paper import PAPER_DISTANCE, PaperRecipe, fit_paper_seeds
from mindx.mind.result import MindResult, pool_seeds
from mindx.mind.seeds import fit_seeds
from mindx.mind.target import Options, open_target
from mindx.models.frozen import Model
from mindx.models.outputs import Output
from mindx.validation import validate_arguments


@validate_arguments
def fit_mind(
    model: Model,
    x: Any,
    *,
    output: Output,
    budget: float | None = None,
    max_distance: float | None = None,
    threshold: float | None = None,
    subgroups: Any = None,
    seeds: int | Sequence[int] = 24,
    best: int = 5,
    rows_per_seed: int | None = None,
    recipe: Literal["default", "paper"] | PaperRecipe = "default",
    **options: Unpack[Options],
) -> MindResult:
    """Score each feature by how far its gate must stay open, and find the invariant set.

    Args:
        model: A torch module or a function. It is left as it was found.
        x: An array, tensor or DataFrame, as the model takes it; or a dict or tuple of them.
        output: What the model returns: "logit", "probability" or "value".
        budget: The mean change in prediction (W1) allowed, as a share of the change with every
            gate closed. 0.1 unless `max_distance` is given.
        max_distance: The same limit in the unit of the prediction.
        threshold: Where a prediction becomes a decision. For a probability, 0.5 by default.
        subgroups: A DataFrame or a dict of columns, with one entry a row.
        seeds: How many restarts to fit, or which ones.
        best: How many of them to pool.
        rows_per_seed: How many training rows each restart draws: 4,096, or for tokens 4/3 of
            them. More is steadier and slower.
        recipe: "paper" fits as the paper does, to a W1 of 0.05 unless a limit is given.
        options: task, transform, feature_names, feature_axis, groups, gated, lengths, padding,
            embedding, tokenizer, pool_rare, pick, split, patients, seed, device and batch_size.
            See docs/models.md.
    """
    numbers, best = seed_numbers(seeds), whole_number("best", best)
    if not isinstance(recipe, PaperRecipe) and recipe not in ("default", "paper"):
        raise unknown("recipe", str(recipe), ("default", "paper"))
    with open_target(model, x, output, **options) as target:
        limit = target.limit(budget, max_distance)
        invariance = prove_invariance(target, limit, threshold, subgroups)
        if recipe == "default":
            fits = fit_seeds(target, numbers, limit, rows_per_seed)
        else:
            paper = PaperRecipe() if recipe == "paper" else recipe
            own_limit = (
                limit if budget or max_distance or target.train.has_tokens else PAPER_DISTANCE
            )
            fits = fit_paper_seeds(target, numbers, own_limit, paper)
        return replace(pool_seeds(fits, target, best), invariance=invariance)
