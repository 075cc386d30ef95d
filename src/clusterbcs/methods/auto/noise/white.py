"""White Gaussian noise, of a given or a learned variance."""

from dataclasses import dataclass

import numpy as np

from ....model.checks import Array
from ....model.krylov import energy, inner, mean_power
from ....model.probes import unit_probes
from ....model.problem import Task
from ....model.sensing import FourierSensing, Sensing
from .._learning import FASTEST
from ..left_out import LeftOut

# Orthogonal rows cannot tell noise from a faint white scene, so there the start decides.
_LINES, _QUIETEST = 8, 0.1  # among at least so many lines, this share is taken to hold noise alone
_UNEXPLAINED = 0.7  # of the last run's prediction error, which the next run may take for noise instead
_PARALLEL = 0.99  # the cosine between a probe and A A^H times it, above which the rows count as orthogonal


def _hides_noise(sensing: Sensing) -> bool:
    """Whether a white signal gives y the covariance that white noise does."""
    probe = unit_probes(np.random.default_rng(0), (sensing.shape[0], 1), sensing.is_complex)
    image = sensing.gram(probe)
    return inner(probe, image) ** 2 > _PARALLEL**2 * energy(probe) * energy(image)


@dataclass(slots=True)
class WhiteNoise:
    """The measurements stand for themselves."""

    task: Task
    variance: float

    FIRST = 0.01  # of the power of y

    @classmethod
    def start(cls, task: Task) -> "WhiteNoise":
        """Before anything is known of the signal."""
        if task.noise_variance is not None:
            return cls(task, task.noise_variance)
        if isinstance(task.sensing, FourierSensing) and task.sensing.kept_share.size >= _LINES:
            lines = task.sensing.line_of_row
            counts, energies = np.bincount(lines), np.bincount(lines, mean_power(task.y))
            quiet = float(np.quantile(energies[counts > 0] / counts[counts > 0], _QUIETEST))
            return cls(task, max(quiet, task.noise_floor))
        return cls(task, cls.FIRST * task.power)

    @property
    def y(self) -> Array:
        return self.task.y

    def _at(self, variance: float) -> "WhiteNoise":
        task = self.task
        return WhiteNoise(task, max(variance, task.noise_floor)) if task.noise_variance is None else self

    @property
    def weighted(self) -> None:
        return None

    @property
    def log_gain(self) -> float:
        return 0.0

    @property
    def is_plausible(self) -> bool:
        return True

    def misses(self, left_out: LeftOut) -> tuple[Array, Array]:
        return left_out.by_row()

    def updated(self, left_out: LeftOut) -> "WhiteNoise":
        """The evidence's fixed point: measurements that are left out are missed by as much as is expected."""
        missed = left_out.energy / (self.task.n_rows * self.y.shape[1])
        ratio = min(max(missed / (self.variance + left_out.spread), 1 / FASTEST), FASTEST)
        return self._at(self.variance * ratio)

    def resumed(self, prediction_error: float) -> "WhiteNoise":
        if not self.task.sensing.once(_hides_noise):
            return self
        return self._at(max(self.variance, _UNEXPLAINED * prediction_error * self.task.power))

    def restarted(self) -> "WhiteNoise":
        return self.start(self.task)
