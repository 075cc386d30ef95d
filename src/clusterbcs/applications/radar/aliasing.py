"""Patterns that alias exactly, such as every second pulse. No prior can tell the copies apart."""

from dataclasses import replace

import numpy as np

from ...model.checks import Array
from ...model.result import Result
from .aperture import Aperture
from .transforms import compress, expand, to_image, to_profiles


def period(patterns: list[Array]) -> int:
    """The largest step on which every station's samples lie."""
    steps = np.concatenate([np.diff(np.flatnonzero(pattern)) for pattern in patterns])
    return max(int(np.gcd.reduce(steps)), 1)


def allow_for_aliases(result: Result, apertures: list[Aperture]) -> tuple[Result, tuple[str, ...]]:
    """The result averaged over the copies that fit the echoes equally well, and a note for each cause."""
    in_range = period([aperture.has_frequency for aperture in apertures])
    in_doppler = period([aperture.has_pulse for aperture in apertures])
    notes = tuple(
        f"Only one {sample} in {step} can be present in this pattern, so the scene aliases exactly: "
        f"{step} copies in {axis} fit equally well, and the image shows them all."
        for step, sample, axis in [(in_doppler, "pulse", "Doppler"), (in_range, "frequency", "range")]
        if step > 1
    )
    if not notes:
        return result, notes

    shape = apertures[0].profiles.shape
    images = []
    for image, aperture in zip(result.coef.T.reshape(-1, *shape), apertures, strict=True):
        lattice = np.outer(
            _lattice(aperture.has_frequency, in_range), _lattice(aperture.has_pulse, in_doppler)
        )
        # Such a pattern cannot tell noise from signal either, so what was measured stands as it is.
        gaps, profiles = lattice & ~aperture.has_sample, to_profiles(image)
        guessed = profiles * gaps if aperture.is_by_line else compress(expand(profiles) * gaps)
        images.append(to_image(aperture.profiles + guessed))
    coef = np.stack(images, axis=-1).reshape(result.coef.shape)
    # A scatterer x is at one of n places, so each has the mean x / n and the variance (n - 1) |x / n|^2.
    std = np.maximum(np.sqrt(in_range * in_doppler - 1) * abs(coef), 0 if result.std is None else result.std)
    error = np.linalg.norm(std) ** 2
    probability = result.support_probability
    if probability is not None:
        plane = probability.reshape(shape)
        for axis, step in enumerate((in_range, in_doppler)):
            plane = np.mean(
                [np.roll(plane, copy * shape[axis] // step, axis) for copy in range(step)], axis=0
            )
        probability = plane.ravel()
    expected = float(error / (error + np.linalg.norm(coef) ** 2 or 1))
    result = replace(result, coef=coef, signal=coef, std=std, signal_std=std)
    return replace(result, support_probability=probability, expected_nmse=expected), notes


def _lattice(pattern: Array, step: int) -> Array:
    return np.asarray((np.arange(len(pattern)) - pattern.argmax()) % step == 0)
