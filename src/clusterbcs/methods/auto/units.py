"""The units in which a task's coefficients are most alike, where its columns differ in length.

The caller's own suit a physical operator that sees some atoms better than others. Unit columns suit features
in arbitrary units. And a design that is matched to the signal, as in MRI, leaves the regions that it sees
least with the smallest coefficients. One prior serves all three, once they are in the right units.
"""

import math
from typing import Literal, get_args

import numpy as np

from ...model.checks import Array
from ...model.krylov import mean_power
from ...model.problem import Problem
from ...model.sensing import Sensing
from ...model.structure import Structure, local_mean
from .check import SAMPLES
from .sites import Sites

Units = Literal["caller's", "unit columns", "matched"]

_EQUAL = 0.999  # the ratio of the shortest column to the longest, above which units are not worth converting
_ALIKE = 0.5  # the ratio of the shortest to the typical one, above which no choice of units matters
_REGION = 25  # atoms, over which chance differences in length average out
_LEAST_SEEN = 0.1  # of the best seen region; shorter columns show too little to say more
_STEEPNESS = 1.25  # the power of how well a region is seen that its coefficients follow in images
_CONVINCING = 5.0  # nats, by which other units must beat the caller's
_RUNGS = np.geomspace(1e-6, 1, 12)  # the variances of a mixture that can stand for any heavy-tailed law
_ROUNDS = 20  # of expectation maximisation for its weights


def lengths(sensing: Sensing, units: Units, structure: Structure) -> Array | None:
    """What the coefficients of unit columns are divided by, for a mean power near one. None for ones."""
    norms = sensing.column_norms / sensing.column_norms.max()
    if units == "unit columns" or norms.min() > _EQUAL:
        return None
    is_seen = np.isin(np.arange(len(norms)), sensing.unseen, invert=True)
    if units == "matched":
        seen = np.sqrt(local_mean(structure, _REGION)(is_seen * norms**2))
        norms = norms * np.maximum(seen, _LEAST_SEEN * seen.max()) ** _STEEPNESS
    return np.asarray(norms / math.sqrt(np.mean(is_seen * norms**2)))


def has_unlike_columns(problem: Problem) -> bool:
    """Whether there is anything to choose."""
    norms = (task.sensing.column_norms for task in problem.tasks)
    return any(
        each.min() < _ALIKE * math.sqrt(np.mean((each / each.max()) ** 2)) * each.max() for each in norms
    )


def likeliest_units(tasks: list[Sites], structure: Structure) -> Units:
    """Those in which one scale mixture explains the last cavities best."""

    def score(units: Units) -> float:
        fits = (_log_likelihood(sites, sites.task.sensing.once(lengths, units, structure)) for sites in tasks)
        return sum(fits) + _CONVINCING * (units == "caller's")

    best: Units = max(get_args(Units), key=score)
    return best


def _log_likelihood(sites: Sites, lengths: Array | None) -> float:
    some = np.random.default_rng(0).permutation(len(sites.r))[:SAMPLES]
    power, v = mean_power(sites.r[some])[:, None], sites.each(sites.v)[some, None]
    unit = np.ones_like(v) if lengths is None else lengths[some, None] ** 2
    total = v + unit * _RUNGS * (np.max(power / (unit + v)) + 1)
    logs = -sites.r.view(float).shape[1] / 2 * (np.log(total) + power / total)
    peak = logs.max(axis=1, keepdims=True)
    likelihoods, weights = np.exp(logs - peak), np.full(len(_RUNGS), 1 / len(_RUNGS))
    for _ in range(_ROUNDS):
        weights *= likelihoods.T @ (1 / (likelihoods @ weights)) / len(some)
    return float(np.log(likelihoods @ weights).sum() + peak.sum())
