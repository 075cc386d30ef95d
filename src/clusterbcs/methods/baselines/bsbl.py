"""Block sparse Bayesian learning by bound optimisation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...model.checks import Array, check_count, check_matrix_fits, check_number
from ...model.estimate import Estimate
from ...model.problem import Problem, Task
from ...runtime.progress import Progress
from ._shared import Blocks, Lines, block_labels, checked_blocks, reduced_lines, relative_change, row_energies

_STARTING_NOISE = 1e-3  # of the measurements' power
_MOST_CORRELATION = 0.99


@dataclass(frozen=True, kw_only=True)
class BSBL:
    """One variance for each block, and one learned correlation between neighbours within a block.

    A block's prior is ``N(0, gamma * r ** |i - j|)`` in every column. ``details["correlation"]`` is r.

    Parameters
    ----------
    blocks : int or sequence of int
        The size of each block of consecutive atoms, or a list of sizes.
    learn_correlation : bool
        Otherwise r stays zero.
    prune : float
        A block is dropped once its variance is below this share of the coefficients' mean power.
        Zero keeps all blocks, which suits signals that are compressible but not sparse.
    max_iter : int
    tolerance : float
        On the relative change of the estimate.

    References
    ----------
    Z. Zhang and B. D. Rao, "Extension of SBL algorithms for the recovery of block sparse signals with
    intra-block correlation", 2013.
    """

    blocks: Blocks = 4
    learn_correlation: bool = True
    prune: float = 1e-3
    max_iter: int = 600
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", checked_blocks(self.blocks))
        check_number("prune", self.prune, zero=True)
        check_count("max_iter", self.max_iter)
        check_number("tolerance", self.tolerance, zero=True)

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""
        labels = block_labels(self.blocks, problem.n_atoms)
        models = [_TaskModel(task, labels) for task in problem.tasks]
        gamma, correlation = np.ones(problem.n_atoms), 0.0
        noise = np.array([task.noise_variance or _STARTING_NOISE * task.power for task in problem.tasks])
        coef, changes = np.zeros(1), []
        while True:
            fits = [model.fit(gamma, correlation, level) for model, level in zip(models, noise, strict=True)]
            coef, before = np.hstack([fit.mean for fit in fits]), coef
            changes.append(relative_change(coef, before))
            progress(len(changes) / self.max_iter)
            if changes[-1] <= self.tolerance or len(changes) == self.max_iter:
                break
            pull, push, *moments = np.sum([fit.statistics for fit in fits], axis=0)
            if self.learn_correlation:
                correlation = _lag_one_correlation(gamma, *moments)
            ratio = np.bincount(labels, pull).clip(0) / np.bincount(labels, push).clip(1e-300)
            gamma = gamma * np.sqrt(ratio)[labels]
            gamma[gamma < max(self.prune, 1e-30)] = 0
            if problem.tasks[0].noise_variance is None:
                noise = np.array([fit.next_noise for fit in fits])
        return Estimate(
            coef=coef * problem.per_column([model.lengths for model in models]),
            noise_variance=noise,
            converged=changes[-1] <= self.tolerance,
            n_iter=len(changes),
            history={"change": np.array(changes)},
            details={"correlation": correlation},
            variances=problem.per_column([gamma * model.lengths**2 for model in models]),
        )


def _lag_one_correlation(gamma: Array, power: Array, count: Array, product: Array, pairs: Array) -> float:
    """The mean first off-diagonal of E[w w^H] / gamma over its mean diagonal, in the blocks still alive."""
    alive = gamma > 0
    if not pairs[alive].any():
        return 0.0
    adjacent = (product[alive] / gamma[alive]).sum() / pairs[alive].sum()
    diagonal = (power[alive] / gamma[alive]).sum() / count[alive].sum()
    return float(np.clip(adjacent / diagonal, -_MOST_CORRELATION, _MOST_CORRELATION))


class _Posterior(NamedTuple):
    mean: Array  # (M, S)
    next_noise: float
    # (6, M), summed over columns: the two sides of the variance update; E|w_i|^2 and its count;
    # E[w_i conj(w_next)] and its count.
    statistics: Array


class _Stack:
    """Lines that share a matrix, end to end, with the pairs of their atoms that lie in one block."""

    def __init__(self, lines: Lines, labels: Array, lengths: Array) -> None:
        self.lines, self.atoms = lines, lines.atoms.ravel()
        n, (k, m) = len(self.atoms), lines.matrix.shape
        check_matrix_fits(n, k, np.iscomplexobj(lines.matrix))
        self.adjoint = np.tile(lines.matrix.conj().T, (len(lines.atoms), 1)) * lengths[self.atoms, None]
        is_joined = (
            (np.diff(labels[self.atoms]) == 0) & (np.diff(self.atoms) == 1) & (np.arange(1, n) % m > 0)
        )
        self.joined = np.flatnonzero(is_joined)
        run = sparse.csr_array((np.ones(n), (np.arange(n), np.cumsum(np.r_[0, ~is_joined]))))
        check_matrix_fits(n, int(run.sum(axis=0).max()), False)
        self.prior = sparse.csr_array(run @ run.T)
        self._rows = np.repeat(np.arange(n), np.diff(self.prior.indptr))
        self._lags = abs(self._rows - self.prior.indices)

    def set_prior(self, gamma: Array, correlation: float) -> None:
        powers = correlation ** np.arange(self._lags.max() + 1)
        self.prior.data = gamma[self.atoms][self._rows] * powers[self._lags]


class _TaskModel:
    """The linear-Gaussian step under a block-diagonal prior, which the shared step does not take."""

    def __init__(self, task: Task, labels: Array) -> None:
        self._task = task
        reduced, self._outside = reduced_lines(task)
        # The blocks are smooth in the caller's coefficients, so the columns get their lengths back.
        norms = np.broadcast_to(task.sensing.column_norms, labels.shape)
        self.lengths = norms / np.sqrt(np.bincount(labels, norms**2) / np.bincount(labels))[labels]
        self._stacks = [_Stack(lines, labels, self.lengths) for lines in reduced]
        self._spare_rows = len(task.y) - sum(lines.y[..., 0].size for lines in reduced)

    def fit(self, gamma: Array, correlation: float, noise: float) -> _Posterior:
        n_columns = self._task.y.shape[1]
        mean = np.zeros((len(gamma), n_columns), self._task.y.dtype)
        variance, statistics = gamma.copy(), np.zeros((6, len(gamma)))
        whitened_energy, trace = self._outside / noise**2, self._spare_rows / noise
        for stack in self._stacks:
            (matrix, line_atoms, y), atoms, joined = stack.lines, stack.atoms, stack.joined
            by_line = *line_atoms.shape, len(matrix)
            stack.set_prior(gamma, correlation)
            covariance = stack.adjoint.reshape(by_line).conj().mT @ (stack.prior @ stack.adjoint).reshape(
                by_line
            )
            ridge = max(noise, 1e-13 * gamma[line_atoms].sum(axis=1).max())  # above the product's rounding
            whitener = np.linalg.inv(np.linalg.cholesky(covariance + ridge * np.eye(len(matrix))))
            back = whitener.conj().swapaxes(1, 2)
            whitened_y, w = whitener @ y, stack.adjoint.reshape(by_line) @ back
            q = (w @ whitened_y).reshape(len(atoms), -1)
            w = w.reshape(len(atoms), -1)
            mu, v = stack.prior @ q, stack.prior @ w  # the posterior covariance is prior - v v^H
            mean[atoms], variance[atoms] = mu, np.maximum(gamma[atoms] - row_energies(v), 0)
            statistics[:2, atoms] = _row_products(q, mu), n_columns * _row_products(w, v)
            statistics[2, atoms] = row_energies(mu) + n_columns * variance[atoms]
            statistics[3, atoms] = n_columns
            adjacent = correlation * gamma[atoms[joined]] - _row_products(v[:-1], v[1:])[joined]
            statistics[4, atoms[joined]] = _row_products(mu[:-1], mu[1:])[joined] + n_columns * adjacent
            statistics[5, atoms[joined]] = n_columns
            whitened_energy += row_energies(back @ whitened_y).sum()
            trace += row_energies(whitener).sum()
        next_noise = max(noise * math.sqrt(whitened_energy / (n_columns * trace)), self._task.noise_floor)
        return _Posterior(mean, next_noise, statistics)


def _row_products(a: Array, b: Array) -> Array:
    """The real part of each row's inner product."""
    return np.asarray(np.einsum("ms,ms->m", a.view(float), b.view(float)))
