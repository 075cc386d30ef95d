"""Checks on arguments, and the size limits."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_COEFFICIENTS = 2**27  # atoms times columns: a 11,585 x 11,585 image
MAX_NEIGHBOURHOODS = 2**26  # atoms times the box around each, at about 50 bytes; a radius of 1 may have more
MAX_MATRIX_BYTES = 2**31  # of a dense matrix that we would have to build


def numeric(values: Any, name: str) -> Array:
    """`values` as a finite, non-empty float64 or complex128 array, which may share their memory."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; drop those measurements, with their rows of A")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length") from error
    if array.dtype == object:  # as pandas gives for mixed or nullable columns
        array = np.array(array.tolist())
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    finite = np.isfinite(array)
    if not finite.all():
        first = tuple(int(index) for index in np.argwhere(~finite)[0])
        raise ValueError(
            f"{name} holds NaN or infinity in {array.size - finite.sum()} of {array.size} entries, "
            f"first at {first}; drop or repair them"
        )
    return array


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_number(name: str, value: Any, *, zero: bool = False) -> None:
    """Refuse an option that is not finite and positive, or zero where that is allowed."""
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0 or (value == 0 and not zero):
        raise ValueError(f"{name} must be a {'non-negative' if zero else 'positive'} number, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def array_shape(shape: Any) -> tuple[int, ...]:
    """`shape` as a tuple of positive whole numbers."""
    sides = tuple(shape) if np.iterable(shape) else (shape,)
    if not sides:
        raise ValueError("shape must have at least one side")
    for side in sides:
        check_count(f"each side of shape {sides}", side)
    return tuple(int(side) for side in sides)


def check_matrix_fits(rows: int, columns: int, is_complex: bool) -> None:
    """Refuse, before any work, to build a dense matrix past the limit."""
    size = rows * columns * (16 if is_complex else 8)
    if size > MAX_MATRIX_BYTES:
        raise ValueError(
            f"this method needs a dense {rows:,} x {columns:,} matrix from A, which would take "
            f"{size / 2**30:,.1f} GiB (the limit is {MAX_MATRIX_BYTES / 2**30:.0f} GiB); "
            "method='auto' needs only products with A"
        )
