"""One problem from start to finish: its noise, whether it is real, its line shape, and its prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.checks import Array
from ...model.estimate import Estimate
from ...model.problem import Problem
from .line_shape import convolved, shaped_search
from .noise import Part
from .real import as_real, common_phases
from .robust import robust_search
from .search import NewSearch, Search

_REFUTED = 10.0  # times the complex model's prediction error, which a chance fit may flatter


class Solution(NamedTuple):
    """The posterior, in the units of the problem that was asked. The search may have posed it otherwise."""

    mean: Array  # (M, columns)
    variance: Array  # likewise
    support: Array  # (M,)
    noise: Array  # (tasks,)
    parts: frozenset[Part]  # of any task's noise
    has_line_shape: bool
    search: Search


def solve_posed(
    problem: Problem, new_search: NewSearch, rng: np.random.Generator, may_shape: bool, is_white: bool
) -> Solution:
    """Solve it with its columns taken as they are."""
    search, parts = (
        (new_search(problem, None), frozenset()) if is_white else robust_search(problem, new_search)
    )
    if (phases := common_phases(search.problem, search.best.posterior)) is not None:
        cleaned = replace(problem, tasks=tuple(sites.cleaned() for sites in search.best.tasks))
        real = new_search(as_real(cleaned, phases), None)
        # A vague posterior can hide a phase that the measurements know well.
        is_refuted = real.best.prediction_error > _REFUTED * search.best.prediction_error
        search, phases = (search, None) if is_refuted else (real, phases)
    plain, shaped = search, shaped_search(search, new_search) if may_shape else None
    search = shaped.explore(is_plain=True) if shaped else plain.explore()
    posterior, solved = search.posterior(), search.problem
    mean, variance = posterior.mean, solved.per_column(list(posterior.variance.T))
    noise, support = posterior.noise, posterior.support
    if shaped:
        estimate = Estimate(
            mean, np.sqrt(variance), None, noise, prediction_error=search.best.prediction_error
        )
        mean, variance = convolved(shaped, plain.clues.envelopes, estimate, rng)
        support = plain.best.posterior.support
    solution = Solution(mean, variance, support, noise, parts, shaped is not None, search)
    return (
        solution
        if solved is problem
        else in_units(solution, solved, problem, 1 if phases is None else phases)
    )


def in_units(solution: Solution, solved: Problem, asked: Problem, phases: Array | int) -> Solution:
    """For the same tasks, which may have been scaled, or made real by taking out each column's phase."""
    pairs = list(zip(solved.tasks, asked.tasks, strict=True))
    factors = asked.per_column([own.coef_scale / other.coef_scale for own, other in pairs])
    noise = (
        solution.noise
        * np.square([own.y_scale / other.y_scale for own, other in pairs])
        * asked.half
        / solved.half
    )
    return solution._replace(
        mean=solution.mean * factors * phases, variance=solution.variance * factors**2, noise=noise
    )
