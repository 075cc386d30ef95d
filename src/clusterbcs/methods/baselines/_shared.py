"""What several baselines need: blocks of atoms, and the problem as a list of small dense systems."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.checks import Array, check_count
from ...model.krylov import reduced_rows
from ...model.problem import Task

Blocks = int | Sequence[int]
"""Consecutive atoms in blocks of one size (the last may be shorter), or of the listed sizes."""


def checked_blocks(blocks: Blocks) -> Blocks:
    """The option as a plain number or tuple."""
    for size in blocks if np.iterable(blocks) else [blocks]:
        check_count("each size in blocks", size)
    return tuple(map(int, blocks)) if np.iterable(blocks) else int(blocks)


def block_labels(blocks: Blocks, n_atoms: int) -> Array:
    """Each atom's block."""
    if isinstance(blocks, int):
        return np.arange(n_atoms) // blocks
    if sum(blocks) != n_atoms:
        raise ValueError(f"the sizes in blocks add up to {sum(blocks)}, but A has {n_atoms} columns")
    return np.repeat(np.arange(len(blocks)), blocks)


def row_energies(values: Array) -> Array:
    """``|values|^2`` summed over the last axis."""
    parts = np.ascontiguousarray(values).view(float)
    return np.asarray(np.einsum("...s,...s->...", parts, parts))


class Lines(NamedTuple):
    """Systems ``y[n] = matrix @ w[atoms[n]] + noise`` with no more rows than columns."""

    matrix: Array  # (k, m)
    atoms: Array  # (lines, m)
    y: Array  # (lines, k, S)


def reduced_lines(task: Task) -> tuple[list[Lines], float]:
    """A task as wide or square systems, and the energy of `y` outside them, which can only be noise."""
    reduced, outside = [], 0.0
    for matrix, atoms, rows in task.sensing.blocks:
        y, (basis, matrix) = task.y[rows], reduced_rows(matrix)
        if basis is not None:
            whole, y = y, basis.conj().T @ y
            outside += float(row_energies(whole - basis @ y).sum())
        reduced.append(Lines(matrix, atoms, y))
    return reduced, outside


def single_lines(reduced: list[Lines], n_atoms: int) -> tuple[list[tuple[Array, Array, Array]], Array]:
    """Each line as (matrix, atoms, y), and every atom's (line, column); line -1 where none measures it."""
    lines = [(matrix, *line) for matrix, atoms, y in reduced for line in zip(atoms, y, strict=True)]
    places = np.full((n_atoms, 2), -1)
    for index, (_, atoms, _) in enumerate(lines):
        places[atoms, 0], places[atoms, 1] = index, np.arange(len(atoms))
    return lines, places


def relative_change(new: Array, old: Array) -> float:
    """``|new - old| / |new|``, and zero where both are zero."""
    return float(np.linalg.norm(new - old)) / max(float(np.linalg.norm(new)), 1e-150)
