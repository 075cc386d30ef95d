"""The first run, with each part of a noise model that the tests call for and that then predicts better."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from ...model.operators import multiply
from ...model.problem import Problem, Task
from ...model.rowmaps import Rejection, mapped
from ._sites import TINY
from .noise import FaultyNoise, Part, WhiteNoise
from .noise.clipping import find_rails
from .noise.symptoms import MOST_OUTLIERS, symptoms
from .parts import CALLING, Noise
from .propagation import Run
from .search import NewSearch, Search
from .sites import Sites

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

    task = task.resized(task.y, like=started(task).signal)
    return task, started(task)


def _richer_search(
    problem: Problem, search: Search, parts: Sequence[frozenset[Part]], new_search: NewSearch
) -> Search:
    """Gross faults hide the signal's size, which each run then shows better than the last."""
    is_first = True
    while True:
        tasks, noises = zip(*map(_modelled, problem.tasks, search.best.tasks, parts), strict=True)
        sizes = (new.y_scale / old.y_scale for new, old in zip(tasks, search.problem.tasks, strict=True))
        if not (is_first or min(sizes) ** 2 < _SHRUNK):
            return search
        search, is_first = new_search(replace(problem, tasks=tasks), noises), False


def _log_usual_miss(run: Run) -> float:
    """The median size in the caller's units, multiplied over the tasks."""
    return sum(
        math.log(np.median(abs(sites.left_out.by_row()[0])) + TINY) + math.log(sites.task.y_scale)
        for sites in run.tasks
    )


def _is_better(trial: Run, run: Run, part: Part) -> bool:
    if sum(trial.predictive_scores) < sum(run.predictive_scores) + CALLING or trial.converged < run.converged:
        return False
    if part != "outliers":
        return True
    # Strong stretches of a spectrum can pass for outliers. Real ones are few, and leaving them out helps the rest.
    laws = [sites.noise.law for sites in trial.tasks if isinstance(sites.noise, FaultyNoise)]
    return all(law.shares[0] > 1 - MOST_OUTLIERS for law in laws) and _log_usual_miss(
        trial
    ) < _log_usual_miss(run)


def robust_search(problem: Problem, new_search: NewSearch) -> tuple[Search, frozenset[Part]]:
    """The search, and the parts that any task has. They are tried one at a time, the most promising first."""
    search, refused = new_search(problem, None), set[Part]()
    parts = [frozenset[Part]() for _ in problem.tasks]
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
            return search, frozenset().union(*parts)
        refused.add(part := max(get_args(Part), key=lambda part: sum(each.get(part, 0) for each in called)))
        richer = [own | {part} if part in each else own for each, own in zip(called, parts, strict=True)]
        trial = _richer_search(problem, search, richer, new_search)
        if _is_better(trial.best, search.best, part):
            search, parts, refused = trial, richer, set()
