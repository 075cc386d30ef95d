"""A dielectric slab, and the length of a ray through it."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ...model.checks import Array, check_number
from ...runtime.compiled import kernel

_ROUNDS = 40  # of Newton's method at most; a ray that grazes the slab takes a dozen


@dataclass(frozen=True)
class Wall:
    """A slab across the y axis, with the antennas on the side of lower y.

    Parameters
    ----------
    y : float
        Its near face, in metres.
    thickness : float
        In metres. The ground under a ground-penetrating radar has ``math.inf``.
    permittivity : float
        Relative, and at least one.
    """

    y: float
    thickness: float
    permittivity: float

    def __post_init__(self) -> None:
        if not (isinstance(self.y, Real) and math.isfinite(self.y)):
            raise ValueError(f"the wall's y must be a number, not {self.y!r}")
        if self.thickness != math.inf:
            check_number("thickness", self.thickness)
        check_number("permittivity", self.permittivity)
        if self.permittivity < 1:
            raise ValueError(f"permittivity is relative, so it is at least 1, not {self.permittivity}")

    def echo_paths(self, transmitters: Array, receivers: Array) -> Array:
        """By way of the near face, for each pulse."""
        mirrored = receivers * [1, -1, 1] + [0, 2 * self.y, 0]
        return np.asarray(np.linalg.norm(transmitters - mirrored, axis=1))


@kernel
def _refracted(across: float, air: float, slab: float, permittivity: float) -> float:
    """The optical length of Fermat's path, across so much air and slab along y."""
    if air == 0 and across**2 * (permittivity - 1) <= slab**2:
        return math.sqrt(permittivity * (across**2 + slab**2))
    if air == 0:  # past the critical angle, the ray runs along the face first
        return across + slab * math.sqrt(permittivity - 1)
    slope = 0.0  # in air. The distance across is concave in it, so Newton's method rises to the root.
    for _ in range(_ROUNDS):
        bent = permittivity + (permittivity - 1) * slope**2
        step = (across - slope * (air + slab / math.sqrt(bent))) / (air + slab * permittivity / bent**1.5)
        slope += step
        if step < 1e-6 * (1 + slope):
            break
    # This form is stationary in the slope, so the step's error hardly shows.
    return (
        across * slope + air + slab * math.sqrt(permittivity + (permittivity - 1) * slope**2)
    ) / math.hypot(1, slope)


@kernel
def one_way(antennas: Array, points: Array, face: float, thickness: float, permittivity: float) -> Array:
    """Shape (antennas, points). With no thickness, they are plain distances."""
    lengths = np.empty((len(antennas), len(points)))
    for a in range(len(antennas)):
        for i in range(len(points)):
            squared = (points[i, 0] - antennas[a, 0]) ** 2 + (points[i, 2] - antennas[a, 2]) ** 2
            depth, slab = points[i, 1] - antennas[a, 1], min(points[i, 1] - face, thickness)
            if slab > 0:
                lengths[a, i] = _refracted(math.sqrt(squared), max(depth - slab, 0.0), slab, permittivity)
            else:
                lengths[a, i] = math.sqrt(squared + depth**2)
    return lengths
