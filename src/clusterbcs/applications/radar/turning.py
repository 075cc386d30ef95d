"""A target that turns so far that its scatterers cross cells: the polar model, and its rotation."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ...model.checks import Array
from ...model.estimate import Method
from ...model.operators import multiply
from ...model.result import Result
from ...runtime.progress import Progress
from .aperture import Aperture
from .filling import View, image_views
from .plane_waves import PlaneWaves
from .transforms import compress, entropy, expand

FINER = 2  # pixels in a cell, along each axis
_WIDEST = 0.8  # radians over the dwell; scatterers do not keep their shape much further
_STEP = 3.0  # radians between the rotations that are tried first, of the phase at the target's ends


class Rotation(NamedTuple):
    """The angle over the dwell, in radians, about a centre that lies so many range bins beyond zero delay."""

    angle: float
    centre: float
    is_seen: bool = (
        True  # whether it bends the phase at the target's edge by a radian, and so can be measured
    )


def polar_operator(
    shape: tuple[int, int], band_share: float, rotation: Rotation, finer: int = FINER
) -> PlaneWaves:
    """From an image `finer` times this shape to samples of it. `band_share` is bandwidth over carrier.

    With a narrow band and no rotation it is the inverse of the range-Doppler transform, but for its scale.
    """
    (n_frequencies, n_pulses), (angle, centre, _) = shape, rotation
    offsets, times = ((np.arange(n) - n // 2) / n for n in shape)
    frequencies = offsets[:, None] + 1 / band_share  # in bandwidths
    along = 2 * np.pi * (frequencies * np.cos(angle * times) - 1 / band_share)
    across = -2 * np.pi * frequencies * band_share * times * np.sinc(angle * times / np.pi)
    gains = np.exp(1j * centre * (along - 2 * np.pi * offsets[:, None])).ravel()
    waves = np.stack([along.ravel(), across.ravel()], axis=1) / finer
    return PlaneWaves(waves, (finer * n_frequencies, finer * n_pulses), gains)


def estimate_rotation(stations: list[Array], band_share: float) -> tuple[float, Rotation]:
    """The least entropy of the zero-filled images, and the rotation, whose sense cannot be told.

    Turning gives each scatterer a quadratic phase in proportion to its range from the centre.
    """
    shape, samples = (
        stations[0].shape,
        np.stack([each.ravel() / abs(each).max() for each in stations], axis=1),
    )
    powers = np.sum(abs(compress(samples.reshape(shape[0], -1))) ** 2, axis=1)
    ranges = np.arange(shape[0]) - shape[0] // 2
    middle = np.average(ranges, weights=powers)
    reach = max(2 * np.sqrt(np.average((ranges - middle) ** 2, weights=powers)), 1)

    def rotation(phases: Array) -> Rotation:
        """From that phase at the ends of the dwell: at the target's edge, and in its middle."""
        slope = max(abs(phases[0]), 1e-9) / reach
        return Rotation(float(np.sqrt(4 * band_share * slope / np.pi)), float(middle - phases[1] / slope))

    def cost(phases: Array, finer: int) -> float:
        images = multiply(
            polar_operator(shape, band_share, rotation(phases), finer), samples, is_adjoint=True
        )
        return entropy(np.linalg.norm(images, axis=1))

    most = _WIDEST**2 * np.pi * reach / (4 * band_share)
    edges = np.unique(np.round(np.geomspace(1, max(most, _STEP), 24) / _STEP)) * _STEP
    best = np.array([min(edges, key=lambda edge: cost(np.array([edge, 0]), 1)), 0])
    best[1] = min(
        np.linspace(-1, 1, 11) * max(best[0], _STEP), key=lambda phase: cost(np.array([best[0], phase]), 1)
    )
    simplex = best + max(0.1 * best[0], 1) * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": np.inf}
    found = minimize(cost, best, (FINER,), method="Nelder-Mead", options=options)
    return found.fun, rotation(found.x)._replace(is_seen=abs(found.x[0]) > 1)


class Turned(NamedTuple):
    """What the polar model gives, for each station."""

    result: Result
    rotation: Rotation
    plain: list[Array]  # the zero-filled images
    profiles: list[Array]  # complete


def image_turning(
    stations: list[Aperture],
    band_share: float,
    domain: str,
    method: Method,
    seed: int,
    progress: bool | Progress,
) -> Turned:
    """Estimate the rotation, and image on a grid twice as fine."""
    if any(each.is_by_line and not each.has_whole_pulses for each in stations):
        raise ValueError(
            "with a carrier, range-compressed echoes can miss only whole pulses; give frequency samples"
        )
    samples, shape = [expand(each.profiles) for each in stations], stations[0].profiles.shape
    # Range-compressed echoes have their band start at the FFT's first bin, or centred on it.
    rolls = [0, shape[0] // 2] if domain == "range" else [0]
    found = {
        roll: estimate_rotation([np.roll(each, roll, axis=0) for each in samples], band_share)
        for roll in rolls
    }
    roll = min(found, key=lambda roll: found[roll][0])
    operator, grid = polar_operator(shape, band_share, found[roll][1]), (FINER * shape[0], FINER * shape[1])
    views = [
        View(operator, np.roll(each, roll, axis=0), station.has_sample)
        for each, station in zip(samples, stations, strict=True)
    ]
    result, filled = image_views(views, grid, method, seed, progress)
    plain = [view.back_projection().reshape(grid) for view in views]
    return Turned(result, found[roll][1], plain, [compress(np.roll(each, -roll, axis=0)) for each in filled])
