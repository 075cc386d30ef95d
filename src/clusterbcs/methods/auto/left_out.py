"""The measurements' cavities: how each is missed when the others predict it."""

import math

import numpy as np
from scipy.optimize import brentq

from ...gaussian import Fit
from ...model.checks import Array
from ...model.krylov import mean_power
from ...model.problem import Task
from ._sites import TINY

_LEAST_SPARE = 1e-3  # of the spare rows counted, in case the estimate of the dependent ones exceeds them
_RANGE = 60.0  # of the logarithm of a prediction's variance over the noise's


class LeftOut:
    """By generalised cross-validation, in which one variance stands for every row's prediction.

    Attributes
    ----------
    n_rows : float
        The measurements that count: those that are independent, and not weighed down.
    spare : float
        Of those, the residual degrees of freedom.
    spread : float
        The variance of a prediction, noise apart.
    energy : float
        Of the misses, each scaled to the variance of a full row's.
    log_narrowing : float
        What that scaling adds to their log density.
    """

    def __init__(self, fit: Fit, noise: float, task: Task, weights: Array | None) -> None:
        self.fit, self._noise, self._task, self._weights = fit, noise, task, weights
        spare = noise * fit.trace
        spare = min(max(spare - task.n_dependent, _LEAST_SPARE * spare), task.n_rows)
        if weights is None:
            self.n_rows, self.spare, self.log_narrowing = task.n_rows, spare, 0.0
            self._totals: Array | float = noise * task.n_rows / spare
            self.spread, self.energy = self._totals - noise, fit.whitened_energy * self._totals**2
            return

        def excess(log_ratio: float) -> float:
            return float(np.mean(1 / (1 + squares * math.exp(log_ratio)))) - spare / task.n_rows

        squares = weights**2
        is_between = excess(-_RANGE) > 0 > excess(_RANGE)
        self.spread = noise * math.exp(brentq(excess, -_RANGE, _RANGE, xtol=1e-3)) if is_between else 0.0
        total, self._totals = noise + self.spread, noise + squares * self.spread
        self.n_rows = task.n_rows * float(np.mean(squares * total / self._totals))
        self.spare = self.n_rows * noise / total
        n_columns, n_parts = fit.whitened.shape[1], task.y.view(float).shape[1]
        self.energy = total * n_columns * float(mean_power(fit.whitened) @ self._totals[:, 0])
        self.log_narrowing = -n_parts / 2 * float(np.log(self._totals / total).sum())

    def _own_totals(self) -> Array:
        """The variance of each weighted row's miss: its own, where the step knows it."""
        shape = len(self.fit.whitened), 1
        if self.fit.row_precision is None:
            return np.broadcast_to(self._totals, shape)
        precisions = self.fit.row_precision.astype(float).reshape(shape)
        if self._task.n_dependent:
            shares = abs(self._task.constant * (1 if self._weights is None else self._weights)) ** 2
            dependent = shares * (self._task.n_dependent / shares.sum() / self._noise)
            precisions = np.maximum(precisions - dependent, _LEAST_SPARE * precisions)
        return np.asarray(1 / precisions)

    def standardised(self) -> Array:
        """The misses over their deviations, (K, columns)."""
        return np.asarray(self.fit.whitened * np.sqrt(self._own_totals()))

    def log_density(self) -> float:
        """Of the misses, with their variances scaled to fit them, less a constant."""
        totals = self._own_totals()
        scale = float(np.mean(mean_power(self.fit.whitened) * totals[:, 0]))
        return -float(self._task.y.view(float).shape[1] / 2 * np.log(scale * totals + TINY).sum())

    def by_row(self) -> tuple[Array, Array]:
        """The misses, (K, columns), and the predictions' variances, (K, 1), both before any weights."""
        totals, weights = self._own_totals(), 1.0 if self._weights is None else self._weights
        if self.fit.row_precision is None:
            return self.fit.whitened * (totals / weights), np.full(totals.shape, self.spread)
        return self.fit.whitened * (totals / weights), np.maximum(totals - self._noise, 0) / weights**2
