"""What random products reveal about an operator that gives nothing else."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaincinv, polygamma

from .checks import Array, numeric

_FIRST_PROBES = 8  # enough to tell whether the columns differ in length at all
_PROBES = 64  # which give each length to 9%, or 6% if it is complex
_RARE = 0.01  # the chance that any of many equal columns passes for an odd one, which is then not shrunk
_ALL_CHANCE = 0.9  # of the estimates' scatter; the lengths then differ by less than 64 probes could tell


def unit_probes(rng: np.random.Generator, shape: tuple[int, ...], is_complex: bool) -> Array:
    """Independent signs, or quarter turns if complex, in single precision."""
    values = np.array([1, -1, 1j, -1j], np.complex64) if is_complex else np.array([1, -1], np.float32)
    return values.take(rng.integers(len(values), size=shape, dtype=np.uint8))


def real_or_complex(operator: Any, name: str) -> tuple[type, type]:
    """The types of an operator's unknowns and of its measurements. A real FFT's differ."""
    if getattr(operator, "dtype", None) is None:
        raise TypeError(f"{name} has no dtype; set it, to say whether the operator is real or complex")
    rng, is_complex = np.random.default_rng(0), np.dtype(operator.dtype).kind == "c"
    is_turned = _products(operator, name, "matvec", _normal(rng, operator.shape[1], False)).imag.any()
    if not (is_complex or is_turned):
        return float, float
    with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
        back = _products(operator, name, "rmatvec", _normal(rng, operator.shape[0], True))
    if not back.imag.any():
        return float, complex if is_turned else float
    if not is_complex:
        raise TypeError(f"{name} has dtype {operator.dtype} but gives complex values; declare it complex")
    return complex, complex


def check_adjoint(operator: Any, name: str, domain: type = complex, measured: type = complex) -> None:
    """Refuse an operator whose `rmatvec` is not the adjoint of its `matvec`."""
    rng = np.random.default_rng(0)
    x, y = (
        _normal(rng, operator.shape[1], domain is complex),
        _normal(rng, operator.shape[0], measured is complex),
    )
    forward, back = _products(operator, name, "matvec", x), _products(operator, name, "rmatvec", y)
    left, right = complex(np.vdot(y, forward)), complex(np.vdot(back, x))
    # Either inner product is about as large as |A x|; the tolerance leaves room for single precision.
    if abs((left if domain is measured else left.real) - right) > 1e-3 * np.linalg.norm(forward):
        raise ValueError(
            f"{name}.rmatvec is not the adjoint of {name}.matvec: <y, A x> is {np.vdot(y, forward):.4g} but "
            f"<A^H y, x> is {np.vdot(back, x):.4g}; check its scale, and that it takes the conjugate"
        )


def _products(operator: Any, name: str, method: str, vector: Array) -> Array:
    try:
        values = numeric(getattr(operator, method)(vector.copy()), f"{name}.{method}(x)").ravel()
    except (AttributeError, NotImplementedError) as error:
        if method == "matvec":
            raise
        raise TypeError(f"{name} has no adjoint; give it an rmatvec that returns A^H y") from error
    if values.size != operator.shape[method == "rmatvec"]:
        raise ValueError(f"{name} has shape {operator.shape}, but {method} gives {values.size} values")
    return values


def _normal(rng: np.random.Generator, length: int, is_complex: bool) -> Array:
    return (
        rng.standard_normal(2 * length).view(complex) / 2**0.5 if is_complex else rng.standard_normal(length)
    )


def estimated_column_norms(
    adjoint: Callable[[Array], Array], shape: tuple[int, int], is_complex: bool
) -> Array:
    """Each column's length, from ``|A^H noise|^2``, shrunk to the others' as far as chance explains."""
    rng = np.random.default_rng(0)  # fixed, because this belongs to A alone
    sums, done = np.zeros(shape[1]), 0
    for count in (_FIRST_PROBES, _PROBES):
        for _ in range(count - done):
            sums += abs(adjoint(_normal(rng, shape[0], is_complex)[:, None])[:, 0]) ** 2
        done, is_usable = count, bool(np.isfinite(sums).all() and sums.all())
        if is_usable:
            # Each sum is a squared length times a gamma variable, which has these quantiles.
            freedom, offsets = count if is_complex else count / 2, np.log(sums / sums.mean())
            low, high = np.log(gammaincinv(freedom, [_RARE / len(sums), 1 - _RARE / len(sums)]) / freedom)
            explained = float(polygamma(1, freedom)) / max(offsets.var(), _RARE)
            if explained > _ALL_CHANCE and low < offsets.min() and offsets.max() < high:
                return np.full(len(sums), math.sqrt(sums.mean() / count))
    if is_usable:
        shrunk = sums * np.exp(-min(explained, 1) * (offsets - offsets.mean()).clip(low, high))
        sums = shrunk * sums.sum() / shrunk.sum()
    return np.asarray(np.sqrt(sums / done))
