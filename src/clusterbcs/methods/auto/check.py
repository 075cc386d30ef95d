"""The check on a shared variance: a simulated problem with a known answer, solved the same way.

Pooling assumes that errors spread evenly over what A sees. Where they can hide instead, among alike columns
or in the gaps of a spectrum, the pooled iteration leaves far more error than it claims.
"""

import math
from copy import copy

import numpy as np

from ...model.checks import Array
from ...model.krylov import energy, mean_power
from ...model.probes import unit_probes
from ...model.sensing import single
from .propagation import FALLING, POOLED_RATE
from .sites import Sites

_UNDERSTATED = 2.5  # times the claimed squared error; where pooling fails, the error stalls at ten or more
SAMPLES = 2048  # atoms, or atoms times probes, for a mean that is good to about a tenth


def is_pooling_sound(sites: Sites, rng: np.random.Generator) -> bool:
    """Draw a signal from the Gaussian sites that each atom would have alone, and see how well it is found."""
    step, noise, d, v = copy(sites.step), sites.solved_noise, sites.each(sites.d), sites.each(sites.v)
    own = 1 / np.maximum(
        1 / sites.variance - 1 / v, 1 / (sites.limit * (mean_power(sites.mean) + sites.variance))
    )
    n_probes, is_complex = -(-SAMPLES // len(own)), np.iscomplexobj(sites.mean)
    rows, atoms = (unit_probes(rng, (length, n_probes), is_complex) for length in sites.sensing.shape)
    claimed = n_probes * float(np.sum(own * v / (own + v)))
    # By linearity the signal may be zero and the prior's mean off instead: an estimate is then its own error.
    y, a = math.sqrt(noise) * rows, _column(np.sqrt(own)) * atoms
    gain, overshoot, stretch = _column(own / (own + v)), _column(d / v), _column(d + v)
    pull, last = (1 - gain) * a, math.inf
    while True:
        r = a + stretch * step.solve(y, sites.d, noise, a).correlation
        error = pull + gain * r
        if not _UNDERSTATED < (ratio := energy(error) / claimed) < FALLING * last:
            return ratio <= _UNDERSTATED
        a += POOLED_RATE * (error + overshoot * (error - r) - a)
        last = ratio


def _column(values: Array) -> Array:
    return single(values)[:, None]
