"""The principal components of columns that share a matrix, in bands of about one power, and the way back."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...gaussian.measured import settle
from ...model.checks import Array
from ...model.krylov import energy, mean_power
from ...model.problem import Problem, Task
from .solution import Solution

_ALIKE = 0.65  # of the effective number of columns that independent ones would have
_MOST_STEPS = 100  # of conjugate gradients


def _are_alike(total: float, squares: float, n_rows: int, n_columns: int) -> bool:
    """From the sum of their covariance's eigenvalues, and the sum of those squared."""
    return n_columns > 1 and total**2 / squares < _ALIKE / (1 / n_columns + 2 / n_rows)


def _band_edges(powers: Array, n_rows: int, n_columns: int) -> list[int]:
    """From the weakest component up, each band is as wide as independent columns could make it."""
    edges = [len(powers)]
    while stop := edges[-1]:
        start = 0
        while start < stop - 1 and _are_alike(
            powers[start:stop].sum(), energy(powers[start:stop]), n_rows - start, n_columns - start
        ):
            start += 1
        edges.append(n_columns := start)
    return edges[::-1]


class Components:
    """Of tasks whose noise variances are in proportion to `noises`.

    Attributes
    ----------
    is_rotated : bool
        Whether the columns are alike.
    bands : list of Task
        The strongest first; or if not, the tasks themselves.
    """

    def __init__(self, tasks: list[Task], noises: Array) -> None:
        self.bands, self._tasks, self._widths = tasks, tasks, [task.y.shape[1] for task in tasks]
        self._weights = np.repeat(np.sqrt(noises.min() / noises), self._widths)
        self._y = y = np.hstack([task.y for task in tasks]) * self._weights
        gram = y.conj().T @ y if y.shape[1] < len(y) else y @ y.conj().T
        self.is_rotated = _are_alike(np.trace(gram).real, energy(gram), *y.shape)
        if self.is_rotated:
            self._rotate(tasks[0].noise_variance and float(noises.min()))

    def _rotate(self, noise: float | None) -> None:
        (n_rows, n_columns), first = self._y.shape, self._tasks[0]
        left, lengths, rotation = np.linalg.svd(self._y, full_matrices=False)
        heard = lengths[lengths**2 > n_rows * first.noise_floor * self._weights.min() ** 2]
        edges = _band_edges(heard**2, n_rows, n_columns if len(heard) == len(lengths) else len(heard))
        self.bands, self._rows, link = [], {}, 0.0
        for stop, start in pairwise(edges[::-1]):
            # Where columns outnumber rows, the last band holds the noise of all that are left.
            crowding = (n_columns - start) / (stop - start) if stop == len(lengths) else 1.0
            band = replace(first, noise_variance=noise and noise * crowding, y_scale=1.0, noise_link=link)
            band = band.resized(left[:, start:stop] * lengths[start:stop])
            self.bands.insert(0, replace(band, importance=band.y_scale**2 / np.mean(self._weights**2)))
            self._rows[self.bands[0]], link = rotation[start:stop], 1 / crowding

    def restored(self, solution: Solution, solved: Problem) -> tuple[Array, Array, Array]:
        """The mean, variance and noise of each column, from the bands that are among `solved`'s tasks."""
        kept = [solved.tasks.index(band) for band in self.bands if band in solved.tasks]
        columns = np.r_[tuple(solved.columns[index] for index in kept)]
        widths = [solved.tasks[index].y.shape[1] for index in kept]
        mean, variance, noise = (
            solution.mean[:, columns],
            solution.variance[:, columns],
            np.repeat(solution.noise[kept], widths),
        )
        if not self.is_rotated:
            return mean, variance, noise
        rows = np.vstack([self._rows[solved.tasks[index]] for index in kept])
        scales = np.repeat([solved.tasks[index].y_scale for index in kept], widths)
        mean, shares = mean * scales, abs(rows) ** 2
        variance, noise = variance * scales**2 @ shares, noise * scales**2 @ shares
        if len(rows) < min(self._y.shape):
            # The rest is noise, which has also turned each component a little out of its true direction.
            components, freedom = self._y @ rows.conj().T, np.prod(np.subtract(self._y.shape, len(rows)))
            rest = energy(self._y - components @ rows) / freedom * np.maximum(1 - shares.sum(axis=0), 0)
            variance += np.outer(np.sum(abs(mean / np.linalg.norm(components, axis=0)) ** 2, axis=1), rest)
            noise += rest
        return mean @ rows / self._weights, variance / self._weights**2, noise / self._weights**2

    def unexplained(self, solution: Solution, solved: Problem) -> Array:
        """For each task, the power that the strongest band's atoms cannot fit, which goes with its noise."""
        index = solved.tasks.index(self.bands[0])
        band, columns = self.bands[0], solved.columns[index]
        prior = mean_power(solution.mean[:, columns]) + mean_power(np.sqrt(solution.variance[:, columns]))
        y = self._y / self._weights
        shift = np.zeros((len(prior), y.shape[1]), y.dtype)
        settle(
            band.sensing, y, prior + band.noise_floor, float(solution.noise[index]), shift, 0.0, _MOST_STEPS
        )
        powers = mean_power((y - band.sensing.forward(shift)).T) + band.noise_floor
        return np.asarray(np.add.reduceat(powers, np.cumsum([0, *self._widths[:-1]])) / self._widths)
