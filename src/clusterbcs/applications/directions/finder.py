"""`doa`: from snapshots, covariances or a recording to sources."""

import warnings
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...model.checks import Array, check_count, check_number
from ...model.estimate import Method
from ...runtime.progress import Progress, reporting
from ...runtime.threads import own_threads
from .diagnosis import ambiguities, sensor_troubles
from .found import Found
from .inputs import as_scene
from .scenes import Scene
from .sources import Sources
from .spectrum import Spectrum, peaks
from .tracks import Tracks, linked

_SPREAD_RANGE = 10.0  # decibels below the peak, at which a spread source ends
_BLOCKS_A_SOURCE = 8  # to follow one that was taken for several


def doa(
    data: Any,
    positions: Any,
    *,
    wavelength: Any = None,
    n_snapshots: Any = None,
    sample_rate: float | None = None,
    band: tuple[float, float] | None = None,
    speed: float = 343.0,
    channels: Any = None,
    azimuth: Any = None,
    elevation: Any = None,
    region: Any = None,
    n_sources: int | None = None,
    dynamic_range: float | None = None,
    block: float | None = None,
    spread: bool = False,
    method: str | Method | None = None,
    seed: int = 0,
    progress: bool | Progress = False,
) -> Sources:
    """Find the directions or places of the sources that an array of sensors hears.

    Parameters
    ----------
    data : array of shape (sensors,) or (sensors, snapshots), or a list of them
        Complex snapshots, with `wavelength`. A list holds polarisations or frequency bins, which share
        their sources. With `n_snapshots`, covariance matrices. With `sample_rate`, a real recording of
        shape (sensors, samples). The path of a WAV or FLAC file is read a block at a time.
    positions : array of shape (sensors,), (sensors, 2) or (sensors, 3), or SteeringTable
        In metres. A single coordinate is a line along y, whose azimuth is the angle from broadside.
    wavelength : float, or one for each entry of `data`
        Not needed with a `SteeringTable`.
    n_snapshots : int, or one for each entry of `data`
        Says that `data` is the mean of ``y y^H`` over so many snapshots.
    sample_rate : float
        In hertz.
    band : (low, high), optional
        The frequencies of a recording to use. By default, all that a search of 4,096 cells resolves.
    speed : float
        Of the waves in a recording, in metres a second.
    channels : sequence of int, optional
        The rows of `data` to use, counted from 0. `positions` has a row for each of these, or of all.
    azimuth, elevation : float or (low, high), optional
        The directions to search, in degrees. By default, all that the array tells from their mirror images.
    region : (x, y, z), optional
        Search these places instead, in the near field. Each is a number or a pair (low, high), in metres.
    n_sources : int, optional
        Found from the data by default. Only a sparse array, or talkers, allow as many as there are sensors.
    dynamic_range : float, optional
        Leave out sources more than this many decibels below the strongest, unless `n_sources` is given.
        A spread source ends there, by default at 10.
    block : float, optional
        Follow the sources in blocks of so many snapshots, or seconds of a recording. By default, blocks
        are used for a long recording and for sources that are seen to move.
    spread : bool
        Look for sources with an extent instead of points.
    method : str or Method, optional
        What recovers the `spectrum`: `Tikhonov` for spread sources. Points need none; if one is given,
        its peaks start their fit.
    seed, progress
        As for `recover`.

    Returns
    -------
    Sources

    Warns
    -----
    UserWarning
        If a sensor is faulty, the fit is poor, or a source has a mirror image or a grating lobe.

    Notes
    -----
    Time goes as ``exp(+jwt)``, as in the FFT of a recording. A source in the direction of the unit vector u
    reaches a sensor at p as ``exp(+jk u.p)``, and one at distance r as ``exp(-jkr) / r``. Conjugate
    snapshots that follow the other convention.

    Examples
    --------
    >>> positions = np.arange(8) / 2
    >>> snapshot = np.exp(2j * np.pi * positions * np.sin(np.radians(20.0)))
    >>> doa(snapshot, positions, wavelength=1.0).azimuth.round(1)
    array([20.])
    """
    for name, value in (("dynamic_range", dynamic_range), ("block", block)):
        if value is not None:
            check_number(name, value)
    if n_sources is not None:
        check_count("n_sources", n_sources)
    if spread and block:
        raise ValueError("spread sources are not followed over time; leave out block")
    with own_threads():
        scene = as_scene(
            data,
            positions,
            wavelength,
            n_snapshots,
            sample_rate,
            band,
            speed,
            channels,
            (azimuth, elevation, region),
        )
    space, starts, spectrum = scene.space, scene.space.cells[:0], None
    least_share = 10 ** (-(dynamic_range or (_SPREAD_RANGE if spread else np.inf)) / 10)
    if spread or method is not None:
        spectrum = Spectrum.recovered(
            space, scene.manifold, scene.tasks(), method or "tikhonov", spread, seed, progress
        )
        starts = starts if spread else peaks(space, spectrum.power, 0.1)

    with own_threads(), reporting(progress, "doa") as report:
        run = _followed(scene, _edges(scene, block), starts, None if spread else n_sources, report)
        if (
            block is None
            and not spread
            and not n_sources
            and any(each.take_turns().any() for each in run.blocks)
            and scene.length >= 4 * scene.shortest
        ):
            most = max(len(each.places) for each in run.blocks) * _BLOCKS_A_SOURCE * len(run.blocks)
            edges = np.linspace(0, scene.length, min(most, scene.length // scene.shortest) + 1).astype(int)
            finer = _followed(scene, edges, starts, None, report)
            run = finer if _moves(finer, run, scene) else run
        found, tracks = run.tracks.summary(space, run.blocks), run.tracks.places
        widths = np.zeros_like(found.places)
        if (
            spectrum and spread and len(found.places)
        ):  # noise alone has patches too, but no point stands out of it
            places, powers, widths = spectrum.patches(least_share)
            found, tracks = (
                found._replace(places=places, powers=powers, margins=widths, fit=1.0),
                places[:, None],
            )
        n_kept = n_sources or np.sum(found.powers >= least_share * found.powers.max(initial=0))
        order = np.argsort(-found.powers)[:n_kept]
        troubles = sensor_troubles(found, scene.channels)
        troubles += ambiguities(
            space, scene.manifold[found.gains != 0], scene.wavenumbers, found.places[order]
        )
    for trouble in troubles:
        warnings.warn(trouble, stacklevel=2)
    is_full = wavelength is not None and not n_sources and len(order) == np.sum(found.gains != 0) - 1 > 2
    troubles += ["the sensors have no room to spare, so there may be more sources"] * bool(is_full)
    is_heard = ~np.isnan(run.tracks.powers)
    points = np.bincount(
        space.nearest(run.tracks.places[is_heard]), run.tracks.powers[is_heard], len(space.cells)
    )
    margins = np.minimum(found.margins, np.ptp(space.limits, axis=1))
    return Sources(
        places=found.places[order],
        powers=found.powers[order],
        widths=widths[order],
        intervals=space.intervals(found.places[order], margins[order]),
        fit=found.fit,
        dead_sensors=scene.channels[found.gains == 0],
        reversed_sensors=scene.channels[found.gains < 0],
        times=(run.edges[1:] + run.edges[:-1]) / 2 / scene.rate,
        time_unit=scene.time_unit,
        tracks=tracks[order],
        axes=dict(zip(space.names, space.axes, strict=True)),
        spectrum=spectrum.power if spectrum else points.reshape(space.shape) / len(run.blocks),
        beamformer=run.beamformer.reshape(space.shape),
        waterfall=run.waterfall,
        converged=spectrum.converged if spectrum else True,
        notes=(*scene.notes, *troubles),
    )


def _edges(scene: Scene, block: float | None) -> Array:
    if block is not None and scene.length == 1:
        raise ValueError("block needs snapshots, as many in each task, or a recording")
    if block is not None and block * scene.rate < scene.least:
        raise ValueError(
            f"block must be at least {scene.least / scene.rate:g} {scene.time_unit}, not {block:g}"
        )
    n_blocks = (
        -(-scene.length // scene.longest)
        if block is None
        else int(scene.length / (block * scene.rate) + 1e-9)
    )
    return np.linspace(0, scene.length, max(n_blocks, 1) + 1).round().astype(int)


class _Run(NamedTuple):
    edges: Array
    blocks: list[Found]
    tracks: Tracks
    beamformer: Array
    waterfall: Array


def _followed(scene: Scene, edges: Array, starts: Array, n_sources: int | None, report: Progress) -> _Run:
    space = replace(scene.space, searches=len(edges) - 1)
    blocks, rows, total = [], [], np.zeros(len(space.cells))
    for start, stop in pairwise(edges):
        found, beams = scene.find(space, start, stop, starts, n_sources)
        blocks.append(found)
        total += beams / space.searches
        rows.append(beams.reshape(next(side for side in space.shape if side > 1), -1).max(axis=1))
        report(stop / scene.length)
    return _Run(edges, blocks, linked(space, blocks), total, np.array(rows))


def _moves(finer: _Run, coarse: _Run, scene: Scene) -> bool:
    """Whether short blocks join several of the sources into one track, and do not merely lose faint ones."""
    paths = finer.tracks.places
    if not 0 < len(paths) < len(coarse.tracks.places):
        return False
    places = coarse.tracks.summary(scene.space, coarse.blocks).places
    apart = abs(scene.space.offsets(paths[:, :, None], places)) @ np.linalg.pinv(scene.space.moves)
    return bool(np.all(np.nanmin(apart.max(axis=3), axis=(0, 1)) < 2))
