"""The two kinds of data, behind one interface: narrowband snapshots, and recordings."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy.spatial import KDTree

from ...model.checks import MAX_MATRIX_BYTES, Array, numeric
from .found import Found
from .manifold import Geometry, Manifold
from .narrowband import point_sources
from .snapshots import Covariances, from_snapshots
from .space import Space
from .spectra import Samples, Spectra, frame_length
from .wideband import Listener
from .wiring import channel_gains, swapped_pair

Search = Callable[[float], Space]  # from a wavelength

_MOST_CELLS = 4096  # in the search of a recording's default band
_MOST_FRAMES = 512  # in a block: over more, a steady echo would pass for a source
_MOST_SAMPLES = 2**18  # in a block, for the sake of memory
_FAINT = 0.01  # of the power


class Scene(Protocol):
    """Data that can be searched a block at a time. Lengths are in snapshots or samples."""

    manifold: Manifold
    channels: Array  # the sensors' rows in the user's data
    space: Space
    wavenumbers: Array  # enough to show whether a source has a grating lobe
    rate: float  # of snapshots or samples, in a unit of time
    time_unit: str
    length: int
    least: int  # block that can be searched
    shortest: int  # block, to follow a moving source
    longest: int
    notes: tuple[str, ...]

    def find(
        self, space: Space, start: int, stop: int, starts: Array, n_sources: int | None
    ) -> tuple[Found, Array]:
        """The block's sources, and the plain beamformer's power in each cell."""

    def tasks(self) -> Covariances:
        """All the data, as a few narrowband tasks."""


class Narrowband:
    """Snapshots, or only their covariances."""

    notes: tuple[str, ...] = ()
    rate, time_unit, least, shortest = 1.0, "snapshots", 1, 10

    def __init__(
        self, manifold: Manifold, channels: Array, search: Search, data: Covariances, snapshots: list[Array]
    ) -> None:
        self.manifold, self.channels, self.wavenumbers, self._data = (
            manifold,
            channels,
            data.wavenumbers,
            data,
        )
        self._snapshots = snapshots if len({each.shape for each in snapshots}) == 1 else []
        self.length = self.longest = snapshots[0].shape[1] if self._snapshots else 1
        # The grid only starts the fit, so the highest frequencies can do with half the cells a beam.
        self.space = search(2 * np.pi / max(data.wavenumbers.mean(), data.wavenumbers.max() / 2))
        check_search(self.space, len(data.matrices) * len(manifold))

    @cached_property
    def _grid(self) -> Array:
        return self.manifold.coarse_steering(self.space.cells, self._data.wavenumbers)

    def tasks(self) -> Covariances:
        return self._data

    def find(
        self, space: Space, start: int, stop: int, starts: Array, n_sources: int | None
    ) -> tuple[Found, Array]:
        blocks, data = [each[:, start:stop] for each in self._snapshots], self._data
        if stop - start < self.length:
            if not all(block.any() for block in blocks):
                return Found.nothing(len(space.shape), len(self.manifold)), np.zeros(len(space.cells))
            data = from_snapshots(blocks, data.wavenumbers)
        found = point_sources(space, self.manifold, self._grid, data, starts, n_sources)
        if stop - start >= self.shortest and len(found.places) > 1:
            steering = found.gains[:, None] * self.manifold.steering(found.places, data.wavenumbers)
            power = np.sum(abs(np.linalg.pinv(steering) @ np.array(blocks)) ** 2, axis=0)
            found = found._replace(moments=power @ np.linspace(0, 1, stop - start) / power.sum(axis=1))
        scale = abs(data.matrices).max()
        beams = np.vecdot(self._grid.mT, ((data.matrices / scale).astype(np.complex64) @ self._grid).mT).real
        return found, beams.sum(axis=0, dtype=float).clip(0) * scale / len(self.manifold) ** 2


class Wideband:
    """Real samples, read a block at a time."""

    time_unit = "s"

    def __init__(self, array: Geometry, search: Search, samples: Samples, band: Any, speed: float) -> None:
        self.manifold: Manifold = array
        self._samples, self.channels, self.rate, self.length = (
            samples,
            samples.channels,
            samples.rate,
            samples.length,
        )
        self._band = (
            _default_band(search, samples.rate, speed) if band is None else _given(band, samples.rate)
        )
        self.space = search(2 * speed / self._band[1])  # the highest bins have half the cells a beam
        check_search(self.space, 16 * len(array))
        crossing = np.linalg.norm(np.ptp(array.sensors, axis=0)) / speed
        self._frame = frame_length(samples, self._band, float(crossing))
        self.least, self.shortest, hop = self._frame, 12 * self._frame, self._frame // 2
        self.longest = hop * int(np.clip(_MOST_SAMPLES // hop, _MOST_FRAMES // 4, _MOST_FRAMES))

        survey = self._survey()
        power = survey.power.sum(axis=1, dtype=float)
        if not power.any():
            raise ValueError("data is all zero")
        distinct = np.unique(array.sensors, axis=0)
        spacing = np.median(KDTree(distinct).query(distinct, k=2)[0][:, 1])
        if band is None and power[survey.centroids < 2 * speed / spacing].sum() < _FAINT * power.sum():
            raise ValueError(
                f"sensors {spacing:.3g} m apart are over two wavelengths apart for nearly all of this sound; "
                "check that positions are in metres, or give the band to use"
            )
        low, high = self._band
        inside = power * ((survey.frequencies >= low) & (survey.frequencies <= high))
        if not inside.any():
            raise ValueError(f"the recording holds nothing from {low:g} to {high:g} Hz")
        share, shares = inside.sum() / power.sum(), 1 - np.geomspace(1 - _FAINT, _FAINT, 16)
        heard = np.quantile(
            survey.centroids, shares, weights=inside + np.finfo(float).tiny, method="inverted_cdf"
        )
        self.wavenumbers = 2 * np.pi * heard / speed
        self.notes: tuple[str, ...] = (
            f"band: {low:.4g} to {high:.0f} Hz, which holds {share:.0%} of the recording's power",
        )
        self._gains = channel_gains(survey.covariances(speed), array.sensors)
        if np.count_nonzero(self._gains) < 2:
            raise ValueError("only one sensor hears anything")
        self._listener, sound = Listener(array[self._gains != 0], speed), np.flatnonzero(self._gains)
        if not inside.all() or np.any(self._gains != 1):
            survey = survey.chosen(np.flatnonzero(inside))
            survey = replace(survey, cells=survey.cells[..., sound] * self._gains[sound].astype(np.float32))
        self._whole = survey if self.length <= self.longest else None
        pair, self._wiring_fit = swapped_pair(survey, array[sound], self.space, speed)
        self._swapped = tuple(sound[pair])

    def _survey(self) -> Spectra:
        """Every frequency, of at most one block's worth of stretches from all through the recording."""
        if self.length <= self.longest:
            stretches = [self._samples.read(0, self.length)]
        else:
            each = self.longest // 32
            starts = np.linspace(0, self.length - each, 32).astype(int)
            stretches = [self._samples.read(start, start + each) for start in starts]
        return Spectra.of(np.hstack(stretches), self._samples.rate, self._frame, (0, self._samples.rate / 2))

    def _spectra(self, start: int, stop: int) -> Spectra:
        if self._whole and stop - start == self.length:
            return self._whole
        samples = (self._gains[:, None] * self._samples.read(start, stop))[self._gains != 0]
        return Spectra.of(samples, self._samples.rate, min(self._frame, (stop - start) // 2 * 2), self._band)

    def tasks(self) -> Covariances:
        """A dozen or so bins, each standing for the power of its stretch of the band."""
        blocks = np.linspace(0, self.length, -(-self.length // self.longest) + 1).astype(int)
        total, count = np.zeros(()), 0
        for start, stop in pairwise(blocks):
            spectra = self._spectra(start, stop)
            total, count = (
                total + spectra.matrices * spectra.scale**2 / (len(blocks) - 1),
                count + spectra.cells.shape[1],
            )
        size, is_sound = len(self._gains), self._gains != 0
        power = np.einsum("tii->t", total).real
        parts = np.array_split(np.arange(len(power)), min(np.clip(384 // size, 12, 48), len(power)))
        parts = [part for part in parts if power[part].any()]
        bins = [part[power[part].argmax()] for part in parts]
        matrices = np.zeros((len(bins), size, size), complex)
        stretched = np.array([power[part].sum() for part in parts]) / power[bins]
        matrices[:, is_sound[:, None] & is_sound] = (total[bins] * stretched[:, None, None]).reshape(
            len(bins), -1
        )
        return Covariances(
            matrices, np.full(len(bins), count), spectra.covariances(self._listener.speed, bins).wavenumbers
        )

    def find(
        self, space: Space, start: int, stop: int, starts: Array, n_sources: int | None
    ) -> tuple[Found, Array]:
        found, beamformer = self._listener.sources(space, self._spectra(start, stop), n_sources)
        found = found.among(self._gains != 0)._replace(gains=self._gains, swapped=self._swapped)
        return found._replace(fit=found.fit * self._wiring_fit), beamformer


def check_search(space: Space, rows: int) -> None:
    """Refuse at once a grid whose steering vectors would not fit."""
    if (size := 16 * rows * np.prod(space.shape, dtype=float)) > MAX_MATRIX_BYTES:
        raise ValueError(
            f"the search needs {' x '.join(map(str, space.shape))} cells, whose steering vectors would take "
            f"{size / 2**30:,.1f} GiB (the limit is {MAX_MATRIX_BYTES / 2**30:.0f} GiB); check that "
            "positions are in metres, or narrow the directions, region or band"
        )


def _default_band(search: Search, rate: float, speed: float) -> tuple[float, float]:
    """All of it, or as much as a search of moderate size resolves."""
    high = rate / 2
    while np.prod(search(2 * speed / high).shape, dtype=float) > _MOST_CELLS:
        high *= 0.9
    return 0.0, high


def _given(band: Any, rate: float) -> tuple[float, float]:
    edges = numeric(band, "band")
    if edges.shape != (2,) or np.iscomplexobj(edges) or not 0 <= edges[0] < edges[1] <= rate / 2:
        raise ValueError(f"band must be (low, high) in hertz, from 0 to {rate / 2:g}, not {band!r}")
    return edges[0], edges[1]
