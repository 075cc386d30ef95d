"""What the user must be told: faulty sensors, a poor fit, and places that the array cannot tell apart."""

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ...model.checks import Array
from .ambiguity import is_tilted_line, mirror_images
from .found import Found
from .manifold import Geometry, Manifold
from .space import Space
from .spectrum import neighbourhood

_POOR_FIT = 0.85  # errors of 2 dB and 20 degrees at every sensor leave this much
_SAME = 0.94  # the correlation with a place's steering vector that its nearest cell always reaches
_SAME_LOBE = 0.7


def sensor_troubles(found: Found, channels: Array) -> list[str]:
    """`channels` numbers the sensors as the user does."""
    troubles = []
    if len(dead := channels[found.gains == 0]):
        troubles.append(f"sensors {dead.tolist()} are silent or noisy, and were left out")
    if len(turned := channels[found.gains < 0]):
        troubles.append(f"sensors {turned.tolist()} have their polarity reversed, which was allowed for")
    if found.fit < _POOR_FIT or found.swapped:
        worst = list(found.swapped or np.argsort(-found.misfit_by_sensor)[:2])
        is_local = found.swapped or found.misfit_by_sensor[worst].sum() > max(0.5, 2.6 / len(channels))
        cause = (
            f"the rest is at sensors {sorted(channels[worst].tolist())}; are they swapped or misplaced?"
            if is_local
            else "likely causes are swapped channels, wrong positions, wavelength or speed, strong echoes, "
            "or sources that are near, spread or outside the search"
        )
        troubles.append(f"poor fit: the sources explain {found.fit:.0%} of the signal; {cause}")
    return troubles


def ambiguities(space: Space, manifold: Manifold, wavenumbers: Array, places: Array) -> list[str]:
    """A note for each source whose steering vectors recur elsewhere, in every task."""
    if isinstance(manifold, Geometry) and space.is_far and len(places):
        if is_tilted_line(manifold.sensors):
            return ["the array is a tilted line, so each source may lie anywhere on a cone around it"]
        if (mirrors := mirror_images(manifold.sensors, places)) is not None:
            inside = np.all(abs(space.offsets(space.folded(mirrors), mirrors)) <= space.steps + 1e-6, axis=1)
            return [
                f"the array is a tilted plane, so the source at {place.round(1).tolist()} may be its "
                f"mirror image at {mirror.round(1).tolist()}"
                + "; narrow the search to choose"
                * bool(is_inside)
                for place, mirror, is_inside in zip(places, mirrors, inside, strict=True)
            ]
    likeness = np.ones((len(places), len(space.cells)), np.float32)
    # A few at a time, for the sake of memory.
    for some in np.array_split(
        np.unique(wavenumbers), 1 + len(wavenumbers) * len(manifold) * len(space.cells) // 2**22
    ):
        if len(some) and len(places):
            own, grid = (manifold.coarse_steering(each, some) for each in (places, space.cells))
            likeness = np.minimum(likeness, abs(own.conj().mT @ grid).min(axis=0) / len(manifold))
    notes = []
    for place, correlation in zip(places, likeness, strict=True):
        if len(tops := _lobes(space, correlation)) > 1:
            notes.append(
                f"the source at {place.round(2).tolist()} has {len(tops)} places that look alike, such as "
                f"{space.cells[tops[:4]].round(2).tolist()}; narrow the search, and check that positions "
                "and wavelength are in metres"
            )
    return notes


def _lobes(space: Space, correlation: Array) -> list[int]:
    """The best cell of each lobe that is as good as the source. Lobes have a dip between them."""
    is_lobe = ndimage.binary_dilation((correlation > _SAME_LOBE).reshape(space.shape))
    cells, (labels, count) = np.flatnonzero(is_lobe), ndimage.label(is_lobe)
    if count > 1:  # they may still meet round the circle
        count, labels = connected_components(neighbourhood(space).neighbours(is_lobe.size)[cells][:, cells])
    else:
        labels = np.zeros(len(cells))
    tops = [int(cells[np.argmax(correlation[cells] * (labels == label))]) for label in range(count)]
    return [top for top in tops if correlation[top] > _SAME]
