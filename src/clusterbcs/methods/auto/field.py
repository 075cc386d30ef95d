"""The hidden levels as a Markov random field: belief propagation, and learning how neighbours couple."""

import math
from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...model.checks import Array
from ...runtime.threads import chunks, in_threads
from . import _kernels
from ._kernels import WIDTH
from ._learning import PRIOR_ATOMS, WEAKEST, fit_chain, with_marginal

_CHUNK = 8192  # atoms that one thread takes at a time
_USUAL_DEGREE = 4  # with more neighbours, each counts for less, at the start and in learning
_PRIOR_PAIRS = 0.5  # added to the count of each pair of levels, as by Jeffreys
_FASTEST = (
    5.0  # the largest ratio of counts that one update believes; it takes the root, as edges have two ends
)


class Wiring:
    """An adjacency, arranged for the sweeps. All candidate priors share it."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        self.adjacency, self.n_atoms = adjacency, adjacency.shape[0]
        self.starts = adjacency.indptr.astype(np.int32, copy=False)
        self.neighbours = adjacency.indices.astype(np.int32, copy=False)
        self.reverse, reach = _kernels.reverse_edges(self.starts, self.neighbours)
        self.max_degree = int(np.diff(self.starts).max())
        self.degree = adjacency.nnz / self.n_atoms
        # A forest has an edge fewer than its atoms in each tree. A plain chain needs no count.
        self.is_loopy = self.degree > 2 or (
            reach > 1
            and adjacency.nnz // 2 > self.n_atoms - connected_components(adjacency, directed=False)[0]
        )
        # Alternate stripes share no edge, so threads can sweep them in any order with one result.
        stripes = chunks(self.n_atoms, max(_CHUNK, reach))
        self.phases = [phase for phase in (stripes[0::2], stripes[1::2]) if phase]
        self.chunks = chunks(self.n_atoms, _CHUNK)

    @cached_property
    def steps(self) -> Array:
        """How far on a typical atom's later neighbours are numbered: on a grid, one for each direction."""
        crowded = np.flatnonzero(np.diff(self.starts) == self.max_degree)
        atom = crowded[len(crowded) // 2]
        return np.unique(abs(self.neighbours[self.starts[atom] : self.starts[atom + 1]] - atom))

    @cached_property
    def workspace(self) -> tuple[Array, Array, Array]:
        """Scores, beliefs and messages, for one field after another: fresh memory is slow to touch."""
        atoms, edges = (self.n_atoms, WIDTH), (len(self.reverse), WIDTH)
        return np.zeros(atoms, np.float32), np.empty(atoms, np.float32), np.empty(edges, np.float32)


class Field:
    """p(z) proportional to the product of ``weights[z_i]`` and, over edges, ``coupling[z_i, z_j]``.

    `occupancy` is the share of atoms expected at each level, and `affinity`, with a unit diagonal, is
    how readily two levels sit side by side. Levels past their length are never used.
    """

    def __init__(self, wiring: Wiring, occupancy: Array, affinity: Array) -> None:
        self.wiring, self.n_levels = wiring, len(occupancy)
        self.table = np.zeros((WIDTH + 1, WIDTH), np.float32)
        self.table[:WIDTH] = WEAKEST
        self.coupling = self.table[: self.n_levels, : self.n_levels]
        self.weights = self.table[WIDTH, : self.n_levels]
        self._counts = np.zeros((2 * WIDTH + 2, WIDTH), np.float32)
        if wiring.is_loopy:
            # Round loops, any preference for a level feeds on itself, so start with none.
            self.coupling[:] = np.maximum(affinity ** min(1, _USUAL_DEGREE / wiring.degree), WEAKEST)
            self.weights[:] = 1 / self.n_levels
        else:
            self._start = with_marginal(affinity, occupancy)
            fit_chain(self._counts, self._start, self.table)
        self.scores, self.beliefs, self._cavities = wiring.workspace
        edges = [self._cavities[wiring.starts[start] : wiring.starts[stop]] for start, stop in wiring.chunks]
        in_threads(lambda part: _kernels.fill_rows(part, self.table[WIDTH:]), edges)
        self._removed, self._direction = 0.0, 1 if wiring.is_loopy else -1

    def _sweep(
        self, step: int, with_counts: bool = False, with_evidence: bool = False
    ) -> list[tuple[Array, float]]:
        """Forward or backward over every stripe, giving each one's counts and log partition function."""
        wiring = self.wiring

        def stripe(chunk: tuple[int, int]) -> tuple[Array, float]:
            start, stop = chunk if step > 0 else (chunk[1] - 1, chunk[0] - 1)
            return _kernels.sweep(
                *(start, stop, step, wiring.starts, wiring.reverse, wiring.max_degree, self.table),
                *(self.scores, self._cavities, self.beliefs, with_counts, with_evidence),
            )

        return [output for phase in wiring.phases[::step] for output in in_threads(stripe, phase)]

    def update(self, write_scores: Callable[[int, int], None]) -> None:
        """Find the `beliefs`, given a function that puts a range of atoms' log likelihoods in `scores`."""

        def likelihoods(chunk: tuple[int, int]) -> float:
            write_scores(*chunk)
            return _kernels.exponentiate(*chunk, self.scores, self.table)

        self._removed = sum(in_threads(likelihoods, self.wiring.chunks))
        if self.wiring.is_loopy:  # no number of sweeps is exact there, so one an iteration will do
            self._direction *= -1
        elif self.wiring.degree:
            self._sweep(1)
        swept = self._sweep(self._direction, with_counts=True)
        self._counts = reduce(np.add, [counts for counts, _ in swept])

    def update_with(self, scores: Array) -> None:
        """Find the `beliefs`, given the log likelihoods in shape (M, levels)."""
        self.update(
            lambda start, stop: np.copyto(
                self.scores[start:stop, : self.n_levels], scores[start:stop], "same_kind"
            )
        )

    def learn(self) -> None:
        """Fit the coupling to the last beliefs."""
        if not self.wiring.is_loopy:
            fit_chain(self._counts, self._start, self.table)
            return
        # With loops, matching pair frequencies overshoots into one level everywhere. Maximise instead
        # how well the neighbours predict each atom, by iterative scaling of that pseudo-likelihood.
        pairs = self._counts.reshape(2, -1, WIDTH)[:, : self.n_levels, : self.n_levels] * self.coupling
        seen, predicted = pairs + pairs.mT
        # Half of the change in each level's own frequency is left out, as it would act through every edge.
        margin = (seen.sum(axis=0) + 2 * PRIOR_ATOMS) / (predicted.sum(axis=0) + 2 * PRIOR_ATOMS)
        ratio = (seen + _PRIOR_PAIRS) / (predicted * np.sqrt(margin[:, None] * margin) + _PRIOR_PAIRS)
        power = min(1, _USUAL_DEGREE / self.wiring.degree) / 2
        coupling = self.coupling * ratio.clip(1 / _FASTEST, _FASTEST) ** power
        self.coupling[:] = np.maximum(coupling / coupling.max(), WEAKEST)

    def findings(self) -> dict[str, Array]:
        """What was learned, for the result's details."""
        occupancy = self._counts[WIDTH, : self.n_levels].astype(float) / self.wiring.n_atoms
        return {"occupancy": occupancy, "coupling": self.coupling.astype(float)}

    def log_evidence(self, means: list[Array]) -> float:
        """The log density of the cavities' means, whose scores left out the Gaussians' constant.

        With loops the prior's normaliser is out of reach, and it is NaN.
        """
        if self.wiring.is_loopy:
            return math.nan
        self._sweep(1)
        log_z = self._removed + sum(log_z for _, log_z in self._sweep(-1, with_evidence=True))
        constant = math.log(math.pi) if np.iscomplexobj(means[0]) else math.log(2 * math.pi) / 2
        return log_z - constant * sum(mean.size for mean in means)
