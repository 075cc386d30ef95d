"""An array's noise, and how many signals stand above it, with no regard to their directions.

The covariance is modelled as a matrix of low rank plus noise, as in factor analysis. The noise is white,
or has a diffuse part, or also differs between sensors, or is also heard with errors of gain and phase.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls
from scipy.special import chdtri, gammainccinv

from ...model.checks import Array
from .space import FALSE_ALARM

ROUNDING = 1e-10  # of the power: less noise than this is no better
# Tracy and Widom's law for complex data is close to a shifted gamma law (Chiani, 2014). The test can be
# strict, since a beam finds the faint signals that it misses.
_EDGE = 0.101037 * gammainccinv(79.6595, FALSE_ALARM / 100) - 9.81961
_SCORING_STEPS = 12
_GAIN_ERROR = 0.2  # the prior's deviation: 1.2 dB and 8 degrees


class Noise(NamedTuple):
    """A noise model, and the data's principal components once it is whitened to unit variance."""

    whitener: Array  # (N, N)
    own: Array  # each sensor's own noise, without the diffuse part
    eigenvalues: Array  # (N,), falling
    eigenvectors: Array
    rank: int
    cost: float  # minus the log-likelihood, with a charge for each parameter


def white_noise(covariance: Array, count: int) -> Noise:
    """The rank is the last place where an eigenvalue stands out of those below it."""
    size = len(covariance)
    values, vectors = _components(covariance)
    rank = max((r + 1 for r in range(min(size, count) - 1) if _stands_out(values, r, count)), default=0)
    level = _level(values, rank, count)
    whitener, own = np.eye(size) / np.sqrt(level), np.full(size, level)
    return Noise(
        whitener, own, values / level, vectors, rank, _cost(whitener, values / level, rank, count, 1)
    )


def best_noise(covariance: Array, count: int, diffuse: Array, white: Noise) -> Noise:
    """`white`, or a richer model if that explains the data at less cost."""
    if not _may_be_coloured(covariance, count, diffuse, white):
        return white
    best = white._replace(cost=white.cost + np.log(FALSE_ALARM))  # the simplest, unless it is clearly worse
    alike, each = np.ones((1, len(covariance))), np.eye(len(covariance))
    for groups, is_calibrated in ((alike, True), (each, True), (each, False)):
        best = _coloured(covariance, count, groups, diffuse, is_calibrated, best)
    return best


def _may_be_coloured(covariance: Array, count: int, diffuse: Array, white: Noise) -> bool:
    """Whether the signals could be a diffuse field or a noisy sensor, or the rest fails a score test."""
    size, signals = len(covariance), white.eigenvectors[:, : white.rank]
    diffuse_rank = size**2 / np.sum(abs(diffuse) ** 2, axis=(1, 2)).max()
    if 2 * white.rank >= diffuse_rank or np.sum(abs(signals) ** 2, axis=1).max() > 0.5:
        return True
    information, heard = _scoring(covariance, np.eye(size), diffuse, white)
    surplus = heard - information[:, :size].sum(axis=1) * white.own[0]
    score = (count - white.rank) * surplus @ np.linalg.solve(_regular(information), surplus)
    return bool(score > chdtri(len(surplus) - 1, FALSE_ALARM))


def _coloured(
    covariance: Array, count: int, groups: Array, diffuse: Array, is_calibrated: bool, best: Noise
) -> Noise:
    """Fisher scoring at each rank in turn, until nothing stands out. Each group of sensors has one level."""
    size, powers = len(covariance), covariance.diagonal().real
    n_parameters = len(groups) + len(diffuse) + 2 * (size - 1) * (not is_calibrated)
    own, strengths, errors = groups @ powers / groups.sum(axis=1), np.zeros(len(diffuse)), np.zeros(size)
    rank = 0
    while (
        rank <= min(best.rank + 1, count - 1) and (size - rank) ** 2 > n_parameters
    ):  # beyond, it would fit anything
        noise = None
        for _ in range(_SCORING_STEPS):
            fields = diffuse * np.outer(np.exp(errors), np.exp(errors).conj())
            least = 1e-4 * np.minimum(strengths.sum() + own.mean(), powers) + ROUNDING * powers.max()
            field = np.tensordot(strengths, fields, 1)
            trial = _whitened(covariance, count, np.maximum(own @ groups, least), field, rank, n_parameters)
            gain = np.inf if noise is None else noise.cost - trial.cost
            noise = trial if noise is None or gain > 0 else noise
            unexplained = trial.eigenvalues[rank] * _stands_out(trial.eigenvalues, rank, count)
            if abs(gain) < 0.1 + 0.01 * count * unexplained:
                break
            if not is_calibrated and strengths.any():
                errors = errors + _gain_step(covariance, count, field, errors, trial)
                fields = diffuse * np.outer(np.exp(errors), np.exp(errors).conj())
            information, heard = _scoring(covariance, groups, fields, trial)
            unit = np.sqrt(information.diagonal()) + ROUNDING / powers.max()
            factor = np.linalg.cholesky(_regular(information / np.outer(unit, unit)))
            levels = nnls(factor.T, solve_triangular(factor, heard / unit, lower=True))[0] / unit
            own, strengths = np.split(levels, [len(groups)])
        assert noise is not None
        if not _stands_out(noise.eigenvalues, rank, count):
            return min(best, noise, key=lambda each: each.cost)
        ahead = range(rank + 1, min(rank + rank // 2, min(size, count) - 1))
        rank += 1 + sum(_stands_out(noise.eigenvalues, later, count) for later in ahead)
    return best


def _whitened(covariance: Array, count: int, own: Array, field: Array, rank: int, n_parameters: int) -> Noise:
    whitener = solve_triangular(np.linalg.cholesky(np.diag(own) + field), np.eye(len(own)), lower=True)
    values, vectors = _components(whitener @ covariance @ whitener.conj().T)
    scale = _level(values, rank, count)
    whitener, values = whitener / np.sqrt(scale), values / scale
    return Noise(
        whitener, own * scale, values, vectors, rank, _cost(whitener, values, rank, count, n_parameters)
    )


def _gain_step(covariance: Array, count: int, field: Array, errors: Array, noise: Noise) -> Array:
    """A scoring step on the logarithms of the complex gains with which the sensors hear the diffuse field."""
    weight = _precision(noise)
    mixed = field @ weight
    slope = np.einsum("ij,ji->i", mixed, covariance @ weight) - mixed.diagonal()
    prior = 1 / (count * _GAIN_ERROR**2)
    plain, twisted = weight * (mixed @ field).T + prior * np.eye(len(field)), (mixed * mixed.T).conj()
    total, difference = plain + twisted, plain - twisted
    information = np.block([[total.real, -difference.imag], [total.imag, difference.real]])
    pull = slope.conj() - prior * errors
    step = np.linalg.solve(_regular(information), np.append(pull.real, pull.imag)).clip(-0.3, 0.3)
    return np.asarray(step[: len(field)] + 1j * step[len(field) :])


def _precision(noise: Noise) -> Array:
    """The inverse of the noise's covariance, outside the signals."""
    outside = noise.eigenvectors[:, noise.rank :].conj().T @ noise.whitener
    return np.asarray(outside.conj().T @ outside)


def _scoring(covariance: Array, groups: Array, diffuse: Array, noise: Noise) -> tuple[Array, Array]:
    """The normal equations of the noise's levels, from what lies outside the signals."""
    weight = _precision(noise)
    heard, fields = weight @ covariance @ weight, weight @ diffuse @ weight
    across = groups @ np.einsum("fii->if", fields).real
    among = np.einsum("fij,gji->fg", fields, diffuse).real
    information = np.block([[groups @ abs(weight) ** 2 @ groups.T, across], [across.T, among]])
    return information, np.append(groups @ heard.diagonal().real, np.einsum("fij,ji->f", diffuse, heard).real)


def _regular(information: Array) -> Array:
    """On a half-wavelength line, diffuse noise is white."""
    return np.asarray(information + 1e-9 * information.diagonal().max() * np.eye(len(information)))


def _components(covariance: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(covariance)
    return np.maximum(values[::-1], 0) + ROUNDING * values[-1], vectors[:, ::-1]


def _level(values: Array, rank: int, count: int) -> float:
    """Each signal takes one snapshot's noise with it."""
    return float(values[rank:].mean() * count / (count - rank))


def _stands_out(values: Array, rank: int, count: int) -> bool:
    """Whether the next eigenvalue is above the largest that white noise gives."""
    sides = np.sqrt([len(values) - rank, count - rank])
    edge = sides.sum() ** 2 + _EDGE * sides.sum() * np.sum(1 / sides) ** (1 / 3)
    return bool(values[rank] * count > edge * _level(values, rank, count))


def _cost(whitener: Array, values: Array, rank: int, count: int, n_parameters: int) -> float:
    """Each parameter is charged twice what it gains by chance, as by Akaike."""
    size = len(values)
    fitted = np.log(values[:rank]).sum() + (size - rank) * np.log(values[rank:].mean())
    volume = -2 * np.log(abs(whitener.diagonal())).sum()
    return float(count * (fitted + volume) + rank * (2 * size - rank) + n_parameters)
