"""The noise level and the error bars, which the learned variances cannot give.

With K < M, small variances on many atoms explain noise as well as the noise variance does, and a posterior
that takes them as known is sure of whatever it has fitted. The default method integrates over each atom's
variance instead. Its posterior sets the noise here, and judges the answer; it never steers the variances.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...model.checks import Array
from ...model.estimate import Estimate
from ...model.krylov import energy
from ...model.problem import Problem
from ...runtime.progress import silent
from ..auto import Auto


@dataclass(frozen=True)
class Referee:
    """A posterior for the same problem, in which the variances are not taken as known."""

    posterior: Estimate

    @classmethod
    def of(cls, problem: Problem, rng: np.random.Generator) -> "Referee":
        return cls(Auto().solve(problem, rng, silent))

    @property
    def noise(self) -> Array:
        """To eight bits, so that the rounding of its single-precision kernels does not reach the answer."""
        assert self.posterior.noise_variance is not None
        mantissa, exponent = np.frexp(self.posterior.noise_variance)
        return np.asarray(np.ldexp(np.round(256 * mantissa), exponent - 8))

    @property
    def energy(self) -> float:
        """Of the coefficients that it found."""
        return energy(self.posterior.coef)

    @property
    def is_lost(self) -> bool:
        """Whether it found less than it missed."""
        assert self.posterior.std is not None
        return self.energy < energy(self.posterior.std)

    def judged(self, estimate: Estimate) -> Estimate:
        """With each coefficient's root-mean-square error under this posterior as its `std`."""
        assert self.posterior.std is not None
        error = np.hypot(abs(estimate.coef - self.posterior.coef), self.posterior.std)
        return replace(estimate, std=error, models_unseen=True)

    def is_far_from(self, coef: Array) -> bool:
        """Whether an answer's error is over ten times the posterior's own."""
        assert self.posterior.std is not None
        return energy(coef - self.posterior.coef) > 9 * energy(self.posterior.std)
