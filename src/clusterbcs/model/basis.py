"""A basis or a redundant frame, in which the signal is sparse: ``y = A @ B @ w + noise``."""

import math
from typing import Any

import numpy as np
import pywt
from scipy import sparse

from .checks import check_matrix_fits
from .operators import AlongAxis, Product, checked_operator, is_operator, multiply
from .structure import Grid, Structure
from .wavelets import Wavelets


def resolve_basis(basis: Any, length: int, structure: Structure | None) -> tuple[Any, Structure | None]:
    """The checked basis for a signal of this length, and the structure of its coefficients."""
    if isinstance(basis, str | pywt.Wavelet):
        is_image = isinstance(structure, Grid) and math.prod(structure.shape) == length
        basis = Wavelets(structure.shape if isinstance(structure, Grid) and is_image else length, basis)
    basis = checked_operator(basis, "basis")
    if basis.shape[0] != length:
        mend = (
            "its columns must be the atoms, so pass its adjoint"
            if basis.shape[1] == length
            else "they must agree"
        )
        raise ValueError(f"A has {length} columns but basis has shape {basis.shape}; {mend}")
    if isinstance(basis, Wavelets):
        if structure is None and len(basis.coef_shape) > 1:
            structure = Grid(basis.coef_shape)
        elif isinstance(structure, Grid) and structure.shape == basis.array_shape:
            structure = Grid(
                basis.coef_shape, radius=structure.radius, wrap=structure.wrap, diagonal=structure.diagonal
            )
    return basis, structure


def times_basis(a: Any, basis: Any) -> Any:
    """``a @ basis``, in a form that keeps what the solvers can use of both."""
    if isinstance(a, AlongAxis) and isinstance(basis, AlongAxis):
        shape = list(basis.array_shape)
        shape[basis.axis] = len(basis.matrix)
        if (a.axis, a.array_shape) == (basis.axis, tuple(shape)):
            return AlongAxis(a.matrix @ basis.matrix, basis.array_shape, basis.axis)
    if isinstance(a, np.ndarray):
        check_matrix_fits(len(a), basis.shape[1], "c" in (a.dtype.kind, np.dtype(basis.dtype).kind))
        return multiply(basis, a.conj().T, is_adjoint=True).conj().T
    return a @ basis if sparse.issparse(a) and not is_operator(basis) else Product(a, basis)
