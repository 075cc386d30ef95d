"""The compiled loops between the step's output, the cavities and the sites.

Complex arrays come as pairs of reals, so that one compilation serves both kinds. A variance belongs to a
group of atoms: to each atom alone, to a line, or to all. `n` counts a task's columns.
"""

import math
from typing import Any

import numpy as np

from ...model.checks import Array
from ...runtime.compiled import kernel

LEAST_PRECISION = 1e-12  # stands for the S = 0 of a zero column
_ROUNDING = 1e-13  # of d: a narrower cavity is lost in 1 / S - d
TINY = 1e-20  # a variance whose reciprocal single precision still holds
_WIDEST_SURE = 1e3  # times the usual limit on a site; a wider one is as good as flat


@kernel
def _run(groups: Array, start: int, width: int) -> tuple[int, Any]:
    """Where the atoms that follow `start` leave its group, and their entries in a flat array.

    A loop over a whole run vectorises, while one over an atom's few columns does not.
    """
    stop = start + 1
    while stop < len(groups) and groups[stop] == groups[start]:
        stop += 1
    return stop, range(np.uintp(start * width), np.uintp(stop * width))


@kernel
def form_cavity(
    q: Array, n: int, precision: Array, a: Array, d: Array, groups: Array, inflation: float
) -> tuple[Array, Array, Array, Array]:
    """What all else says of each atom: r = a + q / S, and v = 1 / S - d for each group and for each atom.

    Last comes each group's surprise, its mean of |r - a|^2 / (v + d), which is near one if the variances are
    honest. A greater one widens v by this power of it.
    """
    total, surprise, v = 1 / np.maximum(precision, LEAST_PRECISION), np.zeros(len(d)), np.empty(len(d))
    r, each = np.empty_like(a), np.empty(len(groups))
    i, width, q, a, flat = 0, q.shape[1], q.ravel(), a.ravel(), r.ravel()
    while i < len(groups):
        group, power = groups[i], 0.0
        i, entries = _run(groups, i, width)
        stretch = total[group]
        for entry in entries:
            power += float(q[entry]) ** 2
            flat[entry] = a[entry] + q[entry] * stretch
        surprise[group] += power
    for group in range(len(d)):
        surprise[group] *= total[group] * len(d) / (n * len(groups))
        v[group] = max(total[group] - d[group], _ROUNDING * d[group], TINY)
        if inflation and surprise[group] > 1:
            v[group] *= surprise[group] ** inflation
    for atom in range(len(groups)):
        each[atom] = v[np.uintp(groups[atom])]
    return r, v, each, surprise


@kernel
def move_sites(
    r: Array,
    n: int,
    v: Array,
    groups: Array,
    mean: Array,
    variance: Array,
    rate: float,
    limit: float,
    is_plentiful: bool,
    last: Array,
    a: Array,
    d: Array,
) -> tuple[float, float, float, float, float]:
    """Move the Gaussian sites (a, d) towards those that give the posterior's mean and variance.

    No site is wider than `limit` times its atom's mean power, unless measurements are plentiful and the atom
    sure. Returns the sums of |mean - last|^2, |mean|^2 and the variance; the degrees of freedom that the
    limit hides; and the sum of (d / (d + v))^2.
    """
    size = len(groups) // len(d)
    pooled, power = np.zeros(len(d)), np.zeros(len(d))
    i, width, flat = 0, mean.shape[1], mean.ravel()
    while i < len(groups):
        first, spread, energy = i, 0.0, 0.0
        i, entries = _run(groups, i, width)
        for atom in range(np.uintp(first), np.uintp(i)):
            spread += variance[atom]
        for entry in entries:
            energy += flat[entry] ** 2
        pooled[groups[first]] += spread
        power[groups[first]] += energy
    error = energy = change = hidden = used = 0.0
    for group in range(len(d)):
        error, energy = error + n * pooled[group], energy + power[group]
        widest = limit * (pooled[group] + power[group] / n) / size
        if is_plentiful and size == 1:
            seen = 0.0
            for column in range(width):
                seen += r[group, column] ** 2
            if power[group] < seen:  # a sure atom's own prior variance shows in how it shrinks r
                shrink = math.sqrt(power[group] / seen)
                widest = max(widest, min(v[group] * shrink / (1 - shrink), _WIDEST_SURE * widest))
        target = 1 / max(size / pooled[group] - 1 / v[group], 1 / widest)
        hidden += max(pooled[group] / v[group] - size * target / (target + v[group]), 0.0)
        used += size * (d[group] / (d[group] + v[group])) ** 2
        d[group] += rate * (target - d[group])
        pooled[group] = target / v[group]
    i, r, last, a = 0, r.ravel(), last.ravel(), a.ravel()
    while i < len(groups):
        overshoot = pooled[groups[i]]
        i, entries = _run(groups, i, width)
        for entry in entries:
            value = flat[entry]
            a[entry] += rate * (value + overshoot * (value - r[entry]) - a[entry])
            change += (value - last[entry]) ** 2
    return change, energy, error, hidden, used
