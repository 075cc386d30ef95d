"""The step with one prior variance for a whole group of atoms, which needs no factorisation.

Variances go in, and S comes out, with one entry a group. `groups` says which group each atom is in.
"""

import math
from copy import copy
from itertools import islice
from typing import Self

import numpy as np
from scipy.linalg import eigh

from ..model.checks import Array
from ..model.krylov import conjugate_gradients, energy, inner
from ..model.operators import multiply
from ..model.rowmaps import Weighted
from ..model.sensing import FourierSensing, Sensing, single
from ..runtime.compiled import kernel
from .step import Fit

_TOLERANCE = 0.1  # of conjugate gradients, as a share of the cavity's standard deviation
_MOST_STEPS = 20  # past which the measured step would be the cheaper


@kernel
def _spectral_sums(
    values: Array, counts: Array, variances: Array, noise: float, group_size: int
) -> tuple[Array, float, float]:
    """S, log det C and tr C^-1, from each group's eigenvalues of A A^H and their counts."""
    precision, log_det, trace = np.zeros(len(values)), 0.0, 0.0
    for group in range(len(values)):
        for index in range(values.shape[1]):
            covariance = noise + variances[group] * values[group, index]
            precision[group] += counts[group, index] * values[group, index] / (covariance * group_size)
            log_det += counts[group, index] * math.log(covariance)
            trace += counts[group, index] / covariance
    return precision, log_det, trace


def _residual(sensing: Sensing, y: Array, means: Array | None) -> Array:
    return np.ascontiguousarray(single(y) if means is None else single(y) - sensing.forward(single(means)))


class FourierStep:
    """Two FFTs. Each line is a group; its rows are orthogonal, so its C is a multiple of the identity."""

    least_noise = 0.0

    def __init__(self, sensing: FourierSensing) -> None:
        self.sensing: Sensing = sensing
        self.groups, self._line_of_row = sensing.line_of_atom, sensing.line_of_row
        share = sensing.kept_share.reshape(-1, 1)
        self._length = sensing.shape[1] // share.size
        self._spectrum = np.divide(1, share, np.zeros_like(share), where=share > 0), share * self._length

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        residual, signal = _residual(self.sensing, y, means), variances[:, None] * self._spectrum[0]
        if isinstance(self.sensing, Weighted):
            gains = self.sensing.weights**2 * self._spectrum[0][self._line_of_row]
            rows = 1 / (noise + variances[self._line_of_row, None] * gains)
            precision = np.bincount(self._line_of_row, (gains * rows).ravel(), len(variances)) / self._length
            log_det, trace = -float(np.log(rows).sum()), float(rows.sum())
            whitened = residual * single(rows)
        else:
            rows = single(1 / (noise + signal)).take(self._line_of_row, axis=0)
            precision, log_det, trace = _spectral_sums(*self._spectrum, variances, noise, self._length)
            whitened = residual * rows
        quadratic = inner(residual, whitened)
        return Fit(self.sensing.adjoint(whitened), precision, whitened, log_det, quadratic, trace, rows[:, 0])

    def weighted(self, sensing: Weighted) -> Self:
        other = copy(self)
        other.sensing = sensing
        return other


class SpectralStep:
    """One group, and one eigendecomposition of A A^H, after which a step is two products."""

    least_noise = 0.0

    def __init__(self, sensing: Sensing) -> None:
        self.sensing, self.groups = sensing, np.zeros(sensing.shape[1], np.int32)
        values, vectors = eigh(sensing.matrix @ sensing.matrix.conj().T, driver="evd", check_finite=False)
        self._vectors, self._spectrum = (
            single(vectors),
            (np.maximum(values, 0)[None], np.ones((1, values.size))),
        )

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        residual = _residual(self.sensing, y, means)
        rotated = multiply(self._vectors, residual, is_adjoint=True)
        whitened = multiply(self._vectors, rotated / single(noise + variances[0] * self._spectrum[0].T))
        precision, log_det, trace = _spectral_sums(*self._spectrum, variances, noise, self.groups.size)
        return Fit(
            self.sensing.adjoint(whitened), precision, whitened, log_det, inner(residual, whitened), trace
        )

    def weighted(self, sensing: Weighted) -> "KrylovStep":
        return KrylovStep(sensing)


class KrylovStep:
    """One group, by conjugate gradients on the side of the measurements that start from the last solution."""

    least_noise = 0.0

    def __init__(self, sensing: Sensing) -> None:
        self.sensing, self.groups = sensing, np.zeros(sensing.shape[1], np.int32)
        self._spectrum = [part[None] for part in sensing.spectrum]
        self._last: tuple[Array, Array, Array] | None = None  # a solution, A^H times it, and A times that

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        sensing, d, noise = self.sensing, float(variances[0]), float(noise)
        values, counts = self._spectrum
        precision, log_det, trace = _spectral_sums(values, counts, variances, noise, self.groups.size)
        residual = _residual(sensing, y, means)
        if self._last and self._last[0].shape == residual.shape:
            image = noise * self._last[0] + d * self._last[2]
            scale = inner(self._last[0], residual) / (inner(self._last[0], image) or 1)
            whitened, correlation, left = (
                scale * self._last[0],
                scale * self._last[1],
                residual - scale * image,
            )
        else:
            whitened, left = np.zeros_like(residual), residual.copy()
            correlation = np.zeros((self.groups.size, y.shape[1]), residual.dtype)
        back = correlation

        def covariance(x: Array) -> Array:
            nonlocal back
            back = sensing.adjoint(x)
            return noise * x + d * sensing.forward(back)

        # The target's size goes with d, and an error counts against the cavity's variance, 1 / S - d.
        enough = _TOLERANCE**2 * min(abs(1 / (d * precision[0]) - 1), 1) * energy(residual)
        # Even a start within that must be improved on, or else the outer loop would jitter.
        enough = min(enough, _TOLERANCE * energy(left))
        for stride in islice(conjugate_gradients(covariance, whitened, left), _MOST_STEPS):
            correlation += stride.length * back
            if energy(left) < enough:
                break
        self._last = whitened, correlation, (residual - left - noise * whitened) / d
        return Fit(correlation, precision, whitened, log_det, inner(residual, whitened), trace)

    def weighted(self, sensing: Weighted) -> "KrylovStep":
        other = KrylovStep(sensing)
        if self._last:
            back = sensing.adjoint(self._last[0])
            other._last = self._last[0], back, sensing.forward(back)
        return other
