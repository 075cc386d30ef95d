"""Linear operators of our own, and products with any kind."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike
from scipy import fft, sparse
from scipy.sparse.linalg import LinearOperator

from ..runtime.threads import thread_count
from .checks import MAX_COEFFICIENTS, Array, array_shape, numeric
from .probes import check_adjoint, real_or_complex

_THREADED_FFT = 2**16  # entries; below this, waking a thread costs more than it saves


class ColumnOperator(LinearOperator):  # type: ignore[misc]
    """An operator that takes all columns at once, real or complex. SciPy may also pass stacks of them."""

    def forward_columns(self, x: Array) -> Array:
        """A @ x, for x of shape (M, columns)."""
        raise NotImplementedError

    def adjoint_columns(self, y: Array) -> Array:
        """A^H @ y, for y of shape (K, columns)."""
        raise NotImplementedError

    def _matmat(self, x: Array) -> Array:
        return _unstacked(self.forward_columns, x)

    def _rmatmat(self, y: Array) -> Array:
        return _unstacked(self.adjoint_columns, y)

    def _rmatvec(self, y: Array) -> Array:
        return self._rmatmat(y if y.shape == (self.shape[0], 1) else y[..., None])[..., 0]


def _unstacked(apply: Callable[[Array], Array], stack: Array) -> Array:
    columns = np.moveaxis(np.asarray(stack), -2, 0)
    return np.moveaxis(apply(columns.reshape(len(columns), -1)).reshape(-1, *columns.shape[1:]), 0, -2)


class PartialFourier(ColumnOperator):
    """Some of an array's Fourier samples: ``fftn(x.reshape(mask.shape), axes=axes, norm="ortho")[mask]``.

    Parameters
    ----------
    mask : array of bool
        True where the spectrum is measured, in the FFT's own order (zero frequency first).
    axes : sequence of int, optional
        The axes that are transformed; all by default.

    Examples
    --------
    >>> abs(PartialFourier([True, False, True, True]) @ np.ones(4))
    array([2., 0., 0.])
    """

    def __init__(self, mask: ArrayLike, axes: Sequence[int] | int | None = None) -> None:
        mask = np.asarray(mask)
        if mask.ndim == 0 or (mask.dtype != bool and not np.isin(mask, (0, 1)).all()):
            raise ValueError("mask must be an array of True and False in the image's shape, not of indices")
        if not mask.any():
            raise ValueError(f"mask of shape {mask.shape} selects no measurement")
        self.mask = mask.astype(bool, order="C")
        self.axes = tuple(sorted(normalize_axis_tuple(range(mask.ndim) if axes is None else axes, mask.ndim)))
        if not self.axes:
            raise ValueError("axes is empty; name at least one axis to transform")
        self._kept = np.flatnonzero(self.mask)
        super().__init__(np.dtype(complex), (self._kept.size, mask.size))

    def _transform(self, transform: Any, flat: Array, overwrite: bool) -> Array:
        workers = thread_count() if flat.size >= _THREADED_FFT else 1
        shaped = flat.reshape(*self.mask.shape, -1)
        done = transform(shaped, axes=self.axes, norm="ortho", workers=workers, overwrite_x=overwrite)
        return np.asarray(done).reshape(flat.shape)

    def forward_columns(self, x: Array) -> Array:
        return self._transform(fft.fftn, np.asarray(x), False).take(self._kept, axis=0)

    def adjoint_columns(self, y: Array) -> Array:
        spectrum = np.zeros((self.shape[1], y.shape[1]), np.result_type(y, np.complex64))
        spectrum[self._kept] = y
        return self._transform(fft.ifftn, spectrum, True)


class AlongAxis(ColumnOperator):
    """One small matrix applied to every line of an array; input and output are flat, in C order.

    Parameters
    ----------
    matrix : array of shape (k, m)
    shape : tuple of int
        The array's shape, with ``shape[axis] == m``. The output has k in that place.
    axis : int

    Examples
    --------
    >>> AlongAxis([[1, 1, 1]], shape=(2, 3), axis=1) @ np.arange(6)
    array([ 3., 12.])
    """

    def __init__(self, matrix: ArrayLike, shape: Sequence[int], axis: int) -> None:
        self.matrix = numeric(matrix, "matrix")
        self.array_shape = array_shape(shape)
        self.axis = normalize_axis_index(axis, len(self.array_shape))
        length = self.array_shape[self.axis]
        if self.matrix.ndim != 2 or self.matrix.shape[1] != length:
            raise ValueError(
                f"matrix has shape {self.matrix.shape}, but needs {length} columns to act along "
                f"axis {axis} of shape {self.array_shape}"
            )
        n_atoms = math.prod(self.array_shape)
        super().__init__(self.matrix.dtype, (n_atoms // length * len(self.matrix), n_atoms))

    def _apply(self, matrix: Array, flat: Array) -> Array:
        lines = np.asarray(flat).reshape(math.prod(self.array_shape[: self.axis]), matrix.shape[1], -1)
        return np.tensordot(lines, matrix, (1, 1)).swapaxes(1, 2).reshape(-1, flat.shape[1])

    def forward_columns(self, x: Array) -> Array:
        return self._apply(self.matrix, x)

    def adjoint_columns(self, y: Array) -> Array:
        return self._apply(self.matrix.conj().T, y)


class Product(ColumnOperator):
    """``outer @ inner``, for checked matrices or operators of which either may be real."""

    def __init__(self, outer: Any, inner: Any) -> None:
        self._outer, self._inner = outer, inner
        super().__init__(np.result_type(outer.dtype, inner.dtype, float), (outer.shape[0], inner.shape[1]))

    def forward_columns(self, x: Array) -> Array:
        return multiply(self._outer, multiply(self._inner, x))

    def adjoint_columns(self, y: Array) -> Array:
        return multiply(self._inner, multiply(self._outer, y, is_adjoint=True), is_adjoint=True)


class RealRows(ColumnOperator):
    """For real unknowns: the real parts of a complex operator's rows, then their imaginary parts."""

    def __init__(self, whole: Any, gain: float = 1.0) -> None:
        self._whole, self._gain = whole, gain
        super().__init__(np.dtype(float), (2 * whole.shape[0], whole.shape[1]))

    def measured(self, y: Array) -> Array:
        """The complex operator's measurements, as this one's."""
        return np.concatenate([self._gain * y.real, self._gain * y.imag])

    def forward_columns(self, x: Array) -> Array:
        return _by_parts(lambda whole, part: self.measured(multiply(whole, part)), self._whole, x)

    def adjoint_columns(self, y: Array) -> Array:
        def back(whole: Any, part: Array) -> Array:
            real, imaginary = np.split(self._gain * part, 2)
            return np.ascontiguousarray(multiply(whole, real + 1j * imaginary, is_adjoint=True).real)

        return _by_parts(back, self._whole, y)


class _OnRealInput(ColumnOperator):
    """A caller's operator that is linear only over the reals. It is never given a complex x."""

    def __init__(self, given: Any, is_complex: bool) -> None:
        self._given = given
        super().__init__(np.dtype(complex if is_complex else float), given.shape)

    def forward_columns(self, x: Array) -> Array:
        return _by_parts(partial(_each_column, dtype=self.dtype), self._given.matvec, x)

    def adjoint_columns(self, y: Array) -> Array:
        if self.dtype.kind == "c":
            return _each_column(self._given.rmatvec, y)
        return _by_parts(_each_column, self._given.rmatvec, y)


def is_operator(a: Any) -> bool:
    """Whether `a` offers products with vectors, as SciPy's and PyLops' operators do."""
    return hasattr(a, "matvec")


def checked_operator(a: Any, name: str) -> Any:
    """`a` as a finite array, a CSR array of its own, or an operator whose adjoint holds."""
    if not (is_operator(a) or sparse.issparse(a)):
        a = numeric(a, name)
    shape = tuple(getattr(a, "shape", ()))
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"{name} must be a matrix with a column for each atom, but has shape {shape}")
    if max(shape) > MAX_COEFFICIENTS:
        raise ValueError(f"{name} has shape {shape}; the limit is {MAX_COEFFICIENTS:,} on either side")
    if sparse.issparse(a):
        a = sparse.csr_array(a, copy=True)
        a.data = numeric(a.data, name)
    elif is_operator(a) and not isinstance(a, ColumnOperator):
        domain, measured = real_or_complex(a, name)
        check_adjoint(a, name, domain, measured)
        if measured is not domain:
            # With this gain, each part has the noise variance of the complex measurement.
            return RealRows(_OnRealInput(a, True), math.sqrt(2))
        if domain is float and np.dtype(a.dtype).kind == "c":
            return _OnRealInput(a, False)
    return a


def multiply(a: Any, x: Array, *, is_adjoint: bool = False) -> Array:
    """``a @ x`` or ``a^H @ x``, for a checked matrix or operator and columns of either type."""
    if not is_operator(a):
        if a.dtype.kind == "c":
            return _product(a.T, x.conj()).conj() if is_adjoint else _product(a, x)
        return _by_parts(_product, a.T if is_adjoint else a, x)
    if isinstance(a, ColumnOperator):
        return np.asarray(a.adjoint_columns(x) if is_adjoint else a.forward_columns(x))
    vector = a.rmatvec if is_adjoint else a.matvec
    if np.dtype(a.dtype).kind == "c":
        return _each_column(vector, x.astype(complex, copy=False))
    return _by_parts(_each_column, vector, x.astype(np.result_type(x, float), copy=False))


def _each_column(vector: Callable[[Array], Any], x: Array, dtype: Any = None) -> Array:
    """Each is a copy, since an operator may write over its input."""
    products = np.stack([np.ravel(vector(column.copy())) for column in x.T], axis=1)
    dtype = np.dtype(dtype or x.dtype)
    return (products if dtype.kind == "c" else products.real).astype(dtype, copy=False)


def _by_parts(apply: Callable[[Any, Array], Array], a: Any, x: Array) -> Array:
    """Apply a real map to real or complex columns, the imaginary parts as further columns."""
    if x.dtype.kind != "c":
        return apply(a, x)
    parts = np.ascontiguousarray(apply(a, np.ascontiguousarray(x).view(x.real.dtype)))
    return parts.view(np.result_type(parts, np.complex64))


def _product(matrix: Any, columns: Array) -> Array:
    # BLAS first copies a matrix into panels, which a few columns do not repay.
    if 1 < columns.shape[1] <= 3 and isinstance(matrix, np.ndarray):
        return np.stack([matrix @ column for column in columns.T.copy()], axis=1)
    return np.asarray(matrix @ columns)
