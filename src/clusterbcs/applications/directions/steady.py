"""Sources that sound throughout, such as tones and machinery, found in each bin's principal components.

An echo moves with its source, so it has no component of its own.
"""

from dataclasses import dataclass

import numpy as np

from ...model.checks import Array
from .likelihood import Likelihood
from .manifold import Geometry
from .noise import ROUNDING, white_noise
from .snapshots import Covariances
from .space import Space
from .spectrum import peaks
from .subspace import principal, raw, subspace_fit

_PURE = 0.9  # of a component, that one source must explain for a single bin to prove it
_ABOVE_DIFFUSE, _PROMINENT = 2.0, 8.0
_BROAD = 0.25  # of the bins
_TASKS = 32  # bins that place the sources


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components of each bin, strongest first."""

    data: Covariances
    values: Array  # (bins, N)
    vectors: Array  # (bins, N, N)
    diffuse: Array  # (bins, 2, N), the eigenvalues of each diffuse field
    blur: float  # the share of a source that a bin's width moves to another component

    @classmethod
    def of(cls, data: Covariances, diffuse: Array, blur: float) -> "Components":
        values, vectors = np.linalg.eigh(data.matrices)
        values = np.maximum(values[:, ::-1], 0) + ROUNDING * values.max()
        return cls(data, values, vectors[..., ::-1].astype(np.complex64), diffuse, blur)

    def sources(
        self, space: Space, array: Geometry, grid: Array, places: Array, margins: Array, n_sources: int | None
    ) -> tuple[Array, Array]:
        """These places and their margins, with any more that the components prove.

        Places that come without margins are fitted first.
        """
        size, n_given = len(array), len(margins)

        def unit_steering() -> Array:
            return np.asarray(array.steering(places, self.data.wavenumbers) / size**0.5)

        def refitted() -> tuple[Array, Array]:
            likelihood = self._likelihood(space, array, unit_steering())
            fit = likelihood.refined(places)
            return fit.places, likelihood.margins(fit)

        if len(margins) < len(places):
            places, margins = refitted()
        while len(places) < min(n_sources or size, size - 1):
            cell = self._one_more(grid, unit_steering(), -np.log(space.chance), bool(n_sources))
            if cell is None:
                break
            places = np.vstack([places, space.cells[cell]])
            places, margins = refitted()
        is_dry = 0 < len(places) == n_given < size
        is_dry = is_dry and 1 - self._purity(unit_steering()).mean() < (1 - _PURE) * (1 - n_given / size)
        return refitted() if is_dry else (places, margins)

    def crowd(self, space: Space, grid: Array) -> Array:
        """The most places that lie in as many leading components, over the band: MUSIC at every order.

        Sources of like strength mix in the components, so that none of them shows alone.
        """
        best, purity = space.cells[:0], np.zeros((len(grid), grid.shape[2]), np.float32)
        are_signals = [self.are_signals(index) for index in range(grid.shape[1] - 1)]
        orders = [index for index, bins in enumerate(are_signals) if bins.mean() > _BROAD]
        for index in range(max(orders, default=-1) + 1):
            purity += abs(self.vectors[:, None, :, index].conj() @ grid)[:, 0] ** 2
            if index in orders:
                missed = 1 - purity[are_signals[index]].clip(max=0.999)
                places = peaks(space, np.exp(-np.log(missed).mean(axis=0)).reshape(space.shape))
                missed = missed.mean(axis=0)
                places = places[missed[space.nearest(places)] < np.quantile(missed, 0.25) / 2][: index + 1]
                best = places if len(places) > len(best) else best
        return best

    def faint_bins(self, grid: Array) -> Array:
        """Bins near white, if one direction explains much of what is not: a source below the noise."""
        bins = np.flatnonzero(self.values[:, 0] < _PROMINENT / 2 * self.values[:, -1])
        if not len(bins):
            return bins
        size, matrices = grid.shape[1], self.data.matrices[bins]
        deviations = np.sqrt(np.einsum("bii->bi", matrices).real)
        correlations = matrices / (deviations[:, None] * deviations[..., None]) - np.eye(size)
        beams = np.vecdot(grid[bins].mT, (correlations.astype(np.complex64) @ grid[bins]).mT).real.mean(
            axis=0
        )
        beyond_chance = np.mean(abs(correlations) ** 2) * size / (size - 1) - 1 / self.data.counts[0]
        return bins if (beams.max() / (size - 1)) ** 2 > 0.4 * beyond_chance else bins[:0]

    def are_signals(self, index: int) -> Array:
        """In which bins that component stands further above the weaker ones than in any diffuse noise."""
        size, count = self.values.shape[1], self.data.counts[0]
        if index + 1 >= size:
            return np.zeros(len(self.values), bool)
        ratio = self.values[:, index, None] / self.values[:, index + 1 :]
        usual = np.max(self.diffuse[..., index, None] / self.diffuse[..., index + 1 :], axis=1)
        sampling = (1 + np.sqrt(size / count)) ** 2
        is_sharp = self.values[:, index] > _ABOVE_DIFFUSE * self.blur * self.values[:, 0]
        return np.asarray(is_sharp & np.any(ratio > _ABOVE_DIFFUSE * sampling * usual, axis=1))

    def _are_lines(self, index: int) -> Array:
        """In which bins that component is a tone: far above the bins around it and the next component."""
        value, following = self.values[:, index], self.values[:, min(index + 1, self.values.shape[1] - 1)]
        around = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(value, 8, "reflect"), 17), axis=1)
        return np.asarray(value > _PROMINENT * np.maximum(around, following))

    def _one_more(self, grid: Array, known: Array, threshold: float, is_forced: bool) -> int | None:
        """The cell of a source that is most of the next component in most bins, or nearly all of it in some.

        `grid` and `known` hold steering vectors of unit length.
        """
        n_known, room = known.shape[2], grid.shape[1] - known.shape[2]
        bins = np.flatnonzero(self.are_signals(n_known) | is_forced)
        if not len(bins):
            return None
        basis, leading = np.linalg.qr(known[bins])[0], self.vectors[bins, :, : n_known + 1]
        spare = leading @ np.linalg.svd(basis.conj().mT @ leading)[2][:, -1:].conj().mT
        probes = np.zeros((len(grid), n_known + 1, grid.shape[1]), np.complex64)
        probes[bins] = np.concatenate([spare, basis], axis=2).conj().mT
        heard = abs(probes @ grid)[bins] ** 2
        # Beside a known source, what is left of a steering vector is only that source's error.
        share = (heard[:, 0] / np.maximum(1 - heard[:, 1:].sum(axis=1), 0.3)).clip(max=0.999)
        surprise = -(room - 1) * np.log1p(-share)  # exponential, for a component that points anywhere
        is_pure = (share > _PURE) & self._are_lines(n_known)[bins, None]
        lines = np.sum(np.maximum(surprise - np.log(len(grid)), 0) * is_pure, axis=0)
        if lines.max() > threshold:
            return int(lines.argmax())
        excess = (share.mean(axis=0) * room - 1) / max(room - 1, 1)
        is_broad = len(bins) > _BROAD * len(grid) and excess.max() > 0.5
        is_proven = is_broad and np.sum(surprise[:, excess.argmax()] - 1) > 2 * threshold
        return int(excess.argmax()) if is_proven or is_forced else None

    def _purity(self, steering: Array) -> Array:
        """Shape (bins, sources): how much of each unit steering vector lies in as many leading components."""
        leading = self.vectors[..., : steering.shape[2]]
        return np.asarray(np.sum(abs(leading.conj().mT @ steering) ** 2, axis=1))

    def _likelihood(self, space: Space, array: Geometry, steering: Array) -> Likelihood:
        """Subspace fitting in the bins where each source is clearest."""
        n_sources, count = steering.shape[2], self.data.counts[0]
        gap = self.values[:, n_sources - 1] / self.values[:, n_sources]
        clarity = (self.data.wavenumbers**2 * (gap - 1))[:, None] * self._purity(steering) ** 8
        bins = np.unique(np.argsort(-clarity, axis=0)[: max(_TASKS // n_sources, 4)])
        noises = [white_noise(matrix, count) for matrix in self.data.matrices[bins]]
        signals = [principal(noise, count).first(n_sources) for noise in noises]
        if not any(each.rank for each in signals):
            signals = [raw(noise, count) for noise in noises]
        wavenumbers = self.data.wavenumbers[bins]
        return subspace_fit(space, lambda places: array.steering(places, wavenumbers), signals)


def band_powers(data: Covariances, steering: Array, diffuse: Array) -> Array:
    """Each source's power, summed over bins, in a least-squares fit beside white and diffuse noise."""
    n_bins, size, n_sources = steering.shape
    noises = np.stack([np.broadcast_to(np.eye(size), diffuse.shape), diffuse], axis=1)
    across = np.einsum("bik,bfik->bkf", steering.conj(), noises @ steering[:, None]).real
    among = np.einsum("bfij,bgij->bfg", noises, noises)
    gram = np.block([[abs(steering.conj().mT @ steering) ** 2, across], [across.mT, among]])
    beams = np.sum(steering.conj() * (data.matrices @ steering), axis=1).real
    heard = np.hstack([beams, np.einsum("bfij,bij->bf", noises, data.matrices.real)])
    # Where the array is too small to tell them apart, the powers are as the bins that can tell say.
    prior = np.ones(n_sources + 2)
    for _ in range(2):
        ridge = np.diag(1e-5 * size**2 / prior)
        is_free = np.ones((n_bins, n_sources + 2), bool)
        for _ in range(n_sources + 2):  # a negative power is held at zero
            masked = gram * is_free[:, None] * is_free[..., None]
            powers = np.linalg.solve(masked + ridge, (heard * is_free)[..., None])[..., 0]
            if (powers >= 0).all():
                break
            is_free[np.arange(n_bins), powers.argmin(axis=1)] &= powers.min(axis=1) >= 0
        totals = powers.clip(0).sum(axis=0)
        prior = totals / (totals.sum() or 1) + 1e-3
    return np.asarray(np.maximum(totals[:n_sources], ROUNDING * totals.sum()))
