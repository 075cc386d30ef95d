"""`telemetry`: the whole link, from a recording to what the receiver would have."""

from dataclasses import replace

from numpy.typing import ArrayLike

from ...model.checks import check_count, check_number
from ...model.estimate import Method
from ...runtime.progress import Progress
from .receiver import decompress
from .recording import Recording
from .sensor import checked_signal, compress, sensing_matrix


def telemetry(
    signal: ArrayLike,
    keep: float = 0.5,
    *,
    window: int = 256,
    ones: int = 12,
    basis: str = "sym4",
    method: str | Method = "auto",
    n_jobs: int | None = None,
    seed: int = 0,
    progress: bool | Progress = False,
) -> Recording:
    """Compress a recording with a sparse 0/1 matrix, window by window, and recover it.

    Parameters
    ----------
    signal : array of shape (samples,) or (samples, channels)
    keep : float
        The numbers sent for each sample, above 0 and at most 1.
    window : int
        Samples in a window.
    ones : int
        Ones in each column of the matrix: the sensor's additions for each sample.
    basis : str
        The name of an orthogonal wavelet in PyWavelets, or "dct".
    method, n_jobs, seed, progress
        As for `recover_many`. The seed also draws the matrix.

    Returns
    -------
    Recording
        With the recovered `signal`, its `std`, and each channel's `prd`.

    Examples
    --------
    >>> import numpy as np
    >>> beats = np.exp(-((np.arange(600) % 150 - 70) / 6) ** 2)
    >>> bool(telemetry(beats, keep=0.5).prd < 1)
    True
    """
    samples = checked_signal(signal)
    check_count("window", window)
    check_number("keep", keep)
    if keep > 1:
        raise ValueError(f"keep is a share and must be at most 1, not {keep!r}")
    matrix = sensing_matrix(max(round(keep * window), 1), window, ones, seed)
    packets = compress(samples, matrix)
    received = decompress(
        packets,
        matrix,
        n_samples=len(samples),
        basis=basis,
        method=method,
        n_jobs=n_jobs,
        seed=seed,
        progress=progress,
    )
    return replace(received, original=samples.copy())
