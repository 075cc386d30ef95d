"""`doa`'s arguments, as a scene."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...files import AudioFile
from ...model.checks import Array, check_number, numeric
from .manifold import Geometry, Manifold, as_manifold
from .scenes import Narrowband, Scene, Wideband
from .snapshots import as_blocks, checked_snapshots, from_covariances, from_snapshots, wavenumbers_of
from .space import Space, search_space
from .spectra import Samples


def as_scene(
    data: Any,
    positions: Any,
    wavelength: Any,
    n_snapshots: Any,
    sample_rate: float | None,
    band: Any,
    speed: float,
    channels: Any,
    limits: tuple[Any, Any, Any],
) -> Scene:
    """`limits` are the azimuth, the elevation and the region."""
    manifold = as_manifold(positions)
    if isinstance(data, str | PathLike):
        data = AudioFile(Path(data))
        if wavelength is not None or sample_rate not in (None, data.rate):
            raise ValueError(f"{data.path} has its own sample rate; leave out wavelength and sample_rate")
        sample_rate = data.rate
    if wavelength is None and sample_rate is None and not isinstance(manifold, Geometry):
        wavelength = 1.0  # a table does not use it
    is_recording = sample_rate is not None and wavelength is None and n_snapshots is None
    if not is_recording and (wavelength is None or sample_rate is not None or band is not None):
        raise ValueError("give wavelength for complex snapshots, or sample_rate (and band) for a recording")

    # A recording is checked as it is read, which spares a copy of it.
    is_lazy = is_recording and isinstance(data, AudioFile | np.ndarray) and not np.ma.is_masked(data)
    blocks = (
        [data]
        if is_lazy
        else [numeric(block, "data") for block in ([data] if is_recording else as_blocks(data))]
    )
    rows, manifold = _rows(channels, manifold, [block.shape for block in blocks], is_recording)

    def search(wavelength: float) -> Space:
        return search_space(manifold, wavelength, *limits)

    if sample_rate is not None:
        check_number("sample_rate", sample_rate)
        check_number("speed", speed)
        if not isinstance(manifold, Geometry):
            raise ValueError("a SteeringTable holds one frequency; give that frequency's complex snapshots")
        if isinstance(blocks[0], np.ndarray) and np.iscomplexobj(blocks[0]):
            raise ValueError(
                "data is complex; give wavelength for snapshots, or real samples for sample_rate"
            )
        return Wideband(manifold, search, Samples(blocks[0], rows, sample_rate), band, speed)
    wavenumbers = wavenumbers_of(wavelength, len(blocks))
    if n_snapshots is not None:
        return Narrowband(
            manifold, rows, search, from_covariances(blocks, rows, n_snapshots, wavenumbers), []
        )
    snapshots = checked_snapshots(blocks, rows)
    if not (heard := [task for task, block in enumerate(snapshots) if block.any()]):
        raise ValueError("data is all zero")
    snapshots = [snapshots[task] for task in heard]
    return Narrowband(manifold, rows, search, from_snapshots(snapshots, wavenumbers[heard]), snapshots)


def _rows(
    channels: Any, manifold: Manifold, shapes: list[tuple[int, ...]], is_recording: bool
) -> tuple[Array, Manifold]:
    """The rows of the data to use, and their sensors."""
    size = len(manifold)
    for shape in shapes:
        n_rows = shape[0] if len(shape) in (2 - (not is_recording), 2) else 0
        if not n_rows or n_rows != (size if channels is None else shapes[0][0]):
            layout = f"it must be (sensors, {'samples' if is_recording else 'snapshots'})"
            mend = (
                "transpose data" if shape[1:] == (size,) else layout + ", or give channels" * (n_rows > size)
            )
            raise ValueError(f"positions has {size} sensors, but data has shape {shape}; {mend}")
    if channels is None:
        return np.arange(size), manifold
    rows = np.asarray(channels)
    is_valid = rows.ndim == 1 and rows.dtype.kind in "iu" and len(set(rows)) == len(rows) >= 2
    if not is_valid or not 0 <= rows.min() <= rows.max() < n_rows:
        raise ValueError(
            f"channels must be two or more different rows of data, from 0 to {n_rows - 1}, not {channels!r}"
        )
    if size not in (len(rows), n_rows):
        raise ValueError(f"positions has {size} sensors, but there are {len(rows)} channels of {n_rows}")
    return rows, manifold if size == len(rows) else manifold[rows]
