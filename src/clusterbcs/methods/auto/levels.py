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


class Levels:
    """Given its level z, an atom's coefficients in task l are N(0, ``scales[l] * variances[z]``)."""

    def __init__(self, field: Field, variances: Array, n_tasks: int) -> None:
        self.field, self.variances, self.scales = field, np.array(variances, float), np.ones(n_tasks)
        self._ladders = np.zeros((n_tasks, 1, WIDTH), np.float32)

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        field, self._cavities = self.field, cavities
        self._ladders[:, 0, : len(self.variances)] = self.scales[:, None] * self.variances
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
        fit_levels(self._sums, self.variances, self.scales)

    def summary(self) -> Summary:
        active = self.variances > 0
        if len(active) > 2:
            resolution = min(
                np.median(v) / scale for (_, v), scale in zip(self._cavities, self.scales, strict=True)
            )
            active = self.variances > _RESOLVED * resolution
        return Summary(
            np.minimum(self.field.beliefs[:, : len(active)] @ active, 1).astype(float),
            self.field.log_evidence([r for r, _ in self._cavities]),
            2 * int(np.count_nonzero(self.variances)),
            {"levels": self.variances, "task_scales": self.scales, **self.field.findings()},
        )
