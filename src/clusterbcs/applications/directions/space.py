"""Where sources are sought."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...model.checks import Array, numeric
from .ambiguity import unambiguous
from .manifold import Geometry, Manifold

FALSE_ALARM = 0.01  # the chance of a source too many, over the whole search
_CELLS_A_BEAM = 4
_COARSEST_ANGLE = 10.0  # degrees
_NUDGE = 1e-4  # cells, for slopes


@dataclass(frozen=True, eq=False)
class Space:
    """A grid of places: (azimuth, elevation) in degrees, or (x, y, z) in metres."""

    limits: Array  # (coordinates, 2); the two are equal where a coordinate is fixed
    shape: tuple[int, ...]
    searches: int = 1  # blocks of time, which share the false-alarm rate

    @property
    def chance(self) -> float:
        """That one cell of one block may give a false source. There are two tests, and each has half."""
        return FALSE_ALARM / 2 / len(self.cells) / self.searches

    @property
    def is_far(self) -> bool:
        return len(self.shape) == 2

    @property
    def names(self) -> tuple[str, ...]:
        return ("azimuth", "elevation") if self.is_far else ("x", "y", "z")

    @cached_property
    def wraps(self) -> Array:
        """Which coordinates go full circle."""
        return np.asarray(self.is_far & (np.ptp(self.limits, axis=1) >= 360))

    @cached_property
    def steps(self) -> Array:
        return np.asarray(np.ptp(self.limits, axis=1) / self.shape)

    @cached_property
    def moves(self) -> Array:
        """One cell's move along each coordinate that is searched, as (free coordinates, coordinates)."""
        return np.asarray(np.diag(self.steps)[self.steps > 0])

    @cached_property
    def axes(self) -> list[Array]:
        """The cells' centres, which keep clear of the limits: at end-fire a fit has no slope to follow."""
        sides = zip(self.limits[:, 0], self.steps, self.shape, strict=True)
        return [low + step * (np.arange(count) + 0.5) for low, step, count in sides]

    @cached_property
    def cells(self) -> Array:
        """Shape (cells, coordinates), in C order."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(-1, len(self.shape))

    def folded(self, places: Array) -> Array:
        """Within the limits: azimuths come back round the circle, and the rest stop just short of the end."""
        low, high, margin = *self.limits.T, 0.01 * self.steps
        return np.where(self.wraps, (places - low) % 360 + low, places.clip(low + margin, high - margin))

    def offsets(self, places: Array, origins: Array) -> Array:
        """The shorter way round."""
        return np.where(self.wraps, (places - origins + 180) % 360 - 180, places - origins)

    def intervals(self, places: Array, margins: Array) -> Array:
        """Shape (sources, coordinates, 2). An azimuth that goes full circle may pass the limits."""
        ends = np.stack([places - margins, places + margins], axis=-1)
        return np.where(self.wraps[:, None], ends, ends.clip(self.limits[:, :1], self.limits[:, 1:]))

    def nearest(self, places: Array) -> Array:
        """The number of each place's cell."""
        index = (self.folded(places) - self.limits[:, 0]) // np.where(self.steps > 0, self.steps, 1)
        return np.asarray(np.ravel_multi_index(tuple(index.astype(int).T), self.shape, mode="clip"))

    def with_slopes(self, steering: Callable[[Array], Array], places: Array) -> tuple[Array, Array]:
        """Steering vectors (..., places), and their change over a cell, (..., free coordinates, places)."""
        nudges = _NUDGE * self.moves[:, None]
        vectors = steering(np.vstack([places, *(places + nudges), *(places - nudges)]))
        vectors = vectors.reshape(*vectors.shape[:-1], 1 + 2 * len(nudges), len(places))
        ahead, behind = np.split(vectors[..., 1:, :], 2, axis=-2)
        return vectors[..., 0, :], (ahead - behind) / (2 * _NUDGE)


def search_space(manifold: Manifold, wavelength: float, azimuth: Any, elevation: Any, region: Any) -> Space:
    """The grid that `doa`'s arguments ask for."""
    if region is None:
        return _far_field(manifold, wavelength, azimuth, elevation)
    if azimuth is not None or elevation is not None or not isinstance(manifold, Geometry):
        raise ValueError("region is for near sources; it needs positions, and no azimuth or elevation")
    return _near_field(manifold.sensors, wavelength, region)


def _far_field(manifold: Manifold, wavelength: float, azimuth: Any, elevation: Any) -> Space:
    usual: Any
    if isinstance(manifold, Geometry):
        centred = manifold.sensors - manifold.sensors.mean(axis=0)
        usual = unambiguous(manifold.sensors)
        beams = np.full(2, math.degrees(wavelength / (2 * np.linalg.norm(centred, axis=1).max())))
    else:
        usual, beams = manifold.limits, manifold.beams()
    limits = np.array(
        [
            _limits("azimuth", usual[0] if azimuth is None else azimuth),
            _limits("elevation", usual[1] if elevation is None else elevation),
        ]
    )
    if np.ptp(limits[0]) > 360 or abs(limits[1]).max() > 90:
        raise ValueError(f"azimuth may span 360 degrees and elevation -90 to 90, not {limits.tolist()}")
    if not isinstance(manifold, Geometry):
        is_beyond = (limits[:, 0] < usual[:, 0]) | (limits[:, 1] > usual[:, 1])
        if np.any(is_beyond & (np.ptp(usual, axis=1) < 360)):
            raise ValueError(f"the search {limits.tolist()} goes beyond the table's {usual.tolist()}")
    return _gridded(limits, np.minimum(beams / _CELLS_A_BEAM, _COARSEST_ANGLE))


def _near_field(sensors: Array, wavelength: float, region: Any) -> Space:
    """A line, plane or box of places, in cells as fine as the array can tell apart along each axis."""
    if not hasattr(region, "__len__") or len(region) != 3:
        raise ValueError(f"region must be (x, y, z), each a number or a pair (low, high), not {region!r}")
    limits = np.array([_limits(f"region's {name}", side) for name, side in zip("xyz", region, strict=True)])
    rays = Space(limits, (5, 5, 5)).cells[:, None] - sensors
    rays /= np.maximum(np.linalg.norm(rays, axis=2, keepdims=True), 1e-3 * wavelength)
    # A move turns the phase across the array at the rate of the spread in the rays' direction cosines.
    spread = np.maximum(math.sqrt(12) * rays.std(axis=1).max(axis=0), 1e-9)
    return _gridded(limits, wavelength / spread / _CELLS_A_BEAM)


def _gridded(limits: Array, steps: Array) -> Space:
    widths = np.ptp(limits, axis=1)
    if not widths.any():
        raise ValueError("every coordinate is fixed; give at least one as a pair (low, high)")
    counts = [
        max(math.ceil(width / step), 3) if width else 1 for width, step in zip(widths, steps, strict=True)
    ]
    return Space(limits, tuple(counts))


def _limits(name: str, given: Any) -> Array:
    values = numeric(given, name).ravel()
    if np.iscomplexobj(values) or values.size > 2 or values[0] > values[-1]:
        raise ValueError(f"{name} must be a number or a pair (low, high), not {given!r}")
    return values[[0, -1]]
