"""A second pass that undoes a wavelet basis's dependence on where the window starts.

The first estimate gives each coefficient of the undecimated transform a variance, and the measurements are
solved again under those: the empirical Wiener filter. It gains more than averaging over shifts of the basis.
"""

import numpy as np
import pywt
from scipy import ndimage

from ...model.checks import Array
from ...model.sensing import single
from ...model.wavelets import Wavelets
from ...runtime.threads import chunks, own_threads

_UNSEEN = 1e-3  # of the mean variance, for coefficients that the first estimate left at zero
_LEAST_LEFT = 0.5  # of the first estimate's squared error; a longer step shows that it claimed too little
_ROUNDING = 1e-5  # of the mean eigenvalue, in single precision
_AT_ONCE = 2**16  # samples


class _Refinement:
    """For one matrix and wavelet."""

    def __init__(self, matrix: Array, wavelets: Wavelets) -> None:
        self._wavelets, self._window = wavelets, matrix.shape[1]
        self._sensing = single(self._analysed(matrix.T).reshape(-1, len(matrix)))
        # A band that is decimated by n in the basis has n times the coefficients here, each 1 / n as strong.
        self._decimations = 2.0 ** np.minimum(np.arange(wavelets.levels, -1, -1), wavelets.levels - 1)

    def _analysed(self, signals: Array) -> Array:
        """From shape (samples, ...) to (bands, samples, ...), the coarsest band first."""
        padding = [(0, self._wavelets.shape[1] - self._window)] + [(0, 0)] * (signals.ndim - 1)
        wavelet, levels = self._wavelets.wavelet, self._wavelets.levels
        return np.array(
            pywt.swt(np.pad(signals, padding), wavelet, levels, axis=0, trim_approx=True, norm=True)
        )

    def _solved(self, y: Array, variances: Array, noise: float) -> Array:
        """The posterior mean of one column's coefficients."""
        variances = variances + _UNSEEN * variances.mean()
        scaled = self._sensing * single(np.sqrt(variances))[:, None]
        gram = (scaled.T @ scaled).astype(float)
        gram.flat[:: len(gram) + 1] += noise + _ROUNDING * gram.trace() / len(gram) + np.finfo(float).tiny
        return np.asarray(variances * (self._sensing @ single(np.linalg.solve(gram, y * variances.any()))))

    def __call__(self, y: Array, first: Array, noises: Array) -> Array:
        """From packets and first estimates, each (windows, length, channels), and the windows' noise."""
        rotations = np.linalg.svd(first, full_matrices=False)[2]
        powers = self._analysed((first @ rotations.mT).swapaxes(0, 1)) ** 2
        for band, decimation in zip(powers, self._decimations, strict=True):
            band[:] = decimation * ndimage.gaussian_filter1d(band, decimation**0.5, axis=0, mode="wrap")
        variances, y = powers.reshape(-1, *powers.shape[2:]).T.copy(), (y @ rotations.mT).transpose(2, 0, 1)
        coef = np.array(
            [list(map(self._solved, *component, noises)) for component in zip(y, variances, strict=True)]
        )
        refined = pywt.iswt(list(coef.T.reshape(powers.shape)), self._wavelets.wavelet, norm=True, axis=0)
        return np.asarray(refined[: self._window].swapaxes(0, 1) @ rotations)


def refined(
    matrix: Array, wavelets: Wavelets, y: Array, first: Array, std: Array | None, noises: Array
) -> tuple[Array, Array | None]:
    """The windows' signals and deviations."""
    refine = _Refinement(matrix, wavelets)
    parts = (slice(*part) for part in chunks(len(y), max(_AT_ONCE // first[0].size, 1)))
    with own_threads():
        second = np.concatenate([refine(y[part], first[part], noises[part]) for part in parts])
    if std is None:
        return second, None
    # A better estimate's error is at right angles to the step that led to it.
    claimed, moved = (np.sum(each**2, axis=1, keepdims=True) for each in (std, second - first))
    return second, std * np.sqrt(np.maximum(1 - moved / (claimed + np.finfo(float).tiny), _LEAST_LEFT))
