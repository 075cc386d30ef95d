"""The law of each measurement's own noise: white, with outliers, and clipped."""

import math

import numpy as np

from ....model.checks import Array
from ....model.problem import Task
from .._learning import FASTEST, PRIOR_ATOMS
from .clipping import Rails, censored

APART = 9.0  # the least ratio of an outlier's variance to that of a usual miss: three deviations
MOST_OUTLIERS = 0.2  # of the entries
_SHARES = np.array([0.96, 0.03, 0.01])  # of the entries, at first: white, outlying and far outlying
_PRIOR_ENTRIES = 20.0  # that those shares are worth


class EntryLaw:
    """A mixture of Gaussians, whose first is the white noise.

    Entries are independent even in a burst. A law that expects runs would explain away whole stretches of
    strong signal.
    """

    def __init__(self, task: Task, rails: Rails | None, variances: Array) -> None:
        self._task, self._rails, self.variances = task, rails, variances
        self.shares = _SHARES[: len(variances)] / _SHARES[: len(variances)].sum()

    @staticmethod
    def outlying(white: float, misses: Array, spread: Array) -> Array:
        """Variances to start from, up to the largest miss."""
        least = APART * (white + float(np.median(spread)))
        return np.array([white, least, max(abs(misses).max() ** 2, APART * least)])

    def _likelihoods(self, parts: Array, totals: Array) -> tuple[Array, Array, Array]:
        """By entry, real part and state: log p, its slope in the prediction, and minus its curvature."""
        totals = np.broadcast_to(totals[:, None] / parts.shape[1], (*parts.shape[:2], totals.shape[1]))
        logs, slopes, curvatures = (
            -(np.log(2 * math.pi * totals) + parts**2 / totals) / 2,
            parts / totals,
            1 / totals,
        )
        if self._rails:
            at = np.nonzero(sides := self._rails.sides)
            logs[at], slopes[at], curvatures[at] = censored(parts[at], totals[at], sides[at][:, None])
            # A probability is no density. Spread over the excess, it compares with models that have no rails.
            logs[at] -= np.log(2 * math.pi * (np.mean(parts[at] ** 2) + totals[at][:, :1])) / 2
        return logs, slopes, curvatures

    def infer(self, misses: Array, spread: Array) -> tuple[Array, Array]:
        """Given predictions with each row's variance: the log likelihood's slopes, and each row's curvature.

        The curvature leaves out the doubt between states, which can make it negative.
        """
        frame, self._usual = self._rails.frame if self._rails else 1.0, float(np.median(spread))
        parts = (misses / frame).view(float).reshape(misses.size, -1, 1)
        spread = np.broadcast_to(spread, misses.shape).reshape(-1, 1)
        logs, slopes, curvatures = self._likelihoods(parts, spread + self.variances)
        joint = logs.sum(axis=1) + np.log(self.shares)
        evidence = np.logaddexp.reduce(joint, axis=1, keepdims=True)
        self.beliefs, self.log_likelihood = np.exp(joint - evidence), float(evidence.sum())
        self._sums = [np.einsum("nz,npz->z", self.beliefs, terms) for terms in (slopes**2, curvatures)]
        slope, curvature = (
            np.einsum("nz,npz->np", self.beliefs, terms) / parts.shape[1] for terms in (slopes, curvatures)
        )
        slope = np.ascontiguousarray(slope).view(misses.dtype).reshape(misses.shape)
        return slope * frame, curvature.reshape(len(misses), -1).mean(axis=1, keepdims=True)

    def learn(self) -> None:
        """MacKay's fixed point for each state's variance, and counts for its share."""
        held = PRIOR_ATOMS / (self._usual + self.variances)
        variances = self.variances * np.clip(
            (self._sums[0] + held) / (self._sums[1] + held), 1 / FASTEST, FASTEST
        )
        variances[0] = self._task.noise_variance or max(variances[0], self._task.noise_floor)
        variances[1:] = np.maximum(variances[1:], APART * (self._usual + variances[0]))
        counts = self.beliefs.sum(axis=0) + _PRIOR_ENTRIES * _SHARES[: len(variances)]
        self.variances, self.shares = variances, counts / counts.sum()
