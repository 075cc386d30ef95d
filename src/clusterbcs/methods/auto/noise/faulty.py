"""Noise that is not white: y = clip(A w + offset + colour + white noise) + outliers.

Each row gets a Gaussian site, as each atom does. The step sees their means as its measurements, and their
variances as weights on the rows. The offset has a flat prior, which is a projection.
"""

from copy import deepcopy
from typing import Literal, Self

import numpy as np

from ....model.checks import Array
from ....model.problem import Task
from ....model.rowmaps import Weighted
from .._sites import TINY
from ..left_out import LeftOut
from ..propagation import RATE, WARM_UP
from .clipping import Rails
from .colour import Colour, log_normal
from .entries import MOST_OUTLIERS, EntryLaw

Part = Literal["offset", "outliers", "colour", "clipping"]

_WIDEST = 100.0  # times a usual miss's variance; a wider site is as good as none


class FaultyNoise:
    """Follows `Noise`. It starts from the misses of predictions whose variances are `spread`."""

    def __init__(
        self,
        task: Task,
        parts: frozenset[Part],
        rails: Rails | None,
        misses: Array,
        spread: Array,
        white: float,
    ) -> None:
        self.task, self._constant, self._held = task, task.constant if "offset" in parts else None, 0
        variances = EntryLaw.outlying(white, misses, spread) if "outliers" in parts else np.array([white])
        self.law = EntryLaw(task, rails, variances)
        self._colour = Colour(misses, white) if "colour" in parts else None
        self.cleaned, self._variances = task.y, np.ones_like(spread)  # the rows' sites, colour apart
        self._drift, self._drift_variance = np.zeros_like(task.y), 0.0  # the colour's
        self.move(misses, spread, 1.0)

    def move(self, misses: Array, spread: Array, rate: float) -> None:
        """Move the sites towards those that these cavities ask for, and learn."""
        predicted, spread = self.task.y - misses, spread + self._drift_variance
        slopes, curvatures = self.law.infer(misses - self._drift, spread)
        self.law.learn()
        usual = spread + (white := self.law.variances[0])
        totals = np.clip(1 / (curvatures + TINY), usual, _WIDEST * usual)
        self.log_gain = self.law.log_likelihood - log_normal(slopes * totals, totals)
        self.signal = predicted + slopes * usual  # the measurements without their faults
        self._variances = self._variances ** (1 - rate) * np.maximum(totals - spread, white) ** rate
        totals = spread + self._variances
        self.cleaned = (1 - rate) * self.cleaned + rate * (predicted + self._drift + slopes * totals)
        if self._colour:
            total = 1 / float(np.mean(1 / totals))
            drift, variance = self._colour.site(self._drift + slopes * total, total - self._drift_variance)
            self._drift = self._drift + rate * (drift - self._drift)
            self._drift_variance += rate * (variance - self._drift_variance)
            self.log_gain += self._colour.log_gain
        variances = self._variances + self._drift_variance
        self.variance = float(variances.min())
        self.weighted = Weighted(self.task.sensing, np.sqrt(self.variance / variances), self._constant)
        self.y = self.weighted.weigh(self.cleaned - self._drift)
        self.log_gain += self.y.view(float).shape[1] * float(np.log(self.weighted.weights).sum())

    @property
    def is_plausible(self) -> bool:
        return bool(self.law.shares[0] > 1 - MOST_OUTLIERS)

    def misses(self, left_out: LeftOut) -> tuple[Array, Array]:
        misses, spread = left_out.by_row()
        return self.task.y - self.cleaned + self._drift + misses, spread

    def updated(self, left_out: LeftOut) -> Self:
        if self._held:
            self._held -= 1
        else:
            self.move(*self.misses(left_out), RATE)
        return self

    def resumed(self, prediction_error: float) -> Self:
        return deepcopy(self, {id(shared): shared for shared in (self.task, self.weighted)})

    def restarted(self) -> Self:
        """It holds still at first, as a cold run would take the largest measurements for outliers."""
        other = self.resumed(1.0)
        other._held = WARM_UP
        return other
