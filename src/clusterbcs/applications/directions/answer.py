"""The sources that explain some signals, given the array's noise and its sensors' gains."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...model.checks import Array
from .counting import counted
from .likelihood import Likelihood, SourceFit
from .manifold import Manifold
from .noise import ROUNDING
from .space import Space
from .subspace import Signals, subspace_fit


@dataclass(frozen=True, eq=False)
class WhitenedArray:
    """An array, with what turns its noise white in each task."""

    space: Space
    manifold: Manifold
    wavenumbers: Array
    grid: Array  # every cell's steering vectors, in single precision
    whitener: Array  # (tasks, N, N)

    @cached_property
    def _is_white(self) -> bool:
        return bool(np.all(self.whitener == np.eye(len(self.manifold))))

    def steering(self, places: Array) -> Array:
        return self.manifold.steering(places, self.wavenumbers)

    def whitened(self, vectors: Array, gains: Array) -> Array:
        if self._is_white:
            return vectors if np.all(gains == 1) else gains[:, None].astype(vectors.dtype) * vectors
        return np.asarray((self.whitener * gains).astype(vectors.dtype) @ vectors)

    def coloured(self, vectors: Array) -> Array:
        return vectors if self._is_white else np.linalg.solve(self.whitener, vectors)

    def answer(self, signals: list[Signals], gains: Array, starts: Array, n_sources: int | None) -> "Answer":
        likelihood = subspace_fit(self.space, lambda at: self.whitened(self.steering(at), gains), signals)
        working, ranks = int(np.count_nonzero(gains)), np.array([each.rank for each in signals])
        most = min((working + likelihood.columns.shape[2]) // 2, working - 1)  # that so many can tell apart
        fit = counted(likelihood, self.whitened(self.grid, gains), starts, most, ranks, n_sources)
        return Answer(self, signals, gains, likelihood, fit)


class Answer(NamedTuple):
    array: WhitenedArray
    signals: list[Signals]
    gains: Array  # 1, 0 or -1
    likelihood: Likelihood
    fit: SourceFit

    def again(self, gains: Array, starts: Array, n_sources: int | None) -> "Answer":
        return self.array.answer(self.signals, gains, starts, n_sources)

    def figure_of_fit(self) -> tuple[float, Array]:
        """The share of the proven signals' power that the sources explain, and where the rest is."""
        likelihood, fit = self.likelihood, self.fit
        powers = np.zeros(likelihood.columns.shape[::2])
        for task, each in enumerate(self.signals):
            powers[task, : each.rank] = each.powers[: each.rank]
        heard, missed = (
            abs(self.array.coloured(each)) ** 2 * powers[:, None]
            for each in (likelihood.columns, fit.residual)
        )
        freedom = likelihood.freedom(len(fit.places))
        by_sampling = likelihood.floor * (freedom + 3 * np.sqrt(freedom))
        real = np.tensordot(1 - by_sampling / np.maximum(fit.misfit, by_sampling), likelihood.members, 1)
        by_sensor = np.sum(missed * real[:, None], axis=(0, 2))
        return max(1 - by_sensor.sum() / (heard.sum() or 1), 0), by_sensor / (by_sensor.sum() or 1)

    def powers(self, covariances: Array) -> Array:
        """The power of the least-squares amplitudes, less the noise in them, summed over tasks."""
        basis, triangle, whitener = self.fit.basis, self.fit.triangle, self.array.whitener
        (size, n_sources), white = basis.shape[1:], whitener @ covariances @ whitener.conj().mT
        inside, total = basis.conj().mT @ white @ basis, np.einsum("tii->t", white).real
        noise = np.maximum(total - np.einsum("tii->t", inside).real, ROUNDING * total) / (size - n_sources)
        # Least squares gives sources in one place huge, opposite amplitudes; this ridge prevents that.
        gram = triangle.conj().mT @ triangle
        ridge = 2e-3 * np.einsum("tii->t", gram).real / max(n_sources, 1)
        inverse = np.linalg.solve(gram + ridge[:, None, None] * np.eye(n_sources), triangle.conj().mT)
        heard = np.einsum("tij,tjk,tik->i", inverse, inside, inverse.conj()).real
        return np.asarray(np.maximum(heard - noise @ np.sum(abs(inverse) ** 2, axis=2), 1e-2 * heard))
