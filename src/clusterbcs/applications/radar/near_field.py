"""Echoes over exact path lengths. The pixels are spread over a fine range profile for each pulse."""

import math
from collections.abc import Callable

import numpy as np

from ...model.checks import Array
from ...model.operators import ColumnOperator
from ...runtime.compiled import kernel
from ...runtime.threads import chunks, in_threads

_FINENESS = 8  # profile samples in a range cell, with which cubic interpolation is good to -65 dB
_AT_ONCE = 2**19  # paths that one thread takes at a time
_KEPT = 2**24  # paths that are kept between products: 200 MB


@kernel
def _weights(place: float) -> tuple[int, tuple[float, float, float, float]]:
    """The first of four samples around a place, and Lagrange's weights for them."""
    t = place - int(place)
    return int(place), (
        -t * (t - 1) * (t - 2) / 6,
        (t * t - 1) * (t - 2) / 2,
        -t * (t + 1) * (t - 2) / 2,
        t * (t * t - 1) / 6,
    )


@kernel
def _spread(places: Array, turns: Array, image: Array, profiles: Array) -> None:
    for pulse in range(len(places)):
        for i in range(len(image)):
            (first, weights), value = _weights(places[pulse, i]), image[i] * turns[pulse, i]
            for tap in range(4):
                profiles[pulse, first + tap] += weights[tap] * value


@kernel
def _gather(places: Array, turns: Array, profiles: Array, image: Array) -> None:
    for pulse in range(len(places)):
        for i in range(len(image)):
            (first, weights), value = _weights(places[pulse, i]), 0j
            for tap in range(4):
                value += weights[tap] * profiles[pulse, first + tap]
            image[i] += value * turns[pulse, i].conjugate()


class NearField(ColumnOperator):
    """``sum(w[i] * exp(-1j * wavenumbers[f] * paths[p, i]))``, in the order (f, p).

    `paths_of` gives the rows of `paths` for a slice of the pulses.
    """

    def __init__(
        self, wavenumbers: Array, paths_of: Callable[[slice], Array], n_pulses: int, n_pixels: int
    ) -> None:
        self._paths_of, self._centre = paths_of, (wavenumbers.min() + wavenumbers.max()) / 2
        self._parts = [slice(*part) for part in chunks(n_pulses, max(_AT_ONCE // n_pixels, 1))]
        ends = np.hstack([[(paths := paths_of(part)).min(axis=1), paths.max(axis=1)] for part in self._parts])
        self._nearest, extent = ends[0], float(np.ptp(ends, axis=0).max())
        self._density = _FINENESS * float(np.ptp(wavenumbers)) / (2 * np.pi)
        ranges = np.arange(-1, math.ceil(extent * self._density) + 3) / (self._density or 1)
        self._transform = np.exp(-1j * np.outer(wavenumbers - self._centre, ranges)).astype(np.complex64)
        self._gains = np.exp(-1j * np.outer(wavenumbers, self._nearest)).astype(np.complex64)
        self._kept = list(map(self._table, self._parts)) if n_pulses * n_pixels <= _KEPT else None
        super().__init__(np.dtype(complex), (self._gains.size, n_pixels))

    def _table(self, part: slice) -> tuple[Array, Array]:
        """Each pixel's place in the profile, and its phase at the middle of the band."""
        beyond = self._paths_of(part) - self._nearest[part, None]
        return (beyond * self._density).astype(np.float32), np.exp(-1j * self._centre * beyond).astype(
            np.complex64
        )

    def _each_part(self, work: Callable[[slice, Array, Array], Array]) -> list[Array]:
        def run(index: int) -> Array:
            part = self._parts[index]
            return work(part, *(self._kept[index] if self._kept else self._table(part)))

        return in_threads(run, range(len(self._parts)))

    def forward_columns(self, x: Array) -> Array:
        images = np.ascontiguousarray(x.T, np.complex64)

        def echoes(part: slice, places: Array, turns: Array) -> Array:
            profiles = np.zeros((len(images), len(places), self._transform.shape[1]), np.complex64)
            for image, own in zip(images, profiles, strict=True):
                _spread(places, turns, image, own)
            return np.asarray((profiles @ self._transform.T).T * self._gains[:, part, None])

        return np.concatenate(self._each_part(echoes), axis=1).reshape(self.shape[0], -1)

    def adjoint_columns(self, y: Array) -> Array:
        samples = (y.reshape(*self._gains.shape, -1) * self._gains.conj()[..., None]).T.astype(np.complex64)
        images = np.zeros((len(samples), self.shape[1]), np.complex64)
        profiles = samples @ self._transform.conj()

        def add(span: tuple[int, int]) -> None:
            for image, own in zip(images, profiles, strict=True):
                _gather(places[:, slice(*span)], turns[:, slice(*span)], own[part], image[slice(*span)])

        for index, part in enumerate(self._parts):
            places, turns = self._kept[index] if self._kept else self._table(part)
            in_threads(add, chunks(self.shape[1], max(_AT_ONCE // 2 // len(places), 1)))
        return np.ascontiguousarray(images.T)
