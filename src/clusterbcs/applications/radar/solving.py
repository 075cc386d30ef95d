"""The image from the apertures, on its own grid and on one twice as fine in Doppler."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...methods.auto import Auto
from ...model.checks import Array
from ...model.estimate import Method
from ...model.krylov import energy
from ...model.operators import AlongAxis
from ...model.problem import prepare
from ...model.result import Result
from ...model.structure import Grid
from ...model.units import expected_nmse
from ...recovery import solve_quietly
from .aperture import Aperture
from .transforms import to_image, to_profiles

_AFFORDABLE = 1e8  # multiplications in one exact step on the finer grid
_CLEARLY_BETTER = 0.9  # the finer grid has twice the freedom, which flatters its prediction error


def as_problem(stations: list[Aperture]) -> tuple[list[Any], list[Any]]:
    """Each station's operator and measurements."""
    operators = [station.operator() for station in stations]
    return operators, [
        a @ to_image(each.profiles).ravel() for a, each in zip(operators, stations, strict=True)
    ]


def finer_lines(stations: list[Aperture]) -> int:
    """How many range bins can be solved exactly at twice their length, where only pulses are missing."""
    if not all(each.has_whole_pulses for each in stations) or all(each.has_pulse.all() for each in stations):
        return 0
    n_ranges, n_pulses = stations[0].profiles.shape
    cost = 2.0 * n_pulses * max(np.count_nonzero(station.has_pulse) for station in stations) ** 2
    return int(min(math.ceil(_AFFORDABLE / cost), n_ranges))


def with_finer_grid(result: Result, stations: list[Aperture], method: Method, seed: int) -> Result:
    """The result with a finer grid's image in its least certain range bins, if that predicts clearly better.

    A scatterer between two Doppler bins leaks into all of them, so a real scene is sparser on a finer grid.
    """
    assert result.std is not None
    if isinstance(method, Auto) and not any(result.faults or ()):
        method = replace(method, white_noise=True)
    n_ranges, n_pulses = stations[0].profiles.shape
    coef, std = (values.reshape(n_ranges, n_pulses, -1).copy() for values in (result.coef, result.std))
    unit = abs(coef).max() or 1.0
    lines = np.sort(np.argsort(-np.sum((std / unit) ** 2, axis=(1, 2)))[: finer_lines(stations)])
    shape, to_pulses = (len(lines), n_pulses), to_profiles(np.eye(n_pulses)).T
    leakage, fine_shape = (
        to_image(to_profiles(np.eye(2 * n_pulses))[:, :n_pulses]).T,
        (len(lines), 2 * n_pulses),
    )
    operators = [AlongAxis(to_pulses[station.has_pulse], shape, axis=1) for station in stations]
    measured = [station.profiles[np.ix_(lines, station.has_pulse)].ravel() for station in stations]
    design = prepare(operators, AlongAxis(leakage, fine_shape, axis=1), Grid(fine_shape))
    fine = solve_quietly(design, measured, method, seed)
    coarse = (
        result
        if len(lines) == n_ranges
        else solve_quietly(prepare(operators, None, Grid(shape)), measured, method, seed)
    )
    errors = [each.prediction_error or 0 for each in (fine, coarse)]
    if not fine.converged or fine.signal_std is None or errors[0] > _CLEARLY_BETTER * errors[1]:
        return result
    coef[lines], std[lines] = (values.reshape(*shape, -1) for values in (fine.signal, fine.signal_std))
    return replace(with_image(result, coef, std), details=result.details | {"off_grid": True})


def with_image(result: Result, coef: Array, std: Array | None) -> Result:
    """With another estimate, of shape (ranges, Dopplers, stations), and its `expected_nmse`."""
    shape, grid = (-1, *result.coef.shape[1:]), coef.shape[:2]
    coef, std = coef.reshape(shape), None if std is None else std.reshape(shape)
    expected = None if std is None else expected_nmse(coef, std)
    return replace(
        result, coef=coef, std=std, signal=coef, signal_std=std, expected_nmse=expected, grid_shape=grid
    )


def filling_nmse(result: Result, stations: list[Aperture]) -> float | None:
    """The expected error of the missing samples, noise included, relative to all. If none is, the image's."""
    if result.std is None or result.noise_variance is None or all(each.has_sample.all() for each in stations):
        return result.expected_nmse
    unit, error = abs(result.coef).max() or 1.0, 0.0
    for station, std, noise in zip(stations, result.std.T, result.noise_variance / unit / unit, strict=True):
        # The transform keeps energy. If a missing sample is off by t, a measured one is off by t s / (t + s).
        total, n_missing = energy(std / unit), np.count_nonzero(~station.has_sample)
        excess = total - noise * len(std)
        error += (excess + math.sqrt(excess**2 + 4 * n_missing * total * noise)) / 2 * bool(
            n_missing
        ) + noise * n_missing
    return error / (error + energy(result.coef / unit))


def cropped(result: Result, ranges: slice) -> Result:
    """Only these rows of the image. The samples, and so their error, are all of it still."""
    assert result.grid_shape is not None

    def rows(values: Array | None) -> Any:
        return None if values is None else values.reshape(*result.image.shape[:2], -1)[ranges]

    support = rows(result.support_probability)
    result = replace(result, support_probability=None if support is None else support.ravel())
    return replace(
        with_image(result, rows(result.coef), rows(result.std)), expected_nmse=result.expected_nmse
    )
