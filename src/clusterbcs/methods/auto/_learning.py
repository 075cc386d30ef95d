"""The updates of the prior's few parameters, compiled because NumPy's overhead would outweigh them."""

import math

import numpy as np

from ...model.checks import Array
from ...runtime.compiled import kernel

WEAKEST = 1e-5  # of a coupling, so that no level is ever ruled out
_PRIOR_PAIRS = 16.0  # how many observed pairs the starting coupling is worth
PRIOR_ATOMS = 2.0  # holds a level in place that few atoms speak for
FASTEST = 2.0  # the largest factor on a variance that one update believes; the sites must have time to follow
_SINKHORN_ROUNDS = 12  # which match the marginal to a per cent or so, and it is only a start


@kernel
def with_marginal(affinity: Array, marginal: Array) -> Array:
    """Scale rows and columns alike into a joint law with this marginal (Sinkhorn's iteration)."""
    n, joint = len(marginal), affinity.copy()
    for _ in range(_SINKHORN_ROUNDS):
        for j in range(n):
            total = 0.0
            for k in range(n):
                total += joint[j, k]
            scale = math.sqrt(marginal[j] / total)
            for k in range(n):
                joint[j, k] *= scale
                joint[k, j] *= scale
    return joint


@kernel
def fit_chain(counts: Array, start: Array, table: Array) -> None:
    """Expectation maximisation: set `table` to the reversible Markov chain with the counted pairs.

    `counts` and `table` are as in `sweep`. `start` is the joint law to fall back on where counts are few.
    """
    n, last = len(start), len(table) - 1
    joint, marginal, occupancy = np.empty((n, n)), np.zeros(n), np.zeros(n)
    n_pairs = n_atoms = 0.0
    for j in range(n):
        occupancy[j] = counts[last, j]
        for k in range(n):
            joint[j, k] = (counts[j, k] + counts[k, j]) / 2 * table[j, k] + _PRIOR_PAIRS * start[j, k]
            marginal[j] += joint[j, k]
            occupancy[j] += _PRIOR_PAIRS * start[j, k]
        n_pairs, n_atoms = n_pairs + marginal[j], n_atoms + occupancy[j]
    for j in range(n):
        table[last, j] = occupancy[j] / n_atoms
        for k in range(n):
            table[j, k] = max(joint[j, k] * n_pairs / (marginal[j] * marginal[k]), WEAKEST)


@kernel
def fit_levels(sums: Array, variances: Array, scales: Array, own: Array) -> None:
    """MacKay's fixed point, half way: a variance is its atoms' power over their degrees of freedom.

    `sums[task]` is what `level_moments` gave. Levels move for all tasks, scales for all levels, and
    `own` as far as one task departs from the rest at one level.
    """
    n_tasks, n_levels = len(scales), len(variances)
    energy, freedom = np.full(n_levels + n_tasks, PRIOR_ATOMS), np.full(n_levels + n_tasks, PRIOR_ATOMS)
    for level in range(n_levels):
        if variances[level] > 0:
            drift = 0.0
            for task in range(n_tasks):
                seen = sums[task, 0, level] / (scales[task] * variances[level] * own[task, level])
                for index in (level, n_levels + task):
                    energy[index] += seen
                    freedom[index] += sums[task, 1, level]
                step = min(
                    max((seen + 1 / own[task, level]) / (sums[task, 1, level] + 1), 1 / FASTEST), FASTEST
                )
                own[task, level] *= step
                drift += math.log(step) / n_tasks
            for task in range(n_tasks):
                own[task, level] /= math.exp(drift)
    drift = 0.0
    for index in range(n_levels + n_tasks):
        step = math.sqrt(min(max(energy[index] / freedom[index], 1 / FASTEST), FASTEST))
        if index < n_levels:
            variances[index] *= step
        else:
            scales[index - n_levels] *= step
            drift += math.log(step) / n_tasks
    for task in range(n_tasks):  # what the scales share, the levels have already taken
        scales[task] /= math.exp(drift)
