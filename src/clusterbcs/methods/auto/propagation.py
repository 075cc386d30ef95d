"""One run of expectation propagation: a loop over the step, the prior and the noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Literal

import numpy as np

from ...model.krylov import energy
from .parts import Moments, Prior, Summary
from .posterior import Posterior
from .sites import AMPLE, Sites

Outcome = Literal["converged", "max_iter", "stalled", "diverged", "refuted"]

RATE, POOLED_RATE = 0.7, 0.8  # of the way to their new values that sites move; a shared variance is steadier
_SLOWING, _SLOWEST = 0.8, 0.2  # the factor on the rate for each iteration without progress, and its floor
VAGUE = 0.1  # a relative squared error, on y or on the signal, past which a fit has not found the signal
WARM_UP = 3  # iterations from cold before the prior is learned; the first cavities say too little
_PATIENCE = 15  # iterations without progress, after which a run is given up
_TOLERANCE = 3e-3  # the mean's squared change over its expected squared error, once a run has settled
_CALM, _CALM_AFTER = 0.03, 5  # the tolerance for a run that has made no progress for so many iterations
FALLING = 0.9  # while the errors shrink faster than this, weaker clusters may yet come out of the noise
_EXACT = 1e-8  # an NMSE near the least that products in single precision can reach
_DIVERGED = 5.0  # times the error of predicting y as zero, or the size that y implies for the coefficients
_BEHIND, _BEHIND_BY_CHANCE = 1.03, 5.0  # times a rival's prediction error, plus so many standard errors


@dataclass(frozen=True)
class Run:
    """What one prior made of the measurements."""

    tasks: list[Sites]
    summary: Summary
    outcome: Outcome
    prediction_errors: list[float]  # each iteration's leave-one-out error on y, relative to its power
    is_called_for: bool = False  # whether a test asked for its prior

    @property
    def converged(self) -> bool:
        return self.outcome == "converged"

    @cached_property
    def _moments(self) -> list[Moments]:
        return [task.posterior() for task in self.tasks]

    @cached_property
    def posterior(self) -> Posterior:
        means, variances = zip(*self._moments, strict=True)
        noise = np.array([task.noise_variance for task in self.tasks])
        return Posterior(np.hstack(means), np.stack(variances, axis=1), self.summary.support, noise)

    @cached_property
    def expected_error(self) -> float:
        """Relative to the signal's energy."""
        error = found = 0.0
        for sites, (mean, variance) in zip(self.tasks, self._moments, strict=True):
            error += sites.task.importance * sites.n_columns * float(variance.sum())
            found += sites.task.importance * energy(mean)
        return error / (error + found)

    @property
    def spare(self) -> float:
        """The residual degrees of freedom, in the task that has fewest."""
        return min(task.spare for task in self.tasks)

    @property
    def spare_share(self) -> float:
        """The same, as a share of the measurements."""
        return min(task.spare / task.left_out.n_rows for task in self.tasks)

    @property
    def is_ambiguous(self) -> bool:
        """Whether it predicted y well and still did not settle, as among alike columns."""
        return self.outcome in ("stalled", "diverged") and min(self.prediction_errors) < VAGUE

    @property
    def is_starved(self) -> bool:
        """Whether the fit uses up most of the measurements."""
        return self.spare_share < AMPLE

    @cached_property
    def prediction_error(self) -> float:
        """The last; or for a run that still wanders, the worst of late."""
        errors = self.prediction_errors[-1 if self.converged else -_CALM_AFTER :]
        return max(errors) * sum(task.optimism for task in self.tasks) / len(self.tasks)

    @property
    def predictive_scores(self) -> list[float]:
        """For each task, the log density of measurements that are left out. It does not depend on units."""
        return [task.predictive_score() for task in self.tasks]

    @property
    def log_gain(self) -> float:
        """What the noise models add to a score, less one nat for each parameter that the prior learned."""
        return sum(task.noise.log_gain for task in self.tasks) - self.summary.n_parameters

    @cached_property
    def log_evidence(self) -> float:
        """It holds only at a fixed point. NaN where the step or the prior cannot give it."""
        if math.isnan(self.summary.log_evidence):
            return math.nan
        log_evidence = self.summary.log_evidence + sum(task.log_evidence() for task in self.tasks)
        return log_evidence - (0 if self.converged else math.inf)


def propagate(
    tasks: list[Sites],
    make_prior: Callable[[list[Moments]], Prior],
    damping: float,
    max_iter: int,
    before_iteration: Callable[[], None],
    rival: Run | None = None,
) -> Run | None:
    """Alternate the linear-Gaussian step with the prior, at `damping` times the usual rate.

    A run that goes on from a rival's sites is dropped, as None, if it soon predicts y clearly worse.
    """
    is_pooled = all(task.is_pooled for task in tasks)
    rate = damping * (POOLED_RATE if is_pooled else RATE)
    warm_up = 1 if rival else WARM_UP
    margin = _BEHIND + _BEHIND_BY_CHANCE / math.sqrt(sum(task.task.y.size for task in tasks))
    importance = sum(task.task.importance for task in tasks)
    shares = [task.task.importance / importance for task in tasks]
    errors: list[float] = []
    outcome: Outcome = "max_iter"
    least_change, last_error, stalled, slow = math.inf, math.inf, 0, 0
    for iteration in range(max_iter):
        before_iteration()
        cavities = [task.measure(following) for task, following in zip_longest(tasks, tasks[1:])]
        predicted = sum(share * task.prediction_error for share, task in zip(shares, tasks, strict=True))
        is_falling = iteration == 0 or predicted < FALLING * errors[-1]
        if rival and iteration >= WARM_UP - 1 and not is_falling:
            corrected = predicted * sum(task.optimism for task in tasks) / len(tasks)
            if not corrected < margin * rival.prediction_error:
                return None
        if iteration == 0:
            prior = make_prior(cavities)
        elif not predicted < _DIVERGED:
            outcome = "diverged"
            break
        if iteration >= warm_up:
            prior.learn()
        errors.append(predicted)
        moves = (
            task.move(posterior, rate if iteration or rival else 1.0)
            for task, posterior in zip(tasks, prior.infer(cavities), strict=True)
        )
        change, found, error = map(math.fsum, zip(*moves, strict=True))

        # Alike columns can need a large mean, which then explains y.
        is_large = not found < _DIVERGED**2 * sum(task.mean.size for task in tasks)
        if iteration and is_large and not all(0 < task.misfit < task.task.power for task in tasks):
            outcome = "diverged"
            break
        if not all(task.noise.is_plausible for task in tasks):
            outcome = "refuted"
            break
        change *= (RATE / min(rate, RATE)) ** 2  # so that damping cannot pass for convergence
        if iteration or not rival:  # a run's first change is from its rival's mean
            stalled = 0 if change < least_change or predicted == min(errors) else stalled + 1
            least_change = min(least_change, change)
        allowed = (
            _CALM * error if stalled >= _CALM_AFTER else _TOLERANCE * min(error, VAGUE * (found + error))
        )
        slow += error > FALLING**2 * last_error
        is_still, last_error = change < allowed and not is_falling and error > FALLING * last_error, error
        is_still |= error + change < _EXACT * found
        if is_still and iteration > warm_up + 1 and all(task.fits for task in tasks):
            outcome = "converged"
            break
        if stalled >= _PATIENCE or (is_pooled and _is_creeping(slow)):
            outcome = "stalled"
            break
        if stalled > 1:
            rate = min(max(rate * _SLOWING, _SLOWEST), rate)
    return Run(tasks, prior.summary(), outcome, errors)


def _is_creeping(slow_iterations: int) -> bool:
    """Where pooling holds, the error falls fast in all but a dozen iterations."""
    return slow_iterations >= 2 * _PATIENCE
