"""Motion compensation: each station is aligned and focused by itself, then laid over the first."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from ...model.checks import Array
from ...runtime.threads import own_threads
from .alignment import envelope_shifts, shifted, smoothed
from .aperture import Aperture
from .autofocus import joint_phases, sharpest_phases
from .solving import finer_lines
from .transforms import entropy, to_image

_SHARPER = 0.02  # nats of entropy, which a shift for every pulse can gain by fitting the noise


class Motion(NamedTuple):
    """What each pulse suffered, in radians and range bins, and the band in which a shift is a delay."""

    phases: Array
    shifts: Array
    frequencies: Array

    def removed_from(self, aperture: Aperture) -> Aperture:
        profiles = shifted(aperture.profiles, self.shifts, self.frequencies) * np.exp(-1j * self.phases)
        return replace(aperture, profiles=profiles)

    def added_to(self, profiles: Array) -> Array:
        return np.asarray(shifted(profiles, -self.shifts, self.frequencies) * np.exp(1j * self.phases))


@own_threads()
def estimate_motion(
    stations: list[Aperture], align: bool, off_grid: bool, domain: str, seed: int
) -> list[Motion]:
    """Each station's motion. The echoes cannot show a steady Doppler, so the target is centred in it."""
    motions, first = [], None
    for station in stations:
        motion = _first_motion(station, align, domain)
        remaining, image = joint_phases(motion.removed_from(station), seed)
        if off_grid and finer_lines([station]) == len(station.profiles):
            # The image's own grid bends the phases, to pull scatterers onto its bins.
            motion = motion._replace(phases=motion.phases + remaining)
            remaining = joint_phases(motion.removed_from(station).padded(2), seed)[0][: len(remaining)]
        if first is None:
            offset = 0, _doppler_centre(abs(image))
            first = np.roll(abs(image), -offset[1], axis=1)
        else:
            offset = _offset(abs(image), first, align)
        steady = 2 * np.pi * offset[1] * np.arange(image.shape[1]) / image.shape[1]
        phases = np.angle(np.exp(1j * (motion.phases + remaining + steady)))
        shifts = motion.shifts + offset[0]
        motions.append(motion._replace(phases=phases * station.has_pulse, shifts=shifts * station.has_pulse))
    return motions


def _first_motion(station: Aperture, align: bool, domain: str) -> Motion:
    n_ranges, n_pulses = station.profiles.shape
    shifts, from_zero = np.zeros(n_pulses), np.arange(n_ranges) / n_ranges
    unshifted = Motion(sharpest_phases(station.profiles), shifts.copy(), from_zero)
    if not align:
        return unshifted
    # Profiles come with their band starting at the FFT's first bin, or centred on it. A shift in the wrong
    # one distorts them, so their envelopes agree less.
    bands = [from_zero, fft.fftfreq(n_ranges)] if domain == "range" else [from_zero]
    present = np.flatnonzero(station.has_pulse)
    trials = [(*envelope_shifts(station.profiles[:, present], band), band) for band in bands]
    found, _, band = max(trials, key=lambda trial: trial[1])
    shifts[present] = smoothed(present, found)
    phases = sharpest_phases(shifted(station.profiles, shifts, band))

    def blur(motion: Motion) -> float:
        return entropy(to_image(motion.removed_from(station).profiles))

    def on_bins(motion: Motion) -> Motion:
        """A shift that all pulses share is free, so put the bright scatterers on range bins."""
        return min(
            (motion._replace(shifts=motion.shifts + offset) for offset in np.arange(-8, 8) / 16), key=blur
        )

    aligned = on_bins(Motion(phases, shifts, band))
    # The envelopes of a turning target change, and then seem to move.
    return (
        aligned
        if blur(aligned) < blur(on_bins(unshifted._replace(frequencies=band))) - _SHARPER
        else unshifted
    )


def _doppler_centre(magnitude: Array) -> int:
    """The circular mean, in bins from the middle."""
    length = magnitude.shape[1]
    turns = np.exp(2j * np.pi * (np.arange(length) - length // 2) / length)
    return round(float(np.angle(magnitude.sum(axis=0) @ turns) * length / (2 * np.pi)))


def _offset(magnitude: Array, reference: Array, in_range: bool) -> tuple[int, int]:
    """The whole bins, in range and Doppler, by which an image lies beyond the reference."""
    match = fft.ifft2(fft.fft2(magnitude) * fft.fft2(reference).conj()).real
    row, column = divmod(int(match[: None if in_range else 1].argmax()), match.shape[1])
    return (row + len(match) // 2) % len(match) - len(match) // 2, column
