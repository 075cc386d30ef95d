"""Radar phase histories, as the US Air Force Research Laboratory publishes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .reading import Contents, read

Array = NDArray[Any]

_SINGLE = 2e-7  # two steps of single precision, in which these files hold their axes


class PhaseHistory(NamedTuple):
    """Samples of shape (frequencies, pulses), hertz, the antenna's (x, y, z), and the paths taken out."""

    samples: Array
    frequencies: Array
    track: Array
    reference: Array


def _field(contents: Contents, name: str, size: int | None = None) -> Array:
    """Whatever struct it is in. The entries of a struct array are joined."""
    found = [key for key in contents.groups if key.rpartition(".")[2] == name]
    if len(found) != 1:
        raise contents.refusal(f"needs exactly one {name!r}, as a variable or a struct's field")
    (values, *others) = contents.choose(found[0], found, name, name)
    if others or (values.ndim != 2 if size is None else values.size != size):
        raise contents.refusal(f"has a {name!r} that does not go with one 'fp' of frequencies by pulses")
    return np.asarray(values if size is None else values.ravel().astype(float))


def _unrounded(stored: Array, exact: Array) -> Array:
    """Single precision keeps a millimetre of ten kilometres, which is a phase of half a radian at X band."""
    return exact if np.allclose(stored, exact, rtol=_SINGLE, atol=0) else stored


def _read_one(path: Path) -> PhaseHistory:
    samples = _field(contents := read(path), "fp")
    frequencies = _field(contents, "freq", len(samples))
    track = np.column_stack([_field(contents, name, samples.shape[1]) for name in "xyz"])
    reference = np.zeros(len(track))
    if any(key.rpartition(".")[2] == "r0" for key in contents.groups):
        reference = 2 * _unrounded(_field(contents, "r0", len(track)), np.linalg.norm(track, axis=1))
    steady = np.linspace(frequencies[0], frequencies[-1], len(frequencies))
    return PhaseHistory(samples, _unrounded(frequencies, steady), track, reference)


def read_phase_history(paths: Sequence[Path]) -> PhaseHistory:
    """The files' pulses in order. Without `r0`, the range to the scene's centre, no path was taken out."""
    first, *others = looks = [_read_one(path) for path in paths]
    for path, look in zip(paths[1:], others, strict=True):
        if look.frequencies.shape != first.frequencies.shape or not np.allclose(
            look.frequencies, first.frequencies, _SINGLE
        ):
            raise ValueError(f"{path} has other frequencies than {paths[0]}, so they are not one aperture")
    samples, _, tracks, references = zip(*looks, strict=True)
    if len(np.unique([track[0] for track in tracks], axis=0)) < len(tracks):
        raise ValueError(
            "two files start at the same place, so they are not consecutive; give cb.sar a list of stations"
        )
    return PhaseHistory(np.hstack(samples), first.frequencies, np.vstack(tracks), np.concatenate(references))
