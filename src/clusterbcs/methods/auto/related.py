"""Tasks whose values resemble one another's, each seen through a matrix of its own.

Given its level, an atom's values in all columns have the covariance ``level * (G G^H + diag(own))``: a few
factors that the columns share, with learned gains G, and a part for each alone.
"""

import math
from itertools import accumulate

import numpy as np

from ._factors import factor_pass
from ._learning import FASTEST, PRIOR_ATOMS
from .levels import active_levels
from .parts import Moments, Setting, Summary
from .starts import Graded

_MOST_SHARED = 0.9  # of a column's variance, at the start
_UNSEEN = (
    0.3  # the weight of the factors' variances in the gains' curvature; one is EM's, and zero is Newton's
)
_PRIOR_OWN = 0.1  # degrees of freedom that hold a column's own part, which must be free to vanish


class Related:
    """Follows `Prior`."""

    def __init__(self, setting: Setting) -> None:
        self.field, self.variances = Graded().states(setting)
        values = np.hstack(setting.seen or [r for r, _ in setting.cavities])
        self._is_complex = np.iscomplexobj(values)
        values = values / (np.linalg.norm(values, axis=0) + np.finfo(float).tiny)
        _, lengths, rotation = np.linalg.svd(values, full_matrices=False)
        n_effective = 1 / np.sum(np.mean(abs(values) ** 2, axis=1) ** 2)
        # The factors are the components that stand above the edge of Marchenko and Pastur.
        rank = max(np.count_nonzero(lengths > 1 + math.sqrt(values.shape[1] / n_effective)), 1)
        gains = rotation[:rank].T * lengths[:rank]
        shared = np.sum(abs(gains) ** 2, axis=1)
        self.own = 1 - np.minimum(shared, _MOST_SHARED)
        self.gains = np.ascontiguousarray(gains * np.sqrt((1 - self.own) / shared)[:, None], complex)

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        self._cavities, widths = cavities, [r.shape[1] for r, _ in cavities]
        r = np.hstack([r for r, _ in cavities], dtype=complex)
        v = np.repeat(np.stack([v for _, v in cavities], axis=1), widths, axis=1)
        scores, model = np.empty((len(r), len(self.variances))), (r, v, self.variances, self.gains, self.own)
        factor_pass(*model, scores, False)
        self.field.update_with(scores * (1.0 if self._is_complex else 0.5))
        scores[:] = self.field.beliefs[:, : scores.shape[1]]
        mean, variance, *self._sums = factor_pass(*model, scores, True)
        mean, ends = mean if self._is_complex else mean.real, list(accumulate(widths))[:-1]
        return [
            Moments(np.ascontiguousarray(means), variances.mean(axis=1))
            for means, variances in zip(np.hsplit(mean, ends), np.hsplit(variance, ends), strict=True)
        ]

    def learn(self) -> None:
        self.field.learn()
        slopes, seen, unseen, owns, levels = self._sums
        curvatures = seen + _UNSEEN * unseen + PRIOR_ATOMS * np.eye(seen.shape[1])
        self.gains += np.linalg.solve(curvatures.mT, slopes[..., None])[..., 0]
        own_steps, level_steps = (
            np.clip((sums[0] + hold) / (sums[1] + hold), 1 / FASTEST, FASTEST)
            for sums, hold in ((owns, _PRIOR_OWN), (levels, PRIOR_ATOMS))
        )
        self.own *= own_steps
        self.variances *= np.sqrt(level_steps)
        size = np.mean(np.sum(abs(self.gains) ** 2, axis=1) + self.own)
        self.gains, self.own = self.gains / math.sqrt(size), self.own / size

    def summary(self) -> Summary:
        covariance = self.gains @ self.gains.conj().T + np.diag(self.own)
        sizes = np.sqrt(covariance.diagonal().real)
        correlation = covariance / np.outer(sizes, sizes)
        return Summary(
            active_levels(self.field, self.variances, min(np.median(v) for _, v in self._cavities)),
            self.field.log_evidence([r for r, _ in self._cavities]),
            2 * int(np.count_nonzero(self.variances)) + self.gains.size * (1 + self._is_complex),
            {
                "column_correlation": correlation if self._is_complex else correlation.real,
                "levels": self.variances,
                **self.field.findings(),
            },
        )
