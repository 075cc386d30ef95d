"""The signals in narrowband data, as vectors with known errors for steering vectors to fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betainccinv

from ...model.checks import Array
from .likelihood import Likelihood
from .noise import ROUNDING, Noise
from .space import Space

# Errors of calibration and echoes are smooth across an array, so that a large one gains nothing by its size.
_MISMATCH_FREEDOM = 6.0
_STAGE, _MIXING = 4, 10.0


class Signals(NamedTuple):
    """One task's whitened vectors."""

    vectors: Array  # (sensors, signals)
    floors: Array | None  # the variance of each vector's entries; None for raw snapshots, which share one
    powers: Array

    @property
    def rank(self) -> int:
        """How many are proven not to be noise."""
        return 0 if self.floors is None else len(self.floors)

    def first(self, count: int) -> "Signals":
        if self.floors is None:
            return self
        return Signals(self.vectors[:, :count], self.floors[:count], self.powers[:count])

    def next_stage(self, count: int) -> int:
        """The signals to fit after `count`: a few more, and all that may mix with the next."""
        if count >= self.rank:
            return count
        return min(max(count + _STAGE, np.sum(self.powers > self.powers[count] / _MIXING)), self.rank)


def raw(noise: Noise, count: int) -> Signals:
    """Snapshots that are too few to show the noise."""
    values = noise.eigenvalues[:count]
    return Signals(noise.eigenvectors[:, :count] * np.sqrt(values / values.sum()), None, values)


def principal(noise: Noise, count: int) -> Signals:
    """The eigenvectors, scaled so that the part of each that is signal has unit length (Paul, 2007)."""
    size = len(noise.eigenvalues)
    ratio = (size - noise.rank) / count
    surplus = noise.eigenvalues[: noise.rank] - 1 - ratio
    power = (surplus + np.sqrt(np.maximum(surplus**2 - 4 * ratio, 0))) / 2
    power = np.maximum(power, 1.2 * np.sqrt(ratio))  # at the root, an eigenvector is all noise
    astray = ratio * (1 + power) / (power**2 - ratio)
    return Signals(
        noise.eigenvectors[:, : noise.rank] * np.sqrt(1 + astray), astray / (size - noise.rank), power
    )


def with_faint(
    signals: list[Signals], noises: list[Noise], counts: Array, grid: Array, chance: float
) -> list[Signals]:
    """Add signals that are too faint for an eigenvalue to show, but stand out in a beam."""
    signals = list(signals)
    rests = {
        t: noise.eigenvectors[:, noise.rank :]
        for t, noise in enumerate(noises)
        if signals[t].floors is not None
    }
    rests = {t: rest * np.sqrt(noises[t].eigenvalues[noises[t].rank :]) for t, rest in rests.items()}
    known = {t: noises[t].eigenvectors[:, : noises[t].rank] for t in rests}
    energy = np.sum(abs(grid) ** 2, axis=1)
    while open_tasks := [t for t in rests if known[t].shape[1] < min(grid.shape[1], counts[t]) - 1]:
        beams, total, n_beams, n_all = np.zeros(grid.shape[2]), 0.0, 0, 0
        for t in open_tasks:
            rank = known[t].shape[1]
            heard = (
                abs(np.hstack([known[t], rests[t][:, : counts[t]]]).conj().T.astype(grid.dtype) @ grid[t])
                ** 2
            )
            fresh = np.maximum(energy[t] - heard[:rank].sum(axis=0), 1e-3 * energy[t])
            beams += counts[t] * heard[rank:].sum(axis=0) / fresh
            total += counts[t] * np.sum(abs(rests[t]) ** 2)
            n_beams, n_all = n_beams + counts[t] - rank, n_all + (counts[t] - rank) * (grid.shape[1] - rank)
        if beams.max() < total * betainccinv(n_beams, n_all - n_beams, chance):
            break
        for t in open_tasks:
            toward = grid[t, :, beams.argmax()].astype(complex)
            toward -= known[t] @ (known[t].conj().T @ toward)
            toward /= np.linalg.norm(toward)
            response = rests[t] @ (rests[t].conj().T @ toward)
            heard_power = np.vdot(toward, response).real
            level = (np.sum(abs(rests[t]) ** 2) - heard_power) / (grid.shape[1] - known[t].shape[1] - 1)
            if (power := heard_power / level - 1) > counts[t] ** -0.5:  # else this task does not hear it
                vectors, floors, powers = signals[t]
                assert floors is not None
                signals[t] = Signals(
                    np.column_stack([vectors, (response / level - toward) / power]),
                    np.append(floors, (1 + power) / (counts[t] * power**2)),
                    np.append(powers, power),
                )
            known[t] = np.column_stack([known[t], toward])
            rests[t] = rests[t] - np.outer(toward, toward.conj() @ rests[t])
    return signals


def above_clutter(signals: Signals, residual: Array) -> int:
    """How many signals to keep. From where sources explain less than half of them, they are reverberation."""
    explained = np.sum(abs(signals.vectors) ** 2 - abs(residual[:, : signals.vectors.shape[1]]) ** 2, axis=0)
    return int(np.cumsum(explained[: signals.rank] - 0.5).argmax()) + 1 if signals.rank else 0


def subspace_fit(space: Space, steering: Callable[[Array], Array], signals: list[Signals]) -> Likelihood:
    """Weighted subspace fitting (Viberg and Ottersten, 1991), each vector allowed an error of its own."""
    size, width = len(signals[0].vectors), max(each.vectors.shape[1] for each in signals)
    columns = np.zeros((len(signals), size, width), complex)
    members, floors, most = [], [], []
    for task, (vectors, floor, _) in enumerate(signals):
        columns[task, :, : vectors.shape[1]] = vectors
        for group in [slice(vectors.shape[1])] if floor is None else range(len(floor)):
            members.append(np.zeros((len(signals), width)))
            members[-1][task, group] = 1
            floors.append(ROUNDING if floor is None else max(floor[group], ROUNDING))
            most.append(np.inf if floor is None else _MISMATCH_FREEDOM)
    grouping = np.reshape(members, (len(members), len(signals), width))
    return Likelihood(space, steering, columns, grouping, np.array(floors), np.array(most), size)
