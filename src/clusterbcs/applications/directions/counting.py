"""How many point sources there are: they are added while any might be real, then dropped unless proven."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammainccinv

from ...model.checks import Array
from .likelihood import Likelihood, SourceFit
from .noise import ROUNDING

# Sources that are added in vain, since one may prove itself only once the next is fitted. One counts for less
# while the strongest signal is unexplained, as when that comes by several paths.
_PATIENCE, _WHILE_UNEXPLAINED = 2, 0.2


def counted(
    likelihood: Likelihood, grid: Array, starts: Array, most: int, ranks: Array, n_sources: int | None = None
) -> SourceFit:
    """`grid` holds every cell's steering vectors, and `ranks` each task's signals that are proven already."""
    fit, in_vain = likelihood.refined(starts[: n_sources or most]), 0.0
    energy = np.sum(abs(grid) ** 2, axis=1)
    while len(fit.places) < (n_sources or most):
        is_unexplained = ranks.any() and np.sum(abs(fit.residual[..., 0]) ** 2, axis=1).max() > 0.2
        is_spent = len(fit.places) >= ranks.max() and _all_that_is_left(likelihood, fit) < by_chance(
            likelihood
        )
        if not n_sources and (in_vain >= _PATIENCE or is_spent):
            break
        trials = sorted(map(likelihood.at, _one_more(likelihood, fit, grid, energy)), key=likelihood.cost)
        larger = min((likelihood.refined(trial.places) for trial in trials[:2]), key=likelihood.cost)
        in_vain += _WHILE_UNEXPLAINED if is_unexplained else 1
        in_vain *= _proof(likelihood, fit, larger, ranks) < 1
        fit = larger
    return fit if n_sources else _pruned(likelihood, fit, ranks)


def by_chance(likelihood: Likelihood, dispersion: float = 1.0) -> float:
    """The most that a false source gains. At one place that is a sum of exponentials, one for each column."""
    n_amplitudes = likelihood.sizes.sum() * likelihood.cost_of_source / dispersion
    return float(dispersion * gammainccinv(n_amplitudes, likelihood.space.chance))


def _all_that_is_left(likelihood: Likelihood, fit: SourceFit) -> float:
    """What a perfect fit would gain."""
    return likelihood.cost(fit) + float(likelihood.freedom(len(fit.places)).sum())


def _one_more(likelihood: Likelihood, fit: SourceFit, grid: Array, energy: Array) -> Iterator[Array]:
    """The places with one added where it explains the most, or with one split along an axis."""
    space, n_sources = likelihood.space, len(fit.places)
    probes = np.concatenate([fit.basis, fit.residual * np.sqrt(likelihood.weights(fit))], axis=2)
    heard = abs(probes.conj().mT.astype(grid.dtype) @ grid) ** 2
    fresh = np.maximum(energy - heard[:, :n_sources].sum(axis=1), 1e-3 * energy + ROUNDING)
    yield np.vstack(
        [fit.places, space.cells[np.sum(heard[:, n_sources:].sum(axis=1) / fresh, axis=0).argmax()]]
    )
    for index, place in enumerate(fit.places):
        for move in space.moves:
            yield np.vstack([np.delete(fit.places, index, axis=0), place - move / 2, place + move / 2])


def _pruned(likelihood: Likelihood, fit: SourceFit, ranks: Array) -> SourceFit:
    while n_sources := len(fit.places):
        without = [likelihood.at(np.delete(fit.places, index, axis=0)) for index in range(n_sources)]
        without.sort(key=lambda smaller: _proof(likelihood, smaller, fit, ranks))
        smaller = likelihood.refined(without[0].places)
        # A source that has drifted between two others looks needed until they move.
        if _proof(likelihood, smaller, fit, ranks) > 0.5:
            trials = [smaller, *(likelihood.refined(each.places) for each in without[1:3])]
            smaller = min(trials, key=lambda trial: _proof(likelihood, trial, fit, ranks))
        if _proof(likelihood, smaller, fit, ranks) >= 1:
            break
        fit = smaller
    return fit


def _proof(likelihood: Likelihood, smaller: SourceFit, larger: SourceFit, ranks: Array) -> float:
    """At least 1 if the extra source gains more than a mismatch could, or is most of a proven signal."""
    n_sources, needed = len(larger.places), by_chance(likelihood, likelihood.dispersion(larger))
    gain = likelihood.cost(smaller, n_sources, cautious=True) - likelihood.cost(larger, cautious=True)
    explained = np.sum(abs(smaller.residual) ** 2 - abs(larger.residual) ** 2, axis=1)
    share = explained[ranks > 0].sum(axis=1).max(initial=0)
    above_errors = np.sum(explained * likelihood.weights(larger)[:, 0])
    return float(max(gain / needed, min(above_errors / needed, 2 * share)))
