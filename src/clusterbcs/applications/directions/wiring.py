"""Dead, reversed and swapped channels of a recording."""

import numpy as np
from scipy.spatial.distance import cdist

from ...model.checks import Array
from .manifold import Geometry
from .snapshots import Covariances
from .space import Space
from .spectra import Spectra
from .votes import aligned, onsets

_SILENT = 1e-3  # of a usual channel's power
_ALIKE = 0.3  # the coherence of neighbours, below which nothing can be told
_MOST_SENSORS = 12  # of more, two that are swapped do little harm
_ONSETS, _CELLS = 128, 512
_SURE = 4.0  # standard errors


def channel_gains(data: Covariances, sensors: Array) -> Array:
    """1 for a sound channel, 0 for one that hears nothing of the others, -1 for a reversed one.

    They show at low frequencies, where neighbours hear alike whatever the sources.
    """
    powers = np.einsum("tii->ti", data.matrices).real
    is_alive = powers.any(axis=0)
    is_near = data.wavenumbers[:, None, None] * cdist(sensors, sensors) < 1  # radian
    is_near &= ~np.eye(len(sensors), dtype=bool) & is_alive & is_alive[:, None]
    scales = np.sqrt(powers[:, None] * powers[..., None]) + np.finfo(float).tiny
    n_bins = is_near.sum(axis=0)
    coherence = np.sum(data.matrices.real / scales * is_near, axis=0) / np.maximum(n_bins, 1)
    # A pair counts once chance cannot make it look alike.
    is_known = n_bins * data.counts[0] * _ALIKE**2 > 16
    best = np.max(abs(coherence) * is_known, axis=1)
    is_alive &= (best > _ALIKE) | (
        powers.sum(axis=0) > _SILENT * np.quantile(powers.sum(axis=0), 0.5, method="higher")
    )
    if (usual := np.quantile(best, 0.75)) < _ALIKE:
        return np.where(is_alive, 1.0, 0.0)
    is_told = np.any(is_known & (best > _ALIKE), axis=1)
    is_alive &= ~is_told | (best > usual / 5)
    links = coherence * is_known * (abs(coherence) > _ALIKE / 2)
    signs = np.sign(np.linalg.eigh(links)[1][:, -1].round(9))
    signs = np.where(signs * (np.sign(signs.sum()) or signs[signs != 0][0]) < 0, -1.0, 1.0)
    return np.asarray(signs * is_alive + 0.0)


def swapped_pair(spectra: Spectra, array: Geometry, space: Space, speed: float) -> tuple[Array, float]:
    """Two channels whose swap makes the sharpest onsets more like plane waves, and the ratio of the two fits.

    Votes cannot show this: each finds some direction that suits it.
    """
    aperture = np.ptp(array.sensors, axis=0).max()
    spectra = spectra.chosen(np.flatnonzero(2 * np.pi * spectra.frequencies / speed * aperture > 2))
    if not 3 <= len(array) <= _MOST_SENSORS or spectra.power.size < 10 * _ONSETS:
        return np.zeros(0, int), 1.0
    voters = onsets(spectra, speed, _ONSETS / spectra.power.size)
    cells = space.cells[np.linspace(0, len(space.cells) - 1, min(len(space.cells), _CELLS)).astype(int)]
    delays = aligned(voters._replace(phases=np.ones_like(voters.phases)), array, cells)
    pairs, orders = (
        np.transpose(np.triu_indices(len(array))),
        np.tile(np.arange(len(array)), (len(array) ** 2, 1)),
    )
    pairs = pairs[np.append(True, pairs[1:, 0] != pairs[1:, 1])]  # the first changes nothing
    orders = orders[: len(pairs)]
    np.put_along_axis(orders, pairs, pairs[:, ::-1], axis=1)
    coherence = abs(voters.phases[:, orders] @ delays.mT).max(axis=2) ** 2
    if len(coherence) < _ONSETS / 2:
        return np.zeros(0, int), 1.0
    gains = coherence - coherence[:, :1]
    best = gains.mean(axis=0).argmax()
    ratio = float(coherence[:, 0].mean() / coherence[:, best].mean())
    if ratio > 0.95 or gains[:, best].mean() * len(gains) ** 0.5 < _SURE * gains[:, best].std():
        return np.zeros(0, int), 1.0
    return pairs[best], ratio
