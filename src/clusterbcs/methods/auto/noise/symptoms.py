"""The cheap tests that call for each part of a noise model.

A gain is the logarithm of the factor by which that part would lower the squared misses, or near it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaincinv

from ....model.checks import Array
from ....model.krylov import energy, mean_power
from ....model.probes import unit_probes
from .._sites import TINY
from ..parts import CALLING, WORTH
from ..sites import Sites
from .entries import APART, MOST_OUTLIERS
from .faulty import Part

_FAR = 20.0  # times the other misses' variance; the unevenness of a measured scene seldom gives more
_LAGS = 4  # of the autocorrelation: enough for two tones, or a drift and one
_SPREAD = 0.2  # of the atoms; a Gaussian vector's energy lies in a third of its entries
_MIMICKED = 1e-3  # how nearly a constant signal must give a constant y, for an offset to count as that signal


def offset_gain(misses: Array) -> float:
    """For a constant in each column."""
    return energy(misses.sum(axis=0)) / (len(misses) * energy(misses) + TINY)


def colour_gain(misses: Array) -> float:
    """Box and Pierce's sum of squared autocorrelations."""
    misses = misses - misses.sum(axis=0) / len(misses)
    lags = (abs(complex(np.vdot(misses[:-lag], misses[lag:]))) ** 2 for lag in range(1, _LAGS + 1))
    return sum(lags) / (energy(misses) ** 2 + TINY)


def outlier_gain(misses: Array) -> float:
    """For a mixture of two Gaussians, of which a much wider one has the largest misses."""
    half, sizes = 1.0 if np.iscomplexobj(misses) else 0.5, mean_power(misses.reshape(-1, 1))
    if sizes.max() <= APART * (power := sizes.mean()):
        return 0.0
    rank = int((1 - MOST_OUTLIERS) * len(sizes))
    usual = np.partition(sizes, rank)[rank] * half / gammaincinv(half, 1 - MOST_OUTLIERS)
    share, far = (
        len(outlying := sizes[sizes > APART * usual]) / len(sizes),
        outlying.sum() / max(len(outlying), 1),
    )
    if far < _FAR * (near := max((power - share * far) / (1 - share), TINY * power)):
        return 0.0
    logs = [
        math.log(p) - half * (math.log(v / power) + sizes / v) for p, v in ((share, far), (1 - share, near))
    ]
    return float(np.logaddexp(*logs).mean() / half + 1)


def _nats(gain: float, misses: Array, n_parameters: float) -> float:
    """Zero unless it is both worth having and more than chance gives."""
    nats = (gain * misses.view(misses.real.dtype).size - n_parameters) / 2
    return nats if gain > WORTH and nats > CALLING else 0.0


def _beyond_signal(gain: Callable[[Array], float], sites: Sites, misses: Array, n_parameters: float) -> float:
    """What a test gains on the misses, unless any signal through A would give as much.

    A fit can hide a fault that several columns share, so those are tested as they are, too.
    """
    found = max(gain(misses), gain(sites.y) if sites.n_columns > 1 else 0)
    if not (nats := _nats(found, misses, n_parameters)):
        return 0.0
    probes = unit_probes(np.random.default_rng(0), (len(sites.mean), _LAGS), np.iscomplexobj(misses))
    sizes = np.sqrt(mean_power(sites.mean) + sites.variance)[:, None]
    return nats * (found > 2 * gain(sites.sensing.forward(sizes * probes)))


def _offset_in_atoms(sites: Sites) -> float:
    """Where all columns hold a constant, as those of 0 and 1 do, an offset shifts all coefficients alike."""
    along = np.sign(sites.mean * sites.sensing.adjoint(sites.task.constant).conj())
    gain = offset_gain(along)
    return _nats(gain, along, along.view(float).shape[1]) * (gain > _SPREAD)


def _background(sites: Sites) -> Array:
    """What a constant signal gives. A fault that looks like it is signal, as far as anyone can tell."""
    norms = sites.task.sensing.column_norms[:, None]
    return sites.task.sensing.forward(norms / norms.max())


def _offset(sites: Sites, misses: Array) -> float:
    n_parts = sites.y.view(float).shape[1]
    nats = _beyond_signal(offset_gain, sites, misses, n_parts)
    if not nats and _nats(offset_gain(sites.y), misses, n_parts):
        nats = _offset_in_atoms(sites)
    if not nats or offset_gain(_background(sites)) > 1 - _MIMICKED**2:
        return 0.0
    # So is what a few atoms could give, such as the first of a Fourier transform.
    powers = mean_power(sites.task.sensing.adjoint(sites.task.constant))
    return nats * bool(powers.sum() ** 2 > _SPREAD * len(powers) * (powers @ powers))


def _outliers(sites: Sites, misses: Array) -> float:
    if not (nats := _nats(outlier_gain(misses), misses, 0)):
        return 0.0
    background = mean_power(_background(sites))
    return nats * bool(2 * background[mean_power(misses).argmax()] <= background.sum())


def symptoms(sites: Sites) -> dict[Part, float]:
    """The nats that each part might gain on a run's last fit, or zero."""
    misses = sites.left_out.standardised()
    is_negligible = sites.task.importance < WORTH or sites.noise.variance < WORTH * sites.solved_noise
    if len(misses) < 4 * _LAGS or is_negligible:
        return {}
    return {
        "offset": _offset(sites, misses),
        "outliers": _outliers(sites, misses),
        "colour": _beyond_signal(colour_gain, sites, misses, _LAGS * (1 + np.iscomplexobj(misses))),
    }
