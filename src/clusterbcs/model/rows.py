"""Rows that tell nothing new: padding, copies, and combinations of other rows.

Where y repeats just as A does, its noise repeats too. Taken as independent, such rows would pass for proof
that there is no noise.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, get_lapack_funcs

from .checks import Array
from .krylov import conjugate_gradients, energy
from .sensing import LARGEST_BUILT, FourierSensing, MatrixSensing, Sensing

_NULL = 1e-10  # an eigenvalue of A A^H, or a power in y, relative to the mean: the noise floor
_SUSPECT = 1e-3  # the same, for an eigenvalue that Lanczos quadrature cannot tell from zero
_FEW_ROWS = 128  # up to which factorising A A^H is as quick as estimating its spectrum
_MOST_BUILT = 2**31  # multiplications in forming A A^H, which take under a second
_STEPS = 10  # of conjugate gradients, in which a residual that can vanish must fall tenfold


class Rows(NamedTuple):
    """Measurements that each count once."""

    sensing: Sensing
    y: Array
    n_dependent: float  # those that were too costly to remove
    kept: Array | None  # which of the given ones they are, unless they were mixed


def independent_rows(sensing: Sensing, y: Array) -> Rows:
    """The same measurements, without those that tell nothing new."""
    kept = np.arange(len(y))
    if isinstance(sensing, FourierSensing) or not y.any():
        return Rows(sensing, y, 0.0, kept)
    if not y[:, 0].all() or len(np.unique(y[:, 0])) < len(y):
        originals, is_zero = sensing.once(_originals)
        is_padding = is_zero.any() and not y[is_zero].any()
        is_copied = np.array_equal(y[originals][~is_zero], y[~is_zero])
        is_dropped = (is_zero & is_padding) | (~is_zero & is_copied & (originals != np.arange(len(y))))
        if is_dropped.any():
            kept = kept[~is_dropped]
            sensing, y = sensing.with_rows(kept), y[kept]

    n_rows, n_atoms = sensing.shape
    # The rows beyond a tall matrix's columns are dependent too, but if y fits those there is no noise.
    if n_rows >= 2 * n_atoms or (n_null := sensing.once(_nullity)) < max(n_rows - n_atoms, 0) + 0.5:
        return Rows(sensing, y, 0.0, kept)
    y_unit = y / abs(y).max()
    if not _can_build(sensing):
        return Rows(sensing, y, n_null if _is_in_range(sensing, y_unit) else 0.0, kept)
    basis, reduced = sensing.once(_range)
    if energy(y_unit - basis @ (basis.conj().T @ y_unit)) > _NULL * energy(y_unit) or reduced is None:
        return Rows(sensing, y, 0.0, kept)
    return Rows(reduced, basis.conj().T @ y, 0.0, None)


def _can_build(sensing: Sensing) -> bool:
    n_rows, n_atoms = sensing.shape
    return n_rows**2 * n_atoms <= _MOST_BUILT and (sensing.is_dense or n_rows * n_atoms <= LARGEST_BUILT)


def _originals(sensing: Sensing) -> tuple[Array, Array]:
    """For each row, the first that equals it; and whether it is zero."""
    probes = np.random.default_rng(0).standard_normal((sensing.shape[1], 2))
    # Rounded, as equal rows may be summed in other orders.
    sums = sensing.forward(probes).astype(np.complex64)
    _, first, inverse = np.unique(sums, axis=0, return_index=True, return_inverse=True)
    return first[inverse.ravel()], np.asarray(~sums.any(axis=1))


def _nullity(sensing: Sensing) -> float:
    """The number of rows beyond the rank; an estimate, unless the rows are few."""
    if sensing.shape[0] > _FEW_ROWS or not _can_build(sensing):
        values, counts = sensing.spectrum
        return float(counts[values < _SUSPECT * np.average(values, weights=counts)].sum())
    gram = sensing.matrix @ sensing.matrix.conj().T
    rank = get_lapack_funcs("pstrf", (gram,))(gram, tol=_NULL * gram.diagonal().real.mean())[2]
    return float(len(gram) - rank)


def _range(sensing: Sensing) -> tuple[Array, Sensing | None]:
    """An orthonormal basis of the range, and A in that basis unless A has full rank."""
    values, vectors = eigh(sensing.matrix @ sensing.matrix.conj().T, driver="evd")
    basis = vectors[:, values > _NULL * values.mean()]
    if basis.shape[1] >= min(sensing.shape):
        return basis, None
    return basis, MatrixSensing(basis.conj().T @ sensing.matrix * sensing.column_norms)


def _is_in_range(sensing: Sensing, y: Array) -> bool:
    """Whether least squares fits y down to the noise floor, and does not stall on the way."""
    y = y.astype(np.result_type(y, 1j if sensing.is_complex else 1.0))
    gradient = np.ascontiguousarray(sensing.adjoint(y))
    x, left = np.zeros_like(gradient), energy(y)
    steps = conjugate_gradients(lambda x: sensing.adjoint(sensing.forward(x)), x, gradient)
    while left > _NULL * energy(y):
        list(islice(steps, _STEPS))
        left, before = energy(y - sensing.forward(x)), left
        if left > before / 10:
            return False
    return True
