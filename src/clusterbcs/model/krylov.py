"""Krylov methods for a Hermitian matrix that is known only by its products."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal, get_blas_funcs, qr

from .checks import Array

Product = Callable[[Array], Array]

_LANCZOS_STEPS = 24  # which resolve eigenvalues down to about a thousandth of the largest
_SETTLED = 1.005  # the growth in one step of the mean inverse eigenvalue, the last of the sums to settle


def inner(a: Array, b: Array) -> float:
    """The real part of the inner product over all entries."""
    return float(np.vdot(a, b).real)


def energy(a: Array) -> float:
    """The sum of all squared moduli."""
    return inner(a, a)


def mean_power(columns: Array) -> Array:
    """Each row's mean squared modulus, in double precision."""
    parts = np.ascontiguousarray(columns).view(columns.real.dtype)
    return np.asarray(np.einsum("mc,mc->m", parts, parts) / np.float64(columns.shape[1]))


def at_most_square(columns: Array) -> Array:
    """Columns with the same Y Y^H, and no more of them than there are rows."""
    if columns.shape[1] <= len(columns):
        return columns
    return np.ascontiguousarray(np.transpose(np.linalg.qr(columns.T, mode="r")))


def reduced_rows(matrix: Array) -> tuple[Array | None, Array]:
    """A tall matrix as an orthonormal basis times a square factor; any other as it is, with no basis."""
    return qr(matrix, mode="economic") if len(matrix) > matrix.shape[1] else (None, matrix)


class Stride(NamedTuple):
    """One step of conjugate gradients."""

    length: float  # times the direction that was last applied
    fall: float  # of the squared error, in the matrix's own norm
    direction: Array


def conjugate_gradients(
    apply: Product, solution: Array, residual: Array, preconditioner: Array | None = None
) -> Iterator[Stride]:
    """Improve `solution` and its `residual` in place, a step at a time, for as long as the caller asks.

    SciPy's `cg` cannot stop on what a step gained. All columns share their step lengths. The
    preconditioner is diagonal, and multiplies.
    """
    assert solution.flags.c_contiguous
    assert residual.flags.c_contiguous
    assert solution.dtype == residual.dtype
    direction, size, add = np.zeros_like(residual), 1.0, get_blas_funcs("axpy", (residual,))
    while True:
        scaled = residual if preconditioner is None else preconditioner * residual
        size, before = inner(scaled, residual), size
        direction *= size / before
        direction += scaled
        image = apply(direction)
        if not (size > 0 and (curvature := inner(direction, image)) > 0):
            return
        length = size / curvature
        add(direction.reshape(-1), solution.reshape(-1), a=length)
        add(image.reshape(-1), residual.reshape(-1), a=-length)
        yield Stride(length, length * size, direction)


def lanczos_quadrature(apply: Product, probes: Array) -> tuple[Array, Array]:
    """Nodes that stand for the eigenvalues, and the share of the probes' energy at each."""
    basis, previous, link = probes / np.linalg.norm(probes), 0 * probes, 0.0
    diagonal, mean_inverse = [], 0.0
    links: list[float] = []
    for _ in range(_LANCZOS_STEPS):
        image = apply(basis) - link * previous
        diagonal.append(inner(basis, image))
        image -= diagonal[-1] * basis
        link = float(np.linalg.norm(image))
        values, vectors = eigh_tridiagonal(diagonal, links, check_finite=False)
        values, shares = np.maximum(values, 1e-12 * diagonal[0]), vectors[0] ** 2
        before, mean_inverse = mean_inverse, np.sum(shares / values)
        if link < 1e-5 * diagonal[0] or mean_inverse < _SETTLED * before:
            break
        links.append(link)
        basis, previous = image / link, basis
    return values, shares
