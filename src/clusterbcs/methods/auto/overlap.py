"""Views of one scene that each lost other samples of the same transform.

Rows that two views share are one witness, and rows that all lost are none. Messages between tasks can tell
neither, so each view is first completed from the others, after which they all have one matrix.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...model.checks import Array
from ...model.operators import AlongAxis, PartialFourier
from ...model.problem import Problem, Task
from ...model.sensing import as_sensing

_UNSHARED = 0.1  # of a view's power; a sample that is less well known than this is left missing
_FEWEST = 30  # shared rows, which give a gain to a fifth of that deviation


def _union(given: list[Any]) -> tuple[Any, list[Array]] | None:
    """The operator with every task's rows, and where in it each task's lie."""
    first = given[0]
    if all(
        isinstance(a, PartialFourier) and (a.mask.shape, a.axes) == (first.mask.shape, first.axes)
        for a in given
    ):
        mask = np.any([a.mask for a in given], axis=0)
        return PartialFourier(mask, first.axes), [np.flatnonzero(a.mask[mask]) for a in given]
    if all(
        isinstance(a, AlongAxis) and (a.array_shape, a.axis) == (first.array_shape, first.axis) for a in given
    ):
        stacked = np.vstack([a.matrix for a in given])
        _, firsts, inverse = np.unique(
            stacked.astype(np.complex64), axis=0, return_index=True, return_inverse=True
        )
        union = AlongAxis(stacked[firsts], first.array_shape, first.axis)
        rows = np.arange(union.shape[0]).reshape(*first.array_shape[: first.axis], len(firsts), -1)
        own = np.split(inverse.ravel(), np.cumsum([len(a.matrix) for a in given])[:-1])
        return union, [rows.take(each, axis=first.axis).ravel() for each in own]
    return None


def completed(problem: Problem) -> tuple[Problem, Array] | None:
    """The problem with one matrix, and each column's relative squared error from that, if it is small."""
    if len(problem.tasks) < 2 or not (found := _union([task.sensing.given for task in problem.tasks])):
        return None
    union, places = found
    y = np.zeros((union.shape[0], problem.columns[-1].stop), problem.tasks[0].y.dtype)
    has = np.zeros(y.shape)
    for task, rows, columns in zip(problem.tasks, places, problem.columns, strict=True):
        y[rows, columns], has[rows, columns] = task.y, 1
    # Entry (i, j) is over the rows that columns i and j share.
    products, powers = y.conj().T @ y, abs(y.T) ** 2 @ has + np.finfo(float).tiny
    unshared = np.maximum(1 - abs(products) ** 2 / (powers * powers.T + np.finfo(float).tiny), 0)
    if has.all() or (has.T @ has).min() < _FEWEST or unshared.max() > _UNSHARED:
        return None
    filled = y @ (products / powers) / has.sum(axis=1, keepdims=True)
    y, sensing = np.where(has, y, filled), as_sensing(union)
    tasks = [
        Task(sensing, y[:, columns], task.noise_variance, task.y_scale).resized(y[:, columns])
        for task, columns in zip(problem.tasks, problem.columns, strict=True)
    ]
    return replace(problem, tasks=tuple(tasks)), (1 - has.mean(axis=0)) * unshared.max(axis=0)
