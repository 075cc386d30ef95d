"""Multi-task compressive sensing, by the fast greedy algorithm with the noise integrated out."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from ...gaussian import dense_step
from ...model.checks import Array, check_count, check_number
from ...model.estimate import Estimate
from ...model.problem import Problem, Task
from ...runtime.progress import Progress
from ._shared import reduced_lines, row_energies, single_lines

_LEAST_NOISE = 1e-6  # of the measurements' power; below it the rank-one updates lose their digits
_CERTAIN = 1e4  # a prior worth this many times the data


@dataclass(frozen=True, kw_only=True)
class MultiTaskCS:
    """Add, re-estimate or delete one atom's variance at a time, whichever raises the evidence most.

    The variances, in units of each task's noise, are shared by all tasks. It ignores the structure.

    Parameters
    ----------
    noise_share : float
        The prior's guess at the noise, as a share of the measurements' power.
    noise_shape : float
        The shape of the Gamma prior on the noise precision: the larger, the firmer the guess.
        A given `noise_variance` takes the place of both, as a guess that cannot move.
    noise_rate : float, optional
        That prior's rate, in the units of your noise variance. It takes the place of `noise_share`.
    max_iter : int
    tolerance : float
        Stop when no move raises the log evidence by this much.

    References
    ----------
    S. Ji, D. Dunson and L. Carin, "Multitask compressive sensing", 2009.
    """

    noise_share: float = 0.01
    noise_shape: float = 10.0
    noise_rate: float | None = None
    max_iter: int = 50_000
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        check_number("noise_share", self.noise_share)
        check_number("noise_shape", self.noise_shape)
        if self.noise_rate is not None:
            check_number("noise_rate", self.noise_rate)
        check_count("max_iter", self.max_iter)
        check_number("tolerance", self.tolerance)

    @classmethod
    def as_published(cls) -> Self:
        """The prior of its authors' scripts, a = 1000 and b = 1, which all but fixes the noise at 0.001."""
        return cls(noise_shape=1000.0, noise_rate=1.0)

    def _guess(self, task: Task) -> float:
        if self.noise_rate is None:
            return self.noise_share * task.power
        return self.noise_rate / self.noise_shape / task.y_scale**2

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""
        tasks, is_told = problem.tasks, problem.tasks[0].noise_variance is not None
        prior_count = (
            _CERTAIN * max(task.y.size for task in tasks) if is_told else self.noise_shape / problem.half
        )
        guesses = [max(t.noise_variance or self._guess(t), _LEAST_NOISE * t.power) for t in tasks]
        counts = np.array([[task.y.shape[1]] for task in tasks], float)
        sizes = np.array([[task.y.size + prior_count] for task in tasks])
        factors = [_Factors(task, prior_count * guess) for task, guess in zip(tasks, guesses, strict=True)]
        lines = _separate_lines(problem)
        gamma, gains, converged = np.zeros(problem.n_atoms), list[float](), False
        while not converged and len(gains) < self.max_iter:
            change, gain = _moves(gamma, factors, counts, sizes)
            by_line = gain[lines]
            is_best = by_line >= by_line.max(axis=1, keepdims=True) - 1e-9  # rounding must not settle a tie
            atoms = lines[np.arange(len(lines)), is_best.argmax(axis=1)]
            atoms = atoms[problem.half * gain[atoms] >= self.tolerance]
            gamma[atoms] += change[atoms]
            for factor, atom in product(factors, atoms):
                factor.shift(atom, change[atom])
            gains.append(problem.half * gain[atoms].sum())
            converged = not atoms.size
            progress(len(gains) / self.max_iter)

        learned = np.array([factor.quadratic for factor in factors]) / sizes[:, 0]
        variances = [gamma * level for level in learned]
        noise = np.array([task.noise_variance for task in tasks]) if is_told else learned
        fits = [
            dense_step(t.sensing).solve(t.y, d, n) for t, d, n in zip(tasks, variances, noise, strict=True)
        ]
        pairs = list(zip(variances, fits, strict=True))
        return Estimate(
            coef=np.hstack([d[:, None] * fit.correlation for d, fit in pairs]),
            noise_variance=noise,
            converged=converged,
            n_iter=len(gains),
            history={"gain": np.array(gains)},
            variances=problem.per_column(variances),
        )


def _separate_lines(problem: Problem) -> Array:
    """Sets of atoms that no task mixes, so that each can make its own move in one iteration."""
    first, *others = (np.vstack([block.atoms for block in task.sensing.blocks]) for task in problem.tasks)
    is_shared = all(np.array_equal(np.sort(first, axis=0), np.sort(other, axis=0)) for other in others)
    return first if is_shared else np.arange(problem.n_atoms)[None]


class _Factors:
    """One task's S = A^H B^-1 A, Q = A^H B^-1 y and G = y^H B^-1 y + prior, for B = I + A diag(gamma) A^H."""

    def __init__(self, task: Task, prior_energy: float) -> None:
        n_atoms = task.sensing.shape[1]
        self._lines, self._places = single_lines(reduced_lines(task)[0], n_atoms)
        self._inverses = [np.eye(len(matrix), dtype=matrix.dtype) for matrix, _, _ in self._lines]
        self.sparsity = np.zeros(n_atoms)
        for matrix, atoms, _ in self._lines:
            self.sparsity[atoms] = row_energies(matrix.T)
        self._correlation = np.array(task.sensing.adjoint(task.y))
        self.quality = row_energies(self._correlation)
        self.quadratic = float(row_energies(task.y).sum()) + prior_energy

    def shift(self, atom: int, change: float) -> None:
        """Follow a change in one variance by a rank-one update of its line."""
        line, column = self._places[atom]
        if line < 0:
            return
        (matrix, atoms, _), inverse = self._lines[line], self._inverses[line]
        whitened = inverse @ matrix[:, column]
        overlap = (whitened.conj() @ matrix).conj()
        factor = change / max(1 + change * self.sparsity[atom], 1e-12)
        inverse -= np.outer(factor * whitened, whitened.conj())
        self.quadratic -= factor * self.quality[atom]
        self.sparsity[atoms] -= factor * abs(overlap) ** 2
        self._correlation[atoms] -= np.outer(overlap, factor * self._correlation[atom])
        self.quality[atoms] = row_energies(self._correlation[atoms])


def _moves(gamma: Array, factors: list[_Factors], counts: Array, sizes: Array) -> tuple[Array, Array]:
    """Each atom's change of variance, and what it would add to the log evidence over `half`."""
    big_s = np.maximum([factor.sparsity for factor in factors], 1e-30)
    big_q = np.array([factor.quality for factor in factors])
    big_g = np.array([[factor.quadratic] for factor in factors])
    # The same three with the atom left out.
    inflation = 1 / np.maximum(1 - gamma * big_s, 1e-12)
    s, q, g = big_s * inflation, big_q * inflation**2, big_g + gamma * big_q * inflation
    # Each task's own best variance, averaged: Ji et al.'s approximation for 1 / gamma << s.
    best = (sizes * q - counts * s * g) / (s * np.maximum(s * g - q, 1e-12 * s * g))
    is_seen = big_s > 1e-20
    best = (best * is_seen).sum(axis=0) / np.maximum((counts * is_seen).sum(axis=0), 1)
    change = np.maximum(best, 0) - gamma
    growth = np.maximum(1 + change * big_s, 1e-12)
    left = np.maximum(1 - change * big_q / (growth * big_g), 1e-12)
    return change, -(counts * np.log(growth) + sizes * np.log(left)).sum(axis=0)
