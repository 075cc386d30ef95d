"""Point sources from covariances: the noise, then the signals above it, then their directions."""

import numpy as np

from ...model.checks import Array
from .answer import Answer, WhitenedArray
from .coarray import information_criterion, uncorrelated_sources
from .faults import are_sound, own_noise, with_faults
from .found import Found
from .manifold import Manifold
from .noise import Noise, best_noise, white_noise
from .snapshots import Covariances
from .space import Space
from .subspace import Signals, above_clutter, principal, raw, with_faint

_FEW = 8  # snapshots; no more than this cannot part several signals from the noise


def point_sources(
    space: Space, manifold: Manifold, grid: Array, data: Covariances, starts: Array, n_sources: int | None
) -> Found:
    """`grid` holds every cell's steering vectors, and `starts` any places that are suspected already."""
    size, is_sound = len(manifold), data.is_heard
    if is_sound.all() and data.counts.min() >= 2 * size:
        is_sound = are_sound(data.matrices, own_noise(data.matrices))
    if is_sound.all():
        whites = list(map(white_noise, data.matrices, data.counts))
        tasks = zip(data.matrices, data.counts, manifold.diffuse(data.wavenumbers), whites, strict=True)
        noises = [best_noise(*task) if task[1] > _FEW else task[3] for task in tasks]
        if data.counts.min() > _FEW:
            is_sound = are_sound(data.matrices, np.array([noise.own for noise in noises]))
    if not is_sound.all():
        if is_sound.sum() < 2:
            raise ValueError("only one sensor hears anything")
        sound = manifold[is_sound], grid[:, is_sound], data.of_sensors(is_sound)
        return point_sources(space, *sound, starts, n_sources).among(is_sound)

    is_crowded = (n_sources or 0) >= size or (
        not n_sources and min(w.rank for w in whites) >= max(size - 2, 2)
    )
    crowd = uncorrelated_sources(space, manifold, data, n_sources) if is_crowded else None
    if (n_sources or 0) >= size:
        if crowd is None:
            raise ValueError(f"n_sources is {n_sources}, but must be below the {size} sensors that work")
        return crowd
    whitener = np.array([noise.whitener / abs(noise.whitener).max() for noise in noises])
    found = _by_subspace(
        WhitenedArray(space, manifold, data.wavenumbers, grid, whitener), data, noises, starts, n_sources
    )
    if crowd and information_criterion(manifold, data, crowd) < information_criterion(
        manifold, data, found, whitener
    ):
        return crowd
    return found


def _by_subspace(
    array: WhitenedArray, data: Covariances, noises: list[Noise], starts: Array, n_sources: int | None
) -> Found:
    ones = np.ones(len(array.manifold))
    signals = [
        principal(noise, count) if count > _FEW else raw(noise, count)
        for noise, count in zip(noises, data.counts, strict=True)
    ]
    # Beside strong signals the noise is known less well, so a faint one needs more.
    chance = array.space.chance / (20 if any(each.rank for each in signals) else 1)
    signals = with_faint(signals, noises, data.counts, array.whitened(array.grid, ones), chance)
    if n_sources and not any(each.rank for each in signals):
        signals = list(map(raw, noises, data.counts))
    if not any(each.vectors.size for each in signals):
        return Found.nothing(starts.shape[1], len(ones))
    best = with_faults(_in_stages(array, signals, starts, n_sources), n_sources)
    margins = best.likelihood.margins(best.fit)
    return Found(best.fit.places, best.powers(data.matrices), margins, *best.figure_of_fit(), best.gains)


def _in_stages(array: WhitenedArray, signals: list[Signals], starts: Array, n_sources: int | None) -> Answer:
    """Strong signals first, so that reverberation is known for what it is before sources are spent on it."""
    ones, tried = np.ones(len(array.manifold)), [0] * len(signals)
    while True:
        stage = [each.first(each.next_stage(count)) for each, count in zip(signals, tried, strict=True)]
        answer = array.answer(stage, ones, starts, n_sources)
        tried, clear = [each.rank for each in stage], list(map(above_clutter, stage, answer.fit.residual))
        if sum(tried) - sum(clear) > 2 * len(tried):
            return array.answer(
                list(map(Signals.first, signals, clear)), ones, starts[: max(clear)], n_sources
            )
        if tried == [each.rank for each in signals]:
            return answer
        starts = answer.fit.places
