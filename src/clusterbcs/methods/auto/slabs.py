"""Spike-and-slab priors whose slab is learned: a few values, one sign, or a constant modulus."""

import numpy as np
from scipy.special import i0e, i1e

from ...model.checks import Array
from ._learning import FASTEST
from .field import Field
from .parts import Moments, Summary

_PRIOR_VALUES = 4.0  # how many observed coefficients the starting slab is worth
_MOST_STRETCH = 0.25  # the change in a scale at once, so that values stay with their own centres
_NARROWEST = 1e-12  # a variance about a centre; exact values must not make it zero


class Slab:
    """An active atom's coefficients are drawn one by one from a mixture of Gaussians about `centres`.

    With `any_phase`, each centre stands for the whole circle of its modulus. Each task has a
    learned scale.
    """

    def __init__(self, field: Field, scales: Array, centres: Array, widths: Array, any_phase: bool) -> None:
        self.field, self.any_phase = field, any_phase
        self.centres, self.spread = centres, widths**2
        self.weights = np.full(len(centres), 1 / len(centres))
        self.scales = scales / self._size()

    def _size(self) -> float:
        return float(np.sqrt(self.weights @ (abs(self.centres) ** 2 + self.spread)))

    def _components(self, r: Array, total: Array, half: float) -> tuple[Array, Array, Array]:
        """For each component: its log likelihood, and its centre's posterior mean and variance."""
        if not self.any_phase:
            return (
                -half * (np.log(total) + abs(r - self.centres) ** 2 / total),
                self.centres,
                np.zeros(1),
            )
        sharpness = 2 * abs(r) * self.centres / total  # of the phase's von Mises posterior
        bessel = i0e(sharpness)
        length = i1e(sharpness) / bessel
        score = np.log(bessel / total) - (abs(r) - self.centres) ** 2 / total
        return score, np.sign(r) * length * self.centres, self.centres**2 * (1 - length**2)

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        self._means = [r for r, _ in cavities]
        scores, states = np.zeros((2, len(self.field.scores))), []
        half = 1.0 if np.iscomplexobj(self._means[0]) else 0.5
        for cavity, unit in zip(cavities, self.scales, strict=True):
            r, v = cavity.mean[..., None] / unit, cavity.variance[:, None, None] / abs(unit) ** 2
            score, centre, doubt = self._components(r, v + self.spread, half)
            peak = score.max(axis=2, keepdims=True)
            shares = np.exp(score - peak) * self.weights
            total = shares.sum(axis=2, keepdims=True)
            jacobian = 2 * half * np.log(abs(unit))
            scores[0] -= (half * (np.log(v) + abs(r) ** 2 / v) + jacobian).sum(axis=(1, 2))
            scores[1] += (peak + np.log(total) - jacobian).sum(axis=(1, 2))
            states.append((unit, r, v, shares / total, centre, doubt))

        self.field.update_with(scores.T)

        idle, active = self.field.beliefs.T[:2, :, None, None]
        self._sums, posteriors = [], []
        for unit, r, v, shares, centre, doubt in states:
            shares, gain, miss = shares * active, self.spread / (v + self.spread), r - centre
            means = centre + gain * miss
            mean = (shares * means).sum(axis=2, keepdims=True)
            within = abs(means - mean) ** 2 + gain * v + (1 - gain) ** 2 * doubt
            variance = (shares * within).sum(axis=2, keepdims=True) + idle * abs(mean) ** 2
            posteriors.append(Moments(unit * mean[..., 0], abs(unit) ** 2 * variance.mean(axis=(1, 2))))

            pull = shares / (v + self.spread)
            target = (r * centre.conj()).real / self.centres if self.any_phase else r
            terms = shares, pull, pull * target, pull * gain * (abs(miss) ** 2 + doubt)
            self._sums.append([term.sum(axis=(0, 1)) for term in terms])
        return posteriors

    def learn(self) -> None:
        """Weighted least squares for the scales and centres, and MacKay's fixed point for the widths."""
        self.field.learn()
        sums = np.array(self._sums).swapaxes(0, 1)  # (statistic, task, component)
        counts, pull, target, scatter = sums[0].real, sums[1].real, sums[2], sums[3].real
        stretch = (target @ self.centres.conj() + _PRIOR_VALUES) / (
            pull @ abs(self.centres) ** 2 + _PRIOR_VALUES
        )
        stretch = 1 + (stretch - 1) / np.maximum(abs(stretch - 1) / _MOST_STRETCH, 1)
        self.scales = self.scales * stretch
        pulled = stretch.conj() @ target + _PRIOR_VALUES * self.centres
        self.centres = (self.centres + pulled / (abs(stretch) ** 2 @ pull + _PRIOR_VALUES)) / 2
        self.weights = (counts.sum(axis=0) + _PRIOR_VALUES) / (
            counts.sum() + _PRIOR_VALUES * len(self.centres)
        )
        ratio = (scatter.sum(axis=0) + _PRIOR_VALUES / 2) / (
            self.spread * pull.sum(axis=0) + _PRIOR_VALUES / 2
        )
        self.spread = np.maximum(self.spread * ratio.clip(1 / FASTEST, FASTEST), _NARROWEST)

    def summary(self) -> Summary:
        """The slab in its findings is scaled to unit power."""
        size = self._size()
        slab = {
            "slab_centres": self.centres / size,
            "slab_weights": self.weights,
            "slab_widths": np.sqrt(self.spread) / size,
        }
        return Summary(
            self.field.beliefs[:, 1].astype(float),
            self.field.log_evidence(self._means),
            1 + 3 * len(self.centres),
            slab | self.field.findings(),
        )
