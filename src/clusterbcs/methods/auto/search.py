"""The search through the table of candidates, and the one rule that stops it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...gaussian import MeasuredStep, WeighingStep, dense_cost, dense_step, is_exact_affordable, pooled_step
from ...model.checks import Array
from ...model.problem import Problem, Task
from . import weighing
from .candidates import Candidate, Standing
from .check import is_pooling_sound
from .clues import Clues
from .field import Wiring
from .noise import WhiteNoise
from .parts import Moments, Noise, Prior, Setting
from .posterior import Mixture, Posterior
from .propagation import Run, propagate
from .sites import FEWEST_SPARE, Caution, Sites
from .units import Units, has_unlike_columns, lengths, likeliest_units

_DECISIVE = 2e-3  # an expected NMSE that leaves other priors little to gain
_RECHECK = 4.0  # times surer than the last run that was checked, a pooled run must be checked itself
_USUAL = Caution(limit=2.0, least_noise=0.0)
# For a first run that diverged, or wandered among alike columns.
_CAUTIOUS = Caution(limit=1.0, least_noise=MeasuredStep.least_noise)
_DAMPED = 0.3  # of the usual rate, for one that diverged all the same
_COSTLY = 1e8  # multiplications in an exact step, about 5 ms


class Trial(NamedTuple):
    """Each task's noise model to try, and whether a false alarm may cost a dear step's run."""

    noises: Sequence[Noise]
    may_be_costly: bool


class Search:
    """Runs the first candidate at once, and the others on `explore`."""

    def __init__(
        self,
        problem: Problem,
        candidates: Mapping[str, Candidate],
        max_iter: int,
        rng: np.random.Generator,
        before_iteration: Callable[[], None],
        trial: Trial | None = None,
        anneals: bool = False,
    ) -> None:
        self._anneals = anneals
        self._noises, self._may_be_costly = trial or Trial(list(map(WhiteNoise.start, problem.tasks)), True)
        self.problem, self._candidates, self._max_iter = problem, candidates, max_iter
        self._rng, self._before_iteration = rng, before_iteration
        self._wiring = Wiring(problem.adjacency)
        self._begin(may_pool=True)

    def _begin(self, may_pool: bool) -> None:
        """Choose the steps and make the first run. If pooled variances fail there, begin again without."""
        self._is_costly, self._checked, self._caution = False, math.inf, _USUAL
        self._steps = [self._step(task, may_pool) for task in self.problem.tasks]
        self.runs: dict[str, Run] = {}
        name, *self._untried = self._candidates
        candidate = self._candidates[name]
        self._choose_units()
        run = self._run(candidate, self._cold())
        assert run is not None
        if any(task.is_pooled for task in run.tasks) and run.outcome not in ("converged", "refuted"):
            if self._may_be_costly or all(dense_cost(task.sensing) <= _COSTLY for task in self.problem.tasks):
                return self._begin(may_pool=False)
            run = replace(run, outcome="refuted")
        if run.is_ambiguous or run.outcome == "diverged":
            self._caution = _CAUTIOUS
            run = self._run(candidate, self._cold()) or run
        # A single iteration cannot diverge.
        for damping, max_iter in ((_DAMPED, None), (1.0, 1)):
            if run.outcome == "diverged":
                run = self._run(candidate, self._cold(), None, damping, max_iter) or run
        self.has_diverged = len(run.prediction_errors) == 1 < self._max_iter
        self.clues = Clues(self.problem, self._wiring, run, self._rng)
        return self._keep(name, run)

    def _step(self, task: Task, may_pool: bool) -> WeighingStep:
        sensing, n_columns = task.sensing, task.y.shape[1]
        if may_pool and (step := pooled_step(sensing, n_columns)):
            return step
        if is_exact_affordable(sensing, n_columns):
            self._is_costly |= dense_cost(sensing) > _COSTLY
            return dense_step(sensing)
        self._is_costly = True
        return MeasuredStep(sensing, self.problem.structure, self.problem.is_complex, self._rng)

    def _choose_units(self) -> None:
        self._units: Units = "caller's"
        if has_unlike_columns(self.problem):
            tasks = self._cold()
            for task in tasks:
                task.measure()
            self._units = likeliest_units(tasks, self.problem.structure)

    def _cold(self, caution: Caution | None = None) -> list[Sites]:
        return [
            Sites(
                task,
                step,
                noise.restarted(),
                self._lengths(task),
                (caution or self._caution)._replace(anneals=self._anneals),
            )
            for task, step, noise in zip(self.problem.tasks, self._steps, self._noises, strict=True)
        ]

    def _lengths(self, task: Task) -> Array | None:
        return task.sensing.once(lengths, self._units, self.problem.structure)

    def _run(
        self,
        candidate: Candidate,
        tasks: list[Sites],
        rival: Run | None = None,
        damping: float = 1.0,
        max_iter: int | None = None,
    ) -> Run | None:
        def make_prior(cavities: list[Moments]) -> Prior:
            scales = [each.task.coef_scale * (1 if each.lengths is None else each.lengths) for each in tasks]
            n_rows = sum(each.task.n_rows for each in tasks) / len(tasks)
            density = float(rival.summary.support.mean()) if rival else None
            seen = self.clues.values if self.runs and candidate.is_called_for else None
            return candidate.prior(Setting(cavities, scales, self._wiring, n_rows, density, seen))

        damping, max_iter = damping * candidate.damping, max_iter or self._max_iter
        return propagate(tasks, make_prior, damping, max_iter, self._before_iteration, rival)

    def _keep(self, name: str, run: Run) -> None:
        self.runs[name] = run
        scores = weighing.scores(self.problem, self.runs) if len(self.runs) > 1 else {name: 0.0}
        self.best = self.runs[max(scores, key=scores.__getitem__)]
        self._noises = [task.noise for task in self.best.tasks]
        pooled = [task for task in self.best.tasks if task.is_pooled]
        if pooled and self.best.outcome != "refuted" and _RECHECK * self.best.expected_error < self._checked:
            self._checked = self.best.expected_error
            if not all(is_pooling_sound(task, self._rng) for task in pooled):
                self._begin(may_pool=False)

    @property
    def standing(self) -> Standing:
        """What the candidates' tests look at."""
        return Standing(self.problem, self._wiring, self.runs, self.best, self.clues, self._is_costly)

    def _is_decided(self) -> bool:
        """Whether a later run has won, and is nearly exact with spare measurements that could refute it."""
        best, first = self.best, next(iter(self.runs.values()))
        return (
            best is not first
            and best.converged
            and best.expected_error < _DECISIVE
            and best.spare >= FEWEST_SPARE
        )

    def explore(self, is_plain: bool = False) -> Self:
        """Try the other candidates in order, until one is decisive. A plain search skips the richer ones."""
        while self._untried and not self._is_decided():
            candidate, standing = self._candidates[name := self._untried.pop(0)], self.standing
            if (is_plain and candidate.is_called_for) or not candidate.is_wanted(standing):
                continue
            if candidate.is_warm(standing):
                tasks = [task.resumed(task.noise.resumed(task.prediction_error)) for task in self.best.tasks]
                run = self._run(candidate, tasks, self.best)
            else:
                # Where values borrow from one another, one wide site would throw them all.
                caution = self._caution._replace(limit=_CAUTIOUS.limit) if candidate.is_called_for else None
                run = self._run(candidate, self._cold(caution))
            if run and (
                run.converged if candidate.is_called_for else run.outcome not in ("diverged", "refuted")
            ):
                self._keep(name, replace(run, is_called_for=True) if candidate.is_called_for else run)
        return self

    @cached_property
    def weights(self) -> dict[str, float]:
        """Each run's share of the answer, once the search is over."""
        return weighing.weights(self.problem, self.runs)

    def posterior(self) -> Posterior:
        """The runs' posteriors, mixed by their weights. Their disagreement adds to its variance."""
        mixture = Mixture([task.y.shape[1] for task in self.problem.tasks])
        for name, weight in self.weights.items():
            mixture.add(self.runs[name].posterior, weight)
        return mixture.posterior


NewSearch = Callable[[Problem, Trial | None], Search]  # without a trial, the noise is white
