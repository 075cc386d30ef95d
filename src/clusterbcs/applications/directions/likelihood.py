"""Point sources off the grid, fitted to vectors that should lie in the span of their steering vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...model.checks import Array
from .noise import ROUNDING
from .space import Space

_MOST_STEPS = 40
_SETTLED = 1e-2  # nats


class SourceFit(NamedTuple):
    """Sources at `places`, and what they leave unexplained."""

    places: Array  # (sources, coordinates)
    basis: Array  # (tasks, sensors, sources), orthonormal
    triangle: Array  # the steering vectors are basis @ triangle
    residual: Array  # (tasks, sensors, columns)
    misfit: Array  # each group's energy in the residual


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The fit of any set of places. The sources' amplitudes are free, so they may be coherent.

    The columns fall into groups. A group's error is its `floor`, which sampling explains, or else as much
    as its residual shows, since no array matches its model.
    """

    space: Space
    steering: Callable[[Array], Array]  # (places, coordinates) to (tasks, sensors, places)
    columns: Array  # (tasks, sensors, columns)
    members: Array  # (groups, tasks, columns), 1 where a column is in a group
    floor: Array  # (groups,), the variance of an entry
    most_freedom: Array  # (groups,), of a misfit beyond the floor
    dimensions: float  # complex, of a column
    cost_of_source: float = 1.0  # the dimensions that an amplitude takes up

    @cached_property
    def sizes(self) -> Array:
        """The columns in each group."""
        return np.asarray(self.members.sum(axis=(1, 2)))

    def freedom(self, n_sources: int) -> Array:
        """The complex dimensions that are left in each group's residual."""
        taken = n_sources * (self.cost_of_source + len(self.space.moves) / 2 / self.sizes.sum())
        return np.asarray(self.sizes * max(self.dimensions - taken, 0.25))

    def at(self, places: Array, steering: Array | None = None) -> SourceFit:
        """The fit with the places as they are."""
        basis, triangle = np.linalg.qr(self.steering(places) if steering is None else steering)
        residual = self.columns - basis @ (basis.conj().mT @ self.columns)
        misfit = np.tensordot(self.members, np.sum(abs(residual) ** 2, axis=1), 2)
        return SourceFit(places, basis, triangle, residual, misfit)

    def cost(self, fit: SourceFit, n_sources: int | None = None, *, cautious: bool = False) -> float:
        """Minus the log-likelihood. To compare two fits, give both the larger's number of sources."""
        freedom = self.freedom(len(fit.places) if n_sources is None else n_sources)
        tail = np.minimum(freedom, self.most_freedom) if cautious else freedom
        excess = fit.misfit / self.floor - freedom
        return float(np.sum(np.minimum(excess, 0) + tail * np.log1p(np.maximum(excess, 0) / tail)))

    def weights(self, fit: SourceFit) -> Array:
        """The precision of each column's entries, as (tasks, 1, columns)."""
        variance = np.maximum(fit.misfit / self.freedom(len(fit.places)), self.floor)
        return np.asarray(np.tensordot(1 / variance, self.members, 1)[:, None])

    def dispersion(self, fit: SourceFit) -> float:
        """How many of a group's columns count as one, since their residuals are alike; 1 for white noise."""
        if self.sizes.max() == 1:
            return 1.0
        alike = abs(fit.residual.conj().mT @ fit.residual) ** 2
        overlap = (
            np.einsum("gti,tij,gtj->g", self.members, alike, self.members) / (fit.misfit + self.floor) ** 2
        )
        by_chance = 1 / self.sizes + self.sizes / self.freedom(len(fit.places))
        return max(float(np.average(overlap / by_chance, weights=self.sizes)), 1.0)

    def amplitudes(self, fit: SourceFit) -> Array:
        """Shape (tasks, sources, columns)."""
        least = ROUNDING * abs(fit.triangle).max(initial=0) * np.eye(len(fit.places))
        return np.asarray(np.linalg.solve(fit.triangle + least, fit.basis.conj().mT @ self.columns))

    def refined(self, places: Array) -> SourceFit:
        """The fit at the nearest optimum, all places moving together, by Levenberg and Marquardt."""
        fit, damping = self.at(self.space.folded(places)), 1e-3
        cost = self.cost(fit)
        for _ in range(_MOST_STEPS if len(places) else 0):
            information, pull = self._normal_equations(fit)
            while True:
                damped = information + np.diag(damping * information.diagonal() + ROUNDING)
                cells = np.linalg.solve(damped, pull)
                move = cells.clip(-1, 1).reshape(-1, len(places)).T @ self.space.moves
                trial = self.at(self.space.folded(fit.places + move))
                gain = cost - self.cost(trial)
                if gain > 0 or cells @ pull < _SETTLED or damping > 1e4:
                    break
                damping *= 10
            if gain > 0:
                fit, cost, damping = trial, cost - gain, damping / 10
            if gain < _SETTLED:
                break
        return fit

    def margins(self, fit: SourceFit) -> Array:
        """Half the width of each coordinate's 95% interval, from the Cramer-Rao bound at the fit's errors."""
        if not len(fit.places):
            return np.zeros_like(fit.places)
        information = self._normal_equations(fit)[0]
        variance = np.linalg.inv(information + np.diag(ROUNDING * (information.diagonal() + 1))).diagonal()
        # Where the error comes from the residual and not from the floor, it is itself uncertain.
        freedom = self.freedom(len(fit.places))
        measured = np.maximum(1 - freedom * self.floor / (fit.misfit + ROUNDING * self.floor), 1e-3)
        quantile = stdtrit(2 * freedom.sum() / np.average(measured, weights=freedom) ** 2, 0.975)
        # Noise is half in phase, which is what moves a source; a mismatch is half to all in phase. It may be
        # the same in every task, or differ in each. Both are met half way.
        mismatch = np.mean(measured * np.isfinite(self.most_freedom))
        inflation = 1 + mismatch * (1.5 * np.sqrt(len(self.columns)) - 1)
        deviation = np.sqrt(abs(variance) * inflation * self.dispersion(fit)).reshape(-1, len(fit.places))
        return np.asarray(quantile * deviation.T @ self.space.moves)

    def _normal_equations(self, fit: SourceFit) -> tuple[Array, Array]:
        """Gauss-Newton's, in cells, with the amplitudes projected out."""
        slopes = self.space.with_slopes(self.steering, fit.places)[1].reshape(*fit.basis.shape[:2], -1)
        slopes = slopes - fit.basis @ (fit.basis.conj().mT @ slopes)
        amplitudes = np.tile(self.amplitudes(fit), (1, len(self.space.moves), 1))
        weighted = amplitudes.conj() * self.weights(fit)
        information = np.sum((slopes.conj().mT @ slopes) * (weighted @ amplitudes.mT), axis=0)
        return 2 * information.real, 2 * np.sum(
            (slopes.conj().mT @ fit.residual) * weighted, axis=(0, 2)
        ).real
