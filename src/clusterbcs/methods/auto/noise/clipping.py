"""Measurements that hit a rail, and what such a one still says: that the truth lay beyond it."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from ....model.checks import Array

_DIGITS = 2**17  # to which moduli are rounded, as they may have been limited in single precision
_FEWEST = 3  # values on one rail; two may tie by rounding


class Rails(NamedTuple):
    """Which of ``(y / frame).view(float)`` are clipped: `sides` is 1 above, -1 below and otherwise 0."""

    frame: Array | float
    sides: Array


def find_rails(y: Array) -> Rails | None:
    """Where a column's values pile up near an extreme: real ones, I and Q apart, or their moduli."""
    sides = _sides(y.view(float))
    if sides.any():
        return Rails(1.0, sides.reshape(y.size, -1))
    if np.iscomplexobj(y):
        digits, exponents = np.frexp(abs(y))
        is_limited = _sides(np.ldexp(np.round(digits * _DIGITS), exponents)) > 0
        if is_limited.any():
            return Rails(np.exp(1j * np.angle(y)), np.outer(is_limited, np.array([1, 0], np.int8)))
    return None


def _sides(values: Array) -> Array:
    """More lie on a rail than beyond it, as outliers may, and at the next two values inside it.

    Whole numbers tie without any rail, but grow fewer towards the extremes.
    """
    sides, ordered = np.zeros(values.shape, np.int8), np.sort(values, axis=0)
    for column in np.flatnonzero((ordered[_FEWEST - 1 :] == ordered[: 1 - _FEWEST]).any(axis=0)):
        levels, counts = np.unique(ordered[:, column], return_counts=True)
        for side in (-1, 1):
            tied = counts[::-side]  # from the extreme inwards
            others = tied.cumsum() - tied + np.convolve(np.r_[tied[1:], 0, 0], [1, 1], "valid")
            is_rail = (tied > others) & (tied >= _FEWEST) & (2 * tied.cumsum() < len(values))
            sides[np.isin(values[:, column], levels[::-side][is_rail]), column] = side
    return sides


def censored(miss: Array, variance: Array, sides: Array) -> tuple[Array, Array, Array]:
    """log P(the truth is beyond the rail), its slope in the prediction, and minus its curvature.

    `miss` is the rail less the prediction, which is Gaussian with this variance.
    """
    deviation = np.sqrt(variance)
    short = sides * miss / deviation
    hazard = np.sqrt(2 / np.pi) / erfcx(short / np.sqrt(2))
    return log_ndtr(-short), sides * hazard / deviation, hazard * (hazard - short) / variance
