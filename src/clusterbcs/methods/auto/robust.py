"""The first run, with each part of a noise model that the tests call for and that then predicts better."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from ...model.krylov import energy
from ...model.operators import multiply
from ...model.problem import Problem, Task
from ...model.rowmaps import Rejection, mapped
from ._sites import TINY
from .candidates import CLEAR
from .noise import FaultyNoise, Part, WhiteNoise
from .noise.clipping import find_rails
from .noise.symptoms import symptoms
from .parts import CALLING, Noise
from .propagation import VAGUE, Run
from .search import NewSearch, Search, Trial
from .sites import Sites

_HELPED = 0.25  # the least that `_help` must be: about 1 dB
_GROSS = 4.6  # the same: 20 dB
_SHRUNK = 0.1  # of the power of y; if a model leaves less, the priors started from the wrong size


def _modelled(task: Task, sites: Sites, parts: frozenset[Part]) -> tuple[Task, Noise]:
    """The task at the size of its signal, and its noise model, which starts from the cavities of a run."""
    if not parts:
        return task, WhiteNoise.start(task)
    rails = find_rails(task.y) if "clipping" in parts else None
    misses, spread = sites.noise.misses(sites.left_out)
    if "offset" in parts:  # the columns' lengths are then those of what is left of them
        rejection = Rejection(task.constant / np.linalg.norm(task.constant))
        y, misses = multiply(rejection, task.y), multiply(rejection, misses)
        task = replace(task, sensing=mapped(task.sensing, rejection), y=y, n_dependent=task.n_dependent + 1)

    def started(task: Task) -> FaultyNoise:
        ratio = sites.task.y_scale / task.y_scale
        white = task.noise_variance or min(sites.solved_noise * ratio**2, WhiteNoise.FIRST * task.power)
        return FaultyNoise(task, parts, rails, misses * ratio, spread * ratio**2, white)

    task = task.scaled(sites.task.y_scale / task.y_scale)  # first, as the noise floor goes with the size
    task = task.resized(task.y, like=started(task).signal)
    return task, started(task)


def _richer_search(
    problem: Problem, search: Search, parts: Sequence[frozenset[Part]], new_search: NewSearch
) -> Search:
    """Gross faults hide the signal's size, which each run then shows better than the last."""
    # A fault that spoils the whole fit is worth any step.
    is_first, may_be_costly = True, search.standing.is_costly or search.best.prediction_error > CLEAR
    while True:
        tasks, noises = zip(*map(_modelled, problem.tasks, search.best.tasks, parts), strict=True)
        sizes = (new.y_scale / old.y_scale for new, old in zip(tasks, search.problem.tasks, strict=True))
        if not (is_first or min(sizes) ** 2 < _SHRUNK):
            return search
        search, is_first = new_search(replace(problem, tasks=tasks), Trial(noises, may_be_costly)), False


def _help(trial: Run, run: Run) -> float:
    """The logarithm of the factor by which the squared misses fall, on the rows that the trial believes."""
    falls = []
    for new, old in zip(trial.tasks, run.tasks, strict=True):
        weights = new.noise.weighted.weights if new.noise.weighted else 1.0
        after, before = (energy(each.left_out.by_row()[0] * (weights > 0.5)) + TINY for each in (new, old))
        falls.append(math.log(before / after) + 2 * math.log(old.task.y_scale / new.task.y_scale))
    return max(falls)


def _scores_better(trial: Run, run: Run) -> bool:
    return trial.outcome != "refuted" and sum(trial.predictive_scores) > sum(run.predictive_scores) + CALLING


def _is_better(trial: Run, run: Run, part: Part) -> bool:
    """Strong signal, such as the low end of a spectrum, can pass for a fault and score well.

    But allowing for a real fault helps to predict the other rows, and leaves the signal surer.
    """
    if not _scores_better(trial, run) or trial.converged < run.converged:
        return False
    if part == "clipping":
        return True
    if (helped := _help(trial, run)) < _HELPED or (
        part != "offset" and trial.expected_error > run.expected_error
    ):
        return False
    # An offset or a gross fault can make up most of y, and relative to that any error is small.
    n_signs = (part == "offset") + (helped > _GROSS)
    return trial.prediction_error < max(
        run.prediction_error * math.exp(-_HELPED), (0, CLEAR, math.inf)[n_signs]
    )


def robust_search(problem: Problem, new_search: NewSearch) -> tuple[Search, frozenset[Part]]:
    """The search, and the parts that any task has. They are tried one at a time, the most promising first."""
    search, refused = new_search(problem, None), set[Part]()
    parts = [frozenset[Part]() for _ in problem.tasks]
    kept = search, frozenset[Part]()
    rails = [math.inf if find_rails(task.y) else 0.0 for task in problem.tasks]
    while True:
        called = [
            {
                part: nats
                for part, nats in [*symptoms(sites).items(), ("clipping", clipping)]
                if nats and part not in own | refused
            }
            for sites, clipping, own in zip(search.best.tasks, rails, parts, strict=True)
        ]
        if not any(called):
            return kept
        refused.add(part := max(get_args(Part), key=lambda part: sum(each.get(part, 0) for each in called)))
        # Rails that did not help alone may only have been drowned by this part.
        richer: list[frozenset[Part]] = [
            own.union([part, "clipping"] if clipping else [part]) if part in each else own
            for each, clipping, own in zip(called, rails, parts, strict=True)
        ]
        trial = _richer_search(problem, search, richer, new_search)
        if is_kept := _is_better(trial.best, kept[0].best, part):
            kept = trial, frozenset().union(*richer)
        # Each of two faults hides what allowing for the other gains, so a vague fit is taken a step further.
        if is_kept or (search.best.prediction_error > VAGUE and _scores_better(trial.best, search.best)):
            search, parts, refused = trial, richer, set()
