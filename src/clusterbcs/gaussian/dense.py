"""The exact step, by one Cholesky factorisation a line. A dense matrix is a single line."""

import math
from typing import Any

import numpy as np

from ..model.checks import Array
from ..model.krylov import energy, mean_power, reduced_rows
from ..model.sensing import Block, Sensing
from ..runtime.threads import chunks, in_threads
from ._cholesky import solve_lines
from .step import Fit

Sums = tuple[float, float, float]

_CHUNK_COST = 4e6  # k^2 m summed over the lines that one thread takes at a time


class _Lines:
    """One block, ready for the kernel. A tall matrix is replaced by its square triangular factor."""

    def __init__(self, block: Block) -> None:
        self.atoms, self.rows = block.atoms, block.rows
        # Rows in order need no gathering, whose overhead a small matrix would feel.
        is_whole = np.array_equal(self.rows[0], np.arange(self.rows.size))
        self._at: Any = (None, slice(self.rows.size)) if is_whole else self.rows
        m, (self.basis, matrix) = block.matrix.shape[1], reduced_rows(block.matrix)
        if self.basis is not None:
            self.reach = np.minimum(m * mean_power(self.basis), 1)
        self.columns = np.array(matrix.T, order="C")
        self.chunks = chunks(len(self.atoms), math.ceil(_CHUNK_COST / (len(matrix) ** 2 * m)))

    def solve(
        self, variances: Array, noise: float, q: Array, s: Array, residual: Array, c: Array
    ) -> list[Sums]:
        """Fill in this block's q, S and diag C^-1, whiten its residual in place, and return Fit's sums."""
        lines = np.ascontiguousarray(residual[self._at].swapaxes(1, 2))
        inside = lines if self.basis is None else lines @ self.basis.conj()
        terms, diagonals = [], np.empty((len(inside), inside.shape[2]))
        if self.basis is not None:  # what the columns cannot reach is noise alone
            outside, spare = lines - inside @ self.basis.T, self.rows.size - self.atoms.size
            terms.append((spare * math.log(noise), energy(outside) / noise, spare / noise))

        def solve_chunk(chunk: tuple[int, int]) -> Sums:
            part = slice(*chunk)
            return solve_lines(
                self.columns, self.atoms[part], inside[part], variances, noise, q, s, diagonals[part]
            )

        terms += in_threads(solve_chunk, self.chunks)
        if self.basis is not None:
            inside = inside @ self.basis.T + outside / noise
            # Within the columns' reach, the mean stands for each entry.
            diagonals = self.reach * diagonals.mean(axis=1, keepdims=True) + (1 - self.reach) / noise
        residual[self._at], c[self._at] = inside.swapaxes(1, 2), diagonals
        return terms


class DenseStep:
    """A variance for every atom, at min(k, m)^2 m operations a line. Its scalars are NaN on a NaN prior."""

    least_noise = 0.0

    def __init__(self, sensing: Sensing) -> None:
        self.sensing = sensing
        self.groups = np.arange(sensing.shape[1], dtype=np.int32)
        self._blocks = [_Lines(block) for block in sensing.blocks]

    def solve(self, y: Array, variances: Array, noise: float, means: Array | None = None) -> Fit:
        residual = y.copy() if means is None else y - self.sensing.forward(means)
        # With a real matrix, imaginary parts are further real columns under the same factorisation.
        residual = np.ascontiguousarray(residual)
        parts = residual.view(complex if self.sensing.is_complex else float)
        variances = np.ascontiguousarray(variances, float)
        q, s = np.zeros((variances.size, parts.shape[1]), parts.dtype), np.zeros(variances.size)
        c = np.empty(len(y))
        terms = [
            term for block in self._blocks for term in block.solve(variances, float(noise), q, s, parts, c)
        ]
        log_det, quadratic, trace = map(sum, zip(*terms, strict=True))
        return Fit(q.view(residual.dtype), s, residual, log_det, quadratic, trace, c)

    def weighted(self, sensing: Sensing) -> "DenseStep":
        return DenseStep(sensing)
