"""Measures of a recovery's error."""

import numpy as np
from numpy.typing import ArrayLike

from ..decibels import decibels as decibels

FOUND = 0.01
"""A signal counts as found where the NMSE is below this, as in Wu et al."""


def nmse(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The normalised mean square error, ``|estimate - truth|^2 / |truth|^2``, over all entries."""
    estimate, truth = np.asarray(estimate), np.asarray(truth)
    if estimate.shape != truth.shape:
        raise ValueError(f"the estimate has shape {estimate.shape}, but the truth has shape {truth.shape}")
    if not truth.any():
        raise ValueError("the truth is all zero, so no error can be measured against it")
    return float(np.linalg.norm(estimate - 1.0 * truth) / np.linalg.norm(truth)) ** 2
