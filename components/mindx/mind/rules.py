"""Rules for a release: features that a model must ignore, and features that it must use."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np
import torch
from scipy.optimize import brentq

from mindx import defaults
from mindx.errors import InputError, unknown
from mindx.limits import MIN_PATIENTS
from mindx.mind.bounds import ALPHA, compute_lower_bound, compute_p_value, round_up
from mindx.mind.change import Removal, measure_removal
from mindx.mind.indicators import find_indicator_pairs, find_removed_pairs
from mindx.mind.probes import ProbeSet, select_probes
from mindx.mind.proxies import ProxyFinder
from mindx.mind.rule_results import Must, Rule, Rules, Verdict
from mindx.mind.sweep import resolve_effect_limit, run_sweep
from mindx.mind.target import Options, Target, open_target
from mindx.models.frozen import Model
from mindx.models.metrics import Floats
from mindx.models.outputs import Output
from mindx.validation import validate_arguments

_MAX_TAIL_IN_PROBABILITY = 0.01
# For a value, where 0.01 means nothing: about the same fraction of a typical all-closed W1.
_MAX_TAIL_IN_TOLERANCES = 10


@validate_arguments
def check_rules(
    model: Model,
    x: Any,
    *,
    output: Output,
    must_ignore: Sequence[str] = (),
    must_use: Sequence[str] = (),
    max_odds_ratio: float = defaults.MAX_ODDS_RATIO,
    max_change: float | None = None,
    tolerance: float = defaults.TOLERANCE,
    max_tail: float | None = None,
    **options: Unpack[Options],
) -> Rules:
    """Test that a model ignores some features and uses others. No gradient is needed.

    Args:
        model: A torch module or a function.
        x: An array, tensor or DataFrame, as the model takes it; or a dict or tuple of them.
        output: What the model returns: "logit", "probability" or "value".
        must_ignore: Features that may not move any patient's prediction, alone or together.
        must_use: Features that must move every output on average.
        max_odds_ratio: The most that an ignored feature may change any patient's odds.
        max_change: The same limit for a value, in its unit. By default a tenth of the
            predictions' standard deviation.
        tolerance: The limit on the mean change, as a fraction of that with every feature removed.
        max_tail: The limit on the 99th percentile of the change. By default 0.01 in probability,
            or ten times the limit on the mean for a value.
        options: The options that describe the model and its rows. See docs/models.md.

    Returns:
        The verdicts. The result is true if every rule holds; an inconclusive rule does not.

    Raises:
        InputError: If an argument is invalid, or no feature is named.
    """
    with open_target(model, x, output, needs_gradients=False, **options) as target:
        return judge_rules(
            target, must_ignore, must_use, max_odds_ratio, max_change, tolerance, max_tail
        )


def judge_rules(
    target: Target,
    must_ignore: Sequence[str],
    must_use: Sequence[str],
    max_odds_ratio: float,
    max_change: float | None,
    tolerance: float,
    max_tail: float | None,
) -> Rules:
    ignore_indices = _find_indices(target, "must_ignore", must_ignore)
    use_indices = _find_indices(target, "must_use", must_use)
    if not (ignore_indices or use_indices) or set(ignore_indices) & set(use_indices):
        raise InputError("Name at least one feature, and none in both must_ignore and must_use.")
    checker = _RuleChecker(target, max_odds_ratio, max_change, tolerance, max_tail)
    rules = {index: checker.check_feature("ignore", index) for index in ignore_indices}
    rules |= checker.check_jointly({index: rule for index, rule in rules.items() if rule.holds})
    ignored_indices = [index for index, rule in rules.items() if rule.holds]
    rules |= {index: checker.check_feature("use", index) for index in use_indices}
    finder = ProxyFinder(target.all_rows, list(rules))
    for index, rule in rules.items():
        proxies = finder.find_proxies(index, ignored_indices if rule.must == "ignore" else ())
        if proxies and proxies.is_determined and (rule.holds or rule.verdict == "ignored"):
            rules[index] = replace(rule, proxies=proxies, verdict="inconclusive")
        elif rule.must == "ignore" and rule.holds:
            rules[index] = replace(rule, proxies=proxies)
    is_ambiguous = target.test.spec.task == "ambiguous"
    return Rules(list(rules.values()), checker.max_mean, checker.max_tail, is_ambiguous)


class _RuleChecker:
    def __init__(
        self,
        target: Target,
        max_odds_ratio: float,
        max_change: float | None,
        tolerance: float,
        max_tail: float | None,
    ) -> None:
        if max_tail is not None and max_tail <= 0:
            raise InputError(f"`max_tail` must be above 0; got {max_tail!r}.")
        self._target, self._model, self._tolerance = target, target.test.model, tolerance
        self.max_mean = target.tolerance(tolerance)
        self.max_tail = max_tail or _MAX_TAIL_IN_TOLERANCES * self.max_mean
        if target.test.is_probability:
            self.max_tail = max_tail or _MAX_TAIL_IN_PROBABILITY
        self._limit = resolve_effect_limit(target.all_rows, max_odds_ratio, max_change)

    def check_feature(self, must: Must, index: int) -> Rule:
        target = self._target
        indices = self._add_indicators([index]) if must == "ignore" else [index]
        probe_set = select_probes(target.all_rows, indices)
        is_token = index in self._model.token_gate_indices
        removals = [
            measure_removal(target.test, indices),
            self._replace_tokens(probe_set) if is_token else self._swap_values(indices),
        ]
        filled, swapped = (removal.summarize(target.max_change) for removal in removals)
        used_outputs = self._find_used_outputs(removals)
        # The mean embedding has an effect of its own, so it cannot show that a token is ignored.
        allowed_by = self._find_required_limits(removals[1:] if is_token else removals)
        is_small = not allowed_by and swapped.upper is not None
        sweep = None
        if probe_set.probes and (must == "ignore" or is_small):
            sweep = run_sweep(target.all_rows, probe_set, self._limit)
        if sweep and sweep.affected:
            allowed_by = {self._limit.parameter: sweep.effect} | allowed_by

        is_used = bool(used_outputs) and all(used_outputs)
        if must == "ignore":
            is_used = any(used_outputs) or bool(sweep and sweep.affected)
        is_ignored = is_small and sweep is not None and sweep.passes
        verdict: Verdict = "ignored" if is_ignored else "used" if is_used else "inconclusive"
        rule = Rule(target.names[index], must, verdict, bool(probe_set.probes), filled, swapped)
        rule = replace(rule, sweep=sweep, is_token=is_token)
        if must == "use":
            return replace(rule, unused_outputs=used_outputs.count(False) * any(used_outputs))
        return replace(
            rule,
            tested_with=[target.names[other] for other in indices[1:]],
            revealed_by=[
                pair.value.name
                for pair in find_indicator_pairs(self._model)
                if pair.indicator.gate_index == index != pair.value.gate_index and rule.holds
            ],
            allowed_by=allowed_by if probe_set.probes else {},
        )

    def check_jointly(self, passed_rules: dict[int, Rule]) -> dict[int, Rule]:
        """Redundant or many small features can each pass alone. Returns the rules that now fail."""
        if len(passed_rules) < 2:
            return {}
        split, indices = self._target.all_rows, self._add_indicators(list(passed_rules))
        sweep = run_sweep(split, select_probes(split, indices), self._limit)
        return {
            index: replace(
                rule,
                verdict="used",
                sweep=sweep,
                tested_with=[self._target.names[other] for other in indices if other != index],
                allowed_by={self._limit.parameter: sweep.effect},
            )
            for index, rule in passed_rules.items()
            if sweep.affected
        }

    def _add_indicators(self, indices: list[int]) -> list[int]:
        """A model that reads whether a variable was measured does not ignore that variable."""
        pairs = find_removed_pairs(self._model, indices)
        return list(dict.fromkeys([*indices, *(pair.indicator.gate_index for pair in pairs)]))

    def _swap_values(self, indices: list[int]) -> Removal:
        test, (donors, donor_patients) = self._target.test, self._donors
        return Removal(test, test.predict(test.gates(indices), donors=donors), None, donor_patients)

    def _replace_tokens(self, probe_set: ProbeSet) -> Removal:
        test = self._target.test
        if not probe_set.probes:
            return Removal(test, test.predictions)
        return Removal(test, test.predict_with(partial(probe_set.probes[0], self._model)))

    @cached_property
    def _donors(self) -> tuple[torch.Tensor, Any]:
        """For each test row, a row to take values from, and that row's patient.

        Each test patient gets a different patient from outside the test split, so the changes are
        independent. If there are too few, test patients who share a donor count as one.
        """
        everyone, test = self._target.all_rows, self._target.test
        rng = np.random.default_rng(self._target.seed)
        pool = rng.permutation(np.setdiff1d(everyone.rows, test.rows))
        pool = pool[np.argsort(everyone.patients[pool], kind="stable")]
        _, starts, counts = np.unique(
            everyone.patients[pool], return_index=True, return_counts=True
        )
        recipients = np.unique(test.patients, return_inverse=True)[1]
        donors = rng.permutation(len(starts))[recipients % len(starts)]
        return torch.from_numpy(pool[starts[donors] + rng.integers(counts[donors])]), donors

    def _find_used_outputs(self, removals: list[Removal]) -> list[bool]:
        """For each output with enough patients, whether every removal clearly moves it."""
        samples_by_output = zip(*(r.compute_samples_by_output() for r in removals), strict=True)
        return [
            all(compute_lower_bound(sample) > limit for sample in samples)
            for samples, limit in zip(samples_by_output, self._output_limits, strict=True)
            if min(map(len, samples)) >= MIN_PATIENTS
        ]

    @cached_property
    def _output_limits(self) -> list[float]:
        """`max_mean` for each output, in proportion to how far that output can move."""
        val = self._target.val
        samples = Removal(val, val.closed_predictions).compute_samples_by_output()
        return [self._tolerance * s.mean() if len(s) else self.max_mean for s in samples]

    def _find_required_limits(self, removals: list[Removal]) -> dict[str, float]:
        """The settings that the mean and the tail would need, of those that they exceed."""
        samples = [removal.compute_sample() for removal in removals]
        if min(map(len, samples)) < MIN_PATIENTS:
            return {}
        required = {}
        if (mean := max(map(_find_smallest_passing_limit, samples))) > self.max_mean:
            required["tolerance"] = round_up(self._tolerance * mean / self.max_mean)
        tail = max(removal.summarize(self._target.max_change).p99 for removal in removals)
        return required | ({"max_tail": round_up(tail)} if tail > self.max_tail else {})


def _find_smallest_passing_limit(sample: Floats) -> float:
    """The lowest limit that a t test shows the mean to be under.

    The reported upper bound would take thousands of patients to pass even an unused feature. The t
    test can miss a rare large change, but the sweep does not.
    """
    if np.ptp(sample) <= 1e-9 * sample.max():
        return float(sample.mean())
    span = sample.mean(), sample.mean() + 100 * np.ptp(sample)
    return float(brentq(lambda limit: compute_p_value(sample, limit) - 1 + ALPHA, *span))


def _find_indices(target: Target, parameter: str, names: Sequence[str]) -> list[int]:
    requested = dict.fromkeys([names] if isinstance(names, str) else names)
    for name in requested:
        if name not in target.names:
            raise unknown(f"feature in `{parameter}`", str(name), target.names)
    return [target.names.index(name) for name in requested]
