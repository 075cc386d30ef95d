"""The receiver's side: from packets back to the recording."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...batch import recover_many
from ...methods.auto import Auto
from ...model.checks import Array, check_count
from ...model.estimate import Method
from ...model.wavelets import Wavelets
from ...runtime.progress import Progress
from .bases import window_basis
from .recording import Recording
from .refinement import refined
from .sensor import checked_matrix, real


def decompress(
    packets: ArrayLike,
    matrix: Any,
    *,
    n_samples: int | None = None,
    basis: str = "sym4",
    method: str | Method = "auto",
    n_jobs: int | None = None,
    seed: int = 0,
    progress: bool | Progress = False,
) -> Recording:
    """Recover a recording from what `compress` made of it. A window's channels are solved together.

    Parameters
    ----------
    packets : array of shape (windows, rows) or (windows, rows, channels)
        NaN marks a loss. That window of that channel comes back as NaN, and the rest is unharmed.
    matrix : array or sparse matrix of shape (rows, window)
    n_samples : int, optional
        The recording's length, if it ends within the last window.
    basis : str
        The name of an orthogonal wavelet in PyWavelets, or "dct".
    method, n_jobs, seed, progress
        As for `recover_many`.

    Returns
    -------
    Recording
    """
    received = np.array(packets, subok=True)
    received[gaps := received != received] = 0  # NaN, in an array of any type
    received, dense = real(received, "packets"), checked_matrix(matrix)
    rows, window = dense.shape
    if received.ndim not in (2, 3) or received.shape[1] != rows:
        raise ValueError(
            f"packets has shape {received.shape}, but a matrix of {rows} rows makes (windows, {rows}) "
            f"or (windows, {rows}, channels)"
        )
    if n_samples is not None:
        check_count("n_samples", n_samples)
        if n_samples > len(received) * window:
            raise ValueError(
                f"n_samples is {n_samples}, but the packets hold {len(received) * window} at most"
            )
    atoms, structure = window_basis(basis, window)

    is_lost = gaps.reshape(len(received), rows, -1).any(axis=1, keepdims=True)
    y, offsets, sizes = _standardised(received.reshape(len(received), rows, -1) * ~is_lost, dense)
    sizes[is_lost] = np.nan
    results = recover_many(
        dense,
        list(y),
        basis=atoms @ np.eye(atoms.shape[1]),
        structure=structure,
        # Wavelets of a recording are never zero, nor drawn from a few values.
        method=Auto(priors=["graded"]) if method == "auto" and isinstance(atoms, Wavelets) else method,
        n_jobs=n_jobs,
        seed=seed,
        progress=progress,
    )

    def joined(windows: Array) -> Array:
        return windows.reshape(-1, *received.shape[2:])[:n_samples]

    signal, stds = np.array([result.signal for result in results]), [result.signal_std for result in results]
    std = None if any(each is None for each in stds) else np.array(stds)
    if isinstance(atoms, Wavelets):
        noises = np.array(
            [0.0 if result.noise_variance is None else result.noise_variance[0] for result in results]
        )
        signal, std = refined(dense, atoms, y, signal, std, noises)
    signal, std = joined(signal * sizes + offsets), None if std is None else joined(std * sizes)
    return Recording(signal, std, np.array([result.converged for result in results]))


def _standardised(y: Array, matrix: Array) -> tuple[Array, Array, Array]:
    """Each window and channel less its mean and at unit size, so that neither offsets nor gains matter."""
    peaks, column_sums = abs(y).max(axis=1, keepdims=True), matrix.sum(axis=0)
    offsets = np.zeros_like(peaks)
    if np.ptp(column_sums) < 1e-9 * abs(column_sums[0]):  # a packet's sum then gives the window's mean
        offsets = y.sum(axis=1, keepdims=True) / column_sums.sum()
        y = y - matrix.sum(axis=1)[:, None] * offsets
    sizes = np.linalg.norm(y, axis=1, keepdims=True)
    sizes[sizes < 1e-12 * peaks] = 0  # a flat channel leaves rounding alone
    return np.divide(y, sizes, out=np.zeros_like(y), where=sizes > 0), offsets, sizes
