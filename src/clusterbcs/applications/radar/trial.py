"""A trial of sparse imaging on a full aperture: drop pulses, and keep the whole image to compare with."""

from typing import Any

import numpy as np

from ...model.checks import Array
from .aperture import apertures, measured_samples
from .transforms import to_image


def dropped(pulses: Array, keep: float, rng: np.random.Generator) -> Array:
    """All but a random share of them."""
    return np.setdiff1d(pulses, rng.choice(pulses, max(round(keep * len(pulses)), 1), replace=False))


def thinned(stations: list[Any], keep: float, seed: int, **selection: Any) -> tuple[dict[str, Any], Array]:
    """`isar`'s arguments with only that share of each station's pulses left, and the image from all."""
    given = apertures(stations, **selection)
    rng, missing = np.random.default_rng(seed), []
    for aperture in given.stations:
        present = given.pulses[aperture.has_pulse]
        missing.append(np.union1d(given.pulses[~aperture.has_pulse], dropped(present, keep, rng)))
    selection = selection | {"domain": given.domain, "missing_pulses": missing}
    return selection, to_image(_profiles(stations, selection)).transpose(1, 2, 0)


def _profiles(stations: list[Any], selection: dict[str, Any]) -> Array:
    """The window, with all that the echoes hold of it."""
    whole = apertures(
        stations, selection["domain"], None, None, selection.get("pulses"), selection.get("ranges")
    )
    return np.array([aperture.profiles[whole.shown] for aperture in whole.stations])


def trial_errors(stations: list[Any], selection: dict[str, Any], filled: list[Array]) -> tuple[float, float]:
    """The NMSE of the filled echoes, and of zero filling, on the samples that the echoes hold."""
    known = [measured_samples(station, "echoes")[1] for station in stations]
    truth = _profiles(stations, selection)
    estimates = filled, apertures(stations, **selection).echoes
    misses = (
        _profiles([np.nan_to_num(each) * mask for each, mask in zip(estimate, known, strict=True)], selection)
        - truth
        for estimate in estimates
    )
    own, plain = (float(np.linalg.norm(miss) / np.linalg.norm(truth)) ** 2 for miss in misses)
    return own, plain
