"""`isar`: from echoes to an image."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.constants import speed_of_light

from ...model.checks import Array, check_number
from ...model.estimate import Method
from ...model.structure import Grid
from ...recovery import as_method, recover
from ...runtime.progress import Progress
from ...runtime.threads import own_threads
from .aliasing import allow_for_aliases
from .aperture import Selection, apertures, is_station_list
from .filling import for_clutter, only_column
from .image import RadarImage
from .motion import estimate_motion
from .solving import as_problem, cropped, filling_nmse, finer_lines, with_finer_grid
from .transforms import to_image, to_profiles
from .turning import FINER, image_turning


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
    carrier: float | None = None,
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
        Any samples may be missing: NaN, masked, or blanked to zero.
    domain : {"auto", "range", "frequency"}
        Whether the rows are range bins or ascending frequencies. "auto" takes the sharper reading.
    missing_pulses, missing_frequencies : indices or boolean mask, or one for each station, optional
        Further samples to ignore, counted in the whole of `echoes`.
    pulses, ranges : (start, stop) or slice, optional
        The window to image.
    oversample : int
        Pixels for each Doppler bin. Above one, the image is sharper than the full aperture's.
    off_grid : bool
        With the default method, also solve the least certain range bins with scatterers allowed between
        Doppler bins, and fill in the missing pulses from that if it predicts better.
    autofocus : bool
        Estimate a phase error for each pulse. The target is then centred in Doppler.
    align : bool
        Estimate a range shift for each pulse too. It implies `autofocus`.
    bandwidth, prf : float, optional
        In hertz. With them the axes are in metres (a bin is ``c / (2 bandwidth)``) and hertz.
    carrier : float, optional
        The middle of the band, in hertz. With it and `bandwidth`, the target's rotation is estimated and the
        image is formed on the polar model, with two pixels a cell and cross-range in metres.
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
    for name, value in (("bandwidth", bandwidth), ("carrier", carrier), ("prf", prf)):
        if value is not None:
            check_number(name, value)
    if carrier and not (bandwidth and bandwidth < 2 * carrier and oversample == 1):
        raise ValueError(
            "carrier needs a bandwidth below twice itself, and chooses its own grid in place of oversample"
        )
    given = list(echoes) if is_list else [echoes]
    chosen = apertures(given, domain, missing_pulses, missing_frequencies, pulses, ranges, oversample)
    stations = chosen.stations

    def by_station(arrays: list[Array]) -> Array:
        return np.stack(arrays, axis=-1) if is_list else arrays[0]

    motions = estimate_motion(stations, align, off_grid, chosen.domain, seed) if autofocus or align else []
    if motions:
        stations = [motion.removed_from(station) for motion, station in zip(motions, stations, strict=True)]

    notes, rotation, finer = _transposed(chosen), None, (1, oversample)
    if carrier and bandwidth:
        with own_threads():
            turned = image_turning(stations, bandwidth / carrier, chosen.domain, solver, seed, progress)
        result, plain, profiles, finer = turned.result, turned.plain, turned.profiles, (FINER, FINER)
        rotation = turned.rotation.angle if turned.rotation.is_seen else None
        if rotation is None:
            notes += ("The target turns too little to measure, so the image has Doppler for cross-range.",)
    else:
        stations = [station.padded(oversample) for station in stations]
        solver = solver if all(station.is_by_line for station in stations) else for_clutter(solver)
        plain = [to_image(station.profiles) for station in stations]
        result = recover(
            *as_problem(stations), structure=Grid(plain[0].shape), method=solver, seed=seed, progress=progress
        )
        result, aliases = allow_for_aliases(result, stations)
        if (
            off_grid
            and oversample == 1
            and not aliases
            and result.prediction_error is not None
            and finer_lines(stations)
        ):
            result = with_finer_grid(result, stations, solver, seed)
        notes += aliases
        if not aliases and oversample == 1:
            result = replace(result, expected_nmse=filling_nmse(result, stations))
        profiles = list(to_profiles(np.moveaxis(result.image, -1, 0))[..., : len(chosen.pulses)])
    for note in notes:
        warnings.warn(note, stacklevel=2)
    filled = chosen.filled(
        [motion.added_to(each) for motion, each in zip(motions, profiles, strict=True)]
        if motions
        else profiles
    )

    n_ranges, n_dopplers = plain[0].shape
    middle = chosen.ranges[len(chosen.ranges) // 2] - (
        len(given[0]) // 2 if chosen.domain == "frequency" else 0
    )
    bins, dopplers = (
        middle + (np.arange(n_ranges) - n_ranges // 2) / finer[0],
        (np.arange(n_dopplers) - n_dopplers // 2) / finer[1],
    )
    shown = slice(*(end and end * finer[0] for end in (chosen.shown.start, chosen.shown.stop)))
    result = result if shown == slice(None) else cropped(result, shown)
    range_axis = bins[shown] * (speed_of_light / (2 * bandwidth) if bandwidth else 1.0)
    doppler_axis = dopplers * (prf / len(chosen.pulses) if prf else 1.0)
    across = dopplers * speed_of_light / (2 * carrier * rotation) if carrier and rotation else doppler_axis
    return RadarImage(
        **vars(result if is_list else only_column(result)),
        range_doppler=by_station(plain)[shown],
        filled=filled if is_list else filled[0],
        axes=[range_axis, across],
        range_axis=range_axis,
        doppler_axis=doppler_axis,
        units=("m" if bandwidth else "bins", "Hz" if prf else "bins"),
        rotation=rotation,
        domain=chosen.domain,
        has_pulse=by_station([station.has_pulse for station in chosen.stations]),
        phase_errors=by_station([motion.phases for motion in motions]) if motions else None,
        range_shifts=by_station([motion.shifts for motion in motions]) if align else None,
        notes=notes,
    )


def _transposed(chosen: Selection) -> tuple[str, ...]:
    """A note, if nothing is missing but some rows are zero."""
    heard = np.flatnonzero(chosen.stations[0].profiles.any(axis=1))
    if all(station.has_sample.all() for station in chosen.stations) and (
        n_gaps := int(np.ptp(heard)) + 1 - len(heard)
    ):
        return (f"no pulse is missing, but {n_gaps} rows are zero; if those are pulses, transpose echoes",)
    return ()
