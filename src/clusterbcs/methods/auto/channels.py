"""Columns that share a matrix, whether as snapshots or as tasks, are solved as their principal components.

The priors take columns as independent. Alike ones would count as so many witnesses to one chance fit.
With one matrix and equal noise, their covariance is learned from y and undone by a rotation.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from ...model.checks import Array
from ...model.problem import Problem, Task
from .clues import same_matrix
from .components import Components
from .overlap import completed
from .parts import CALLING
from .solution import Solution, in_units
from .weighing import LUCK

Solver = Callable[[Problem], Solution]

_UNEQUAL = 4.0  # the ratio of two tasks' noise variances, past which they are weighed anew


def _silent_score(band: Task) -> float:
    """The predictive score of taking it for noise alone."""
    return -band.y.view(float).size * math.log(band.y_scale)


def _solve_bands(problem: Problem, groups: list[Components], solve: Solver) -> tuple[Problem, Solution]:
    """The weakest band of a group may be noise alone, which would only mislead. Then it is left out."""
    whole = replace(problem, tasks=tuple(chain.from_iterable(group.bands for group in groups)))
    solution = solve(whole)
    scores = dict(zip(whole.tasks, solution.search.best.predictive_scores, strict=True))
    weakest = [group.bands[-1] for group in groups if group.is_rotated and group.bands[1:]]
    if silent := [band for band in weakest if scores[band] < _silent_score(band) + LUCK]:
        fewer = replace(problem, tasks=tuple(band for band in whole.tasks if band not in silent))
        rival = solve(fewer)
        score = sum(rival.search.best.predictive_scores) + sum(map(_silent_score, silent))
        if score > sum(scores.values()) - CALLING:
            return fewer, rival
    return whole, solution


def solve_channels(problem: Problem, solve: Solver, solve_unrotated: Solver) -> Solution:
    """Solve for the components, where any columns are alike, and give the posterior of the columns."""
    if filled := completed(problem):
        whole, errors = filled
        solution = solve_channels(whole, solve, solve_unrotated)
        # Half of what two views differ by is each one's own.
        variance = solution.variance + errors * abs(solution.mean) ** 2 / 2
        return in_units(solution._replace(variance=variance), whole, problem, 1)
    members = same_matrix(problem)
    if len(members) == problem.columns[-1].stop:
        return solve_unrotated(problem)

    def grouped(noises: Array) -> list[Components]:
        return [Components([problem.tasks[index] for index in group], noises[group]) for group in members]

    groups = grouped(np.array([task.noise_variance or 1.0 for task in problem.tasks]))
    if not any(group.is_rotated for group in groups):
        return solve_unrotated(problem)
    solved, solution = _solve_bands(problem, groups, solve)
    if problem.tasks[0].noise_variance is None:
        noises = np.ones(len(problem.tasks))
        for group, indices in zip(groups, members, strict=True):
            if group.is_rotated and indices[1:]:
                found = group.unexplained(solution, solved)
                noises[indices] = found if found.max() > _UNEQUAL * found.min() else 1
        if np.ptp(noises):
            solved, solution = _solve_bands(problem, groups := grouped(noises), solve)

    columns = np.r_[tuple(problem.columns[index] for index in chain.from_iterable(members))].argsort()
    restored = zip(*(group.restored(solution, solved) for group in groups), strict=True)
    mean, variance, noise = (np.concatenate(parts, axis=-1)[..., columns] for parts in restored)
    each = [
        task.noise_variance or noise[own].mean()
        for task, own in zip(problem.tasks, problem.columns, strict=True)
    ]
    return solution._replace(mean=mean, variance=variance, noise=np.array(each))
