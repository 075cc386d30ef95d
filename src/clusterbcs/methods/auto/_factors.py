"""The compiled loop of `related.py`. Real data pass through it as complex."""

import math

import numpy as np

from ...model.checks import Array
from ...runtime.compiled import kernel

_NEGLIGIBLE = 1e-9  # a level's probability, below which its moments are not worked out


@kernel
def _invert(matrix: Array) -> float:
    """Invert a small positive definite matrix in place by Gauss and Jordan, and return its determinant."""
    determinant = 1.0
    for k in range(len(matrix)):
        pivot = matrix[k, k].real
        determinant *= pivot
        matrix[k, k] = 1
        for j in range(len(matrix)):
            matrix[k, j] *= 1 / pivot
        for i in range(len(matrix)):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[k, j]
    return determinant


@kernel
def factor_pass(
    r: Array, v: Array, levels: Array, gains: Array, own: Array, states: Array, has_beliefs: bool
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    """For cavities N(r, v) of shape (M, columns), integrate out each atom's factors at each level.

    Without beliefs, it writes the complex log likelihoods, less their constant, to `states`. With them there,
    it returns the posterior mean and variance; for each column's gains, the log evidence's slope and the
    parts of its curvature that come from the factors' means and from their variances; and for `own` and for
    `levels`, the energies and the degrees of freedom of MacKay's fixed point.
    """
    (n_atoms, n_columns), rank = r.shape, gains.shape[1]
    shape = (n_atoms * has_beliefs, n_columns)
    mean, variance = np.zeros(shape, r.dtype), np.zeros(shape)
    slopes, curvatures = np.zeros_like(gains), np.zeros((2, n_columns, rank, rank), r.dtype)
    own_sums, level_sums = np.zeros((2, n_columns)), np.zeros((2, len(levels)))
    spread, pull, factors = np.empty((rank, rank), r.dtype), np.empty(rank, r.dtype), np.empty(rank, r.dtype)
    precisions = np.empty(n_columns)
    for i in range(n_atoms):
        for z, level in enumerate(levels):
            if has_beliefs and (level == 0 or states[i, z] < _NEGLIGIBLE):
                continue
            score = 0.0
            for a in range(rank):
                pull[a] = 0
                for b in range(rank):
                    spread[a, b] = a == b
            for c in range(n_columns):
                precisions[c] = 1 / (v[i, c] + level * own[c])
                if not has_beliefs:
                    score += math.log(precisions[c]) - (r[i, c].real ** 2 + r[i, c].imag ** 2) * precisions[c]
                for a in range(rank):
                    weighed = gains[c, a].conjugate() * precisions[c]
                    pull[a] += weighed * r[i, c]
                    for b in range(rank):
                        spread[a, b] += level * weighed * gains[c, b]
            determinant = _invert(spread)  # times the level, it is now the factors' covariance
            for a in range(rank):
                factors[a] = 0
                for b in range(rank):
                    factors[a] += level * spread[a, b] * pull[b]
                score += (pull[a].conjugate() * factors[a]).real
            if not has_beliefs:
                states[i, z] = score - math.log(determinant)
                continue

            belief = states[i, z]
            for a in range(rank):
                level_sums[0, z] += belief * (factors[a].real ** 2 + factors[a].imag ** 2) / level
                level_sums[1, z] += belief * (1 - spread[a, a].real)
            for c in range(n_columns):
                miss, doubt, weight = r[i, c], 0.0, belief * precisions[c]
                for a in range(rank):
                    miss -= gains[c, a] * factors[a]
                for b in range(rank):
                    slopes[c, b] += weight * miss * factors[b].conjugate()
                    for a in range(rank):
                        moved = gains[c, a] * level * spread[a, b]
                        slopes[c, b] -= weight * moved
                        doubt += (moved * gains[c, b].conjugate()).real
                        curvatures[0, c, a, b] += weight * factors[a] * factors[b].conjugate()
                        curvatures[1, c, a, b] += weight * level * spread[a, b]
                share = level * own[c] * precisions[c]
                value = r[i, c] - (1 - share) * miss
                mean[i, c] += belief * value
                variance[i, c] += belief * (
                    share * v[i, c] + (1 - share) ** 2 * doubt + value.real**2 + value.imag**2
                )
                energy, freedom = (
                    weight * share * (miss.real**2 + miss.imag**2),
                    belief * share * (1 - doubt * precisions[c]),
                )
                own_sums[0, c] += energy
                own_sums[1, c] += freedom
                level_sums[0, z] += energy
                level_sums[1, z] += freedom
    return mean, variance - np.abs(mean) ** 2, slopes, curvatures[0], curvatures[1], own_sums, level_sums
