"""The prior of hidden variance levels: level 0 is exactly zero, and the rest are Gaussians."""

from functools import reduce

import numpy as np

from ...model.checks import Array
from ...runtime.threads import in_threads
from ._kernels import WIDTH, add_level_scores, level_moments
from ._learning import fit_levels
from .field import Field
from .parts import Moments, Summary

_RESOLVED = 2.0  # times the cavities' variance; among many levels, a fainter one counts as zero


def active_levels(field: Field, variances: Array, resolution: float) -> Array:
    """Each atom's probability of a level that can be told from zero by cavities of this variance."""
    is_active = variances > (_RESOLVED * resolution if len(variances) > 2 else 0)
    return np.asarray(np.minimum(field.beliefs[:, : len(variances)] @ is_active, 1), float)


class Levels:
    """Given its level z, an atom's coefficients in task l are N(0, ``scales[l] * variances[z] * own[l, z]``).

    `own` starts at one. Without it, tasks whose values span a narrow range would outvote the others.
    """

    def __init__(self, field: Field, variances: Array, n_tasks: int) -> None:
        self.field, self.variances, self.scales = field, np.array(variances, float), np.ones(n_tasks)
        self._own = np.ones((n_tasks, len(variances)))
        self._ladders = np.zeros((n_tasks, 1, WIDTH), np.float32)

    def ladders(self) -> Array:
        """Each task's variance at each level."""
        return np.asarray(self.scales[:, None] * self.variances * self._own)

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        field, self._cavities = self.field, cavities
        self._ladders[:, 0, : len(self.variances)] = self.ladders()
        seen: list[tuple[Array, int, Array, Array]] = [
            (r.view(float), r.shape[1], v, self._ladders[index]) for index, (r, v) in enumerate(cavities)
        ]
        posteriors = [Moments(np.empty_like(r), np.empty_like(v)) for r, v in cavities]

        def write_scores(start: int, stop: int) -> None:
            for index, cavity in enumerate(seen):
                add_level_scores(start, stop, *cavity, index == 0, field.scores)

        def moments(chunk: tuple[int, int]) -> Array:
            sums = np.empty((len(seen), 2, WIDTH))
            for index, (mean, variance) in enumerate(posteriors):
                sums[index] = level_moments(
                    chunk[0], chunk[1], *seen[index], field.beliefs, mean.view(float), variance
                )
            return sums

        field.update(write_scores)
        self._sums = reduce(np.add, in_threads(moments, field.wiring.chunks))
        return posteriors

    def learn(self) -> None:
        self.field.learn()
        fit_levels(self._sums, self.variances, self.scales, self._own)

    def summary(self) -> Summary:
        resolution = min(
            np.median(v) / scale for (_, v), scale in zip(self._cavities, self.scales, strict=True)
        )
        return Summary(
            active_levels(self.field, self.variances, resolution),
            self.field.log_evidence([r for r, _ in self._cavities]),
            2 * int(np.count_nonzero(self.variances)),
            {"levels": self.variances, "task_scales": self.scales, **self.field.findings()},
        )
