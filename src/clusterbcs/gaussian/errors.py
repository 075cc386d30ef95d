"""The error of a signal that is derived from the coefficients, for any method."""

import math

import numpy as np

from ..model.checks import Array
from ..model.estimate import Estimate
from ..model.krylov import energy, mean_power
from ..model.probes import unit_probes
from ..model.problem import Problem, Task
from ..model.sensing import single
from .choice import dense_step, is_exact_affordable
from .measured import LEAST_NOISE, settle

_ALL_DRAWS = 1024  # atoms and rows, up to which a draw for each gives the exact covariance
_CHEAP_DRAWS = 64  # by the exact step, which give each deviation to 9%
_DEAR_DRAWS = 16  # by conjugate gradients, to 18%; a 90% interval then still covers 88%
_MOST_STEPS = 200


def error_factors(
    problem: Problem, estimate: Estimate, rng: np.random.Generator, is_total: bool = False
) -> list[Array]:
    """For each task, a matrix F for which F F^H stands for the covariance of a column's error.

    A method gives each coefficient's deviation, but the errors of alike atoms cancel in their sum. The
    correlations are those of the Gaussian posterior in which each atom's prior variance is its mean power.
    The total is the method's own. A sum over many entries of the signal, `is_total`, needs fewer draws.
    """
    assert estimate.std is not None
    factors = []
    for index, (task, columns) in enumerate(zip(problem.tasks, problem.columns, strict=True)):
        coef, variance = estimate.coef[:, columns], mean_power(estimate.std[:, columns])
        fitted = task.sensing.forward(coef)
        if estimate.noise_variance is None:
            noise = energy(task.y - fitted) / task.y.size
        else:
            noise = estimate.noise_variance[index]
        d, noise = mean_power(coef) + variance + task.noise_floor, max(float(noise), task.noise_floor)
        if is_exact_affordable(task.sensing, 1):
            draws = _exact_draws(task, d, noise, rng)
        else:
            least = LEAST_NOISE * (estimate.prediction_error or 0) * energy(fitted) / fitted.size
            draws = _iterated_draws(
                task, d, max(noise, least), float(variance.sum()), 2 if is_total else _DEAR_DRAWS, rng
            )
        factors.append(draws * math.sqrt(variance.sum() / energy(draws)))
    return factors


def _probes(task: Task, count: int, rng: np.random.Generator) -> list[Array]:
    """For the rows and for the atoms. Through a real matrix, real ones have the same covariance."""
    return [unit_probes(rng, (length, count), task.sensing.is_complex) for length in task.sensing.shape]


def _exact_draws(task: Task, d: Array, noise: float, rng: np.random.Generator) -> Array:
    if (size := sum(task.sensing.shape)) <= _ALL_DRAWS:
        rows, atoms = np.vsplit(
            np.eye(size, dtype=complex if task.sensing.is_complex else float), [len(task.y)]
        )
    else:
        rows, atoms = _probes(task, _CHEAP_DRAWS, rng)
    drawn = np.sqrt(d)[:, None] * atoms
    fit = dense_step(task.sensing).solve(math.sqrt(noise) * rows, d, noise, drawn)
    return np.asarray(drawn + d[:, None] * fit.correlation)


def _iterated_draws(
    task: Task, d: Array, noise: float, error: float, count: int, rng: np.random.Generator
) -> Array:
    rows, atoms = _probes(task, count // (2 if task.sensing.is_complex else 1), rng)
    drawn = single(np.sqrt(d))[:, None] * atoms
    shift, residual = np.zeros_like(drawn), math.sqrt(noise) * rows - task.sensing.forward(drawn)
    settle(task.sensing, residual, d, noise, shift, error, _MOST_STEPS)
    return np.asarray(drawn + shift)
