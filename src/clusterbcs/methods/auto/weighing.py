"""The one rule that compares runs."""

import math
from collections.abc import Mapping

from ...model.problem import Problem
from .propagation import VAGUE, Run

_TEMPERATURE = 2.0  # learning a prior flatters its score
LUCK = 30.0  # the nats by which a vague fit can lead by chance
_NEGLIGIBLE = 0.01  # odds against the best run


def scores(problem: Problem, runs: Mapping[str, Run]) -> dict[str, float]:
    """How well each run explains y, in nats, less one for each learned parameter.

    That is the log evidence where all runs can give it, and otherwise the likelihood under cross-validation.
    """
    fits = [run.log_evidence for run in runs.values()]
    if any(map(math.isnan, fits)) or max(fits) == -math.inf:
        size = problem.half * sum(task.y.size for task in problem.tasks)
        fits = [
            sum(task.left_out.log_narrowing for task in run.tasks) - size * math.log(run.prediction_error)
            for run in runs.values()
        ]
    return {name: fit + run.log_gain for (name, run), fit in zip(runs.items(), fits, strict=True)}


def weights(problem: Problem, runs: Mapping[str, Run]) -> dict[str, float]:
    """Each run's share of the answer. The less sure the winner, the less its lead counts."""
    found = scores(problem, runs)
    best = max(found, key=found.__getitem__)
    # A prior that a test called for has few ways to be lucky.
    luck = 0 if runs[best].is_called_for else LUCK * min(runs[best].expected_error / VAGUE, 1)
    temperature = _TEMPERATURE + luck
    # A run that did not converge has no evidence, but is no less likely for that than luck allows.
    leads = {name: found[best] - score if score > -math.inf else LUCK for name, score in found.items()}
    odds = {name: math.exp(-lead / temperature) for name, lead in leads.items()}
    kept = {name: value for name, value in odds.items() if value > _NEGLIGIBLE}
    return {name: value / sum(kept.values()) for name, value in kept.items()}
