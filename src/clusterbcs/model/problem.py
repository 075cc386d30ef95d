"""The caller's arguments, checked and normalised once, so that no method sees units."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .basis import resolve_basis, times_basis
from .checks import MAX_COEFFICIENTS, Array, numeric
from .operators import checked_operator, is_operator
from .rows import independent_rows
from .sensing import Sensing, as_sensing
from .structure import Chain, Structure

_NOISE_FLOOR = 1e-10  # of the measurements' power: what a float64 factorisation can resolve


@dataclass(frozen=True, eq=False)
class Task:
    """One sensing operator with unit columns, and its measurements.

    Attributes
    ----------
    sensing : Sensing
    y : array of shape (K, S)
        Scaled to a mean squared column norm of M, so the coefficients have a mean power near 1.
    noise_variance : float or None
        In the units of `y`; None if it is to be learned.
    y_scale : float
        The caller's measurements are ``y_scale * y``.
    n_dependent : float
        The rows, in a large operator, that only combine others and their noise.
    """

    sensing: Sensing
    y: Array
    noise_variance: float | None
    y_scale: float
    n_dependent: float = 0.0

    @property
    def n_rows(self) -> float:
        """The measurements that are independent."""
        return len(self.y) - self.n_dependent

    @property
    def power(self) -> float:
        """The mean of ``|y|^2``."""
        return self.sensing.shape[1] / self.sensing.shape[0]

    @property
    def noise_floor(self) -> float:
        """The smallest noise variance that a method should use."""
        return _NOISE_FLOOR * self.power

    @property
    def coef_scale(self) -> Array:
        """Shape (M,): the caller's coefficients are these times ours."""
        return np.asarray(self.y_scale / self.sensing.column_norms)


@dataclass(frozen=True, eq=False)
class Problem:
    """What a method is given.

    Attributes
    ----------
    tasks : tuple of Task
        They share a support. None is all zero, and every `y` is complex if any input is.
    structure : Chain, Grid, Graph or Independent
    adjacency : sparse array of shape (M, M)
        Boolean and symmetric, with sorted indices. Read it, never write to it.
    """

    tasks: tuple[Task, ...]
    structure: Structure
    adjacency: sparse.csr_array

    @property
    def n_atoms(self) -> int:
        """M."""
        return int(self.adjacency.shape[0])

    @property
    def is_complex(self) -> bool:
        """Whether the model is circular complex."""
        return bool(np.iscomplexobj(self.tasks[0].y))

    @property
    def half(self) -> float:
        """The factor in a Gaussian's exponent: 1/2 for real data and 1 for complex."""
        return 1.0 if self.is_complex else 0.5

    @cached_property
    def columns(self) -> list[slice]:
        """Each task's columns of the coefficients."""
        ends = accumulate((task.y.shape[1] for task in self.tasks), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def per_column(self, per_task: list[Array]) -> Array:
        """One (M,) array a task, spread into shape (M, columns)."""
        return np.repeat(np.stack(per_task, axis=1), [task.y.shape[1] for task in self.tasks], axis=1)


def is_task_list(a: Any) -> bool:
    """Whether `a` is a list of matrices or operators, and not one matrix as nested lists."""
    if not isinstance(a, list | tuple) or not a:
        return False
    first = a[0]
    if isinstance(first, list | tuple):
        return bool(first) and np.iterable(first[0])
    return is_operator(first) or np.ndim(first) >= 2


class Design(NamedTuple):
    """All but the measurements, checked and wrapped, for one solve or a batch."""

    sensing: Sensing | list[Sensing]
    basis: Any
    structure: Structure


def prepare(a: Any, basis: Any, structure: Structure | None) -> Design:
    """A matrix that several tasks share is wrapped once."""
    if structure is not None and not isinstance(structure, Structure):
        raise TypeError(
            f"structure must be Chain(), Grid(shape), Graph(...) or Independent(), not {structure!r}"
        )
    is_list = is_task_list(a)
    entries, checked = a if is_list else [a], {}
    for index, entry in enumerate(entries):
        if id(entry) not in checked:
            checked[id(entry)] = checked_operator(entry, f"A[{index}]" if is_list else "A")
    shapes = [checked[id(entry)].shape for entry in entries]
    if len({shape[1] for shape in shapes}) > 1:
        listed = ", ".join(map(str, shapes))
        raise ValueError(f"every task's A must have the same number of columns, but the shapes are {listed}")
    if basis is not None:
        basis, structure = resolve_basis(basis, shapes[0][1], structure)
    wrapped = {
        key: as_sensing(entry if basis is None else times_basis(entry, basis))
        for key, entry in checked.items()
    }
    sensings = [wrapped[id(entry)] for entry in entries]
    return Design(sensings if is_list else sensings[0], basis, structure or Chain())


def pose(design: Design, y: Any, noise_variance: Any) -> tuple[Problem, bool]:
    """The normalised problem, all-zero tasks included, and whether the caller expects a flat `coef`."""
    prepared, _, structure = design
    if isinstance(prepared, Sensing):
        sensings, measured = [prepared], [_measurements(y, prepared, "")]
    elif not isinstance(y, list | tuple) or len(y) != len(prepared):
        given = f"a list of {len(y)}" if isinstance(y, list | tuple) else f"of type {type(y).__name__}"
        raise ValueError(f"A is a list of {len(prepared)} tasks, but y is {given}; give a list of as many")
    else:
        sensings = prepared
        measured = [_measurements(y[index], sensing, f"[{index}]") for index, sensing in enumerate(sensings)]
    is_flat = isinstance(prepared, Sensing) and measured[0].ndim == 1
    measured = [block.reshape(len(block), -1) for block in measured]

    n_atoms, n_columns = sensings[0].shape[1], sum(block.shape[1] for block in measured)
    if n_atoms * n_columns > MAX_COEFFICIENTS:
        raise ValueError(
            f"{n_atoms:,} atoms times {n_columns:,} columns of y is past the limit of "
            f"{MAX_COEFFICIENTS:,} coefficients; solve it in parts"
        )
    is_complex = any(sensing.is_complex for sensing in sensings) or any(map(np.iscomplexobj, measured))
    noises = noise_variances(noise_variance, len(sensings))
    tasks = [_task(*parts, is_complex) for parts in zip(sensings, measured, noises, strict=True)]
    return Problem(tuple(tasks), structure, structure.neighbours(n_atoms)), is_flat


def _measurements(y: Any, sensing: Sensing, index: str) -> Array:
    block = numeric(y.toarray() if sparse.issparse(y) else y, f"y{index}")
    n_rows = sensing.shape[0]
    if block.ndim in (1, 2) and len(block) == n_rows:
        return block
    if block.ndim == 2 and block.shape[1] == n_rows:
        mend = f"transpose y{index}"
    elif block.size == n_rows:
        mend = f"flatten y{index}"
    elif block.ndim and len(block) == sensing.shape[1]:
        mend = f"A{index} may be transposed"
    else:
        mend = f"y{index} must have shape ({n_rows},) or ({n_rows}, snapshots)"
    raise ValueError(f"A{index} has shape {sensing.shape} but y{index} has shape {block.shape}; {mend}")


def noise_variances(given: Any, n_tasks: int) -> list[float | None]:
    """The checked argument, with one entry for each task."""
    if given is None:
        return [None] * n_tasks
    values = numeric(given, "noise_variance").ravel()
    if np.iscomplexobj(values) or (values < 0).any():
        raise ValueError(f"noise_variance must be real and not negative, not {given}; omit it to learn it")
    if values.size not in (1, n_tasks):
        raise ValueError(
            f"noise_variance has {values.size} values; give one, or one for each of {n_tasks} tasks"
        )
    return list(np.broadcast_to(values, n_tasks).tolist())


def _task(sensing: Sensing, y: Array, noise: float | None, is_complex: bool) -> Task:
    sensing, y, n_dependent = independent_rows(sensing, y)
    n_rows, n_atoms = sensing.shape
    peak = float(abs(y).max())  # divided out first, so that squares cannot overflow
    scale = peak * float(np.linalg.norm(y / peak)) / math.sqrt(n_atoms * y.shape[1]) if peak else 1.0
    if noise is not None:
        noise = max(noise / scale / scale, _NOISE_FLOOR * n_atoms / n_rows)
    y = np.ascontiguousarray(y / scale, complex if is_complex else float)
    return Task(sensing, y, noise, scale, n_dependent)
