"""Directions that a line or a plane of sensors cannot tell apart."""

import math
from typing import Any

import numpy as np

from ...model.checks import Array
from .manifold import unit_vectors

_FLAT = 1e-3  # an array this much thinner than it is long has lost a dimension


def unambiguous(sensors: Array) -> tuple[Any, Any]:
    """The default limits of azimuth and elevation."""
    rank, (x, y, z) = _shape(sensors)
    if rank == 3:
        return (0, 360), (-90, 90)
    if _tilted_normal(sensors) is not None:  # all of the upper side, and some of the lower
        return (0, 360), (-math.ceil(math.degrees(math.acos(abs(z)))), 90)
    if abs(z) > math.hypot(x, y):
        return (0, (-90, 90)) if rank == 1 else ((0, 360), (0, 90))
    heading = round(math.degrees(math.atan2(y, x)), 6) + 90 * (rank == 1)
    front = 90 - (90 - heading) % 180  # of the two sides, the one toward +x, or else +y
    return (front - 90, front + 90), 0 if rank == 1 else (-90, 90)


def mirror_images(sensors: Array, directions: Array) -> Array | None:
    """Each direction's reflection in the array, if that is a plane which is neither level nor upright."""
    if (normal := _tilted_normal(sensors)) is None:
        return None
    toward = unit_vectors(directions)
    x, y, z = (toward - 2 * np.outer(toward @ normal, normal)).T
    return np.column_stack([np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arcsin(z.clip(-1, 1)))])


def is_tilted_line(sensors: Array) -> bool:
    """Whether the sensors lie on a line that is neither level nor upright."""
    rank, axis = _shape(sensors)
    return rank == 1 and _is_tilted(axis)


def _tilted_normal(sensors: Array) -> Array | None:
    rank, axis = _shape(sensors)
    return axis if rank == 2 and _is_tilted(axis) else None


def _is_tilted(axis: Array) -> bool:
    return bool(min(abs(axis[2]), math.hypot(*axis[:2])) > _FLAT)


def _shape(sensors: Array) -> tuple[int, Array]:
    """How many dimensions the array has, and the direction along its line or across its plane."""
    centred = sensors - sensors.mean(axis=0)
    energies, directions = np.linalg.eigh(centred.T @ centred)
    rank = int(np.sum(energies > _FLAT**2 * energies[-1]))
    return rank, directions[:, -1 if rank == 1 else 0]
