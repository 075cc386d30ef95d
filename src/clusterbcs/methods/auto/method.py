"""The default method's options, and its way from a Problem to an Estimate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from ...model.checks import check_choice, check_count
from ...model.estimate import Estimate
from ...model.problem import Problem
from ...runtime.progress import Progress
from . import weighing
from .candidates import CANDIDATES, Candidate, without_negatives
from .channels import solve_channels
from .noise.report import found_faults
from .parts import PriorMaker
from .real import as_real
from .search import Search, Trial
from .solution import Solution, in_units, solve_posed

_HALF_WAY = 15  # iterations, for the progress bar; the total is not known, and most solves take twice as many


@dataclass(frozen=True)
class Auto:
    """Expectation propagation over hidden variance levels, with every part of the prior learned.

    It tries several priors and weighs them by their evidence. `details` has the winner's name as
    ``"prior"`` and what it learned, and each candidate's ``"scores"`` and ``"weights"``.

    Parameters
    ----------
    max_iter : int
        The limit for each candidate prior. The result's `n_iter` counts the iterations of all.
    priors : sequence, optional
        The candidates, in order: names from `Auto.PRIORS`, which is the default, or classes of your own that
        are made from a `Setting` and follow `Prior`.
    nonnegative : bool
        Whether the coefficients are known to be real and not negative.
    white_noise : bool
        Take the noise as white, and look for no faults.
    anneal : bool
        Where each atom's variance is measured, hold the noise at no less than the last fit's misfit. It suits
        grids that are finer than the resolution, whose rows predict one another long before the fit is good.
    """

    PRIORS: ClassVar[tuple[str, ...]] = tuple(CANDIDATES)

    max_iter: int = 150
    priors: Sequence[str | PriorMaker] | None = None
    nonnegative: bool = False
    white_noise: bool = False
    anneal: bool = False

    def __post_init__(self) -> None:
        check_count("max_iter", self.max_iter)
        if not without_negatives(self._candidates()) and self.nonnegative:
            raise ValueError(
                "nonnegative needs a prior of Gaussian levels, such as 'graded', among the priors"
            )

    def _candidates(self) -> dict[str, Candidate]:
        if self.priors is None:
            return CANDIDATES
        if not isinstance(self.priors, list | tuple) or not self.priors:
            raise TypeError(f"priors must be a list of names or classes, not {self.priors!r}")
        candidates: dict[str, Candidate] = {}
        for prior in self.priors:
            if callable(prior):
                name = getattr(prior, "__name__", type(prior).__name__)
                candidates[f"{name} {len(candidates)}" if name in candidates else name] = Candidate(prior)
            else:
                check_choice("a prior that is not a class", prior, CANDIDATES)
                candidates[prior] = CANDIDATES[prior]
        return candidates

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """Solve a normalised problem. Large ones draw their probes from `rng`."""
        n_iter = 0

        def count_iteration() -> None:
            nonlocal n_iter
            progress(n_iter / (n_iter + _HALF_WAY))
            n_iter += 1

        def solver(candidates: Mapping[str, Candidate], may_shape: bool) -> Callable[[Problem], Solution]:
            def new_search(posed: Problem, trial: Trial | None) -> Search:
                return Search(posed, candidates, self.max_iter, rng, count_iteration, trial, self.anneal)

            return partial(
                solve_posed, new_search=new_search, rng=rng, may_shape=may_shape, is_white=self.white_noise
            )

        solve = solver(self._candidates(), may_shape=self.priors is None)
        if self.nonnegative:
            real = as_real(problem, np.ones(problem.columns[-1].stop)) if problem.is_complex else problem
            # Principal components have both signs, so alike columns are only cut off afterwards.
            solution = solve_channels(
                real, solve, solver(without_negatives(self._candidates()), may_shape=False)
            )
            solution = in_units(solution._replace(mean=np.maximum(solution.mean, 0)), real, problem, 1)
        else:
            solution = solve_channels(problem, solve, solve)
        search, best = solution.search, solution.search.best
        return Estimate(
            coef=solution.mean,
            std=np.sqrt(solution.variance),
            support_probability=solution.support,
            noise_variance=solution.noise,
            converged=best.converged,
            n_iter=n_iter,
            history={"prediction_error": np.array(best.prediction_errors)},
            details={
                "prior": next(name for name, run in search.runs.items() if run is best),
                "line_shape": solution.has_line_shape,
                **best.summary.findings,
                "scores": weighing.scores(search.problem, search.runs),
                "weights": search.weights,
            },
            prediction_error=best.prediction_error,
            models_unseen=True,
            faults=[
                found_faults(task, solution.mean[:, columns], noise, solution.parts)
                for task, columns, noise in zip(problem.tasks, problem.columns, solution.noise, strict=True)
            ],
            cause=self._cause(search),
        )

    def _cause(self, search: Search) -> str | None:
        if search.best.converged:
            return None
        if search.has_diverged:
            return "it diverged however much it was damped, so this is only its first step; try method='tv'"
        if search.best.outcome == "max_iter":
            return f"it was still making progress at max_iter={self.max_iter}"
        if search.best.is_ambiguous:
            return "it wanders among fits that A cannot tell apart, as its columns are too alike"
        return "no fit predicts the measurements that it leaves out, so they are too few or too noisy"
