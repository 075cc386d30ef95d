"""Sources over time: blocks are searched one by one, and what they hold is linked."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from ...model.checks import Array
from .found import Found
from .space import Space

_TWINS = 0.2  # cells: sources so close are one, and their amplitudes add
_SLIVER = 0.1  # of a neighbour's power
_GATE = 2.5  # cells, or margins where those are wider


class Tracks(NamedTuple):
    """Each source in each block, and NaN where it is not heard."""

    places: Array  # (sources, blocks, coordinates)
    margins: Array
    powers: Array  # (sources, blocks)

    def summary(self, space: Space, blocks: list[Found]) -> Found:
        """Each track's mean place and power. Its margins take in how far it moves."""
        centres, margins = np.zeros((2, len(self.places), len(space.shape)))
        for index, (places, reach, powers) in enumerate(zip(*self, strict=True)):
            is_heard = ~np.isnan(powers)
            places, reach = places[is_heard], reach[is_heard]
            steps = space.offsets(places[1:], places[:-1])
            path = places[0] + np.vstack([0 * places[:1], steps.cumsum(axis=0)])
            centres[index] = np.median(path, axis=0)
            moved = np.quantile(abs(path - centres[index]), 0.95, axis=0)
            margins[index] = np.maximum(np.median(reach, axis=0), moved)
        powers = np.nansum(self.powers, axis=1) / len(blocks)
        heard = [each for each in blocks if len(each.places) or each.fit < 1] or blocks
        misfit = np.mean([each.misfit_by_sensor for each in heard], axis=0)
        gains = np.quantile([each.gains for each in heard], 0.5, axis=0, method="higher")
        return Found(
            space.folded(centres),
            powers,
            margins,
            float(np.median([each.fit for each in heard])),
            misfit,
            gains,
            blocks[0].swapped,
        )


def linked(space: Space, blocks: list[Found]) -> Tracks:
    """Each source joins the track that expects it, where that was last heard or where it was heading."""
    width = len(space.shape)
    rows: list[Array] = []  # (blocks, place and margins and power)
    for now, found in enumerate(blocks):
        found = _merged(space, found, len(blocks) > 1)
        entries = np.column_stack([found.places, found.margins, found.powers])
        costs = np.array([_distances(space, row[:now], found) for row in rows]).reshape(
            len(rows), len(entries)
        )
        pairs = zip(*linear_sum_assignment(np.minimum(costs, _GATE)), strict=True)
        owners = {source: track for track, source in pairs if costs[track, source] < _GATE}
        for source, entry in enumerate(entries):
            if source not in owners:
                owners[source] = len(rows)
                rows.append(np.full((len(blocks), 2 * width + 1), np.nan))
            rows[owners[source]][now] = entry
    table = np.reshape(rows, (len(rows), len(blocks), 2 * width + 1))
    return Tracks(table[..., :width], table[..., width:-1], table[..., -1])


def _merged(space: Space, found: Found, may_move: bool) -> Found:
    """A source that moves within a block passes for neighbours that take turns, or has a sliver beside it."""
    moved = space.offsets(found.places[:, None], found.places) @ np.linalg.pinv(space.moves)
    apart, is_sliver = np.linalg.norm(moved, axis=2), found.powers < _SLIVER * found.powers[:, None]
    is_path = (apart < 1) | (apart < _GATE) & (found.take_turns() | is_sliver)
    count, labels = connected_components(is_path if may_move else apart < _TWINS)
    together = np.sqrt(np.outer(found.powers, found.powers)) * (labels[:, None] == labels) * (apart < _TWINS)
    places, margins = np.zeros((2, count, len(space.shape)))
    for label in range(count):
        own, powers = found.places[labels == label], found.powers[labels == label]
        offsets = space.offsets(own, own[0])
        centre = np.average(offsets, axis=0, weights=powers)
        places[label] = own[0] + centre
        margins[label] = np.average(
            np.maximum(abs(offsets - centre), found.margins[labels == label]), 0, powers
        )
    return found._replace(
        places=space.folded(places), margins=margins, powers=np.bincount(labels, together.sum(axis=1))
    )


def _distances(space: Space, past: Array, found: Found) -> Array:
    width, heard = len(space.shape), np.flatnonzero(~np.isnan(past[:, -1]))[-8:]
    first, last, wait = past[heard[0]], past[heard[-1]], len(past) - heard[-1]
    velocity = space.offsets(last[:width], first[:width]) / max(heard[-1] - heard[0], 1)
    unit = np.maximum(space.steps, np.minimum(np.hypot(last[width:-1], found.margins) / 2, 3 * space.steps))
    still, heading = (
        np.linalg.norm(space.offsets(found.places, expected) / np.where(unit > 0, unit, 1), axis=1)
        for expected in (last[:width], last[:width] + velocity * min(wait, 2 * len(heard)))
    )
    return np.asarray(np.minimum(heading, still + 0.5))  # so that tracks which cross go straight on
