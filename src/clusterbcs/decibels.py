"""The one conversion to decibels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def decibels(power_ratio: ArrayLike) -> NDArray[Any]:
    """Ten times the logarithm of a ratio of powers, such as an NMSE."""
    with np.errstate(divide="ignore"):
        return np.asarray(10 * np.log10(power_ratio))
