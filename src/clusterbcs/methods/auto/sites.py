"""Expectation propagation's state for one task, and its half of an iteration."""

import math
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...gaussian import WeighingStep
from ...model.checks import Array
from ...model.krylov import energy
from ...model.problem import Task
from ...model.rowmaps import Weighted, mapped
from . import _sites
from .left_out import LeftOut
from .parts import Moments, Noise

AMPLE = 1 / 3  # a share of spare measurements with which any start ends alike, and sites need less restraint
FEWEST_SPARE = 3  # measurements; noise that takes up fewer cannot be told from none
_INFLATION = (
    0.5  # the power of its atoms' surprise by which a shared cavity widens; too narrow a one diverges
)
_MISFIT = 2.0  # times the noise: the most that a fixed point's mean leaves of y
_LOOSE = 0.003  # of the power of y: a further misfit that is too small to keep a run going


class Caution(NamedTuple):
    """How far the sites are restrained."""

    # An atom in doubt asks for a negative or huge d, whose mean would then throw the others far off.
    limit: float  # on d, times the atom's mean power
    least_noise: (
        float  # as a share of the prediction error; without noise, a slight misfit is a huge surprise
    )
    anneals: bool = False  # whether an iterated step's noise is at least what the last mean left of y


class Sites:
    """A Gaussian N(a, d) in place of each atom's prior, and the cavity N(r, v) that the rest gives it.

    Means have shape (M, columns), and variances one entry for each of the step's groups of atoms. All are
    for unit columns. The prior's coefficients are these divided by `lengths`, unless that is None.
    """

    def __init__(
        self, task: Task, step: WeighingStep, noise: Noise, lengths: Array | None, caution: Caution
    ) -> None:
        self.task, self.step, self.noise, self.lengths = task, copy(step), noise, lengths
        self.groups, self.n_columns, self.limit = step.groups, task.y.shape[1], caution.limit
        self._least_noise = max(step.least_noise, caution.least_noise) * task.power
        n_atoms, n_groups = len(self.groups), int(self.groups.max()) + 1
        self.is_pooled = n_groups < n_atoms
        self.a = np.zeros((n_atoms, self.n_columns), task.y.dtype)
        self.mean = np.zeros_like(self.a)
        self.d = np.ones(n_groups) if lengths is None else self._pooled(lengths**2)
        self._anneals = caution.anneals and step.least_noise > 0
        self.prediction_error, self.misfit, self.optimism = 1.0, 0.0, 1.0

    def resumed(self, noise: Noise) -> Self:
        """A copy, from which another run can go on."""
        other = copy(self)
        other.step, other.noise = copy(self.step), noise
        other.a, other.d = self.a.copy(), self.d.copy()
        return other

    def _pooled(self, values: Array) -> Array:
        return np.bincount(self.groups, values) / np.bincount(self.groups)

    def each(self, values: Array) -> Array:
        """One value a group, as one an atom."""
        return values.take(self.groups)

    def measure(self, following: Self | None = None) -> Moments:
        """Take the step, and give the atoms' cavities in the prior's units."""
        task, n = self.task, self.n_columns
        self.noise_variance = self.noise.variance
        self._learns_noise_alone = task.noise_variance is None
        if following and task.noise_link and following.task.sensing.shape == task.sensing.shape:
            self._learns_noise_alone = False
            linked = task.noise_link * (following.task.y_scale / task.y_scale) ** 2 * following.noise.variance
            self.noise_variance = max(self.noise_variance, linked)
        if self._anneals:
            self.noise_variance = max(self.noise_variance, min(self.misfit, task.power))
        self.solved_noise = max(self.noise_variance, self._least_noise * self.prediction_error)
        self.y, self.sensing = self.noise.y, self.noise.weighted or task.sensing
        if weighted := self.noise.weighted:
            self.step = self.step.weighted(weighted)
        fit = self.step.solve(self.y, self.d, self.solved_noise, self.a)
        q, inflation = np.ascontiguousarray(fit.correlation), _INFLATION * self.is_pooled
        r, self.v, v, self._surprise = _sites.form_cavity(
            q.view(q.real.dtype), n, fit.precision, self.a.view(float), self.d, self.groups, inflation
        )
        self.r = r.view(self.a.dtype)

        self.left_out = LeftOut(fit, self.solved_noise, task, weighted.weights if weighted else None)
        self.prediction_error = self.left_out.energy / (task.y.size * task.power)

        if self.lengths is None:
            return Moments(self.r, v)
        return Moments(self.r / self.lengths[:, None], v / self.lengths**2)

    def move(self, posterior: Moments, rate: float) -> tuple[float, float, float]:
        """Move towards the sites that give this posterior, and update the noise.

        Returns the energies of the mean's change, of the mean, and of its expected error.
        """
        (mean, variance), last, y = posterior, self.mean, self.y
        if self.lengths is not None:
            mean, variance = mean * self.lengths[:, None], variance * self.lengths**2
        self.mean = mean = np.ascontiguousarray(mean, y.dtype)
        self.variance = np.maximum(variance, _sites.TINY)
        if not self.is_pooled:
            self.misfit = energy(y - self.sensing.forward(mean)) / y.size
            rate /= _overshoot(self.misfit / self.task.power)
        self.noise = self.noise.updated(self.left_out)
        change, found, error, hidden, used = _sites.move_sites(
            *(self.r.view(float), self.n_columns, self.v, self.groups, mean.view(float), self.variance, rate),
            *(
                self.limit,
                self.spare > AMPLE * self.left_out.n_rows,
                last.view(float),
                self.a.view(float),
                self.d,
            ),
        )
        self._freedom = max(self.left_out.n_rows - used, 1)  # which the noise and the faint atoms share
        self.optimism = _optimism(hidden / self._freedom)
        return change, found, error

    @property
    def spare(self) -> float:
        """The residual degrees of freedom."""
        return self.left_out.spare

    @property
    def fits(self) -> bool:
        """Whether the posterior mean explains y as it must at a fixed point: to about the noise."""
        return self.misfit < _MISFIT * self.solved_noise + _LOOSE * self.task.power

    def cleaned(self) -> Task:
        """The task as the step last saw it, with its noise made white."""
        if not isinstance(self.sensing, Weighted):
            return self.task
        return replace(self.task, sensing=mapped(self.task.sensing, self.sensing.row_map), y=self.y)

    def posterior(self) -> Moments:
        """The last, for unit columns."""
        mean, variance = self.mean, self.variance
        if self.misfit > _MISFIT * self.solved_noise:
            # Among alike columns, a mean can lie within every atom's error bars and still be far from y.
            fit = copy(self.step).solve(self.y, variance, self.solved_noise, mean)
            mean = mean + variance[:, None] * fit.correlation
        variance = np.maximum(variance, self._variance_under_unseen_noise())
        if self._learns_noise_alone:
            variance *= _student_widening(self._freedom * self.a.view(float).shape[1])
        return Moments(mean, variance * self.optimism)

    def _variance_under_unseen_noise(self) -> Array | float:
        """A fit with no measurements to spare hides its noise, which may yet be most of its error."""
        noise, spare = self.solved_noise, self.spare
        if self.is_pooled or not self._learns_noise_alone:
            return 0.0
        variance: Array | float = 0.0
        absent = len(self.y) - self.left_out.n_rows
        while spare < min(FEWEST_SPARE, self.left_out.n_rows / 2):
            noise *= (FEWEST_SPARE + 1) / spare
            fit = copy(self.step).solve(self.y, self.d, noise)
            variance, spare = fit.posterior_variance(self.d), max(noise * fit.trace - absent, spare)
        return variance

    def predictive_score(self) -> float:
        """The log density of the measurements that are left out, in the caller's units, less a constant."""
        units = self.task.y.view(float).size * (
            math.log(self.task.y_scale) + (math.log(self.optimism) - math.log(self.task.power)) / 2
        )
        return self.noise.log_gain + self.left_out.log_density() - units

    def log_evidence(self) -> float:
        """This task's part of EP's log p(y): log N(y; A a, C) less the sum of log N(r; a, v + d)."""
        fit, n_atoms, half = self.left_out.fit, len(self.groups), 1 if np.iscomplexobj(self.a) else 0.5
        log_precision = np.log(np.maximum(fit.precision, _sites.LEAST_PRECISION))
        overlap = n_atoms * np.mean(self._surprise - log_precision)
        if self.lengths is not None:  # the prior's density is in its own units
            overlap -= 2 * np.log(self.lengths).sum()
        log_det = fit.log_det - self.task.n_dependent * math.log(self.solved_noise)
        constant = (n_atoms - self.task.n_rows) * math.log(math.pi / half)
        return half * float(self.n_columns * (overlap + constant - log_det) - fit.quadratic)


def _overshoot(misfit: float) -> float:
    """Alike columns each claim the same part of y. A misfit above its power shows how far too far."""
    return math.sqrt(max(misfit, 1))


def _student_widening(freedom: float) -> float:
    """The factor on variances for noise that was learned. Student's is infinite below three degrees."""
    return 1 + 2 / max(freedom - 2, 1)


def _optimism(hidden: float) -> float:
    """The factor on squared errors, for degrees of freedom that the limit on the sites hides.

    As a share of those left, they would widen every cavity by as much, and at a given fit the residuals too.
    """
    return (1 + hidden) ** 2
