"""The image from the apertures, on its own grid and on one twice as fine in Doppler."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...model.estimate import Method
from ...model.operators import AlongAxis
from ...model.problem import prepare
from ...model.result import Result
from ...model.structure import Grid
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


def is_finer_grid_affordable(stations: list[Aperture]) -> bool:
    """Whether there are pulses to fill in, and lines short enough to solve exactly at twice their length."""
    cost = max(2.0 * station.profiles.size * station.has_pulse.sum() ** 2 for station in stations)
    is_by_line = all(station.has_frequency.all() for station in stations)
    return bool(
        cost <= _AFFORDABLE and is_by_line and not all(station.has_pulse.all() for station in stations)
    )


def with_finer_grid(result: Result, stations: list[Aperture], method: Method, seed: int) -> Result:
    """The result with the finer grid's image and error, if that predicts left-out pulses clearly better.

    A scatterer between two Doppler bins leaks into all of them, so a real scene is sparser on a finer grid.
    """
    shape = n_ranges, n_pulses = stations[0].profiles.shape
    to_pulses, fine_shape = to_profiles(np.eye(n_pulses)).T, (n_ranges, 2 * n_pulses)
    leakage = to_image(to_profiles(np.eye(2 * n_pulses))[:, :n_pulses]).T
    operators = [AlongAxis(to_pulses[station.has_pulse], shape, axis=1) for station in stations]
    design = prepare(operators, AlongAxis(leakage, fine_shape, axis=1), Grid(fine_shape))
    measured = [station.profiles[:, station.has_pulse].ravel() for station in stations]
    fine = solve_quietly(design, measured, method, seed)
    errors = [each.prediction_error or 0 for each in (fine, result)]
    if not fine.converged or fine.signal_std is None or errors[0] > _CLEARLY_BETTER * errors[1]:
        return result
    coef, std = (values.reshape(result.coef.shape) for values in (fine.signal, fine.signal_std))
    return replace(
        result,
        coef=coef,
        std=std,
        signal=coef,
        signal_std=std,
        expected_nmse=fine.expected_nmse,
        prediction_error=fine.prediction_error,
        details=result.details | {"off_grid": True},
    )
