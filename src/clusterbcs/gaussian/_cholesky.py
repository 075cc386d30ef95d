"""The compiled Cholesky step. It calls SciPy's BLAS and LAPACK directly, so that it needs no GIL."""

import math
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ..model.checks import Array
from ..runtime.compiled import kernel

LOWER = LEFT = np.uint8(ord("L"))
PLAIN = NON_UNIT = np.uint8(ord("N"))
ADJOINT = np.uint8(ord("C"))


def _fortran(library: str, real_name: str, complex_name: str) -> Any:
    """A routine for kernels, given its arguments as one tuple. The first array's type picks the variant."""
    for name in (real_name, complex_name):
        # Linked by name and not by address, which would keep the caller out of Numba's cache.
        binding.add_symbol(f"clusterbcs_{name}", get_cython_function_address(f"scipy.linalg.{library}", name))

    def routine(typing_context: Any, arguments: Any) -> Any:
        dtype = next(kind.dtype for kind in arguments if isinstance(kind, types.Array))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            pointers = []
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True):
                if isinstance(kind, types.Array):
                    pointer = context.make_array(kind)(context, builder, value).data
                else:
                    number = types.int32 if isinstance(kind, types.Integer) else dtype
                    passed = context.cast(builder, value, kind, kind if kind == types.uint8 else number)
                    pointer = cgutils.alloca_once_value(builder, passed)
                pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
            name = complex_name if isinstance(dtype, types.Complex) else real_name
            prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            function = cgutils.get_or_insert_function(builder.module, prototype, f"clusterbcs_{name}")
            builder.call(function, pointers)

        return types.void(arguments), generate

    return intrinsic(routine)


_herk = _fortran("cython_blas", "dsyrk", "zherk")
_gemm = _fortran("cython_blas", "dgemm", "zgemm")
_trmm = _fortran("cython_blas", "dtrmm", "ztrmm")
_potrf = _fortran("cython_lapack", "dpotrf", "zpotrf")
_trtri = _fortran("cython_lapack", "dtrtri", "ztrtri")


@kernel
def _energy(values: Array) -> float:
    total = 0.0
    for index in range(values.size):
        total += values[index].real ** 2 + values[index].imag ** 2
    return total


@kernel
def solve_lines(
    columns: Array,
    atoms: Array,
    residuals: Array,
    variances: Array,
    noise: float,
    correlation: Array,
    precision: Array,
    diagonals: Array,
) -> tuple[float, float, float]:
    """Fill in q and S for each line's atoms, and its diag C^-1; return the sums of Fit's three scalars.

    `columns` is the matrix transposed, (m, k), and `residuals` is (lines, snapshots, k), which is
    whitened in place. Fortran sees each of these arrays transposed.
    """
    m, k = columns.shape
    s = residuals.shape[1]
    work = np.empty((m, k), columns.dtype)
    factor = np.empty((k, k), columns.dtype)
    q = np.empty((s, m), columns.dtype)
    status = np.empty(1, np.int32)
    log_det = quadratic = trace = 0.0
    for line in range(len(atoms)):
        used, total = 0, 0.0
        for i in range(m):
            variance = variances[atoms[line, i]]
            if variance != 0:
                root = math.sqrt(variance)
                for j in range(k):
                    work[used, j] = root * columns[i, j]
                used += 1
                total += variance
        _herk((LOWER, PLAIN, k, used, 1.0, work, k, 0.0, factor, k))
        for j in range(k):
            factor[j, j] += max(noise, 1e-14 * total)  # above the rounding error of the product
        _potrf((LOWER, k, factor, k, status))
        if status[0] != 0:
            return math.nan, math.nan, math.nan
        for j in range(k):
            log_det += 2 * math.log(factor[j, j].real)
        _trtri((LOWER, NON_UNIT, k, factor, k, status))
        for j in range(k):
            diagonals[line, j] = _energy(factor[j, j:])
            trace += diagonals[line, j]

        for i in range(m):
            for j in range(k):
                work[i, j] = columns[i, j]
        _trmm((LEFT, LOWER, PLAIN, NON_UNIT, k, m, 1.0, factor, k, work, k))
        r = residuals[line]
        _trmm((LEFT, LOWER, PLAIN, NON_UNIT, k, s, 1.0, factor, k, r, k))
        _gemm((ADJOINT, PLAIN, m, s, k, 1.0, work, k, r, k, 0.0, q, m))
        for i in range(m):
            precision[atoms[line, i]] = _energy(work[i])
            for column in range(s):
                correlation[atoms[line, i], column] = q[column, i]
        for column in range(s):
            quadratic += _energy(r[column])
        _trmm((LEFT, LOWER, ADJOINT, NON_UNIT, k, s, 1.0, factor, k, r, k))
    return log_det, quadratic, trace
