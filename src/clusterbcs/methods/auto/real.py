"""Complex problems whose unknowns are real, but for one phase to each column.

The complex model would take a real image's spectrum at k and at -k for two witnesses, and be sure of a chance
fit. The real model counts them once, and elsewhere has twice the measurements for each unknown.
"""

from dataclasses import replace

import numpy as np

from ...model.checks import Array
from ...model.krylov import energy
from ...model.operators import RealRows
from ...model.problem import Problem, Task
from ...model.rows import independent_rows
from ...model.sensing import MatrixSensing, OperatorSensing, Sensing
from .posterior import Posterior

_OFF_AXIS = 0.1  # of the mean's energy; any phase leaves 0.5, and a vague posterior has little more


def _stacked(rows: Array) -> Array:
    return np.vstack([rows.real, rows.imag])


def _real_sensing(sensing: Sensing) -> Sensing:
    if sensing.is_dense:
        return MatrixSensing(_stacked(sensing.given))
    norms = sensing.column_norms.copy()
    norms[sensing.unseen] = 0
    return OperatorSensing(RealRows(sensing.given), norms)


def common_phases(problem: Problem, posterior: Posterior) -> Array | None:
    """Each column's phase, if what lies off it is within the posterior's own error; otherwise None."""
    if not (problem.is_complex and all(task.sensing.is_complex for task in problem.tasks)):
        return None
    phases = np.exp(0.5j * np.angle(np.sum(posterior.mean**2, axis=0)))
    off_axis = energy((posterior.mean / phases).imag)
    error = problem.per_column(list(posterior.variance.T)).sum()
    return phases if off_axis < min(error, _OFF_AXIS * energy(posterior.mean)) else None


def as_real(problem: Problem, phases: Array) -> Problem:
    """The real problem, whose coefficients are this one's divided by each column's phase."""
    tasks = []
    for task, columns in zip(problem.tasks, problem.columns, strict=True):
        sensing, y = task.sensing.once(_real_sensing), _stacked(task.y / phases[columns])
        sensing, y, n_dependent, _ = independent_rows(sensing, y)
        noise = task.noise_variance and task.noise_variance / 2
        tasks.append(Task(sensing, np.ascontiguousarray(y), noise, task.y_scale, n_dependent))
    return replace(problem, tasks=tuple(tasks))
