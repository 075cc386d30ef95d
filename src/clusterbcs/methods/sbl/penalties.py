"""Penalties on the differences between neighbours' variances, each with its variance update."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...model.checks import Array
from ...model.probes import unit_probes
from ._cuts import cut_chain, cut_graph
from ._newton import newton_step, solve_laplacian

_ROUGH_CUT = 0.05  # of the weight


class Penalty:
    """``weight * sum |x_i - x_j| ** power`` over a graph's edges, where x is gamma or log gamma."""

    power: int

    def __init__(self, adjacency: sparse.csr_array, on_log: bool) -> None:
        self.on_log = on_log
        self.starts, self.neighbours = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64)
        self.owners = np.repeat(np.arange(adjacency.shape[0]), np.diff(self.starts))
        forward = self.owners < self.neighbours
        self.edges = self.owners[forward], self.neighbours[forward]

    def value(self, gamma: Array) -> float:
        """The penalty at unit weight."""
        x = np.log(gamma) if self.on_log else gamma
        return float((abs(x[self.edges[0]] - x[self.edges[1]]) ** self.power).sum())

    def minimise(self, b: Array, z: Array, weight: float, start: Array, is_rough: bool = False) -> Array:
        """The gamma that minimises ``sum(b / gamma + z * gamma)`` plus the penalty, or nearly so."""
        raise NotImplementedError

    def freedom(self, gamma: Array, information: Array, weight: float) -> float:
        """The effective number of fitted variances, given the data's curvature in each log gamma."""
        raise NotImplementedError


class SquaredDifferences(Penalty):
    """Solution 1 of the slides."""

    power = 2
    tolerance = 0.03  # Newton stops at a step that gains this share of the first step's gain

    def minimise(self, b: Array, z: Array, weight: float, start: Array, is_rough: bool = False) -> Array:
        gamma = start.copy()
        arguments = b, z, weight, self.on_log, self.starts, self.neighbours, gamma
        enough = self.tolerance * newton_step(*arguments)
        for _ in range(0 if is_rough else 100):
            if newton_step(*arguments) <= enough:
                break
        return gamma

    def freedom(self, gamma: Array, information: Array, weight: float) -> float:
        curvature = information if self.on_log else information / gamma**2
        probes = unit_probes(
            np.random.default_rng(0), (min(2**13 // len(gamma) + 1, 32), len(gamma)), False
        ) * np.sqrt(curvature)
        solved = np.empty_like(probes)
        for probe, solution in zip(probes, solved, strict=True):
            solve_laplacian(curvature, 2 * weight, self.starts, self.neighbours, probe, solution)
        return float(np.vdot(probes, solved) / len(probes))


class AbsoluteDifferences(Penalty):
    """Solution 2 of the slides."""

    power = 1

    def __init__(self, adjacency: sparse.csr_array, on_log: bool) -> None:
        super().__init__(adjacency, on_log)
        first, second = self.edges
        self._is_chain = len(first) == adjacency.shape[0] - 1 and bool((second - first == 1).all())
        self._opposite = np.argsort(self.neighbours, kind="stable")
        self._unit_flow = np.zeros(len(self.neighbours))

    def minimise(self, b: Array, z: Array, weight: float, start: Array, is_rough: bool = False) -> Array:
        n, gamma = len(start), np.empty_like(start)
        if self._is_chain:
            cut_chain(b, z, weight, self.on_log, gamma)
            return gamma
        graph = self.starts, self.neighbours, self._opposite, self._unit_flow
        order, piece, pending = np.arange(n), np.zeros(n, np.int64), np.zeros((n, 2), np.int64)
        pending[0, 1], count = n, 1
        while count:
            count = cut_graph(
                b / weight,
                z / weight,
                1.0,
                self.on_log,
                _ROUGH_CUT * is_rough,
                *graph,
                order,
                piece,
                pending,
                count,
                gamma,
            )
        return gamma

    def freedom(self, gamma: Array, information: Array, weight: float) -> float:
        first, second = self.edges
        flat = gamma[first] == gamma[second]
        joined = sparse.coo_array((flat[flat], (first[flat], second[flat])), (len(gamma),) * 2)
        pieces = connected_components(joined, directed=False)[1]
        # Each flat piece is one parameter, unless its variance has fallen below what the data can see.
        return float(np.minimum(np.bincount(pieces, information), 1).sum())
