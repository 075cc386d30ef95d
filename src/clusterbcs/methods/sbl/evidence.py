"""The cost that the whole family minimises, and the upper bounds on it that the updates use."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...gaussian import Fit, dense_step, per_atom_step
from ...model.checks import Array
from ...model.estimate import Estimate
from ...model.krylov import at_most_square
from ...model.problem import Problem
from .referee import Referee

_STARTING_NOISE = 0.01  # of the measurements' power
_MOST_POWER = 1.5  # in the variances, as a multiple of the referee's
_OVERFITTING = 3.0  # a learned variance takes up this many degrees of freedom more than a known one, at most
_ANCHOR = 1e-9  # holds a variance that the data say nothing about where it is


@dataclass(frozen=True, eq=False)
class Point:
    """Hyperparameters, with each task's linear-Gaussian step there."""

    variances: Array  # (M,)
    noise: Array  # (tasks,)
    fits: list[Fit]
    counts: Array  # (tasks,) the number of columns of each
    log_det: float  # summed over all columns

    @property
    def misfit(self) -> float:
        """log det C + y^H C^-1 y, summed over all columns: (2) of the slides."""
        return self.log_det + sum(fit.quadratic for fit in self.fits)

    @cached_property
    def mean(self) -> Array:
        """The posterior mean, with the tasks side by side."""
        return np.asarray(self.variances[:, None] * np.concatenate([fit.correlation for fit in self.fits], 1))

    @cached_property
    def energy(self) -> Array:
        """Each atom's ``|mean|^2``, summed over columns."""
        parts = self.mean.view(float)
        return np.asarray(np.einsum("ms,ms->m", parts, parts))

    @cached_property
    def slope(self) -> Array:
        """z, the derivative of `log_det` in each variance."""
        return np.asarray(self.counts @ [fit.precision for fit in self.fits])

    @property
    def noise_slope(self) -> Array:
        """The derivative of `log_det` in each noise variance."""
        return np.asarray(self.counts * [fit.trace for fit in self.fits])

    @property
    def spare(self) -> Array:
        """Each task's residual degrees of freedom, as a share of its rows."""
        return np.asarray(self.noise * [fit.trace / len(fit.whitened) for fit in self.fits])

    @property
    def second_moment(self) -> Array:
        """Each atom's posterior ``E|w|^2``, summed over columns: (9) of the slides."""
        spread = self.counts @ [fit.posterior_variance(self.variances) for fit in self.fits]
        return np.asarray(self.energy + spread)

    def anchored(self, b: Array, z: Array) -> tuple[Array, Array]:
        """The bound ``b / gamma + z gamma`` with both terms made positive, still touching the cost here."""
        return b + _ANCHOR * self.variances, z + _ANCHOR / self.variances


class Evidence:
    """A problem's marginal likelihood under one variance an atom, which all columns share.

    `size` counts the measurements that the variances can explain, and sets the scale of the cost.
    A `referee` holds the noise up. Without one, as in the baselines, a matrix always gets the exact step.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator, referee: Referee | None = None) -> None:
        self.problem, self.referee, tasks = problem, referee, problem.tasks
        self._steps = [
            dense_step(task.sensing)
            if task.sensing.is_dense and not referee
            else per_atom_step(task.sensing, problem.structure, problem.is_complex, rng)
            for task in tasks
        ]
        self._counts = np.array([task.y.shape[1] for task in tasks], float)
        self._measured = [
            task.y if step.least_noise else at_most_square(task.y)
            for task, step in zip(tasks, self._steps, strict=True)
        ]
        self.size = sum(min(task.sensing.shape) * task.y.shape[1] for task in tasks)
        self._learns_noise = tasks[0].noise_variance is None
        self.least_noise = np.array([task.noise_variance or task.noise_floor for task in tasks])
        self._sound_noise = self.least_noise
        if referee and self._learns_noise:
            unpredicted = (referee.posterior.prediction_error or 0) * np.array([task.power for task in tasks])
            solvable = unpredicted * [step.least_noise for step in self._steps]
            self.least_noise = np.maximum(self.least_noise, solvable)
            self._sound_noise = np.maximum(self.least_noise, referee.noise)

    def start(self, variances: Array | None = None, noise_share: float = _STARTING_NOISE) -> Point:
        """Equal variances that account for the measured power, and a little noise."""
        guess = np.maximum(
            noise_share * np.array([task.power for task in self.problem.tasks]), self._sound_noise
        )
        variances = np.ones(self.problem.n_atoms) if variances is None else variances
        return self.at(variances, guess if self._learns_noise else self.least_noise)

    def at(self, variances: Array, noise: Array, near: Point | None = None) -> Point:
        """Take the step in every task. Where it gives no log det C, integrate its slopes from `near`."""
        parts = zip(self._steps, self._measured, noise, strict=True)
        fits = [step.solve(y, variances, level) for step, y, level in parts]
        log_det = float(self._counts @ [fit.log_det for fit in fits])
        if not math.isnan(log_det):
            return Point(variances, noise, fits, self._counts, log_det)
        point = Point(variances, noise, fits, self._counts, 0.0)
        if near is None:
            return point
        rise = (variances * point.slope + near.variances * near.slope) @ np.log(variances / near.variances)
        rise += (noise * point.noise_slope + near.noise * near.noise_slope) @ np.log(noise / near.noise)
        return Point(variances, noise, fits, self._counts, near.log_det + rise / 2)

    def next_noise(self, point: Point) -> Array:
        """Towards the minimum of the same bound that gives the variances' update, so the cost cannot rise.

        It stops at the referee's noise, unless the residual is far smaller than overfitting could make it.
        """
        if not self._learns_noise:
            return point.noise
        ratio = [fit.whitened_energy for fit in point.fits] / point.noise_slope
        most = point.noise * np.minimum(ratio * (1 + _OVERFITTING * (1 / point.spare - 1)), 1)
        held = np.maximum(np.minimum(self._sound_noise, most), self.least_noise)
        return np.asarray(np.maximum(point.noise * np.sqrt(ratio), held))

    def least_after(self, noise: Array) -> Array:
        """How far momentum may carry the noise."""
        return np.asarray(np.minimum(noise, self._sound_noise))

    def expected_noise(self, point: Point) -> Array:
        """The slower EM update: the posterior's mean of ``|y - A w|^2``."""
        if not self._learns_noise:
            return point.noise
        excess = [fit.whitened_energy for fit in point.fits] - point.noise_slope
        noise = point.noise + point.noise**2 * excess / [task.y.size for task in self.problem.tasks]
        return np.asarray(np.maximum(noise, self.least_noise))

    def is_lost(self, point: Point) -> bool:
        """Whether the referee finds the signal much better than this point does."""
        if not self.referee or point.mean.shape != self.referee.posterior.coef.shape:
            return True
        return self.referee.is_far_from(point.mean)

    def posterior(self, point: Point) -> Estimate:
        """The answer that belongs to a point's hyperparameters. Without a referee, it takes them as known."""
        problem, variances = self.problem, point.variances
        claimed = variances.sum() * self._counts.sum()
        if self.referee and claimed > _MOST_POWER * self.referee.energy:  # the rest is fitted noise
            variances = variances * _MOST_POWER * self.referee.energy / claimed
        fits = [
            fit if y is task.y and variances is point.variances else step.solve(task.y, variances, noise)
            for task, y, step, fit, noise in zip(
                problem.tasks, self._measured, self._steps, point.fits, point.noise, strict=True
            )
        ]
        estimate = Estimate(
            coef=variances[:, None] * np.hstack([fit.correlation for fit in fits]),
            std=np.sqrt(problem.per_column([fit.posterior_variance(variances) for fit in fits])),
            noise_variance=point.noise,
            variances=problem.per_column([variances] * len(fits)),
        )
        return self.referee.judged(estimate) if self.referee else estimate
