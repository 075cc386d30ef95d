"""`isar`: from echoes to an image."""

import warnings
from typing import Any

import numpy as np
from scipy.constants import speed_of_light

from ...model.checks import Array, check_number
from ...model.estimate import Method
from ...model.structure import Grid
from ...recovery import as_method, recover
from ...runtime.progress import Progress
from .aliasing import allow_for_aliases
from .aperture import apertures, is_station_list
from .image import RadarImage
from .motion import estimate_motion
from .solving import as_problem, is_finer_grid_affordable, with_finer_grid
from .transforms import to_image


def isar(
    echoes: Any,
    *,
    domain: str = "auto",
    missing_pulses: Any = None,
    missing_frequencies: Any = None,
    pulses: Any = None,
    ranges: Any = None,
    oversample: int = 1,
    off_grid: bool = True,
    autofocus: bool = False,
    align: bool = False,
    bandwidth: float | None = None,
    prf: float | None = None,
    method: str | Method = "auto",
    seed: int = 0,
    progress: bool | Progress = False,
) -> RadarImage:
    """Form a range-Doppler image from echoes with missing pulses or frequencies.

    Parameters
    ----------
    echoes : complex array of shape (ranges or frequencies, pulses), or a list of them
        A list holds stations or polarisations, which see the same outline with their own reflectivities.
        A pulse or frequency that is all zero or all NaN is missing.
    domain : {"auto", "range", "frequency"}
        Whether the rows are range bins or ascending frequencies. "auto" takes the sharper reading.
    missing_pulses, missing_frequencies : indices or boolean mask, or one for each station, optional
        Further samples to ignore, counted in the whole of `echoes`.
    pulses, ranges : (start, stop) or slice, optional
        The window to image.
    oversample : int
        Pixels for each Doppler bin. Above one, the image is sharper than the full aperture's.
    off_grid : bool
        With the default method and images up to about 128 x 128, also solve with scatterers allowed
        between Doppler bins, and fill in the missing pulses from that if it predicts better.
    autofocus : bool
        Estimate a phase error for each pulse. The target is then centred in Doppler.
    align : bool
        Estimate a range shift for each pulse too. It implies `autofocus`.
    bandwidth, prf : float, optional
        In hertz. With them the axes are in metres (a bin is ``c / (2 bandwidth)``) and hertz.
    method, seed, progress
        As for `recover`.

    Returns
    -------
    RadarImage
        A `Result` whose `image` estimates ``fftshift(fft(profiles, axis=1, norm="ortho"), axes=1)`` of the
        complete range profiles. Frequency samples become profiles by a centred inverse FFT.

    Warns
    -----
    UserWarning
        If the pattern aliases exactly, as every second pulse does.

    Examples
    --------
    >>> echoes = np.outer([0, 1, 0], np.exp(2j * np.pi * 3 * np.arange(16) / 16))
    >>> image = isar(echoes, missing_pulses=[1, 2, 7, 11], method="sbl").image
    >>> divmod(int(abs(image).argmax()), 16)  # three bins right of the centre
    (1, 11)
    """
    solver, is_list = as_method(method), is_station_list(echoes)
    for name, value in (("bandwidth", bandwidth), ("prf", prf)):
        if value is not None:
            check_number(name, value)
    given = list(echoes) if is_list else [echoes]
    chosen = apertures(given, domain, missing_pulses, missing_frequencies, pulses, ranges, oversample)
    stations = chosen.stations

    def by_station(arrays: list[Array]) -> Array:
        return np.stack(arrays, axis=-1) if is_list else arrays[0]

    phase_errors = range_shifts = None
    if autofocus or align:
        motions = estimate_motion(stations, align, off_grid, chosen.domain, seed)
        stations = [motion.removed_from(station) for motion, station in zip(motions, stations, strict=True)]
        phase_errors = by_station([motion.phases for motion in motions])
        range_shifts = by_station([motion.shifts for motion in motions]) if align else None

    stations = [station.padded(oversample) for station in stations]
    plain = [to_image(station.profiles) for station in stations]
    operators, measured = as_problem(stations)
    problem = (operators, measured) if is_list else (operators[0], measured[0])
    result = recover(*problem, structure=Grid(plain[0].shape), method=solver, seed=seed, progress=progress)
    result, notes = allow_for_aliases(result, stations)
    can_refine = off_grid and oversample == 1 and not notes and result.prediction_error is not None
    if can_refine and is_finer_grid_affordable(stations):
        result = with_finer_grid(result, stations, solver, seed)
    if all(station.has_pulse.all() and station.has_frequency.all() for station in chosen.stations):
        heard = np.flatnonzero(chosen.stations[0].profiles.any(axis=1))
        if n_gaps := int(np.ptp(heard)) + 1 - len(heard):
            notes += (
                f"no pulse is missing, but {n_gaps} rows are zero; if those are pulses, transpose echoes",
            )
    for note in notes:
        warnings.warn(note, stacklevel=2)

    bins = chosen.ranges - (len(given[0]) // 2 if chosen.domain == "frequency" else 0)
    n_dopplers = plain[0].shape[1]
    return RadarImage(
        **vars(result),
        range_doppler=by_station(plain),
        range_axis=bins * (speed_of_light / (2 * bandwidth) if bandwidth else 1.0),
        doppler_axis=(np.arange(n_dopplers) - n_dopplers // 2) * (prf or len(chosen.pulses)) / n_dopplers,
        units=("m" if bandwidth else "bins", "Hz" if prf else "bins"),
        domain=chosen.domain,
        has_pulse=by_station([station.has_pulse for station in chosen.stations]),
        phase_errors=phase_errors,
        range_shifts=range_shifts,
        notes=notes,
    )
