"""The outer loop that the whole family shares."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...model.checks import Array
from ...model.estimate import Estimate
from ...runtime.progress import Progress
from .evidence import Evidence, Point
from .updates import Update

_MOST_MOMENTUM = 0.9
_ESTIMATED = 1e-4  # the finest tolerance that means anything for a cost that is summed from probes
_HASTE = 50.0  # times the tolerance, for a rough update
_LEAST_VARIANCE = 1e-24  # the coefficients' mean power is near 1


@dataclass(frozen=True, eq=False)
class Descent:
    """Where the loop ended, and the cost after each iteration."""

    point: Point
    costs: Array
    converged: bool
    details: dict[str, Any] = field(default_factory=dict)

    def estimate(self, evidence: Evidence) -> Estimate:
        """The posterior at the last point."""
        return replace(
            evidence.posterior(self.point),
            converged=self.converged,
            n_iter=len(self.costs),
            history={"objective": self.costs},
            details=self.details,
        )


def descend(
    evidence: Evidence, update: Update, point: Point, max_iter: int, tolerance: float, progress: Progress
) -> Descent:
    """Alternate the linear-Gaussian step with `update`, until the cost stops falling.

    Each update is carried further along its last move, in logarithms. A step that then raises the cost is
    replaced by the plain update, which cannot. The last step is always plain, so flat runs stay flat.
    """
    is_estimated = any(np.isnan(fit.log_det) for fit in point.fits)
    tolerance = max(tolerance, _ESTIMATED * is_estimated * bool(tolerance))
    enough = tolerance * evidence.size * (_HASTE if update.is_rough else 1)
    costs, streak, was_slow, converged = [update.cost(point)], 0, False, False
    variances, noise = point.variances, point.noise
    while not converged and len(costs) <= max_iter:
        last_variances, last_noise = variances, noise
        variances, noise = np.maximum(update(point), _LEAST_VARIANCE), evidence.next_noise(point)
        is_plain = streak == 0 or len(costs) == max_iter
        if not is_plain:
            momentum = min(streak / (streak + 3), _MOST_MOMENTUM)
            further_noise = np.maximum(noise * (noise / last_noise) ** momentum, evidence.least_after(noise))
            moved = evidence.at(variances * (variances / last_variances) ** momentum, further_noise, point)
            cost = update.cost(moved)
        if is_plain or not cost <= costs[-1]:
            moved = evidence.at(variances, noise, point)
            cost, streak = update.cost(moved), 0
        is_slow = costs[-1] - cost <= enough
        converged, streak = (
            is_slow and (was_slow or update.is_rough) and is_plain,
            0 if is_slow and not is_plain else streak + 1,
        )
        point, was_slow = moved, is_slow
        costs.append(cost)
        progress((len(costs) - 1) / max_iter)
    return Descent(point, np.array(costs[1:]), converged)
