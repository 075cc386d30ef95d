"""How an array hears each place: from its sensors' positions, or from a measured table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import NdBSpline, make_interp_spline
from scipy.spatial.distance import cdist
from scipy.special import j0

from ...model.checks import Array, numeric


@dataclass(frozen=True, eq=False)
class Geometry:
    """Omnidirectional sensors, at positions of shape (N, 3)."""

    sensors: Array

    def __len__(self) -> int:
        return len(self.sensors)

    def __getitem__(self, kept: Array) -> "Geometry":
        return Geometry(self.sensors[kept])

    def paths(self, places: Array) -> tuple[Array, Array]:
        """The gain and the length of the path from each place to each sensor, as (sensors, places)."""
        if places.shape[1] == 2:
            return np.ones((len(self), 1)), -self.sensors @ unit_vectors(places).T
        distance = cdist(self.sensors, places)
        gain = 1 / np.maximum(distance, 1e-4 * np.ptp(self.sensors, axis=0).max())  # a place on a sensor
        return gain / np.sqrt(np.mean(gain**2, axis=0)), distance

    def steering(self, places: Array, wavenumbers: Array) -> Array:
        """Shape (tasks, sensors, places), each column with a mean power of 1 a sensor."""
        gain, length = self.paths(places)
        return np.asarray(gain * np.exp(-1j * (wavenumbers[:, None, None] * length)))

    def coarse_steering(self, places: Array, wavenumbers: Array) -> Array:
        """In single precision, which is ten times faster, and with the phase taken at the array's centre."""
        gain, length = self.paths(places)
        length = (length - length.mean(axis=0)).astype(np.float32)
        vectors = np.empty((len(wavenumbers), *length.shape), np.complex64)
        for each, wavenumber in zip(vectors, wavenumbers.tolist(), strict=True):
            each.real, each.imag = np.cos(wavenumber * length), np.sin(-wavenumber * length)
        return vectors if places.shape[1] == 2 else vectors * gain.astype(np.float32)

    def spherical(self, wavenumbers: Array) -> Array:
        """The coherence of noise from all directions: (tasks, N, N)."""
        return np.asarray(np.sinc(wavenumbers[:, None, None] * cdist(self.sensors, self.sensors) / np.pi))

    def diffuse(self, wavenumbers: Array) -> Array:
        """That, and the coherence of noise from all round the horizon: (tasks, 2, N, N)."""
        level = cdist(self.sensors[:, :2], self.sensors[:, :2])
        return np.stack([self.spherical(wavenumbers), j0(wavenumbers[:, None, None] * level)], axis=1)


class SteeringTable:
    """An array's measured response, which `doa` takes in place of positions.

    Parameters
    ----------
    vectors : complex array of shape (sensors, azimuths) or (sensors, azimuths, elevations)
        The response to a source in each direction. Each vector's scale and phase are arbitrary. Cubic
        splines join them, so measure at least four directions a beam.
    azimuth, elevation : increasing arrays, in degrees
        Azimuths that go round the circle are joined at their ends.
    """

    def __init__(self, vectors: Any, azimuth: Any, elevation: Any = 0.0) -> None:
        axes = [numeric(azimuth, "azimuth").ravel(), numeric(elevation, "elevation").ravel()]
        given, shape = numeric(vectors, "vectors"), tuple(map(len, axes))
        if given.shape[1:] not in (shape, shape[: 1 + (shape[1] > 1)]) or len(given) < 2:
            raise ValueError(
                f"vectors must be (sensors, azimuths) or (sensors, azimuths, elevations), but has shape "
                f"{given.shape} for {shape[0]} azimuths and {shape[1]} elevations"
            )
        if shape[0] < 4 or any(np.iscomplexobj(axis) or (np.diff(axis) <= 0).any() for axis in axes):
            raise ValueError("azimuth and elevation must increase, and there must be at least 4 azimuths")
        self.vectors, self.axes = given.reshape(-1, *shape).astype(complex), axes
        if not self.vectors.any(axis=0).all():
            raise ValueError("vectors is all zero in some direction")
        table, azimuths = _in_phase(self.vectors), axes[0]
        if 1e-6 < azimuths[0] + 360 - azimuths[-1] < 1.5 * np.diff(azimuths).max():
            azimuths = np.append(azimuths, azimuths[0] + 360)
            table = _in_phase(np.concatenate([table, table[:, :1]], axis=1))
        self.limits = np.array([azimuths[[0, -1]], axes[1][[0, -1]]])
        knots: list[Array] = []
        orders: list[int] = []
        for index, axis in enumerate((azimuths, axes[1])[: 1 + (shape[1] > 1)]):
            spline = make_interp_spline(axis, table, k=min(len(axis) - 1, 3), axis=index + 1)
            table, knots, orders = (
                np.moveaxis(spline.c, 0, index + 1),
                [*knots, spline.t],
                [*orders, spline.k],
            )
        self._spline = NdBSpline(tuple(knots), np.moveaxis(table, 0, -1).squeeze(), tuple(orders))

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, kept: Array) -> "SteeringTable":
        return SteeringTable(self.vectors[kept], *self.axes)

    def beams(self) -> Array:
        """The narrowest beam along each coordinate, in degrees, from how fast the vectors turn."""
        table, widths = _in_phase(self.vectors), []
        for index, axis in enumerate(self.axes):
            turns = np.sqrt(np.mean(abs(np.diff(table, axis=index + 1)) ** 2, axis=0))
            rate = np.max(np.moveaxis(turns, index, -1) / np.diff(axis), initial=1e-9)
            widths.append(np.pi / np.sqrt(3) / rate)  # as on a uniform line
        return np.array(widths)

    def steering(self, places: Array, wavenumbers: Array) -> Array:
        """As `Geometry.steering`. Every task has the same table."""
        places = np.array(places[:, : len(self._spline.t)])
        if np.ptp(self.limits[0]) >= 360:
            places[:, 0] = (places[:, 0] - self.limits[0, 0]) % 360 + self.limits[0, 0]
        vectors = self._spline(places).T if len(places) else np.zeros((len(self), 0), complex)
        vectors = vectors / np.sqrt(np.mean(abs(vectors) ** 2, axis=0))
        return np.broadcast_to(vectors, (len(wavenumbers), *vectors.shape))

    def coarse_steering(self, places: Array, wavenumbers: Array) -> Array:
        """In single precision."""
        return self.steering(places, wavenumbers).astype(np.complex64)

    def diffuse(self, wavenumbers: Array) -> Array:
        """The coherence of noise from all of the table's directions: (tasks, 1, N, N)."""
        vectors = _in_phase(self.vectors).reshape(len(self), -1)
        return np.tile(vectors @ vectors.conj().T / vectors.shape[1], (len(wavenumbers), 1, 1, 1))


Manifold = Geometry | SteeringTable


def _in_phase(table: Array) -> Array:
    """Scaled alike, and each turned to the phase of its neighbour, so that they can be interpolated."""
    table = table / np.sqrt(np.mean(abs(table) ** 2, axis=0))
    along = np.angle(np.sum(table[:, 1:, 0].conj() * table[:, :-1, 0], axis=0))
    table = table * np.exp(1j * np.append(0, along.cumsum()))[:, None]
    upward = np.angle(np.sum(table[..., 1:].conj() * table[..., :-1], axis=0))
    return np.asarray(table * np.exp(1j * np.pad(upward.cumsum(axis=1), [(0, 0), (1, 0)])))


def unit_vectors(directions: Array) -> Array:
    """From rows of (azimuth, elevation) in degrees."""
    azimuth, elevation = np.radians(directions.T)
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


def as_manifold(positions: Any) -> Manifold:
    """A line of positions lies along y, so that its azimuth is the angle from broadside."""
    if isinstance(positions, SteeringTable):
        return positions
    given = numeric(positions, "positions")
    given = given[:, None] if given.ndim == 1 else given
    if np.iscomplexobj(given) or given.ndim != 2 or given.shape[1] > 3 or len(given) < 2:
        raise ValueError(
            f"positions must be real, one row of 1, 2 or 3 coordinates for each of at least two sensors, "
            f"or a SteeringTable, but has shape {given.shape}"
        )
    if not np.ptp(given, axis=0).any():
        raise ValueError("positions are all the same; the sensors must be apart")
    return Geometry(np.pad(given, [(0, 0), (1, 1) if given.shape[1] == 1 else (0, 3 - given.shape[1])]))
