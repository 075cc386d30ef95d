"""`sar`'s arguments, checked, for each station."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.constants import speed_of_light

from ...model.checks import MAX_COEFFICIENTS, Array, check_number, numeric
from .aperture import is_station_list, measured_samples
from .geometry import Geometry
from .wall import Wall

_FINER = 1.15  # pixels in a resolution cell; scatterers between coarser ones leak far


class Station(NamedTuple):
    """Its samples are zero where missing."""

    samples: Array
    has_sample: Array
    geometry: Geometry


def _real(values: Any, name: str) -> Array:
    array = numeric(values, name)
    if np.iscomplexobj(array):
        raise TypeError(f"{name} must be real")
    return array


def _for_each(name: str, given: Any, n_dimensions: int, n_stations: int) -> list[Any]:
    """One argument for all stations, or a list of entries that each have this many dimensions."""
    is_list = isinstance(given, list | tuple) and bool(given)
    if (
        is_list and np.ndim(given[0]) < n_dimensions
    ):  # one array as nested lists, or one fixed entry a station
        is_list = len(given) == n_stations > 1 and np.ndim(given[0]) == n_dimensions - 1
    if is_list and len(given) != n_stations:
        raise ValueError(f"{name} has {len(given)} entries for {n_stations} stations")
    return list(given) if is_list else [given] * n_stations


def _places(name: str, given: Any, n_pulses: int) -> Array:
    places = _real(given, name)
    if places.shape not in ((n_pulses, 3), (3,), (1, 3)):
        mend = "; transpose it" if places.shape == (3, n_pulses) else ""
        raise ValueError(
            f"{name} has shape {places.shape}, but the samples' {n_pulses} pulses need ({n_pulses}, 3){mend}"
        )
    return np.array(np.broadcast_to(places, (n_pulses, 3)), order="C")


def stations_of(
    samples: Any,
    frequencies: Any,
    transmitters: Any,
    receivers: Any,
    reference: Any,
    wall: Wall | None,
    speed: float,
) -> list[Station]:
    """As `sar` takes them."""
    check_number("speed", speed)
    if not isinstance(wall, Wall | None):
        raise TypeError(f"wall must be a Wall, not {wall!r}")
    blocks, found = list(samples) if is_station_list(samples) else [samples], []
    named = {
        "frequencies": (frequencies, 1),
        "transmitters": (transmitters, 2),
        "receivers": (receivers, 2),
        "reference": (reference, 1),
    }
    for block, hertz, out, back, lengths in zip(
        blocks, *(_for_each(name, *entry, len(blocks)) for name, entry in named.items()), strict=True
    ):
        if np.ndim(block) != 2:
            raise ValueError(f"samples must have shape (frequencies, pulses), not {np.shape(block)}")
        values, has_sample = measured_samples(block, "samples")
        hertz, (n_frequencies, n_pulses) = _real(hertz, "frequencies").ravel(), values.shape
        if len(hertz) != n_frequencies or hertz.min() <= 0:
            mend = "; transpose the samples" if len(hertz) == n_pulses != n_frequencies else ""
            raise ValueError(
                f"samples of shape {values.shape} need {n_frequencies} frequencies above zero, "
                f"not {len(hertz)} from {hertz.min():g} Hz{mend}"
            )
        if not has_sample.any():
            raise ValueError("samples are all missing, zero or NaN")
        lengths = _real(0 if lengths is None else lengths, "reference").ravel()
        if len(lengths) not in (1, n_pulses):
            raise ValueError(f"reference has {len(lengths)} path lengths for {n_pulses} pulses")
        out = _places("transmitters", out, n_pulses)
        back = out if back is None else _places("receivers", back, n_pulses)
        if wall and max(out[:, 1].max(), back[:, 1].max()) > wall.y:
            raise ValueError(f"some antennas lie past the wall's near face; their y must be at most {wall.y}")
        geometry = Geometry(2 * np.pi * hertz / speed, out, back, np.broadcast_to(lengths, n_pulses), wall)
        found.append(Station(values, has_sample, geometry))
    return found


def pixel_axes(region: Any, spacing: Any, geometries: list[Geometry]) -> list[Array]:
    """The coordinates along x, y and z. A number in `region` gives one pixel."""
    try:
        bounds = np.array([np.broadcast_to(_real(each, "region"), 2) for each in region])
    except (TypeError, ValueError):
        bounds = np.zeros(0)
    if bounds.shape != (3, 2) or (widths := bounds[:, 1] - bounds[:, 0]).min() < 0 or not widths.any():
        raise ValueError(
            f"region must be (x, y, z), each (low, high) or a number and not all numbers, not {region!r}"
        )
    steps = np.min([geometry.resolutions(bounds) for geometry in geometries], axis=0) / _FINER
    if spacing is not None:
        given = _real(spacing, "spacing").ravel()
        if len(given) not in (1, np.count_nonzero(widths)) or given.min() <= 0:
            raise ValueError(
                f"spacing must be one positive length, or one for each range in region, not {spacing!r}"
            )
        steps[widths > 0] = given
    counts = [math.ceil(round(width / step, 6)) + 1 for width, step in zip(widths, steps, strict=True)]
    if math.prod(counts) * len(geometries) > MAX_COEFFICIENTS:
        raise ValueError(
            f"the region takes {' x '.join(map(str, counts))} pixels, past the limit of "
            f"{MAX_COEFFICIENTS:,}; check that lengths are in metres and frequencies in hertz"
        )
    return [np.linspace(low, high, count) for (low, high), count in zip(bounds, counts, strict=True)]


def unaliased_region(frequencies: Array, track: Array, reference: Array) -> list[Any]:
    """The ground about the origin that spotlight data tell apart: one period in range and in cross-range."""
    if not reference.any() or min(len(frequencies), len(track)) < 2:
        raise ValueError("give a region: only data that are referred to a scene's centre show their own")
    looks = (track / np.linalg.norm(track, axis=1, keepdims=True))[:, :2]
    steps = np.median(abs(np.diff(frequencies))) * looks, frequencies.mean() * np.diff(looks, axis=0)
    # Each period is a strip across its step's direction, and the square must hold where they cross.
    lattice = 2 / speed_of_light * np.array([np.median(step, axis=0) for step in steps])
    if np.ptp(np.unwrap(np.arctan2(*looks.T))) > np.pi / 8 or not np.linalg.det(lattice):
        raise ValueError("give a region: the track is too wide or too short to show its own")
    return [*((-half, half) for half in abs(np.linalg.inv(lattice)).sum(axis=1) / 2), 0]
