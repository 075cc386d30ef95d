"""Every kind of `A` behind one interface, with its columns scaled to unit length."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from .checks import Array, check_matrix_fits
from .krylov import lanczos_quadrature
from .operators import AlongAxis, PartialFourier, Product, is_operator, multiply
from .probes import estimated_column_norms, unit_probes

Made = TypeVar("Made")

_ROUNDING = 1e-13  # a column this much shorter than the longest is a zero column
_FEW_PRODUCTS = 256  # an operator that so many products turn into a matrix is used as one
LARGEST_BUILT = 2**24  # entries of a dense matrix that is worth building from an operator
_LANCZOS_ENTRIES = 1024  # a probe's length times their number: the spectrum's error falls as the root of this


class Block(NamedTuple):
    """Lines that do not mix and share one matrix: ``y[rows[n]] = matrix @ x[atoms[n]]`` for each n."""

    matrix: Array  # (k, m), real or complex whatever y is
    atoms: Array  # (lines, m)
    rows: Array  # (lines, k)


class Sensing:
    """The caller's `A` with its columns divided by `column_norms`.

    A product with single-precision columns is in single precision, which halves the memory to read. Its
    rounding errors of 1e-7 are far below the noise floor.

    Attributes
    ----------
    shape : (K, M)
    is_complex : bool
    column_norms : array of shape (M,)
        A zero column stays zero, and has the typical norm here.
    unseen : array of int
        The zero columns.
    """

    given: Any  # the caller's own, which products do not need to copy
    is_dense = False  # whether that is an array

    def __init__(self, shape: tuple[int, int], is_complex: bool, norms: Array) -> None:
        if not np.isfinite(norms).all() or not norms.any():
            raise ValueError("A is all zero, or its entries are too small or large to square; rescale it")
        seen = norms > _ROUNDING * norms.max()
        self.shape = shape
        self.is_complex = is_complex
        self.unseen = np.flatnonzero(~seen)
        self.column_norms = np.where(seen, norms, np.median(norms[seen])) if self.unseen.size else norms
        self._derived: dict[Hashable, Any] = {}
        self._gain = np.where(seen, 1 / self.column_norms, 0)[:, None]

    def once(self, make: Callable[..., Made], *arguments: Hashable) -> Made:
        """``make(self, *arguments)``, such as a decomposition, worked out once and kept for a whole batch."""
        if (key := (make, *arguments)) not in self._derived:
            self._derived[key] = make(self, *arguments)
        made: Made = self._derived[key]
        return made

    def forward(self, x: Array) -> Array:
        """A @ x, for x of shape (M, S)."""
        raise NotImplementedError

    def adjoint(self, y: Array) -> Array:
        """A^H @ y, for y of shape (K, S)."""
        raise NotImplementedError

    def gram(self, y: Array) -> Array:
        """A A^H @ y."""
        return self.forward(self.adjoint(y))

    def with_rows(self, kept: Array) -> "Sensing":
        """The same, from these rows of the caller's `A` alone."""
        return self.once(_with_rows, kept.astype(np.intp).tobytes())

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Nodes that stand for the eigenvalues of A A^H, and how many each stands for."""
        n_rows, rng = self.shape[0], np.random.default_rng(0)  # fixed, because this belongs to A alone
        probes = unit_probes(rng, (n_rows, max(_LANCZOS_ENTRIES // n_rows, 1)), self.is_complex)
        values, shares = lanczos_quadrature(self.gram, probes)
        return values, n_rows * shares

    @cached_property
    def matrix(self) -> Array:
        """The dense (K, M) matrix. Refused at once where it would be too large."""
        check_matrix_fits(*self.shape, self.is_complex)
        n_rows, n_atoms = self.shape
        if n_rows < n_atoms:
            return self.adjoint(np.eye(n_rows)).conj().T
        return self.forward(np.eye(n_atoms))

    @property
    def line_shape(self) -> tuple[int, int]:
        """The shape of the largest block, without building it."""
        return self.shape

    @cached_property
    def blocks(self) -> list[Block]:
        """The operator as small dense matrices. Where lines mix it is one block of one line."""
        return [Block(self.matrix, np.arange(self.shape[1])[None], np.arange(self.shape[0])[None])]


def _with_rows(sensing: Sensing, indices: bytes) -> Sensing:
    kept = np.frombuffer(indices, np.intp)
    if not is_operator(sensing.given):
        return MatrixSensing(sensing.given[kept])
    return as_sensing(Product(sparse.eye_array(sensing.shape[0], format="csr")[kept], sensing.given))


def is_single(x: Array) -> bool:
    """Whether `x` is in single precision."""
    return x.dtype.char in "fF"


def single(x: Array) -> Array:
    """`x` in single precision."""
    return x.astype(np.complex64 if x.dtype.kind == "c" else np.float32, copy=False)


def _column_norms(matrix: Array) -> Array:
    parts = (matrix.real, matrix.imag) if np.iscomplexobj(matrix) else (matrix,)
    return np.asarray(np.sqrt(sum(np.einsum("km,km->m", part, part) for part in parts)))


def _lines(flat: Array, shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """A flat array of that shape as (lines, entries), the lines running along `axes`."""
    moved = np.moveaxis(flat.reshape(shape), axes, range(-len(axes), 0))
    return np.ascontiguousarray(moved).reshape(-1, math.prod(shape[axis] for axis in axes))


class MatrixSensing(Sensing):
    """A dense or sparse matrix."""

    def __init__(self, given: Any) -> None:
        self.is_dense = not sparse.issparse(given)
        norms = _column_norms(given) if self.is_dense else np.sqrt((abs(given) ** 2).sum(axis=0))
        super().__init__(given.shape, np.iscomplexobj(given), norms)
        self.given = np.ascontiguousarray(given) if self.is_dense and not given.flags.forc else given

    @cached_property
    def _single(self) -> Any:
        dtype = np.complex64 if self.is_complex else np.float32
        if not self.is_dense:
            return sparse.csr_array(self.given * self._gain.T, dtype=dtype)
        return np.multiply(self.given, self._gain.T, np.empty_like(self.given, dtype), casting="same_kind")

    def forward(self, x: Array) -> Array:
        return multiply(self._single, x) if is_single(x) else multiply(self.given, x * self._gain)

    def adjoint(self, y: Array) -> Array:
        if is_single(y):
            return multiply(self._single, y, is_adjoint=True)
        return np.asarray(multiply(self.given, y, is_adjoint=True) * self._gain)

    @cached_property
    def matrix(self) -> Array:
        if not self.is_dense:
            check_matrix_fits(*self.shape, self.is_complex)
        return np.asarray((self.given if self.is_dense else self.given.toarray()) * self._gain.T)


class OperatorSensing(Sensing):
    """Anything with `matvec` and `rmatvec`."""

    def __init__(self, operator: Any, norms: Array) -> None:
        super().__init__(tuple(operator.shape), np.dtype(operator.dtype).kind == "c", norms)
        self.given = operator

    @cached_property
    def _single_gain(self) -> Array:
        return single(self._gain)

    def forward(self, x: Array) -> Array:
        if is_single(x):
            return single(multiply(self.given, x * self._single_gain))
        y = multiply(self.given, x * self._gain)
        return y.astype(np.result_type(y, float), copy=False)  # an operator may work in single precision

    def adjoint(self, y: Array) -> Array:
        x = multiply(self.given, y, is_adjoint=True)
        return np.asarray(single(x) * self._single_gain if is_single(y) else x * self._gain)


class LineSensing(OperatorSensing):
    """`AlongAxis`."""

    def __init__(self, operator: AlongAxis) -> None:
        trailing = (1,) * (len(operator.array_shape) - operator.axis - 1)
        norms = _column_norms(operator.matrix).reshape(-1, *trailing)
        super().__init__(operator, np.broadcast_to(norms, operator.array_shape).ravel())

    @property
    def line_shape(self) -> tuple[int, int]:
        return tuple(self.given.matrix.shape)

    @cached_property
    def blocks(self) -> list[Block]:
        shape, axis, matrix = self.given.array_shape, self.given.axis, self.given.matrix
        atoms = _lines(np.arange(self.shape[1]), shape, (axis,))
        rows = _lines(np.arange(self.shape[0]), (*shape[:axis], len(matrix), *shape[axis + 1 :]), (axis,))
        return [Block(matrix / self.column_norms[atoms[0]], atoms, rows)]


class FourierSensing(OperatorSensing):
    """`PartialFourier`. `kept_share` holds each line's K/M, in a shape that broadcasts against the mask."""

    def __init__(self, operator: PartialFourier) -> None:
        self.kept_share = operator.mask.mean(axis=operator.axes, keepdims=True)
        super().__init__(operator, np.broadcast_to(np.sqrt(self.kept_share), operator.mask.shape).ravel())
        # A line's columns are all of one length, so their scaling can move to the shorter side.
        self._row_gain = 1 / np.sqrt(self.kept_share.ravel()[self.line_of_row, None])
        self._single_row_gain = single(self._row_gain)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        shares, counts = np.unique(self.kept_share[self.kept_share > 0], return_counts=True)
        return 1 / shares, counts * shares * (self.shape[1] // self.kept_share.size)

    def _gain_for(self, x: Array) -> Array:
        return self._single_row_gain if is_single(x) else self._row_gain

    def forward(self, x: Array) -> Array:
        return np.asarray(self.given.forward_columns(x) * self._gain_for(x))

    def adjoint(self, y: Array) -> Array:
        return np.asarray(self.given.adjoint_columns(y * self._gain_for(y)))

    @cached_property
    def line_of_atom(self) -> Array:
        """Shape (M,): an index into the flat `kept_share`."""
        lines = np.arange(self.kept_share.size, dtype=np.int32).reshape(self.kept_share.shape)
        return np.broadcast_to(lines, self.given.mask.shape).flatten()

    @cached_property
    def line_of_row(self) -> Array:
        """Shape (K,)."""
        return np.asarray(self.line_of_atom[self.given.mask.ravel()])

    @property
    def line_shape(self) -> tuple[int, int]:
        length = self.shape[1] // self.kept_share.size
        return round(self.kept_share.max() * length), length

    @cached_property
    def blocks(self) -> list[Block]:
        check_matrix_fits(*self.line_shape, True)
        mask, axes = self.given.mask, self.given.axes
        atoms = _lines(np.arange(mask.size), mask.shape, axes)
        rows = _lines(np.cumsum(mask) - 1, mask.shape, axes)
        patterns, pattern_of_line = np.unique(_lines(mask, mask.shape, axes), axis=0, return_inverse=True)
        check_matrix_fits(int(patterns.sum()), atoms.shape[1], True)
        sides = [mask.shape[axis] for axis in axes]
        blocks = []
        for index, pattern in enumerate(patterns):
            if kept := int(pattern.sum()):
                frequencies = np.unravel_index(np.flatnonzero(pattern), sides)
                factors = [_dft_rows(f, side) for f, side in zip(frequencies, sides, strict=True)]
                matrix = reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)
                lines = pattern_of_line.ravel() == index
                kept_rows = np.ascontiguousarray(rows[lines][:, pattern])
                blocks.append(Block(matrix / math.sqrt(kept), atoms[lines], kept_rows))
        return blocks


def _dft_rows(frequencies: Array, length: int) -> Array:
    return np.asarray(np.exp(-2j * np.pi / length * (np.outer(frequencies, np.arange(length)) % length)))


def as_sensing(a: Any) -> Sensing:
    """Wrap one task's checked `A`."""
    if isinstance(a, PartialFourier):
        return FourierSensing(a)
    if isinstance(a, AlongAxis):
        return LineSensing(a)
    if not is_operator(a):
        return MatrixSensing(a)
    if min(a.shape) <= _FEW_PRODUCTS and math.prod(a.shape) <= LARGEST_BUILT:
        return MatrixSensing(OperatorSensing(a, np.ones(a.shape[1])).matrix)
    is_complex = np.dtype(a.dtype).kind == "c"
    return OperatorSensing(
        a, estimated_column_norms(partial(multiply, a, is_adjoint=True), a.shape, is_complex)
    )
