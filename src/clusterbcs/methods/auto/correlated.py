"""Values that resemble their neighbours', as in a smooth bump, a plateau or a spectral line.

A coefficient is s t, where the deviation s is that of a hidden level, and t is a Gaussian field on the same
structure. The two fields pass each other messages.
"""

import math

import numpy as np

from ...model.checks import Array
from .gauss_field import GaussField, neighbour_correlations
from .levels import active_levels
from .parts import Moments, Setting, Summary
from .starts import Graded, SpikeAndSlab

_ROUNDS = 2  # between the two fields in an iteration, so that the values see the present levels
_FIRST = 0.95  # the correlation to start from; a fit that knew nothing of it shows far less than there is
_SEEN = 0.2  # a correlation in that fit whose phase can be believed


class Correlated:
    """Follows `Prior`. The tasks share the levels, and each has a field of values of its own."""

    def __init__(self, start: Graded | SpikeAndSlab, setting: Setting) -> None:
        self.field, self.variances = start.states(setting)
        self._values = []
        for values in setting.seen or [r for r, _ in setting.cavities]:
            seen = neighbour_correlations(setting.wiring, values)
            turns = np.sign(np.where(abs(seen) > _SEEN, seen, 1))
            self._values.append(GaussField(setting.wiring, _FIRST * turns, values))

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        self._cavities, deviations = cavities, np.sqrt(self.variances)
        for _ in range(_ROUNDS):
            scores, states = np.zeros((len(self.field.scores), len(deviations))), []
            for values, (r, v) in zip(self._values, cavities, strict=True):
                mean, variance = values.predict()
                totals = v[:, None] + variance[:, None] * self.variances
                misses = r[:, None] - mean[:, None] * deviations[:, None]
                scores -= (
                    r.view(float).shape[1] / 2 * (np.log(totals) + np.mean(abs(misses) ** 2, axis=2) / totals)
                )
                gains = variance[:, None] / totals
                states.append((mean[:, None] + (gains * deviations)[..., None] * misses, gains * v[:, None]))
            self.field.update_with(scores)
            beliefs = self.field.beliefs[:, : len(deviations)].astype(float)
            beliefs /= beliefs.sum(axis=1, keepdims=True)
            for values, state in zip(self._values, states, strict=True):
                values.match(mixed(beliefs, *state))
        return [
            mixed(beliefs, means * deviations[:, None], variances * self.variances)
            for means, variances in states
        ]

    def learn(self) -> None:
        self.field.learn()
        for values in self._values:
            values.learn()

    def summary(self) -> Summary:
        log_evidence = self.field.log_evidence([r for r, _ in self._cavities])
        if not math.isnan(log_evidence):
            log_evidence += sum(values.log_coupling() for values in self._values)
        correlations = np.array([values.correlations for values in self._values])
        return Summary(
            active_levels(self.field, self.variances, min(np.median(v) for _, v in self._cavities)),
            log_evidence,
            int(np.count_nonzero(self.variances)) + len(correlations) + correlations.view(float).size,
            {"neighbour_correlation": correlations, **self.field.findings()},
        )


def mixed(beliefs: Array, means: Array, variances: Array) -> Moments:
    """From means of shape (M, levels, columns) and variances of shape (M, levels)."""
    mean = np.einsum("mz,mzc->mc", beliefs, means)
    apart = np.mean(abs(means - mean[:, None]) ** 2, axis=2)
    return Moments(mean, np.einsum("mz,mz->m", beliefs, variances + apart))
