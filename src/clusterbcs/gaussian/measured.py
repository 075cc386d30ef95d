"""The step with a variance for every atom, by products with A alone. Its S is measured by simulation.

With w drawn from the prior and y from the model, the error of the estimate is a draw of the posterior's.
It solves the same system as the mean does, with probes of the noise in place of y and of w in place of a.
"""

import math
from copy import copy
from itertools import islice
from typing import Self

import numpy as np

from ..model.checks import Array
from ..model.krylov import conjugate_gradients, energy, inner, mean_power
from ..model.probes import unit_probes
from ..model.sensing import Sensing, single
from ..model.structure import Structure, local_mean
from .step import Fit

# The system's condition number is about the prediction error over the noise, so the noise is held to this
# share of it. What that adds to the error is no larger a share.
LEAST_NOISE = 0.2

_PROBES = 2
_WIDE = 50  # atoms around each, whose hundred samples give its cavity's variance to 14%
_NARROW = 5  # atoms; among alike columns the variance changes within so few, or from one to the next
_MOST_LOCAL = 0.9  # the largest weight of a narrower mean, whose few samples may be near zero
_OFFSET = 0.1  # of a sample's mean, added before its logarithm for the same reason
_WILD = 2.0  # prior deviations; a larger error is left from an unfinished solve, and must not grow
_NOTHING_SEEN = 1e-30  # stands for the sum of no samples
_FIRST_ROUNDS = 3  # of weighing the samples by the variance that they give, before there is one to start from
_MOST_STEPS = 50  # of conjugate gradients in one solve; the next goes on from there
_FITTED = 3e-4  # nats for each measurement; a step that gains less has done with what y determines well
_STILL = 1e-6  # of the posterior's squared error; a step that moves less has done with the rest


def settle(
    sensing: Sensing, residual: Array, d: Array, noise: float, shift: Array, error: float, most_steps: int
) -> None:
    """Move `shift` towards the minimum of ``|residual - A shift|^2 / noise + |shift|^2 / d``, in place.

    `error` is about the posterior's squared error in one column. This solves among the atoms, where a
    diagonal preconditioner takes out the spread of d; on the side of the measurements none does.
    """
    n_columns = shift.shape[1]
    ridge = np.repeat((noise / d).astype(shift.dtype), n_columns).reshape(shift.shape)

    def system(x: Array) -> Array:
        image = sensing.adjoint(sensing.forward(x))
        image += ridge * x
        return image

    gradient = np.ascontiguousarray(sensing.adjoint(residual - sensing.forward(shift)) - ridge * shift)
    steps = conjugate_gradients(system, shift, gradient, 1 / (1 + ridge))
    for length, fall, direction in islice(steps, most_steps):
        is_fitted = fall < _FITTED * noise * min(sensing.shape) * n_columns
        if is_fitted and length**2 * energy(direction) < _STILL * error * n_columns:
            break


class MeasuredStep:
    """The probes stay fixed, so that an outer loop can converge. log det C is not available."""

    least_noise = LEAST_NOISE

    def __init__(self, sensing: Sensing, structure: Structure, is_complex: bool, rng: np.random.Generator):
        n_atoms = sensing.shape[1]
        self.sensing, self.groups = sensing, np.arange(n_atoms, dtype=np.int32)
        self._probes = [unit_probes(rng, (length, _PROBES), is_complex) for length in sensing.shape]
        self._wide, self._narrow = local_mean(structure, _WIDE), local_mean(structure, _NARROW)
        self._is_seen = np.isin(self.groups, sensing.unseen, invert=True)
        self._v = self._last_variances = np.ones(n_atoms)
        self._last: Array | None = None  # the solution, for the probes too

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        sensing, d, n, noise = self.sensing, variances, y.shape[1], float(noise)
        drawn = single(np.sqrt(d))[:, None] * self._probes[1]
        centres = np.hstack([single(np.zeros((len(d), n), y.dtype) if means is None else means), drawn])
        residual = np.hstack([single(y), math.sqrt(noise) * self._probes[0]]) - sensing.forward(centres)
        is_first, start = self._last is None, centres
        if self._last is not None:
            # An error that A cannot see grows with the prior, and the solve would be slow to follow.
            errors = self._last[:, n:]
            sizes = np.maximum(self._last_variances[:, None], abs(errors) ** 2 / _WILD**2)
            start = np.hstack([self._last[:, :n], single(np.sqrt(d[:, None] / sizes)) * errors])
        shift = self._is_seen[:, None] * (start - centres)
        error = float(self._is_seen @ (d * self._v / (d + self._v)))
        settle(sensing, residual, d, noise, shift, error, _MOST_STEPS)
        self._last, self._last_variances = centres + shift, d.copy()
        whitened = (residual - sensing.forward(shift)) / noise

        correlation = shift[:, :n] / d[:, None]
        samples = np.array([abs(self._last[:, n:].T) ** 2 / d, abs(shift[:, n:].T) ** 2 / d**2])
        for _ in range(_FIRST_ROUNDS if is_first else 1):
            total = self._is_seen * (d + self._v)
            self._v = self._cavity_variances(total * samples, total * mean_power(correlation))
        return Fit(
            correlation=correlation,
            precision=self._is_seen / (d + self._v),
            whitened=whitened[:, :n],
            log_det=math.nan,
            quadratic=inner(residual[:, :n], whitened[:, :n]),
            trace=energy(whitened[:, n:]) / _PROBES,
        )

    def weighted(self, sensing: Sensing) -> Self:
        other = copy(self)
        other.sensing = sensing
        return other

    def _cavity_variances(self, samples: Array, surprise: Array) -> Array:
        """From samples of shape (2, probes, M), with the means v and 1, whose ratio has no cancellation.

        Narrower means are blended into the wide one as far as the two probes agree on how they depart from
        it. Too small a variance among alike columns would lock onto a wrong atom.
        """
        means = self._wide(samples.mean(axis=1)) + _NOTHING_SEEN
        least = np.minimum(means[1], surprise)  # a chance lull in the probes must not make y a surprise
        for local in (self._narrow(samples), samples):
            departures = np.log((local[0] * (means[1] / means[0]) + _OFFSET) / (local[1] + _OFFSET))
            (first, shared), (_, second) = np.cov(departures, bias=True)
            reliability = 4 * shared / (first + second + 2 * shared + _NOTHING_SEEN)  # Spearman and Brown's
            means += np.clip(reliability, 0, _MOST_LOCAL) * (local.mean(axis=1) - means)
        return np.asarray(means[0] / np.maximum(means[1], least))
