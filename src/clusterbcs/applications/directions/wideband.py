"""The sources in one stretch of a recording."""

from dataclasses import dataclass, field

import numpy as np

from ...model.checks import Array
from .found import Found
from .manifold import Geometry
from .narrowband import point_sources
from .space import Space
from .spectra import Spectra
from .steady import Components, band_powers
from .votes import Ballot, Voters, aligned, onsets

_MOST_ENTRIES = 2**23  # bins times sensors times cells
_CLEAR, _FEWEST_VOTERS = 3.0, 100  # nats of a patch that shows the fit, and voters of such patches
_FAINT_BINS = 24


@dataclass(frozen=True, eq=False)
class Listener:
    """An array and its search, with what need not be worked out again for each stretch."""

    array: Geometry
    speed: float
    _tables: dict[bytes, tuple[Array, Array]] = field(default_factory=dict)

    def tables(self, space: Space, frequencies: Array) -> tuple[Array, Array]:
        """Each bin's unit steering vectors on the grid, and the eigenvalues of its diffuse field."""
        if (key := frequencies.tobytes()) not in self._tables:
            self._tables.clear()
            wavenumbers = 2 * np.pi * frequencies / self.speed
            diffuse = np.linalg.eigvalsh(self.array.diffuse(wavenumbers))[..., ::-1]
            grid = self.array.coarse_steering(space.cells, wavenumbers)
            grid /= len(self.array) ** 0.5
            self._tables[key] = grid, np.maximum(diffuse, 1e-9)
        return self._tables[key]

    def sources(self, space: Space, whole: Spectra, n_sources: int | None) -> tuple[Found, Array]:
        """The sources, and the plain beamformer's power in each cell."""
        array, size, threshold = self.array, len(self.array), -np.log(space.chance)
        if not whole.power.any():
            return Found.nothing(len(space.shape), size), np.zeros(len(space.cells))
        spectra = whole.strongest(_MOST_ENTRIES // (size * len(space.cells)))
        grid, diffuse = self.tables(space, spectra.frequencies)
        spread = np.linalg.eigvalsh(np.cov(array.sensors.T, bias=True))[-1]
        blur = (2 * np.pi * whole.width / self.speed) ** 2 * spread / 3  # a Hann bin's variance is a third
        components = Components.of(spectra.covariances(self.speed), diffuse, blur)

        ballot = Ballot.of(onsets(spectra, self.speed), grid)
        places = margins = space.cells[:0]
        # Steady sounds have no onsets of their own, and their mixture would vote for a place between them.
        if is_steady := spectra.is_steady:
            places = components.crowd(space, grid)[:n_sources]
            places, margins = components.sources(space, array, grid, places, margins, n_sources)
        winners = ballot.winners(space.nearest(places), threshold, n_sources)
        for winner in winners:
            place, margin = ballot.placed(space, array, *winner)
            places, margins = np.vstack([places, place]), np.vstack([margins, margin])
        if winners or not is_steady:
            places, margins = components.sources(space, array, grid, places, margins, n_sources)
        if is_steady and not len(places) and len(plain := components.faint_bins(grid)):
            faint = spectra.covariances(self.speed, plain[:: -(-len(plain) // _FAINT_BINS)])
            coarse = array.coarse_steering(space.cells, faint.wavenumbers)
            places, _, margins, *_ = point_sources(space, array, coarse, faint, places, None)
        voters = [
            ballot.voters.chosen(np.isin(ballot.voters.patches, own))
            for own in ballot.owned(space.nearest(places))
        ]

        data = whole.covariances(self.speed)
        steering = array.steering(places, data.wavenumbers)
        powers = band_powers(data, steering, array.spherical(data.wavenumbers)) * whole.scale**2
        # A tone wins no patch, and those that fall to it by chance say nothing of the fit.
        is_decided = ballot.evidence[:, space.nearest(places)].max(axis=1, initial=0) > _CLEAR
        fit_figure, misfit = _figure_of_fit(
            array, places, [own.chosen(is_decided[own.patches]) for own in voters]
        )
        if not len(places) and components.are_signals(0).mean() > 0.5:  # something is heard, but from nowhere
            fit_figure = 0.0
        moments = np.array([each.frames.mean() if each.frames.size else np.nan for each in voters])
        found = Found(
            places,
            powers,
            margins,
            fit_figure,
            misfit,
            np.ones(size),
            moments=moments / spectra.cells.shape[1],
        )
        return found, _beamformer(components, grid) * whole.power.sum() / spectra.power.sum() * whole.scale**2


def _figure_of_fit(array: Geometry, places: Array, voters: list[Voters]) -> tuple[float, Array]:
    """Once a source's delays are taken out, its onsets should be alike at every sensor."""
    pooled = np.zeros((2, len(array), len(array)), complex)
    for place, own in zip(places, voters, strict=True):
        phases = (
            aligned(own, array, place[None])[:, 0]
            * own.wavenumbers[:, None]
            / own.wavenumbers.max(initial=1e-9)
        )
        for half in range(2):
            pooled[half] += phases[half::2].T @ phases[half::2].conj()
    if sum(len(own.bins) for own in voters) < _FEWEST_VOTERS:
        return 1.0, np.zeros(len(array))
    leading = np.linalg.eigh(pooled * (1 - np.eye(len(array))))[1][..., -1]
    mean = leading.mean(axis=1, keepdims=True)
    errors = (leading - mean) * np.exp(-1j * np.angle(mean))
    misfit = np.maximum((errors[0] * errors[1].conj()).real, 0)  # what both halves of the voters show
    return 1 - float(misfit.sum()), misfit / (misfit.sum() or 1)


def _beamformer(components: Components, grid: Array) -> Array:
    """From the few strongest components, and the mean of the rest."""
    size = grid.shape[1]
    few = min(size - 1, 3)
    rest = components.values[:, few:].mean(axis=1, keepdims=True)
    roots = (
        components.vectors[..., :few]
        * np.sqrt(abs(components.values[:, :few] - rest)).astype(np.float32)[:, None]
    )
    return np.asarray(
        (np.sum(abs(roots.conj().mT @ grid) ** 2, axis=(0, 1), dtype=float) + rest.sum()) / size
    )
