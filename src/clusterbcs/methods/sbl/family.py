"""The four methods, as options around one loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from ...gaussian import is_exact_affordable
from ...model.checks import check_choice, check_count, check_number
from ...model.estimate import Estimate
from ...model.problem import Problem
from ...runtime.progress import Progress
from .descent import Descent, descend
from .evidence import Evidence, Point
from .penalties import AbsoluteDifferences, Penalty, SquaredDifferences
from .referee import Referee
from .updates import ExpectationUpdate, LassoUpdate, PenalisedUpdate, Update
from .weight import candidates


def _refereed(problem: Problem, rng: np.random.Generator, learn: Callable[[Evidence], Descent]) -> Estimate:
    """The answer at the referee's noise level, unless that missed a signal which few atoms fit far better."""
    referee = Referee.of(problem, rng)
    held = learn(evidence := Evidence(problem, rng, referee))
    if referee.is_lost and all(is_exact_affordable(task.sensing, 1) for task in problem.tasks):
        free = learn(unheld := Evidence(problem, rng))
        # Each atom that the data determine must pay for being chosen among all.
        n_chosen = np.sum(free.point.variances * free.point.slope > free.point.counts.sum() / 2)
        if problem.half * (held.point.misfit - free.point.misfit) > (n_chosen + 1) * np.log(problem.n_atoms):
            return free.estimate(unheld)
    return held.estimate(evidence)


@dataclass(frozen=True, kw_only=True)
class SBL:
    """Sparse Bayesian learning: one prior variance an atom, set by maximising the evidence.

    It ignores the structure. ``details["variances"]`` holds the learned variances.

    Parameters
    ----------
    update : {"mm", "em"}
        Majorise-minimise, or the slower expectation-maximisation. They have the same stationary points.
    max_iter : int
    tolerance : float
        Stop once an iteration lowers the objective by less than this for each measurement.
    """

    update: str = "mm"
    max_iter: int = 1000
    tolerance: float = 1e-5

    def __post_init__(self) -> None:
        check_choice("update", self.update, ("mm", "em"))
        check_count("max_iter", self.max_iter)
        check_number("tolerance", self.tolerance, zero=True)

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""
        update = ExpectationUpdate() if self.update == "em" else Update()

        def learn(evidence: Evidence) -> Descent:
            return descend(evidence, update, evidence.start(), self.max_iter, self.tolerance, progress)

        return _refereed(problem, rng, learn)


@dataclass(frozen=True, kw_only=True)
class ReweightedL1:
    """Wipf and Nagarajan's sequence of weighted lassos, which reaches the stationary points of `SBL`.

    Parameters
    ----------
    max_iter : int
        The most lassos.
    tolerance : float
        As for `SBL`.
    """

    max_iter: int = 500
    tolerance: float = 1e-5

    def __post_init__(self) -> None:
        check_count("max_iter", self.max_iter)
        check_number("tolerance", self.tolerance, zero=True)

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""

        def learn(evidence: Evidence) -> Descent:
            return descend(
                evidence, LassoUpdate(evidence), evidence.start(), self.max_iter, self.tolerance, progress
            )

        return _refereed(problem, rng, learn)


@dataclass(frozen=True)
class _Penalised:
    weight: float | None = None
    on: str = "log"
    update: str = "mm"
    max_iter: int = 1000
    tolerance: float = 1e-4

    _penalty: ClassVar[type[Penalty]]

    def __post_init__(self) -> None:
        if self.weight is not None:
            check_number("weight", self.weight, zero=True)
        check_choice("on", self.on, ("log", "variance"))
        self._unpenalised()

    def _unpenalised(self) -> SBL:
        return SBL(update=self.update, max_iter=self.max_iter, tolerance=self.tolerance)

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""
        if self.weight == 0 or problem.adjacency.nnz == 0:
            return replace(self._unpenalised().solve(problem, rng, progress), details={"weight": 0.0})
        return _refereed(problem, rng, partial(self._learn, progress=progress))

    def _learn(self, evidence: Evidence, progress: Progress) -> Descent:
        problem, penalty = evidence.problem, self._penalty(evidence.problem.adjacency, self.on == "log")
        # The caller's variance is ours times exp(log_unit), in the geometric mean over tasks.
        log_unit = 2 * np.mean([np.log(task.coef_scale) for task in problem.tasks], axis=0)
        weight_unit = 1.0 if penalty.on_log else float(np.exp(-penalty.power * log_unit.mean()))
        gain = np.ones(problem.n_atoms) if self.weight is None else np.exp(log_unit.mean() - log_unit)
        start = evidence.start(gain)

        def fit(weight: float, point: Point, is_rough: bool, report: Progress) -> Descent:
            update = PenalisedUpdate(penalty, weight, gain, self.update == "em", is_rough)
            return descend(evidence, update, point, self.max_iter, self.tolerance, report)

        if self.weight is not None:
            return replace(
                fit(self.weight / weight_unit, start, False, progress), details={"weight": float(self.weight)}
            )
        tried = candidates(evidence, penalty, fit, start, progress)
        details = {
            "weight": tried[0].weight * weight_unit,
            "weights_tried": np.array([candidate.weight for candidate in tried]) * weight_unit,
            "criterion": np.array([candidate.criterion - tried[0].criterion for candidate in tried]),
        }
        return replace(tried[0].descent, details=details)


@dataclass(frozen=True)
class Tikhonov(_Penalised):
    """Sparse Bayesian learning with a penalty on the squared differences of neighbours' variances.

    The objective is ``log det C + y^H C^-1 y + weight * penalty``, the first two summed over columns.
    `details` holds the learned ``"variances"`` and the ``"weight"``.

    Parameters
    ----------
    weight : float, optional
        Chosen by an information criterion by default. Zero gives `SBL`.
    on : {"log", "variance"}
        Whether the differences are those of the variances' logarithms, or of the variances themselves.
    update : {"mm", "em"}
        As for `SBL`.
    max_iter : int
        For each weight that is tried.
    tolerance : float
        As for `SBL`.
    """

    _penalty = SquaredDifferences


@dataclass(frozen=True)
class TotalVariation(_Penalised):
    """Sparse Bayesian learning with a penalty on the absolute differences of neighbours' variances.

    The learned variances are flat in runs, or in patches on a grid. The parameters and `details` are those
    of `Tikhonov`; ``on="variance", update="em"`` is the slides' form with increments.
    """

    _penalty = AbsoluteDifferences
