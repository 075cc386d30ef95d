"""What every form of the linear-Gaussian step takes and gives.

The prior is w ~ N(a, diag(d)) for each column, and the noise variance is s2. With
C = s2 I + A diag(d) A^H and r = y - A a, everything follows from q = A^H C^-1 r and S = diag(A^H C^-1 A).
"""

from typing import NamedTuple, Protocol

import numpy as np

from ..model.checks import Array
from ..model.krylov import energy
from ..model.rowmaps import Weighted


class Fit(NamedTuple):
    """One step's output. The posterior mean is ``a + d * correlation``."""

    correlation: Array  # q, (M, columns)
    precision: Array  # S, (M,); zero for a zero column
    whitened: Array  # C^-1 r, (K, columns)
    log_det: float  # log det C; NaN where the form cannot give it
    quadratic: float  # r^H C^-1 r, summed over columns
    trace: float  # tr C^-1
    row_precision: Array | None = None  # diag C^-1, (K,); None where its mean stands for every entry

    def posterior_variance(self, variances: Array) -> Array:
        """d - d^2 S, shape (M,)."""
        return np.asarray(variances * np.maximum(1 - variances * self.precision, 0))

    @property
    def whitened_energy(self) -> float:
        """|C^-1 r|^2, summed over columns."""
        return energy(self.whitened)


class Step(Protocol):
    """The step for one sensing operator.

    `groups`, of shape (M,), says which entry of the variances, and of S, belongs to each atom. Most
    forms give each atom its own; those in `pooled.py` share one among a line, or all.
    `least_noise` is the smallest noise variance that it can solve for, as a share of the prediction error.
    """

    groups: Array
    least_noise: float

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        """For y of shape (K, columns), variances (M,), and means (M, columns) or zero."""


class WeighingStep(Step, Protocol):
    """A step for noise that differs from row to row."""

    def weighted(self, sensing: Weighted) -> "WeighingStep":
        """The step for the same operator with its rows weighed anew, which goes on from this one's state."""
