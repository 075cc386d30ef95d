"""Sources that take turns in time and frequency, as talkers do, found by the votes of their onsets.

Sound reaches the array directly before any echo does. So only the cells whose power has just risen vote,
and those of one instant vote together, in patches: a talker wins some patches, and an echo hardly any.
"""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.sparse import csc_array
from scipy.special import stdtrit

from ...model.checks import Array
from .manifold import Geometry
from .space import Space
from .spectra import Spectra

_VOTING = 0.1  # of the cells
_LEAKAGE = 1e-5  # of a frame's strongest cell: weaker ones may be its leakage, distortion or aliases
_PATCH = 16  # voters
_DIRECT = 0.85  # the share of an onset's power that comes by the direct path
_DEPENDENCE = 2.0  # neighbouring cells, and a cell's sensors, say the same thing this many times over
_DECISIVE = 4.0  # nats: no patch counts for more
_SHARES = np.array([0.003, 0.01, 0.03, 0.1, 0.3], np.float32)  # of the patches, that a source may win
_BIAS = 8.0  # in simulated rooms, the intervals then cover 93% of the errors, and without it 76%
_AT_ONCE = 2**18  # voters times cells
_CLUSTERS = 8  # of time, or of frequency, whose disagreement gives the intervals


class Voters(NamedTuple):
    """In order of bin."""

    phases: Array  # (voters, sensors), of unit modulus
    bins: Array
    frames: Array
    patches: Array
    wavenumbers: Array

    def chosen(self, kept: Array) -> "Voters":
        return Voters(*(field[kept] for field in self))


def onsets(spectra: Spectra, speed: float, share: float = _VOTING) -> Voters:
    """The cells that rise most above the last few frames, and above the bin's quiet level."""
    power = spectra.power
    before = lfilter([0, 0.5], [1, -0.5], power, axis=1) + np.quantile(power, 0.1, axis=1, keepdims=True)
    before += _LEAKAGE * power.max(axis=0)
    before[:, 0] += power[:, 0]
    rise = power / np.maximum(before, 1e-10 * power.max() + np.finfo(float).tiny)
    frames, bins = np.nonzero((rise > np.quantile(rise, 1 - share)).T)
    counts = np.bincount(frames)
    parts = np.ceil(counts / _PATCH).astype(int)
    rank = np.arange(len(frames)) - (counts.cumsum() - counts)[frames]
    patches = (parts.cumsum() - parts)[frames] + rank * parts[frames] // counts[frames]
    cells = spectra.cells[bins, frames]
    phases = np.divide(cells, abs(cells), out=np.zeros_like(cells), where=cells != 0)
    wavenumbers = (2 * np.pi / speed * spectra.sharpened[bins, frames]).astype(np.float32)
    return Voters(phases, bins, frames, patches, wavenumbers).chosen(np.argsort(bins, kind="stable"))


def _likelihood(coherence: Array, n_sensors: int) -> Array:
    """Of a direction, given a cell's squared correlation with it: a tempered angular central Gaussian."""
    return np.asarray(np.exp(np.log(1 - _DIRECT * coherence) * ((1 - n_sensors) / _DEPENDENCE)))


@dataclass(frozen=True, eq=False)
class Ballot:
    """Every patch's evidence for every cell of the search."""

    voters: Voters
    evidence: Array  # (patches, cells), in nats against sound from nowhere in particular
    chance: Array  # (voters,), each one's mean likelihood over the search

    @classmethod
    def of(cls, voters: Voters, grid: Array) -> "Ballot":
        """`grid` holds each bin's steering vectors, of unit length."""
        size, n_patches = grid.shape[1], voters.patches.max(initial=-1) + 1
        evidence, chance = (
            np.zeros((n_patches, grid.shape[2]), np.float32),
            np.ones(len(voters.bins), np.float32),
        )
        probes, edges = voters.phases.conj() / size**0.5, np.searchsorted(voters.bins, range(len(grid) + 1))
        cuts = np.flatnonzero(np.diff(edges[:-1] * grid.shape[2] // _AT_ONCE, prepend=-1))
        for first, last in pairwise([*cuts, len(grid)]):
            part = slice(edges[first], edges[last])
            heard = np.concatenate([probes[edges[b] : edges[b + 1]] @ grid[b] for b in range(first, last)])
            likelihood = _likelihood(abs(heard) ** 2, size)
            chance[part] = likelihood.mean(axis=1)
            # Half of a patch's voters may follow other sounds.
            votes = np.log(0.5 + likelihood * (0.5 / chance[part, None]))
            shares = np.full(len(votes), 1 / _DEPENDENCE, np.float32)
            rows, owners = np.unique(voters.patches[part], return_inverse=True)
            evidence[rows] += (
                csc_array((shares, owners, np.arange(len(votes) + 1)), (len(rows), len(votes))) @ votes
            )
        return cls(voters, evidence, chance)

    def winners(self, known: Array, threshold: float, n_sources: int | None) -> list[tuple[int, Array]]:
        """Each further source's cell and patches. The patches that one explains have no say in the next."""
        best = self.evidence.max(axis=1, keepdims=True)
        ratios = np.exp(self.evidence - best)
        ratios /= ratios.mean(axis=1, keepdims=True) + np.exp(-best)
        surplus, cells = np.minimum(ratios, np.exp(_DECISIVE)) - 1, known.tolist()
        left = np.flatnonzero(np.all(self.evidence[:, known] <= 0, axis=1))
        while len(left) and len(cells) < (n_sources or np.inf):
            gains = np.max([np.log(1 + share * surplus[left]).sum(axis=0) for share in _SHARES], axis=0)
            is_explained = self.evidence[left, gains.argmax()] > 0
            if (not n_sources and gains.max() < threshold) or not is_explained.any():
                break
            cells.append(int(gains.argmax()))
            left = left[~is_explained]
        found = list(zip(cells, self.owned(np.array(cells, int)), strict=True))[len(known) :]
        return [(cell, own) for cell, own in found if own.size]

    def owned(self, cells: Array) -> list[Array]:
        """The patches that each of these cells explains best."""
        owners = np.pad(self.evidence[:, cells], [(0, 0), (0, 1)]).argmax(axis=1)
        return [np.flatnonzero(owners == index) for index in range(len(cells))]

    def placed(self, space: Space, array: Geometry, cell: int, patches: Array) -> tuple[Array, Array]:
        """A winner's place off the grid, and its margins, from the sandwich estimate of the variance."""
        is_mine = np.isin(self.voters.patches, patches)
        voters, chance, n_free = self.voters.chosen(is_mine), self.chance[is_mine, None], len(space.moves)
        stencil = np.array(list(product((0, -1, 1), repeat=n_free)))
        pairs = np.triu_indices(n_free)
        terms = np.column_stack([stencil[:, 0] ** 0, stencil, stencil[:, pairs[0]] * stencil[:, pairs[1]]])
        solver = np.linalg.pinv(terms).T
        place, reach, radius, last = space.cells[cell], 0.5, 0.7, np.zeros(n_free)
        for _ in range(10):  # Newton's method, on a quadratic through the stencil
            coherence = (
                abs(
                    np.einsum("vpn->vp", aligned(voters, array, place + reach * stencil @ space.moves))
                    / len(array)
                )
                ** 2
            )
            scores = np.log(chance + _likelihood(coherence, len(array)))
            fitted = scores @ solver
            slopes, curvature = fitted[:, 1 : 1 + n_free] / reach, np.zeros((n_free, n_free))
            curvature[pairs] = -fitted[:, 1 + n_free :].sum(axis=0) / reach**2
            values, vectors = np.linalg.eigh(curvature + curvature.T)
            inverse = vectors / np.maximum(abs(values), 1e-6) @ vectors.T
            move = inverse @ slopes.sum(axis=0)
            radius /= 2 if move @ last < 0 else 1  # or it may hop from side to side of a sharp peak
            last = move.clip(-radius, radius)
            moved = space.folded(place + last @ space.moves)
            step, place = np.max(abs(space.offsets(moved, place)) @ np.linalg.pinv(space.moves)), moved
            if step < 0.08:
                break
            reach = max(min(step, 0.5), 0.1)
        # Echoes err in their own way at each frequency and for each sound; the two variances add.
        pulls, variance = (slopes - slopes.mean(axis=0)) @ inverse, np.zeros(n_free)
        for order in (np.arange(len(pulls)), np.argsort(voters.frames)):
            variance += sum(part.sum(axis=0) ** 2 for part in np.array_split(pulls[order], _CLUSTERS))
        margin = stdtrit(_CLUSTERS - 1, 0.975) * np.sqrt(variance * _CLUSTERS / (_CLUSTERS - 1))
        # They also pull steadily, but less at high frequencies, so the upper half shows the bias.
        bias = _BIAS * abs(pulls[len(pulls) // 2 :].sum(axis=0))
        return place, (margin + bias) @ space.moves


def aligned(voters: Voters, array: Geometry, places: Array) -> Array:
    """Shape (voters, places, sensors): the phases, less the delays from each place."""
    length = array.paths(places)[1].T
    phase = np.multiply.outer(
        voters.wavenumbers, (length - length.mean(axis=1, keepdims=True)).astype(np.float32)
    )
    turned = np.empty(phase.shape, np.complex64)
    turned.real, turned.imag = np.cos(phase), np.sin(phase)
    turned *= voters.phases[:, None]
    return turned
