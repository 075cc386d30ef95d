"""Which atoms are neighbours. Inside, every structure is one sparse adjacency."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .checks import MAX_NEIGHBOURHOODS, Array, array_shape, check_count, numeric


@dataclass(frozen=True)
class Chain:
    """Atoms in a row, each the neighbour of those within `radius`; `wrap` closes the row into a ring."""

    radius: int = 1
    wrap: bool = False

    def __post_init__(self) -> None:
        check_count("radius", self.radius)

    def neighbours(self, n_atoms: int) -> sparse.csr_array:
        """The symmetric boolean adjacency, with sorted indices and no diagonal."""
        return _lattice((n_atoms,), self.radius, self.wrap, False)


@dataclass(frozen=True)
class Grid:
    """Atoms as the pixels of an array of any number of dimensions, in C order.

    Parameters
    ----------
    shape : tuple of int
        Its product is the number of atoms.
    radius : int
        Pixels within this many steps are neighbours.
    wrap : bool
        Whether opposite edges touch.
    diagonal : bool
        Whether a diagonal move counts as one step: eight neighbours in a plane instead of four.
    """

    shape: tuple[int, ...]
    _: KW_ONLY  # so that Grid(10, 20) is not a chain with a radius of 20
    radius: int = 1
    wrap: bool = False
    diagonal: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", array_shape(self.shape))
        check_count("radius", self.radius)

    def neighbours(self, n_atoms: int) -> sparse.csr_array:
        """The symmetric boolean adjacency, with sorted indices and no diagonal."""
        if math.prod(self.shape) != n_atoms:
            raise ValueError(
                f"structure is a grid of shape {self.shape}, {math.prod(self.shape)} atoms, "
                f"but A has {n_atoms} columns; the two must be equal"
            )
        return _lattice(self.shape, self.radius, self.wrap, self.diagonal)


@dataclass(frozen=True, eq=False)
class Graph:
    """Any neighbourhood: atoms i and j are neighbours where `adjacency[i, j]` or `[j, i]` is not zero.

    The matrix is square, dense or sparse. Its diagonal and the size of its entries are ignored.
    """

    adjacency: Any

    def __post_init__(self) -> None:
        given = self.adjacency if sparse.issparse(self.adjacency) else numeric(self.adjacency, "adjacency")
        if given.ndim != 2 or given.shape[0] != given.shape[1]:
            raise ValueError(f"adjacency must be square, but has shape {given.shape}")
        linked = sparse.csr_array(given, copy=True) != 0
        upper = sparse.triu(linked + linked.T, k=1)
        object.__setattr__(self, "adjacency", sparse.csr_array(upper + upper.T).sorted_indices())

    def neighbours(self, n_atoms: int) -> sparse.csr_array:
        """The symmetric boolean adjacency, with sorted indices and no diagonal."""
        if self.adjacency.shape[0] != n_atoms:
            raise ValueError(
                f"structure is a graph of {self.adjacency.shape[0]} atoms, but A has {n_atoms} columns"
            )
        return self.adjacency


@dataclass(frozen=True)
class Independent:
    """No neighbours: plain sparsity, as for point sources."""

    def neighbours(self, n_atoms: int) -> sparse.csr_array:
        """The empty adjacency."""
        return sparse.csr_array((n_atoms, n_atoms), dtype=bool)


Structure = Chain | Grid | Graph | Independent


def local_mean(structure: Structure, size: int) -> Callable[[Array], Array]:
    """A function that averages along an array's last axis, over about `size` atoms around each.

    That is a box on a grid, and a run of atoms otherwise; a graph is first laid out with its neighbours near.
    """
    shape = structure.shape if isinstance(structure, Grid) else (-1,)
    side = round(size ** (1 / max(sum(length != 1 for length in shape), 1))) | 1
    order: Any = slice(None)
    if isinstance(structure, Graph):
        order = reverse_cuthill_mckee(structure.adjacency, symmetric_mode=True)

    def average(values: Array) -> Array:
        # Not `uniform_filter`, whose running sums lose small values that follow large ones.
        laid_out, means = values[..., order].reshape(*values.shape[:-1], *shape), np.empty_like(values)
        for axis in range(-len(shape), 0):
            laid_out = ndimage.correlate1d(laid_out, np.full(side, 1 / side), axis)
        means[..., order] = laid_out.reshape(values.shape)
        return means

    return average


@lru_cache(maxsize=1)  # a batch asks for the same one again and again
def _lattice(shape: tuple[int, ...], radius: int, wrap: bool, diagonal: bool) -> sparse.csr_array:
    distance = max if diagonal else sum
    reach = [range(-min(radius, side - 1), min(radius, side - 1) + 1) for side in shape]
    most = min(max(MAX_NEIGHBOURHOODS, 27 * math.prod(shape)), 2**31 - 1)  # edges are counted in 32 bits
    if math.prod(shape) * math.prod(map(len, reach)) > most:
        raise ValueError(
            f"radius {radius} on shape {shape} is past the limit of {most:,} for the number "
            "of atoms times the box around each; lower the radius"
        )
    steps = [step for step in product(*reach) if 0 < distance(map(abs, step)) <= radius]
    atoms = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    margins = [(side[-1], side[-1]) for side in reach]
    padded = np.pad(atoms, margins, "wrap") if wrap else np.pad(atoms, margins, constant_values=-1)
    table = np.empty((*shape, len(steps)), np.int32)
    for column, step in enumerate(steps):
        corner = [move + margin for move, (margin, _) in zip(step, margins, strict=True)]
        table[..., column] = padded[tuple(slice(c, c + side) for c, side in zip(corner, shape, strict=True))]
    inside = table.reshape(atoms.size, len(steps)) >= 0
    indices = table.reshape(inside.shape)[inside]
    starts = np.zeros(atoms.size + 1, sparse.get_index_dtype(maxval=indices.size))
    np.cumsum(inside.sum(axis=1), out=starts[1:])
    adjacency = sparse.csr_array((np.ones(indices.size, bool), indices, starts), (atoms.size, atoms.size))
    adjacency.sum_duplicates()  # sorts, and merges the two ways round a short ring
    return adjacency
