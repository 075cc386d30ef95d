"""Narrowband data, as tasks with a wavenumber each."""

from typing import Any, NamedTuple

import numpy as np

from ...model.checks import Array, check_count, numeric

_HERMITIAN = 1e-4  # relative; a covariance may have been saved with few digits


class Covariances(NamedTuple):
    """What an array heard in each task."""

    matrices: Array  # (tasks, N, N), the mean of y y^H
    counts: Array  # of snapshots
    wavenumbers: Array

    @property
    def is_heard(self) -> Array:
        """Which sensors are not all zero."""
        return np.asarray(self.matrices.any(axis=(0, 1)))

    def roots(self) -> list[Array]:
        """Each matrix as R R^H, with a column for each snapshot up to N, strongest first."""
        values, vectors = np.linalg.eigh(self.matrices)
        roots = (vectors * np.sqrt(np.maximum(values, 0))[:, None])[..., ::-1]
        return [root[:, :count] for root, count in zip(roots, self.counts, strict=True)]

    def of_sensors(self, kept: Array) -> "Covariances":
        return self._replace(matrices=self.matrices[:, kept][:, :, kept])


def as_blocks(data: Any) -> list[Any]:
    """One task's data, or a list of them."""
    is_list = isinstance(data, list | tuple) and all(isinstance(block, np.ndarray) for block in data)
    return list(data) if is_list and data else [data]


def wavenumbers_of(wavelength: Any, n_tasks: int) -> Array:
    wavelengths = numeric(wavelength, "wavelength").ravel()
    if np.iscomplexobj(wavelengths) or wavelengths.size not in (1, n_tasks) or wavelengths.min() <= 0:
        raise ValueError(f"wavelength must be positive: one, or one for each of {n_tasks} tasks")
    return np.broadcast_to(2 * np.pi / wavelengths, n_tasks)


def checked_snapshots(blocks: list[Array], channels: Array) -> list[Array]:
    """Each as (sensors, snapshots)."""
    arrays = [block[channels].reshape(len(channels), -1) for block in blocks]
    if any(map(_is_hermitian, blocks)):
        raise ValueError("data is a covariance matrix; give n_snapshots, the number that it is the mean of")
    if not any(map(np.iscomplexobj, arrays)):
        raise ValueError(
            "data is real; give sample_rate for a recording, or complex snapshots for wavelength"
        )
    return arrays


def from_snapshots(blocks: list[Array], wavenumbers: Array) -> Covariances:
    counts = np.array([np.count_nonzero(block.any(axis=0)) for block in blocks])  # zeros are padding
    matrices = np.array([block @ block.conj().T for block in blocks], complex)
    return Covariances(matrices / counts[:, None, None], counts, wavenumbers)


def from_covariances(
    blocks: list[Array], channels: Array, n_snapshots: Any, wavenumbers: Array
) -> Covariances:
    if np.size(n_snapshots) not in (1, len(blocks)):
        raise ValueError(f"n_snapshots must be one number, or one for each of {len(blocks)} tasks")
    for count in np.ravel(n_snapshots).tolist():
        check_count("n_snapshots", count)
    if not all(map(_is_hermitian, blocks)):
        raise ValueError("with n_snapshots, data must be a covariance matrix: square, Hermitian and not zero")
    stacked = np.array(blocks, complex)
    values = np.linalg.eigvalsh(stacked)
    if np.any(values[:, 0] < -_HERMITIAN * values[:, -1]):
        raise ValueError("data has negative eigenvalues; give the covariance with its diagonal and its noise")
    counts = np.broadcast_to(np.ravel(n_snapshots), len(blocks))
    return Covariances(stacked, counts, wavenumbers).of_sensors(channels)


def _is_hermitian(block: Array) -> bool:
    if block.shape != (len(block),) * 2:
        return False
    return bool(abs(block - block.conj().T).max() < _HERMITIAN * abs(block).max())
