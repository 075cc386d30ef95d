"""Levels for a signal that is known not to be negative: each is the upper half of its Gaussian."""

import math

import numpy as np

from .correlated import mixed
from .levels import Levels
from .noise.clipping import censored
from .parts import Moments, Setting
from .starts import Graded, SpikeAndSlab


class PositiveLevels(Levels):
    """For real data."""

    def __init__(self, start: Graded | SpikeAndSlab, setting: Setting) -> None:
        super().__init__(*start.states(setting), len(setting.cavities))

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        self._cavities, n_levels = cavities, len(self.variances)
        scores, states = np.zeros((len(self.field.scores), n_levels)), []
        for (r, v), ladder in zip(cavities, self.ladders(), strict=True):
            totals = (v[:, None] + ladder)[..., None]
            scores -= np.sum(np.log(totals) + r[:, None] ** 2 / totals, axis=2) / 2
            gains = ladder[:, None] / totals
            means, spreads = gains * r[:, None], (gains * v[:, None, None])[:, 1:]
            logs, slopes, curvatures = censored(-means[:, 1:], spreads, np.ones(1))
            scores[:, 1:] += np.sum(logs + math.log(2), axis=2)
            means[:, 1:] += spreads * slopes
            variances = np.mean(spreads * np.maximum(1 - spreads * curvatures, 0), axis=2)
            states.append((np.maximum(means, 0), np.pad(variances, [(0, 0), (1, 0)]), ladder))
        self.field.update_with(scores)
        beliefs = self.field.beliefs[:, :n_levels].astype(float)
        self._sums = np.zeros((len(cavities), 2, self.field.scores.shape[1]))
        for sums, (means, variances, ladder) in zip(self._sums, states, strict=True):
            sums[0, :n_levels] = np.einsum("mz,mzc->z", beliefs, means**2)
            sums[1, 1:n_levels] = means.shape[2] * np.sum(
                beliefs[:, 1:] * (1 - variances[:, 1:] / ladder[1:]), axis=0
            )
        return [mixed(beliefs, means, variances) for means, variances, _ in states]
