"""The penalty's weight, chosen from the data."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...runtime.progress import Progress, silent
from .descent import Descent
from .evidence import Evidence, Point
from .penalties import Penalty

_RATIO = 3.0  # rung n of the ladder is the weight 3^n
_FIRST_RUNGS = (-1, 0, 1, -2)  # near the fewest measurements, only one of these may find the signal
_MOST_FITS = 8


class Candidate(NamedTuple):
    """A weight, its fit, and the fit's information criterion."""

    weight: float
    descent: Descent
    criterion: float


def information_criterion(evidence: Evidence, penalty: Penalty, weight: float, point: Point) -> float:
    """Schwarz's BIC in the cost's units, charging for the effective number of fitted variances."""
    half = evidence.problem.half
    information = point.counts @ np.square([fit.precision * point.variances for fit in point.fits]) + 1e-12
    freedom = penalty.freedom(point.variances, information, weight)
    return point.misfit + freedom * math.log(2 * half * evidence.size) / (2 * half)


def candidates(
    evidence: Evidence,
    penalty: Penalty,
    fit: Callable[[float, Point, bool, Progress], Descent],
    start: Point,
    progress: Progress,
) -> list[Candidate]:
    """Climb a ladder of weights with rough fits, and finish the best, which comes first."""
    tried: dict[int, Candidate] = {}

    def attempt(rung: int, point: Point) -> Candidate:
        descent = fit(
            _RATIO**rung, point, True, lambda share: progress(min((len(tried) + share) / _MOST_FITS, 1))
        )
        return Candidate(
            _RATIO**rung, descent, information_criterion(evidence, penalty, _RATIO**rung, descent.point)
        )

    # An atom's pull on its variance starts near K / M, and under a larger weight it may never get away.
    weakest = round(math.log(evidence.size / evidence.problem.n_atoms / 2, _RATIO))
    cold, best = [*_FIRST_RUNGS, *[weakest] * (weakest < min(_FIRST_RUNGS))], _FIRST_RUNGS[0]
    while len(tried) < _MOST_FITS:
        # A fit that has missed the signal is no place to start from.
        is_lost = not tried or evidence.is_lost(tried[best].descent.point)
        fresh = [rung for rung in cold if rung not in tried and is_lost]
        if not (waiting := fresh or [rung for rung in (best + 1, best - 1) if rung not in tried]):
            break
        rung = waiting[0]
        tried[rung] = attempt(rung, start if is_lost else tried[best].descent.point)
        # A gain below one unit is no evidence, and taking it would let rounding steer the choice.
        if tried[rung].criterion < tried[best].criterion - 1:
            best = rung
    rough = tried.pop(best)
    return [rough._replace(descent=fit(rough.weight, rough.descent.point, False, silent)), *tried.values()]
