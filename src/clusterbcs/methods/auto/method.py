"""The default method's options, and its way from a Problem to an Estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...model.checks import check_choice, check_count
from ...model.estimate import Estimate
from ...model.problem import Problem
from ...runtime.progress import Progress
from . import weighing
from .candidates import CANDIDATES, Candidate
from .parts import PriorMaker
from .real import as_real, common_phases
from .search import Search
from .snapshots import Snapshots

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
    """

    PRIORS: ClassVar[tuple[str, ...]] = tuple(CANDIDATES)

    max_iter: int = 150
    priors: Sequence[str | PriorMaker] | None = None

    def __post_init__(self) -> None:
        check_count("max_iter", self.max_iter)
        self._candidates()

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

        def new_search(posed: Problem) -> Search:
            return Search(posed, self._candidates(), self.max_iter, rng, count_iteration)

        search = new_search(problem)
        if (phases := common_phases(problem, search.best.posterior)) is not None:
            real, factors = as_real(problem, phases)
            search = new_search(real)
        snapshots = Snapshots(search.problem)
        search = snapshots.search(search, new_search)
        best, posterior = search.best, search.posterior()
        mean, variance, noise = snapshots.restore(search.problem, posterior)
        if phases is not None:
            mean, variance, noise = mean * factors, variance * abs(factors) ** 2, 2 * noise
        return Estimate(
            coef=mean,
            std=np.sqrt(variance),
            support_probability=posterior.support,
            noise_variance=noise,
            converged=best.converged,
            n_iter=n_iter,
            history={"prediction_error": np.array(best.prediction_errors)},
            details={
                "prior": next(name for name, run in search.runs.items() if run is best),
                **best.summary.findings,
                "scores": weighing.scores(search.problem, search.runs),
                "weights": weighing.weights(search.problem, search.runs),
            },
            prediction_error=best.prediction_error,
            models_unseen=True,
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
