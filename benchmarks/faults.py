"""Things that go wrong with measurements. Each takes a generator and y, and gives the spoilt y."""

import numpy as np
from scipy import signal

from clusterbcs.experiments.signals import standard_normal


def like(rng, y):
    """White noise as strong as y."""
    return np.sqrt(np.mean(abs(y) ** 2)) * standard_normal(rng, y.shape, np.iscomplexobj(y))


def outliers(rng, y, size=8):
    return y + size * like(rng, y) * (rng.permutation(y.size) < 0.04 * y.size).reshape(y.shape)


def wild_values(rng, y):
    return outliers(rng, y, 1e4)


def burst(rng, y):
    is_hit = np.roll(np.arange(len(y)) < len(y) // 10, rng.integers(len(y)))
    return y + (2 * like(rng, y).T * is_hit).T


def offset(rng, y):
    return y + like(rng, y)[0] * rng.choice([1, 300])


def clipping(rng, y):
    """Complex values are limited in I and Q, or in modulus."""
    if np.iscomplexobj(y) and rng.random() < 0.5:
        return y * np.minimum(1, np.quantile(abs(y), 0.8) / abs(y))
    parts = np.ascontiguousarray(y).view(float)
    return parts.clip(*np.quantile(parts, [0.08, 0.9])).view(y.dtype)


def drift(rng, y):
    pole = 0.97 * (np.exp(1j * rng.uniform(-1, 1)) if np.iscomplexobj(y) else 1)
    return y + 0.05 * signal.lfilter([1], [1, -pole], like(rng, y), axis=0)


def hum(rng, y):
    tone = np.exp(1j * (rng.uniform(0.3, 2) * np.arange(len(y)) + rng.uniform(0, 7)))
    return (y.T + 0.5 * y.std() * (tone if np.iscomplexobj(y) else tone.real)).T


def together(first, second):
    return lambda rng, y: second(rng, first(rng, y))


FAULTS = {fault.__name__: fault for fault in (outliers, wild_values, burst, offset, clipping, drift, hum)} | {
    f"{first.__name__} and {second.__name__}": together(first, second)
    for first, second in ((outliers, offset), (drift, outliers), (clipping, offset), (clipping, outliers))
}
