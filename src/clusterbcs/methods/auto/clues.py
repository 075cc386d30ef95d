"""The cheap tests on a search's first run that call for richer priors. Each waits until it is asked."""

import math
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from ...model.checks import Array
from ...model.krylov import energy, mean_power
from ...model.problem import Problem
from ...model.sensing import Sensing
from ...model.structure import Graph, Grid
from ._sites import TINY
from .envelope import Envelope
from .field import Wiring
from .gauss_field import neighbour_correlations
from .parts import CALLING, WORTH
from .propagation import Run

_SURE = 9.0  # times its cavity's variance, a value's power counts as much as any larger one
_ALIKE = 0.4  # a correlation between neighbours; leakage and wavelets' edges give up to about 0.3
_FAINTLY = 0.17  # the same, of all their phases; two levels of wavelets give a sixteenth
_MOST_COLUMNS = 2048  # whose correlations are tested


def _fingerprint(sensing: Sensing) -> Hashable:
    """Equal for equal matrices, whatever their form. Rounded, as they may be summed in other orders."""
    probe = np.cos(np.arange(sensing.shape[1])[:, None] ** 2.0)
    return sensing.forward(probe).astype(np.complex64).tobytes()


def same_matrix(problem: Problem) -> list[list[int]]:
    """The tasks' indices, in groups."""
    groups: dict[Hashable, list[int]] = {}
    for index, task in enumerate(problem.tasks):
        groups.setdefault(task.sensing.once(_fingerprint) if problem.tasks[1:] else None, []).append(index)
    return list(groups.values())


class Clues:
    """What the first run shows of the signal's values."""

    def __init__(self, problem: Problem, wiring: Wiring, run: Run, rng: np.random.Generator) -> None:
        self._problem, self._wiring, self._run, self._rng = problem, wiring, run, rng

    @cached_property
    def values(self) -> list[Array]:
        """Each task's means, shrunk so that a few strong ones cannot speak for all."""
        return [
            sites.mean / np.sqrt(mean_power(sites.mean) + sites.each(_SURE * sites.v))[:, None]
            for sites in self._run.tasks
        ]

    def _are_alike(self, tasks: list[Array], least: float = _ALIKE) -> bool:
        correlations = (neighbour_correlations(self._wiring, values) for values in tasks)
        return self._wiring.degree > 0 and any(abs(each).max() > least for each in correlations)

    @cached_property
    def has_alike_neighbours(self) -> bool:
        """Whether any task's values correlate with their neighbours' where its error lies."""
        weighed = []
        for values, sites in zip(self.values, self._run.tasks, strict=True):
            doubts = np.sqrt(sites.variance)[:, None] * values
            weighed.append(doubts * math.sqrt(energy(values) / (energy(doubts) + TINY)))
        return self._are_alike(weighed)

    @cached_property
    def is_alike_throughout(self) -> bool:
        """Whether the faint ones do too. Of an image's wavelets, only the coarsest do."""
        return self.has_alike_neighbours and self._are_alike(
            [np.sign(values) for values in self.values], _FAINTLY
        )

    @cached_property
    def has_alike_errors(self) -> bool:
        """Whether the cavities' errors do, as on a grid that is finer than the resolution."""
        errors = (sites.left_out.fit.correlation for sites in self._run.tasks)
        return self._are_alike([np.sign(each).astype(self.values[0].dtype) for each in errors])

    @cached_property
    def has_related_tasks(self) -> bool:
        """Whether columns with different matrices correlate, by more than they would with random phases."""
        problem, groups = self._problem, same_matrix(self._problem)
        if len(groups) == 1 or problem.columns[-1].stop > _MOST_COLUMNS:
            return False
        values, labels = np.hstack(self.values), np.empty(problem.columns[-1].stop)
        for label, group in enumerate(groups):
            for index in group:
                labels[problem.columns[index]] = label
        powers, pairs = abs(values) ** 2, labels[:, None] < labels
        squares, sizes = abs(values.conj().T @ values) ** 2, powers.sum(axis=0)
        if not np.any(pairs & (squares > WORTH * np.outer(sizes, sizes))):
            return False
        nats = problem.half * squares[pairs] / np.maximum((powers.T @ powers)[pairs], np.finfo(float).tiny)
        chance, total = problem.half * len(nats), float(nats.sum())  # many weak pairs, or one strong
        together = total - chance - chance * math.log(total / chance) if total > chance else 0
        return bool(max(together, nats.max() - math.log(len(nats))) > CALLING)

    @cached_property
    def envelopes(self) -> list[Envelope]:
        """Each task's, if A shows that any is far from flat. A graph has no spectrum."""
        structure = self._problem.structure
        if isinstance(structure, Graph):
            return []
        shape = structure.shape if isinstance(structure, Grid) else (self._problem.n_atoms,)
        found = [Envelope(sites.cleaned(), shape, self._rng) for sites in self._run.tasks]
        return found if any(envelope.is_uneven for envelope in found) else []
