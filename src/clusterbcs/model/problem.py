"""The caller's arguments, checked and normalised once, so that no method needs units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .basis import resolve_basis, times_basis
from .checks import MAX_COEFFICIENTS, Array, numeric
from .operators import RealRows, checked_operator, is_operator, multiply
from .rows import independent_rows
from .sensing import Sensing, as_sensing
from .structure import Chain, Structure
from .whitening import KnownNoise, known_noise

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
    rows : array of int, optional
        The caller's row that each one stands for. None if they were mixed.
    ones : array of shape (K, 1), optional
        What a column of ones among the caller's measurements became, if not ones.
    importance : float
        Its errors' weight among the tasks'.
    noise_link : float
        In the caller's units, its noise variance is at least this times the next task's.
    """

    sensing: Sensing
    y: Array
    noise_variance: float | None
    y_scale: float
    n_dependent: float = 0.0
    rows: Array | None = None
    ones: Array | None = None
    importance: float = 1.0
    noise_link: float = 0.0

    @property
    def constant(self) -> Array:
        """Shape (K, 1): what an offset in the caller's measurements lies along."""
        return np.ones((len(self.y), 1)) if self.ones is None else self.ones

    def scaled(self, scale: float) -> "Task":
        """The same, with `y` divided by this."""
        noise = (
            None
            if self.noise_variance is None
            else max(self.noise_variance / scale / scale, self.noise_floor)
        )
        return replace(
            self, y=np.ascontiguousarray(self.y / scale), noise_variance=noise, y_scale=self.y_scale * scale
        )

    def resized(self, y: Array, like: Array | None = None) -> "Task":
        """With these measurements, in its own units, and the scale that gives `like` the usual `power`."""
        like = y if like is None else like
        peak = float(abs(like).max())  # divided out first, so that squares cannot overflow
        scale = peak * float(np.linalg.norm(like / peak)) / math.sqrt(self.power * y.size) if peak else 1.0
        return replace(self, y=y).scaled(scale)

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
    noises: list[KnownNoise]
    operators: list[Any]  # each task's checked A


def prepare(a: Any, basis: Any, structure: Structure | None, noise_variance: Any = None) -> Design:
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
    operators = [checked[id(entry)] for entry in entries]
    noises = known_noise(
        noise_variance, sensings, [isinstance(each, RealRows) for each in operators], is_list
    )
    return Design(sensings if is_list else sensings[0], basis, structure or Chain(), noises, operators)


def pose(design: Design, y: Any) -> tuple[Problem, bool]:
    """The normalised problem, all-zero tasks included, and whether the caller expects a flat `coef`."""
    prepared, _, structure, noises, operators = design
    if isinstance(prepared, Sensing):
        sensings, measured = [prepared], [_measurements(y, prepared, operators[0], "")]
    elif not isinstance(y, list | tuple) or len(y) != len(prepared):
        given = f"a list of {len(y)}" if isinstance(y, list | tuple) else f"of type {type(y).__name__}"
        raise ValueError(f"A is a list of {len(prepared)} tasks, but y is {given}; give a list of as many")
    else:
        sensings = prepared
        measured = [_measurements(y[t], sensings[t], operators[t], f"[{t}]") for t in range(len(sensings))]
    is_flat = isinstance(prepared, Sensing) and measured[0].ndim == 1
    measured = [block.reshape(len(block), -1) for block in measured]

    n_atoms, n_columns = sensings[0].shape[1], sum(block.shape[1] for block in measured)
    if n_atoms * n_columns > MAX_COEFFICIENTS:
        raise ValueError(
            f"{n_atoms:,} atoms times {n_columns:,} columns of y is past the limit of "
            f"{MAX_COEFFICIENTS:,} coefficients; solve it in parts"
        )
    is_complex = any(noise.sensing.is_complex for noise in noises) or any(map(np.iscomplexobj, measured))
    tasks = [_task(*parts, is_complex) for parts in zip(noises, measured, strict=True)]
    return Problem(tuple(tasks), structure, structure.neighbours(n_atoms)), is_flat


def _measurements(y: Any, sensing: Sensing, operator: Any, index: str) -> Array:
    block = numeric(y.toarray() if sparse.issparse(y) else y, f"y{index}")
    n_rows = sensing.shape[0] // (2 if isinstance(operator, RealRows) else 1)
    if block.ndim in (1, 2) and len(block) == n_rows:
        return operator.measured(block) if isinstance(operator, RealRows) else block
    if block.ndim == 2 and block.shape[1] == n_rows:
        mend = f"transpose y{index}"
    elif block.size == n_rows:
        mend = f"flatten y{index}"
    elif block.ndim and len(block) == sensing.shape[1]:
        mend = f"A{index} may be transposed"
    else:
        mend = f"y{index} must have shape ({n_rows},) or ({n_rows}, snapshots)"
    raise ValueError(
        f"A{index} has shape {n_rows, sensing.shape[1]} but y{index} has shape {block.shape}; {mend}"
    )


def _task(noise: KnownNoise, y: Array, is_complex: bool) -> Task:
    ones = None
    if noise.whitener is not None:
        y, ones = multiply(noise.whitener, y), multiply(noise.whitener, np.ones((len(y), 1)))
    sensing, y, n_dependent, rows = independent_rows(noise.sensing, y)
    ones = None if ones is None or rows is None else ones[rows]
    task = Task(sensing, y, noise.variance, 1.0, n_dependent, rows, ones)
    return task.resized(y.astype(complex if is_complex else float, copy=False))
