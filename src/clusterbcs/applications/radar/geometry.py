"""One station's antennas and frequencies, the pixels that they can resolve, and the echoes of those."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ...model.checks import Array
from ...model.operators import ColumnOperator
from .near_field import NearField
from .plane_waves import PlaneWaves
from .wall import Wall, one_way

_PLANE = 0.03  # radians, in the root mean square: -30 dB, below what calibration leaves of measured scenes
_FLAT = 1e-9  # radians a metre, along an axis that is not resolved at all
_SOME = 64  # pulses, and about the square root of the pixels, on which a model of the paths is fitted
_FEW_PATHS = 2**20  # pulses times pixels, up to which exact paths are as quick as plane waves


@dataclass(frozen=True, eq=False)
class Geometry:
    """`wavenumbers` are in radians a metre of path. The rest has a row for each pulse, in metres."""

    wavenumbers: Array
    transmitters: Array
    receivers: Array
    reference: Array
    wall: Wall | None

    def pulses(self, chosen: Array | slice) -> Self:
        """Of only some pulses."""
        out, back = (np.ascontiguousarray(ends[chosen]) for ends in (self.transmitters, self.receivers))
        return replace(self, transmitters=out, receivers=back, reference=self.reference[chosen])

    def _some_pulses(self) -> Array:
        return np.unique(np.linspace(0, len(self.reference) - 1, _SOME).astype(int))

    def paths(self, points: Array) -> Array:
        """Shape (pulses, points), less the reference."""
        wall, points = self.wall, np.ascontiguousarray(points, float)
        slab = (float(wall.y), float(wall.thickness), float(wall.permittivity)) if wall else (0.0, 0.0, 1.0)
        out = back = one_way(self.transmitters, points, *slab)
        if not np.array_equal(self.transmitters, self.receivers):
            back = one_way(self.receivers, points, *slab)
        return np.asarray(out + back - self.reference[:, None])

    def resolutions(self, bounds: Array) -> Array:
        """Along each axis, the finest anywhere in a box: one over the span of spatial frequencies there."""
        points = np.array(list(product(*np.linspace(bounds[:, 0], bounds[:, 1], 7)[1::2].T)))
        some, step = self.pulses(self._some_pulses()), 1e-3 / self.wavenumbers.max()
        slopes = np.array(
            [some.paths(points + step * axis) - some.paths(points - step * axis) for axis in np.eye(3)]
        )
        waves = np.concatenate(
            [slopes / (2 * step) * k for k in (self.wavenumbers.min(), self.wavenumbers.max())], axis=1
        )
        return np.asarray(2 * np.pi / np.maximum(np.ptp(waves, axis=1).max(axis=1), _FLAT))

    def operator(self, points: Array) -> ColumnOperator:
        """From the reflectivities at these points to all samples, in the order (frequency, pulse)."""
        n_pulses = len(self.reference)
        if n_pulses * len(points) > _FEW_PATHS and (waves := self._plane_waves(points)):
            return waves
        return NearField(
            self.wavenumbers, lambda part: self.pulses(part).paths(points), n_pulses, len(points)
        )

    def _plane_waves(self, points: Array) -> PlaneWaves | None:
        """If the paths are, near enough, a sum of up to three products of a pulse's term and a pixel's.

        The pixels' terms need not be their coordinates, so the wavefront's curvature does not displace them.
        """
        sample = np.random.default_rng(0).permutation(len(points))[: _SOME**2 // 4]
        paths = self.paths(points[sample])
        centre = paths.mean(axis=1, keepdims=True)
        directions, sizes, _ = np.linalg.svd(paths - centre, full_matrices=False)
        errors = self.wavenumbers.max() * np.sqrt(np.cumsum(np.r_[sizes, 0][::-1] ** 2)[::-1] / paths.size)
        if (rank := max(int(np.argmax(errors < _PLANE)), 1)) > 3:
            return None
        directions, some = (
            directions[:, :rank],
            self._some_pulses()[:: _SOME // 8 if len(paths) > _SOME else 1],
        )
        some = np.union1d(some, len(paths) - 1)
        places = np.linalg.lstsq(directions[some], self.pulses(some).paths(points) - centre[some])[0].T
        waves = (self.wavenumbers[:, None, None] * directions).reshape(-1, rank)
        # A plan's grid grows with the product of the spans, which a third term can make huge.
        cells = math.prod(np.maximum(np.ptp(waves, axis=0) * np.ptp(places, axis=0) / (2 * np.pi), 8))
        if cells > len(paths) * len(points) / 8:
            return None
        return PlaneWaves(waves, places, np.exp(-1j * np.outer(self.wavenumbers, centre)).ravel())
