"""The way back from a method's normalised estimate to the caller's units."""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from .checks import Array
from .estimate import Estimate
from .faults import Faults
from .operators import multiply
from .problem import Problem


def without_silent_tasks(problem: Problem) -> Problem:
    """An all-zero task has the answer zero, and says nothing about the others' support."""
    return replace(problem, tasks=tuple(task for task in problem.tasks if task.y.any()))


def restore(
    problem: Problem, estimate: Estimate, is_flat: bool, basis: Any, factors: list[Array] | None
) -> dict[str, Any]:
    """A Result's fields, from an estimate for `without_silent_tasks(problem)` and its `error_factors`."""
    heard = np.array([task.y.any() for task in problem.tasks])
    heard_columns = np.repeat(heard, [task.y.shape[1] for task in problem.tasks])
    scale = problem.per_column([task.coef_scale for task in problem.tasks])

    def scaled(values: Array, factor: Array) -> Array:
        if heard.all():
            return np.asarray(values * factor)
        full = np.zeros((*values.shape[:-1], heard_columns.size), values.dtype)
        full[..., heard_columns] = values
        return np.asarray(full * factor)

    def shaped(values: Array) -> Array:
        return values[..., 0] if is_flat else values

    coef = scaled(estimate.coef, scale).astype(problem.tasks[0].y.dtype, copy=False)
    std = None if estimate.std is None else scaled(estimate.std, scale)
    for task, columns in zip(problem.tasks, problem.columns, strict=True):
        unseen = task.sensing.unseen
        coef[unseen, columns] = 0
        if std is not None and unseen.size:
            # Nothing was measured there, so nothing is surer than the signal's typical size. A method
            # that models these atoms is held only to one such coefficient among them all.
            typical = task.coef_scale[unseen, None] * task.y.any()
            if estimate.models_unseen:  # y's size may be that of its faults
                found = np.linalg.norm(coef[:, columns] / task.coef_scale[:, None]) / math.sqrt(
                    coef[:, columns].size
                )
                typical *= (min(found, 1) if estimate.faults and any(estimate.faults) else 1) / math.sqrt(
                    unseen.size
                )
            std[unseen, columns] = np.maximum(std[unseen, columns], typical)

    signal, signal_std = coef, std
    if basis is not None:
        signal, signal_std = multiply(basis, coef), None
        if factors is not None:
            signal_std, unused = np.zeros(signal.shape), iter(factors)
            for task, columns in compress(zip(problem.tasks, problem.columns, strict=True), heard):
                size = task.coef_scale.max()  # divided out first, so that squares cannot overflow
                errors = multiply(basis, next(unused) * (task.coef_scale / size)[:, None])
                signal_std[:, columns] = size * np.linalg.norm(errors, axis=1, keepdims=True)

    details = dict(estimate.details) | ({"cause": estimate.cause} if estimate.cause else {})
    if estimate.variances is not None:
        details["variances"] = shaped(scaled(estimate.variances, scale**2))
    if estimate.draws is not None:
        details["draws"] = shaped(scaled(estimate.draws, scale))
    return {
        "coef": shaped(coef),
        "std": None if std is None else shaped(std),
        "signal": shaped(signal),
        "signal_std": None if signal_std is None else shaped(signal_std),
        "prediction_error": estimate.prediction_error,
        "support_probability": estimate.support_probability,
        "noise_variance": _noise_variance(problem, estimate, heard),
        "faults": _faults(problem, estimate),
        "expected_nmse": None if signal_std is None else expected_nmse(signal, signal_std),
        "converged": bool(estimate.converged),
        "n_iter": int(estimate.n_iter),
        "history": estimate.history,
        "details": details,
    }


def _noise_variance(problem: Problem, estimate: Estimate, heard: Array) -> Array | None:
    if estimate.noise_variance is None:
        return None
    noise = np.array([task.noise_variance or 0.0 for task in problem.tasks])
    noise[heard] = estimate.noise_variance
    return np.asarray(noise * np.square([task.y_scale for task in problem.tasks]))


def _faults(problem: Problem, estimate: Estimate) -> tuple[Faults, ...] | None:
    if estimate.faults is None:
        return None
    found = iter(estimate.faults)
    return tuple(next(found) if task.y.any() else Faults.none(task.y.shape[1]) for task in problem.tasks)


def expected_nmse(coef: Array, std: Array) -> float:
    """The posterior's E|w - coef|^2 / E|w|^2."""
    peak = max(abs(coef).max(), std.max())
    if peak == 0:
        return 0.0
    error, found = np.linalg.norm(std / peak) ** 2, np.linalg.norm(coef / peak) ** 2
    return float(error / (error + found))
