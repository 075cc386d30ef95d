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
from .entries import APART
from .faulty import Part

MOST_OUTLIERS = 0.25  # of the entries
_FAR = 16.0  # times the other misses' variance; the unevenness of a measured scene gives about ten
_LAGS = 4  # of the autocorrelation: enough for two tones, or a drift and one
_MIMICKED = 1e-3  # how nearly a constant signal must give a constant y, for an offset to count as that signal


def offset_gain(misses: Array) -> float:
    """For a constant in each column."""
    return energy(misses.sum(axis=0)) / (len(misses) * energy(misses) + TINY)


def colour_gain(misses: Array) -> float:
    """Box and Pierce's sum of squared autocorrelations."""
    misses = misses - misses.sum(axis=0) / len(misses)
    lags = (abs(np.vdot(misses[:-lag], misses[lag:])) ** 2 for lag in range(1, _LAGS + 1))
    return float(sum(lags) / (energy(misses) ** 2 + TINY))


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
    """What a test gains on the misses or on y, which a fit can hide from them, unless any signal gives as much."""
    found = max(gain(misses), gain(sites.y))
    if not (nats := _nats(found, misses, n_parameters)):
        return 0.0
    probes = unit_probes(np.random.default_rng(0), (len(sites.mean), _LAGS), np.iscomplexobj(misses))
    sizes = np.sqrt(mean_power(sites.mean) + sites.variance)[:, None]
    return nats * (found > 2 * gain(sites.sensing.forward(sizes * probes)))


def _offset_in_atoms(sites: Sites) -> float:
    """Where all columns hold a constant, as those of 0 and 1 do, an offset shifts all their coefficients alike."""
    along = np.sign(sites.mean * sites.sensing.adjoint(sites.task.constant).conj())
    gain = offset_gain(along)
    return _nats(gain, along, along.view(float).shape[1]) * (gain > MOST_OUTLIERS)


def _offset(sites: Sites, misses: Array) -> float:
    n_parts, sensing = sites.y.view(float).shape[1], sites.task.sensing
    nats = _beyond_signal(offset_gain, sites, misses, n_parts)
    if not nats and _nats(offset_gain(sites.y), misses, n_parts):
        nats = _offset_in_atoms(sites)
    # Under a blur, a constant background is signal as far as anyone can tell.
    return nats and nats * (
        offset_gain(sensing.forward(sensing.column_norms[:, None] / sensing.column_norms.max()))
        < 1 - _MIMICKED**2
    )


def symptoms(sites: Sites) -> dict[Part, float]:
    """The nats that each part might gain on a run's last fit, or zero."""
    misses = sites.left_out.standardised()
    if len(misses) < 4 * _LAGS:
        return {}
    return {
        "offset": _offset(sites, misses),
        "outliers": _nats(outlier_gain(misses), misses, 0),
        "colour": _beyond_signal(colour_gain, sites, misses, _LAGS * (1 + np.iscomplexobj(misses))),
    }
