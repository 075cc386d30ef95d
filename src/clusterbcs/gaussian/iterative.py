"""The step by products with A alone: conjugate gradients, and random probes for S."""

import math
from collections.abc import Callable

import numpy as np

from ..model.checks import Array
from ..model.probes import unit_probes
from ..model.sensing import Sensing
from .step import Fit

Applied = tuple[Array, Array]  # columns, and the system's matrix times them

_MAX_STEPS = 100


def column_products(a: Array, b: Array) -> Array:
    """The real part of each column's inner product."""
    return np.asarray(np.vecdot(a.T, b.T).real)


def conjugate_gradients(
    apply: Callable[[Array], Array],
    targets: Array,
    start: Applied | None,
    tolerance: float = 1e-3,
    shrink: float = 1.0,
) -> Applied:
    """Solve a positive definite system for all columns at once, which SciPy's `cg` cannot.

    The residual ends within `tolerance` times the target, and within `shrink` times the start's residual.
    """
    solution = np.zeros_like(targets) if start is None else start[0].copy()
    residual = targets.copy() if start is None else targets - start[1]
    direction, energy = residual.copy(), column_products(residual, residual)
    enough = np.minimum(tolerance**2 * column_products(targets, targets), shrink**2 * energy)
    for _ in range(_MAX_STEPS):
        open_columns = energy > enough
        if not open_columns.any():
            break
        image = apply(direction)
        length = np.divide(
            energy, column_products(direction, image), np.zeros_like(energy), where=open_columns
        )
        solution += length * direction
        residual -= length * image
        energy, before = column_products(residual, residual), energy
        direction = (
            residual + np.divide(energy, before, np.zeros_like(energy), where=open_columns) * direction
        )
    return solution, targets - residual


class IterativeStep:
    """A variance for every atom, with no matrix. S is an estimate, and log det C is not available.

    Draw w from the prior and e = A w + noise. Then A^H C^-1 e has the variances S, and the error in
    estimating w from e has the posterior's, d (1 - d S). The two estimates are scaled to agree, so that S
    and 1 - d S both stay positive and neither is lost to cancellation. The probes stay fixed, so that an
    outer loop can converge.
    """

    least_noise = 0.0

    def __init__(self, sensing: Sensing, rng: np.random.Generator, n_probes: int = 12) -> None:
        self.sensing = sensing
        self.groups = np.arange(sensing.shape[1], dtype=np.int32)
        self._row_probes, self._atom_probes = (
            unit_probes(rng, (length, n_probes), sensing.is_complex) for length in sensing.shape
        )
        self._last: Array | None = None

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        sensing, d, n = self.sensing, variances[:, None], y.shape[1]
        residual = y if means is None else y - sensing.forward(means)
        draws = sensing.forward(np.sqrt(d) * self._atom_probes) + math.sqrt(noise) * self._row_probes
        targets = np.hstack([residual, draws])

        def covariance(x: Array) -> Array:
            return noise * x + sensing.forward(d * sensing.adjoint(x))

        last = self._last
        start = (last, covariance(last)) if last is not None and last.shape == targets.shape else None
        solved = self._last = conjugate_gradients(covariance, targets, start)[0]
        back, energies = sensing.adjoint(solved), column_products(solved, solved)
        precision = np.mean(abs(back[:, n:]) ** 2, axis=1)
        missed = np.mean(abs(self._atom_probes - np.sqrt(d) * back[:, n:]) ** 2, axis=1)
        return Fit(
            correlation=np.ascontiguousarray(back[:, :n]),
            precision=precision / (variances * precision + missed),
            whitened=solved[:, :n],
            log_det=math.nan,
            quadratic=float(column_products(residual, solved[:, :n]).sum()),
            trace=float(energies[n:].mean()),
        )
