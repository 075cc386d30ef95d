"""Noise that correlates along the rows, such as drift or hum. Its spectrum has graded levels."""

import math

import numpy as np
from scipy import fft

from ....model.checks import Array
from ....model.krylov import energy, mean_power
from ....model.structure import Chain
from ..field import Wiring
from ..parts import Moments, Setting
from ..starts import SMOOTH

_MOST_PASSED = 0.9  # of the cavity's variance that the posterior keeps; at one the site would be infinite


def log_normal(misses: Array, variances: Array) -> float:
    """The log density of all entries, for a column of variances."""
    half = 1.0 if np.iscomplexobj(misses) else 0.5
    terms = np.log(math.pi / half * variances) + mean_power(misses)[:, None] / variances
    return -float(half * misses.shape[1] * terms.sum())


class Colour:
    """Real noise is taken apart into cosines, where a drift does not leak, and complex noise by the FFT."""

    def __init__(self, misses: Array, white: float) -> None:
        self._forward, self._back = (fft.fft, fft.ifft) if np.iscomplexobj(misses) else (fft.dct, fft.idct)
        self._unit = math.sqrt(energy(misses) / misses.size + white)
        wiring = Wiring(Chain().neighbours(len(misses)))
        self._prior = SMOOTH(Setting([self._cavity(misses, white)], [], wiring, len(misses), None))

    def _cavity(self, misses: Array, white: float) -> Moments:
        spectrum = np.ascontiguousarray(self._forward(misses / self._unit, axis=0, norm="ortho"))
        return Moments(spectrum, np.full(len(misses), white / self._unit**2))

    def site(self, misses: Array, white: float) -> tuple[Array, float]:
        """Its mean and variance, given misses that hold white noise of this variance too. It learns."""
        cavity = self._cavity(misses, white)
        ((spectrum, variances),) = self._prior.infer([cavity])
        self.log_gain = self._prior.summary().log_evidence - log_normal(cavity.mean, cavity.variance[:, None])
        self._prior.learn()
        mean = self._back(spectrum, axis=0, norm="ortho") * self._unit
        passed = min(float(variances.mean() / cavity.variance[0]), _MOST_PASSED)
        return mean + passed / (1 - passed) * (mean - misses), white * passed / (1 - passed)
