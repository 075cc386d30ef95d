"""Sensors that are dead, noisy or reversed, which would otherwise pass for sources."""

import math

import numpy as np

from ...model.checks import Array
from .answer import Answer
from .counting import by_chance
from .noise import ROUNDING
from .space import FALSE_ALARM

_BROKEN = 20.0  # times the usual sensor's own noise, or that much less


def own_noise(covariances: Array) -> Array:
    """What is left of each sensor once the others have predicted it. It needs twice as many snapshots."""
    size = covariances.shape[1]
    powers = np.einsum("tii->ti", covariances).real
    loading = 1e-4 * powers + ROUNDING * powers.max(axis=1, keepdims=True)
    return np.asarray(
        1 / np.einsum("tii->ti", np.linalg.inv(covariances + loading[..., None] * np.eye(size))).real
    )


def are_sound(covariances: Array, own: Array) -> Array:
    """All but the sensors that hear less than the others' noise, or mostly a loud noise of their own."""
    power = np.exp(np.log(np.einsum("tii->ti", covariances).real + ROUNDING * own).mean(axis=0))
    own = np.exp(np.log(own).mean(axis=0))
    is_alone = own > power / 2  # the others cannot predict it
    peers = ~is_alone | (np.sum(~is_alone) < 2)
    usual, level = (np.quantile(each[peers], 0.5, method="higher") for each in (own, power))
    is_noisy = (own > _BROKEN * usual) & (power > 1.5 * level)
    is_sound = ~is_alone | ((power * _BROKEN > usual) & ~is_noisy)
    return np.asarray(is_sound | (is_sound.sum() < 2))


def with_faults(best: Answer, n_sources: int | None) -> Answer:
    """The answer with whichever sensors taken as deaf or reversed explain the signals at least cost."""
    nowhere, independent = best.fit.places[:0], max(1, *(each.rank for each in best.signals))
    while True:
        # Extra, coherent sources can imitate a fault, so it is also sought without them.
        plain = best if len(best.fit.places) == independent else best.again(best.gains, nowhere, independent)
        proposals = {tuple(_likeliest_gains(each)) for each in (plain, best)}
        if len(best.fit.places) < independent:
            proposals.add(tuple(_likeliest_reversal(best)))
        trials = [
            best.again(np.array(gains), nowhere, n_sources) for gains in proposals - {tuple(best.gains)}
        ]
        most = max(len(each.fit.places) for each in (best, *trials))
        if (better := min([best, *trials], key=lambda each: _cost(each, most))) is best:
            return best
        best = better


def _cost(answer: Answer, n_sources: int) -> float:
    """With a charge for each source, and one for singling out the faulty sensors."""
    n_faulty = int(np.sum(answer.gains != 1))
    charge = math.log(math.comb(len(answer.gains), n_faulty)) - math.log(FALSE_ALARM) if n_faulty else 0
    charge += len(answer.fit.places) * by_chance(answer.likelihood)
    return answer.likelihood.cost(answer.fit, n_sources, cautious=True) + charge


def _likeliest_gains(answer: Answer) -> Array:
    """Whichever of 1, 0 and -1 is nearest to each sensor's signal over what the others predict for it."""
    likelihood, fit, gains = answer.likelihood, answer.fit, answer.gains[:, None]
    if not len(fit.places):
        return answer.gains
    measured = answer.array.coloured(likelihood.columns)
    fitted = answer.array.steering(fit.places) @ likelihood.amplitudes(fit)
    leverage = np.sum(abs(fit.basis) ** 2, axis=2, keepdims=True).clip(max=0.9) * gains**2
    predicted = (fitted - leverage * gains * measured) / (1 - leverage)
    weighted = predicted.conj() * likelihood.weights(fit)
    agreement, energy = (np.sum(weighted * each, axis=(0, 2)).real for each in (measured, predicted))
    ratio = agreement / (energy + ROUNDING)
    nearest = np.round(ratio / max(np.quantile(ratio, 0.75), ROUNDING)).clip(-1, 1) + 0.0
    is_possible = np.count_nonzero(nearest) > len(fit.places) and nearest.sum() > 0
    return np.asarray(nearest if is_possible else answer.gains)


def _likeliest_reversal(answer: Answer) -> Array:
    """The one reversal that makes the strongest signal most like a single source."""
    leading = answer.array.coloured(answer.likelihood.columns[..., :1]) * answer.gains[:, None]
    terms = leading.conj().astype(answer.array.grid.dtype) * answer.array.grid
    heard = np.sum(abs(terms.sum(axis=1, keepdims=True) - 2 * terms) ** 2, axis=0).max(axis=1)
    return np.where(np.arange(len(heard)) == heard.argmax(), -answer.gains, answer.gains) + 0.0
