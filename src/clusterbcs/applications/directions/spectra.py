"""A recording's short-time spectra, a stretch at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from ...files import AudioFile
from ...model.checks import Array, numeric
from .snapshots import Covariances

_FRAME = 0.025  # seconds, within which speech is steady
_SHORTEST, _LONGEST = 256, 2048  # samples
_CROSSINGS = 16  # of the array by the sound, in a frame
_LEAST_BINS = 32


class Samples(NamedTuple):
    """Some channels of an array or a file."""

    source: Array | AudioFile
    channels: Array
    rate: float

    @property
    def length(self) -> int:
        return int(self.source.shape[1])

    def read(self, start: int, stop: int) -> Array:
        """Only this stretch is copied, so a memory map stays on disk."""
        whole = (
            self.source.read(start, stop)
            if isinstance(self.source, AudioFile)
            else self.source[:, start:stop]
        )
        return numeric(whole[self.channels], "data")


def frame_length(samples: Samples, band: tuple[float, float], crossing: float) -> int:
    """Long enough to hold the band's bins, and beside the seconds that sound takes to cross the array."""
    per_band = samples.rate / (band[1] - band[0])
    if samples.length < (least := max(int(np.ceil(4 * per_band)), 16)):
        raise ValueError(f"data has {samples.length} samples, but this band needs {least}")
    usual = np.clip(_FRAME * samples.rate, _SHORTEST, _LONGEST)
    wanted = max(usual, _CROSSINGS * crossing * samples.rate, _LEAST_BINS * per_band)
    return min(2 ** int(np.ceil(np.log2(wanted))), samples.length) // 2 * 2


@dataclass(frozen=True, eq=False)
class Spectra:
    """Hann frames that overlap by half. A cell is one bin of one frame."""

    cells: Array  # (bins, frames, sensors), in units of `scale`; their powers add up to the mean square
    sharpened: Array  # (bins, frames): each cell's own frequency, in hertz
    frequencies: Array  # of the bins
    width: float  # of a bin
    scale: float

    @classmethod
    def of(cls, samples: Array, rate: float, length: int, band: tuple[float, float]) -> "Spectra":
        samples = samples - samples.mean(axis=1, keepdims=True)
        scale = float(abs(samples).max()) or 1.0
        frames = np.lib.stride_tricks.sliding_window_view(
            (samples / scale).astype(np.float32), length, axis=1
        )
        plain = fft.rfft(frames[:, :: length // 2]).T
        frequencies = fft.rfftfreq(length, 1 / rate)
        # The last bins also hear the negative frequencies, as sources in the opposite direction.
        first, last = np.flatnonzero((frequencies >= band[0]) & (frequencies <= band[1]))[[0, -1]].clip(
            1, length // 2 - 4
        )
        below, centre, above = (plain[first + shift : last + 1 + shift] for shift in (-1, 0, 1))
        cells = np.ascontiguousarray(2 * centre - below - above)
        # The window's derivative gives the frequency that a cell really holds (Auger and Flandrin, 1995).
        power = np.vecdot(cells, cells).real
        offset = np.divide(
            np.vecdot(cells, above - below).real, -power, out=np.zeros_like(power), where=power > 0
        )
        frequencies = frequencies[first : last + 1]
        return cls(
            cells,
            frequencies[:, None] + offset.clip(-2, 2) * rate / length,
            frequencies,
            rate / length,
            scale / length / 3**0.5,
        )

    @cached_property
    def power(self) -> Array:
        """Of each cell, summed over the sensors."""
        return np.asarray(np.vecdot(self.cells, self.cells).real)

    @cached_property
    def matrices(self) -> Array:
        """Each bin's covariance."""
        return np.asarray((self.cells.mT @ self.cells.conj()).astype(complex) / self.cells.shape[1])

    @cached_property
    def centroids(self) -> Array:
        """The frequency that each bin really holds."""
        return np.asarray(np.average(self.sharpened, axis=1, weights=self.power + np.finfo(np.float32).tiny))

    @property
    def is_steady(self) -> bool:
        """Whether the level, over stretches of the band, varies from frame to frame by less than 3 dB."""
        parts = np.array_split(self.power, max(len(self.power) // 32, 1))
        levels = np.array([np.log10(part + 1e-10 * self.power.max()).mean(axis=0) for part in parts])
        return bool(levels.std(axis=1).max() < 0.3)

    def strongest(self, count: int) -> "Spectra":
        """The strongest bin of each of so many stretches of the band."""
        if count >= len(self.cells):
            return self
        power = self.power.sum(axis=1)
        return self.chosen(
            [part[power[part].argmax()] for part in np.array_split(np.arange(len(power)), count)]
        )

    def chosen(self, bins: Any) -> "Spectra":
        return Spectra(self.cells[bins], self.sharpened[bins], self.frequencies[bins], self.width, self.scale)

    def covariances(self, speed: float, bins: Any = slice(None)) -> Covariances:
        wavenumbers = 2 * np.pi * self.centroids[bins] / speed
        return Covariances(self.matrices[bins], np.full(len(wavenumbers), self.cells.shape[1]), wavenumbers)
