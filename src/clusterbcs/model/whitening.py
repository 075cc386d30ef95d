"""What the caller knows of the noise: one variance, one for each row, or a covariance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from .checks import Array, numeric
from .rowmaps import mapped
from .sensing import Sensing

_QUIETEST = 1e-8  # of the mean variance; rows that are weighed more would drown the others in rounding
_ROUNDING = 1e-6  # of the largest entry of a covariance, which may have been worked out in single precision


class KnownNoise(NamedTuple):
    """One task's. Times `whitener`, if there is one, the measurements have white noise of this variance."""

    sensing: Sensing
    variance: float | None
    whitener: Any = None


def known_noise(
    given: Any, sensings: Sequence[Sensing], are_split: list[bool], is_list: bool
) -> list[KnownNoise]:
    """The checked `noise_variance`, for each task. Some have complex rows split into their two parts."""
    if given is None:
        return [KnownNoise(sensing, None) for sensing in sensings]
    entries = list(given) if is_list and np.iterable(given) and not sparse.issparse(given) else [given]
    if len(entries) not in (1, len(sensings)):
        raise ValueError(
            f"noise_variance has {len(entries)} values; give one, or one for each of {len(sensings)} tasks"
        )
    return list(map(_known, entries * (len(sensings) // len(entries)), sensings, are_split))


def _known(given: Any, sensing: Sensing, is_split: bool) -> KnownNoise:
    values, n_rows = (
        numeric(given.toarray() if sparse.issparse(given) else given, "noise_variance"),
        sensing.shape[0],
    )
    if is_split and values.shape == (n_rows // 2,) * 2:
        values = np.block([[values.real, -values.imag], [values.imag, values.real]])
    elif is_split and values.size == n_rows // 2:
        values = np.tile(values.ravel(), 2)
    is_covariance = values.shape == (n_rows, n_rows) and n_rows > 1
    variances = (
        np.real_if_close(values.diagonal(), _ROUNDING * abs(values).max())
        if is_covariance
        else values.ravel()
    )
    if np.iscomplexobj(variances) or (variances < 0).any():
        raise ValueError(
            f"noise_variance must be real and not negative, not {variances}; omit it to learn it"
        )
    if variances.size not in (1, n_rows):
        raise ValueError(
            f"noise_variance has shape {values.shape}; for {n_rows} rows give one value, {n_rows} values, "
            f"or a {n_rows} x {n_rows} covariance"
        )
    mean = float(variances.mean())
    if is_covariance and np.count_nonzero(values) > np.count_nonzero(variances):
        whitener = _inverse_root(values / (mean or 1))
    elif np.ptp(variances):
        whitener = sparse.diags_array(np.maximum(variances / mean, _QUIETEST) ** -0.5, format="csr")
    else:
        return KnownNoise(sensing, mean)
    return KnownNoise(mapped(sensing, whitener), mean, whitener)


def _inverse_root(covariance: Array) -> Array:
    """The symmetric one, so that each whitened row stays nearest to the row that it came from."""
    values, vectors = linalg.eigh(covariance)
    if not linalg.ishermitian(covariance, atol=_ROUNDING * abs(covariance).max()):
        raise ValueError("noise_variance is square but not Hermitian, so it is no covariance")
    if values[0] < -_ROUNDING * values[-1]:
        raise ValueError("noise_variance has a negative eigenvalue, so it is no covariance")
    return np.asarray(vectors / np.sqrt(np.maximum(values, _QUIETEST)) @ vectors.conj().T)
