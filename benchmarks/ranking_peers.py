"""Other ways to rank features, and the removal curve. None shares code with mindx."""

from collections.abc import Callable

import numpy as np
import sage
import torch
from captum.attr import GradientShap, IntegratedGradients, Saliency
from torch import Tensor

from benchmarks.ranking_models import Problem

ATTRIBUTED_ROWS, TRIAL_ROWS, BATCH_ROWS = 100, 1000, 125


class Peers:
    """Each method uses training rows, fills in their mean, and gives the most needed first."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.model, self.seed, self.features = problem.model, seed, problem.x.shape[-1]
        train, self.test = (problem.x[problem.split == name] for name in ("train", "test"))
        self.centre = train.flatten(end_dim=-2).mean(dim=0)
        self.rows = train[np.random.default_rng(seed).permutation(len(train))[:TRIAL_ROWS]]

    def probabilities(self, x: Tensor) -> Tensor:
        logits = self.model(x)
        return (
            torch.stack([-logits, logits], 1).sigmoid() if logits.ndim == 1 else logits.softmax(1)
        )

    @torch.no_grad()
    def distance_on(self, x: Tensor) -> Callable[[list[int]], float]:
        """The mean change in prediction, given the features that are kept."""
        parts = [(part, self.probabilities(part)) for part in x.split(BATCH_ROWS)]

        @torch.no_grad()
        def distance(kept: list[int]) -> float:
            mask = torch.zeros(self.features, dtype=torch.bool)
            mask[kept] = True
            moved = (self.probabilities(own.where(mask, self.centre)) - p for own, p in parts)
            return sum(own.abs().sum().item() for own in moved) / 2 / len(x)

        return distance

    def removal_curve(self, ranking: list[int]) -> float:
        """The mean share of the all-closed change on test rows, for 4, 8, ... 28 in 34 kept."""
        distance = self.distance_on(self.test)
        sizes = [round(size * self.features / 34) for size in range(4, 29, 4)]
        return float(np.mean([distance(ranking[:size]) for size in sizes]) / distance([]))

    def greedy(self, rounds: int | None = None) -> list[int]:
        distance, kept, removed = self.distance_on(self.rows), list(range(self.features)), []
        for _ in range(rounds or self.features - 1):
            removed.append(min(kept, key=lambda one: distance([k for k in kept if k != one])))
            kept.remove(removed[-1])
        return kept + removed[::-1]

    def ablation(self) -> list[int]:
        distance, every = self.distance_on(self.rows), range(self.features)
        return sorted(every, key=lambda one: -distance([k for k in every if k != one]))

    def saliency(self) -> list[int]:
        return self._attributed(Saliency)

    def integrated_gradients(self) -> list[int]:
        baseline = self.centre.expand_as(self.rows[:1])
        return self._attributed(IntegratedGradients, baselines=baseline, internal_batch_size=500)

    def gradient_shap(self) -> list[int]:
        return self._attributed(GradientShap, baselines=self.centre.expand_as(self.rows[:1]))

    def sage(self) -> list[int]:
        """In its mode without labels, to its own convergence or 4,096 permutations."""
        shape = self.rows.shape[1:]

        @torch.no_grad()
        def imputer(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
            mask = torch.tensor(kept).view(len(x), *[1] * (len(shape) - 1), -1)
            filled = torch.tensor(x).view(-1, *shape).where(mask, self.centre)
            return self.probabilities(filled).numpy()

        imputer.num_groups = self.features
        estimator = sage.PermutationEstimator(imputer, "cross entropy", random_state=self.seed)
        rows = self.rows.flatten(1).numpy()
        found = estimator(rows, batch_size=128, n_permutations=4096, bar=False)
        return np.argsort(-np.abs(found.values)).tolist()

    def _attributed(self, method: type, **options: object) -> list[int]:
        torch.manual_seed(self.seed)
        np.random.seed(self.seed)
        x = self.rows[:ATTRIBUTED_ROWS].clone().requires_grad_()
        predicted = self.probabilities(x).argmax(dim=1)
        found = method(self.probabilities).attribute(x, target=predicted, **options)
        return found.abs().flatten(end_dim=-2).mean(dim=0).argsort(descending=True).tolist()
