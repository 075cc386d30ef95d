"""Snapshots that nearly repeat one another, and their principal components, which do not.

The prior takes a task's columns as independent. Repeats can then count as so many witnesses to one
chance fit, which gives a wrong answer with narrow error bars.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...model.checks import Array
from ...model.problem import Problem, Task
from .posterior import Posterior
from .search import Search

_ALIKE = 0.65  # of the effective number of columns that independent ones would have
_STRONG = 1 / 6  # of the first component's power
_MOST_COLUMNS = 4096  # the rotation is a square matrix of this side
_AGREED = 4.0  # times a claimed variance: two standard deviations
_STANDARD_ERRORS = 3.0  # of a learned noise variance


class _Part(NamedTuple):
    """Some of a task's components, as a task of their own: ``scale * task.y @ rows`` is their share of y."""

    task: Task
    scale: float
    rows: Array | None  # None for columns that were left as they are


def _parts(task: Task) -> list[_Part]:
    """The strong components and any weak ones; or the task itself, if its columns are unlike."""
    n_rows, n_columns = task.y.shape
    if 1 < n_columns <= _MOST_COLUMNS:
        gram = task.y.conj().T @ task.y if n_columns < n_rows else task.y @ task.y.conj().T
        n_effective = (np.trace(gram).real / np.linalg.norm(gram)) ** 2
        if n_effective < _ALIKE / (1 / n_columns + 2 / n_rows):
            _, lengths, rotation = np.linalg.svd(task.y, full_matrices=n_columns > n_rows)
            n_strong = int(np.sum(lengths**2 > _STRONG * lengths[0] ** 2))
            has_weak = np.sum(lengths[n_strong:] ** 2) > n_rows * task.noise_floor
            return [_part(task, rows) for rows in np.vsplit(rotation, [n_strong])[: 2 if has_weak else 1]]
    return [_Part(task, 1.0, None)]


def _part(task: Task, rows: Array) -> _Part:
    y = task.y @ rows.conj().T
    scale = math.sqrt(float(np.mean(abs(y) ** 2)) / task.power)
    noise = task.noise_variance and task.noise_variance / scale**2
    return _Part(Task(task.sensing, y / scale, noise, task.y_scale * scale, task.n_dependent), scale, rows)


class Snapshots:
    """The choice between a problem's own columns and their components, and the way back from those."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.parts = [_parts(task) for task in problem.tasks]

    def search(self, given: Search, new_search: Callable[[Problem], Search]) -> Search:
        """The finished search: on the columns as given, unless the strong components alone contradict it."""
        if all(parts[0].rows is None for parts in self.parts):
            return given.explore()
        strong = new_search(self._posed(1))
        if self._agree(given, strong) and self._agree(given.explore(), strong):
            return given
        # Weak components help where they hold signal, and mislead where they do not. Graded levels take
        # up some of the noise, so the first look is lenient.
        if (
            self._is_rest_noise(strong, _AGREED)
            and strong.explore().standing.is_clear()
            and self._is_rest_noise(strong, 1)
        ):
            return strong
        whole = new_search(self._posed(2)).explore()
        if whole.standing.is_resolved():
            return whole
        return strong if self._is_rest_noise(strong.explore(), 1) else whole

    def _posed(self, most: int) -> Problem:
        return replace(self.problem, tasks=tuple(part.task for parts in self.parts for part in parts[:most]))

    def _agree(self, given: Search, strong: Search) -> bool:
        """Whether the second's mean lies within the first's error bars."""
        claimed, seen = given.posterior(), strong.posterior()
        for index, (part, *_) in enumerate(self.parts):
            if part.rows is not None:
                mean = claimed.mean[:, self.problem.columns[index]] @ part.rows.conj().T
                miss = mean - part.scale * seen.mean[:, strong.problem.columns[index]]
                if np.mean(abs(miss) ** 2) > _AGREED * claimed.variance[:, index].mean():
                    return False
        return True

    def _is_rest_noise(self, strong: Search, leniency: float) -> bool:
        """Whether the weak components are no louder than the noise found in the strong, within its error."""
        best = strong.best
        for (part, *rest), noise in zip(self.parts, best.posterior.noise, strict=True):
            doubt = _STANDARD_ERRORS * math.sqrt(2 / max(best.spare * part.task.y.shape[1], 2))
            loudest = leniency * (1 + doubt) * noise * part.scale**2
            if any(weak.scale**2 * weak.task.power > loudest for weak in rest):
                return False
        return True

    def restore(self, solved: Problem, posterior: Posterior) -> tuple[Array, Array, Array]:
        """The mean and variance, each (M, columns), and each task's noise.

        Weak components that were left out are zero, and as uncertain as the strong.
        """
        if solved is self.problem:
            return posterior.mean, solved.per_column(list(posterior.variance.T)), posterior.noise
        restored, indices = [], iter(range(len(solved.tasks)))
        for parts in self.parts:
            terms = []
            for part in parts:
                mean = np.zeros((solved.n_atoms, part.task.y.shape[1]))
                if part.task in solved.tasks:
                    index, scale = next(indices), part.scale
                    mean = scale * posterior.mean[:, solved.columns[index]]
                shares = np.ones(mean.shape[1])
                if part.rows is not None:
                    mean, shares = mean @ part.rows, np.sum(abs(part.rows) ** 2, axis=0)
                variance = np.outer(posterior.variance[:, index], scale**2 * shares)
                terms.append((mean, variance, scale**2 * shares.mean() * posterior.noise[index]))
            restored.append([reduce(np.add, values) for values in zip(*terms, strict=True)])
        means, variances, noises = zip(*restored, strict=True)
        noise = [task.noise_variance or found for task, found in zip(self.problem.tasks, noises, strict=True)]
        return np.hstack(means), np.hstack(variances), np.array(noise)
