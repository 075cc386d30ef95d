"""The power spectrum of w over its chain or grid, where A shows it: as in spectroscopy, or under a blur.

Independent values would give every frequency the power of those that happened to be seen.
"""

import math
from typing import Any

import numpy as np
from scipy import fft

from ...model.checks import Array
from ...model.krylov import energy, mean_power
from ...model.operators import ColumnOperator, multiply
from ...model.problem import Task
from .check import SAMPLES

_HARMONICS = 32  # along each axis, of the logarithm of the spectrum
_ROUGHNESS = 3.0  # the prior deviation of the first, and k times that of the k-th: a fall by 40 dB at an edge
_UNEVEN = 0.3  # nats; random matrices, which mix the frequencies, show under 0.1 for the smoothest signals
_PEAKED = 5.0  # the frequencies, over those that hold the energy; a radar's tapers give about two
_UNSEEN = 1e-8  # of the mean gain, at a frequency that only rounding reaches
_PROBES = 4
_DRAWS = 16  # of the spectrum, which give the deviation that it adds to 18%
_ROUNDS = 30  # of Fisher scoring
_FLAT = 0.01  # the prior precision of the logarithms of the signal's and the noise's power


class Filter(ColumnOperator):
    """Circular convolution on a grid, with a real frequency `response`, which is even for a real filter."""

    def __init__(self, response: Array, dtype: Any) -> None:
        self._response, self._axes = response[..., None], range(response.ndim)
        super().__init__(dtype, (response.size,) * 2)

    def forward_columns(self, x: Array) -> Array:
        spectrum = fft.fftn(x.reshape(*self._response.shape[:-1], -1), axes=self._axes)
        spectrum *= self._response.astype(spectrum.real.dtype)
        filtered = fft.ifftn(spectrum, axes=self._axes, overwrite_x=True).reshape(x.shape)
        return np.ascontiguousarray(filtered if "c" in (x.dtype.kind, self.dtype.kind) else filtered.real)

    def adjoint_columns(self, y: Array) -> Array:
        return self.forward_columns(y)


class Envelope:
    """From how the periodogram of A^H y departs from a white signal's and white noise's.

    Attributes
    ----------
    filter : Filter
        It gives a white signal this spectrum.
    is_uneven : bool
        Whether the spectrum is far from flat.
    is_misleading : bool
        Whether the frequencies that A sees are no fair sample: too few hold the energy, or it favours those.
    """

    def __init__(self, task: Task, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self._shape, self._dtype, sensing, axes = shape, task.y.dtype, task.sensing, range(len(shape))
        # A probe with a flat spectrum gives each frequency's gain exactly, where A keeps them apart.
        phases = np.sign(fft.fftn(rng.standard_normal((*shape, _PROBES)), axes=axes))
        probes, norms = fft.ifftn(phases, axes=axes).real.reshape(-1, _PROBES), sensing.column_norms[:, None]
        norms = norms / norms.max()
        seen, signal = (
            self._periodogram(sensing.adjoint(y) * norms) for y in (task.y, sensing.forward(probes * norms))
        )
        noise = np.sqrt(signal)
        heard = np.flatnonzero(noise > _UNSEEN * noise.mean())
        some = rng.permutation(heard)[: 2 * SAMPLES]
        spectra = np.array([each[some] / each[some].mean() for each in (seen, signal, noise)])
        waves = np.hstack(
            [self._waves(side)[at] for side, at in zip(shape, np.unravel_index(some, shape), strict=True)]
        )
        # Where A mixes frequencies, more are heard than there are rows.
        worth = task.y.view(float).shape[1] / 2 * min(task.n_rows, len(heard)) / len(some)
        flat = _whittle(waves[:, :0], spectra, worth)[0]
        cost, values, covariance = _whittle(waves, spectra, worth)
        self._covariance, logs = covariance[2:, 2:], self._log_amplitude(values[2:])
        # Nothing is known of it below the noise.
        response = np.exp(logs - logs.max()).clip(min(math.exp(values[0] / 2), 1))
        self.filter, self.is_uneven = Filter(response, self._dtype), flat - cost > _UNEVEN * worth * len(some)
        power = response.ravel() ** 2 / np.mean(response**2)
        bias = math.log(np.average(power, weights=noise))
        self.is_misleading = abs(bias) > _UNEVEN or np.mean(power**2) > _PEAKED

    def _periodogram(self, x: Array) -> Array:
        return mean_power(
            fft.fftn(x.reshape(*self._shape, -1), axes=range(len(self._shape))).reshape(x.shape)
        )

    def _waves(self, side: int) -> Array:
        orders = np.arange(1, min(_HARMONICS, side // 4) + 1)
        waves = _ROUGHNESS * np.exp(2j * np.pi * np.outer(np.arange(side), orders) / side) / orders
        return np.asarray(waves.view(float) if self._dtype.kind == "c" else waves.real)

    def _log_amplitude(self, weights: Array) -> Array:
        waves = [self._waves(side) for side in self._shape]
        parts = np.split(weights, np.cumsum([each.shape[1] for each in waves])[:-1])
        return np.asarray(sum(np.ix_(*(each @ part / 2 for each, part in zip(waves, parts, strict=True)))))

    def doubt(self, mean: Array, rng: np.random.Generator) -> Array:
        """The variance of each entry of this w, had the spectrum been another that y allows."""
        total, power = (
            np.zeros(mean.shape),
            self._periodogram(mean).reshape(self._shape) + np.finfo(float).tiny,
        )
        for weights in rng.multivariate_normal(
            np.zeros(len(self._covariance)), self._covariance, _DRAWS, method="cholesky"
        ):
            logs = self._log_amplitude(weights)
            logs -= np.average(logs, weights=power)  # a common factor changes nothing
            total += abs(multiply(Filter(logs, self._dtype), mean)) ** 2 / _DRAWS
        return total


def _whittle(waves: Array, spectra: Array, worth: float) -> tuple[float, Array, Array]:
    """Fit ``seen ~ exp(b) noise + exp(a + waves @ weights) signal`` by Whittle's likelihood.

    The weights have unit Gaussian priors. Returns the least cost, (b, a, weights) and their covariance.
    """
    (seen, signal, noise), design = spectra, np.c_[np.ones(len(waves)), waves]
    prior, values = (
        np.r_[_FLAT, _FLAT, np.ones(waves.shape[1])],
        np.r_[math.log(_FLAT), np.zeros(design.shape[1])],
    )
    for _ in range(_ROUNDS):
        white, shaped = math.exp(values[0]) * noise, np.exp(design @ values[1:]) * signal
        total = white + shaped
        slopes = np.c_[white, design * shaped[:, None]] / total[:, None]
        information = worth * slopes.T @ slopes + np.diag(prior)
        step = np.linalg.solve(information, worth * (seen / total - 1) @ slopes - prior * values)
        values += step / max(abs(design @ step[1:]).max(), abs(step[0]), 1)
        if step @ information @ step < 1:  # within a standard error
            break
    cost = worth * float(np.sum(np.log(total) + seen / total)) + energy(values[2:]) / 2
    return cost, values, np.linalg.inv(information)
