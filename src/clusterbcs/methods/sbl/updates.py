"""The variance updates. Each minimises an upper bound on the cost that touches it at the current point."""

from dataclasses import dataclass

import numpy as np

from ...model.checks import Array
from .evidence import Evidence, Point
from .penalties import Penalty

_INNER_ROUNDS = 20
_INNER_CHANGE = 0.01  # the inner loops stop once the variances move by less than this share


class Update:
    """Plain majorise-minimise: gamma = |mean| / sqrt(z)."""

    is_rough = False  # whether it is only meant to compare weights

    def __call__(self, point: Point) -> Array:
        """The next variances."""
        b, z = point.anchored(point.energy, point.slope)
        return np.asarray(np.sqrt(b / z))

    def cost(self, point: Point) -> float:
        """The objective that this update lowers."""
        return point.misfit


class ExpectationUpdate(Update):
    """(8)-(10) of the slides: gamma is the posterior's mean power."""

    def __call__(self, point: Point) -> Array:
        return np.asarray(point.second_moment / point.counts.sum())


@dataclass(frozen=True)
class LassoUpdate(Update):
    """(3)-(6) of the slides: the lasso weighted by sqrt(z), then gamma = |x| / sqrt(z).

    The lasso is solved by reweighted least squares, whose speed does not suffer from a small noise.
    """

    evidence: Evidence

    def __call__(self, point: Point) -> Array:
        z = point.slope
        for _ in range(_INNER_ROUNDS):
            b, anchored_z = point.anchored(point.energy, z)
            variances = np.sqrt(b / anchored_z)
            if _has_settled(variances, point.variances):
                break
            point = self.evidence.at(variances, point.noise)
        return np.asarray(variances)


@dataclass(frozen=True, eq=False)
class PenalisedUpdate(Update):
    """Either bound, plus a penalty on gamma = variances / gain."""

    penalty: Penalty
    weight: float
    gain: Array
    by_expectation: bool
    is_rough: bool = False

    def __call__(self, point: Point) -> Array:
        if not self.by_expectation:
            return self._minimise(*point.anchored(point.energy, point.slope), point.variances)
        # The step sum(b / gamma + n log gamma) is not convex; replace log by its tangent, repeatedly.
        b, variances = point.second_moment + 1e-12 * point.variances, point.variances
        for _ in range(_INNER_ROUNDS):
            before, variances = variances, self._minimise(b, point.counts.sum() / variances, variances)
            if _has_settled(variances, before):
                break
        return variances

    def cost(self, point: Point) -> float:
        return point.misfit + self.weight * self.penalty.value(point.variances / self.gain)

    def _minimise(self, b: Array, z: Array, start: Array) -> Array:
        gain = self.gain
        return np.asarray(
            gain * self.penalty.minimise(b / gain, z * gain, self.weight, start / gain, self.is_rough)
        )


def _has_settled(variances: Array, before: Array) -> bool:
    return bool(abs(variances - before).sum() < _INNER_CHANGE * before.sum())
