"""`sar`: from samples, frequencies and antenna positions to an image in metres."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.constants import speed_of_light

from ...model.checks import Array, check_count
from ...model.estimate import Method
from ...model.operators import multiply
from ...recovery import as_method
from ...runtime.progress import Progress
from ...runtime.threads import own_threads
from .aperture import is_station_list
from .autofocus import sharpest_phases
from .filling import View, image_views, only_column
from .image import SarImage
from .stations import Station, pixel_axes, stations_of
from .wall import Wall

_FOCUSINGS = 3  # rounds of an image and then its phases


def sar(
    samples: Any,
    frequencies: Any,
    transmitters: Any,
    *,
    region: Any,
    receivers: Any = None,
    reference: Any = None,
    wall: Wall | None = None,
    spacing: Any = None,
    subapertures: int = 1,
    autofocus: bool = False,
    speed: float = speed_of_light,
    method: str | Method = "auto",
    seed: int = 0,
    progress: bool | Progress = False,
) -> SarImage:
    """Form an image from any track, monostatic or bistatic, in the near or the far field.

    A scatterer at x gives ``exp(-2j pi f (|t - x| + |r - x| - reference) / speed)``.

    Parameters
    ----------
    samples : complex array of shape (frequencies, pulses), or a list of them
        NaN, masked or blanked to zero where missing. A list holds stations or polarisations, which see
        the same outline with their own reflectivities. Then frequencies, places and paths may be lists too.
    frequencies : array
        In hertz, at any spacing.
    transmitters, receivers : array of shape (pulses, 3), or (3,) if fixed
        In metres. Without receivers the radar is monostatic.
    region : (x, y, z)
        Each is (low, high) or a number, in metres. It must hold all that gives an echo.
    reference : array of shape (pulses,), optional
        The path that was taken out of each pulse: twice the range to the scene's centre in spotlight data.
    wall : Wall, optional
        Rays bend in it, and its own echo is removed.
    spacing : float, or one for each range in `region`, optional
        At most this between pixels. By default a little finer than the resolution.
    subapertures : int
        Cut each station's pulses into so many tasks, for scatterers that change over a wide angle.
    autofocus : bool
        Estimate a phase error for each pulse.
    speed : float
        Of the waves, in metres a second.
    method, seed, progress
        As for `recover`.

    Returns
    -------
    SarImage

    Examples
    --------
    >>> hertz, track = np.linspace(1e9, 2e9, 16), np.outer(np.linspace(-1, 1, 12), [1, 0, 0])
    >>> paths = 2 * np.linalg.norm(track - [0.2, 2, 0], axis=1)
    >>> samples = np.exp(-2j * np.pi * np.outer(hertz, paths) / 299_792_458)
    >>> found = sar(samples, hertz, track, region=((-0.5, 0.5), (1.5, 2.5), 0), spacing=0.1)
    >>> found.peaks(1).round(2).tolist()
    [[0.2, 2.0]]
    """
    solver = as_method(method)
    if autofocus and wall:
        raise ValueError("autofocus would focus on the wall's own echo; calibrate the antennas instead")
    check_count("subapertures", subapertures)
    stations = stations_of(samples, frequencies, transmitters, receivers, reference, wall, speed)
    looks = [look for station in stations for look in _looks(station, subapertures)]
    axes = pixel_axes(region, spacing, [look.geometry for look in looks])
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    names = "".join(name for name, axis in zip("xyz", axes, strict=True) if len(axis) > 1)
    axes = [axis for axis in axes if len(axis) > 1]
    shape = tuple(map(len, axes))
    with own_threads():
        views = [_view(look, points) for look in looks]
        phases = [_sharpest(view) if autofocus else np.zeros(view.samples.shape[1]) for view in views]
        views = list(map(_turned, views, phases))
        for _ in range(_FOCUSINGS * autofocus):
            # Least entropy also trades focus for lower sidelobes, which the sparse image does not have.
            with warnings.catch_warnings(action="ignore"):
                images = image_views(views, shape, solver, seed, False)[0].coef.T
            steps = list(map(_phases_against, views, images))
            views, phases = list(map(_turned, views, steps)), list(map(np.add, phases, steps))
        result, filled = image_views(views, shape, solver, seed, progress)
        plain = np.stack([view.back_projection() for view in views], axis=-1).reshape(*shape, -1)

    def by_station(arrays: list[Array]) -> Any:
        joined = [
            np.hstack(arrays[start : start + subapertures]) for start in range(0, len(arrays), subapertures)
        ]
        return joined if is_station_list(samples) else joined[0]

    if len(views) == 1 and not is_station_list(samples):
        result, plain = only_column(result), plain[..., 0]
    return SarImage(
        **vars(result),
        axes=axes,
        axis_names=names,
        back_projection=plain,
        filled=by_station([each * np.exp(1j * own) for each, own in zip(filled, phases, strict=True)]),
        phase_errors=by_station(phases) if autofocus else None,
    )


def _looks(station: Station, count: int) -> list[Station]:
    """Its sub-apertures."""
    parts = np.array_split(np.arange(station.samples.shape[1]), count)
    if not all(station.has_sample[:, part].any() for part in parts):
        raise ValueError(f"with subapertures={count}, some would have no measured pulse")
    return [
        Station(station.samples[:, part], station.has_sample[:, part], station.geometry.pulses(part))
        for part in parts
    ]


def _view(station: Station, points: Array) -> View:
    geometry, clutter = station.geometry, None
    if wall := geometry.wall:
        # A flat wall gives every antenna the same echo but for its delay, whatever its layers are.
        paths = wall.echo_paths(geometry.transmitters, geometry.receivers) - geometry.reference
        echoes = np.exp(-1j * np.outer(geometry.wavenumbers, paths))
        clutter = sparse.csr_array(sparse.block_diag(list(echoes[..., None])))
    return View(geometry.operator(points), station.samples, station.has_sample, clutter)


def _turned(view: View, phases: Array) -> View:
    return view._replace(samples=view.samples * np.exp(-1j * phases))


def _phases_against(view: View, image: Array) -> Array:
    echoes = multiply(view.operator, image[:, None] / abs(image).max()).reshape(view.samples.shape)
    return np.asarray(np.angle(np.sum(view.samples * echoes.conj(), axis=0)))


def _sharpest(view: View) -> Array:
    def to_image(samples: Array) -> Array:
        return multiply(view.operator, samples.reshape(-1, 1), is_adjoint=True)

    def to_samples(image: Array) -> Array:
        return multiply(view.operator, image).reshape(view.samples.shape)

    return sharpest_phases(view.samples, to_image, to_samples)
