"""More sources than sensors: uncorrelated ones, fitted to the covariance's distinct lags."""

import numpy as np
from scipy.optimize import nnls

from ...model.checks import Array
from .counting import counted
from .found import Found
from .likelihood import Likelihood
from .manifold import Manifold
from .noise import ROUNDING
from .snapshots import Covariances
from .space import Space
from .spectrum import peaks

_MOST_ENTRIES = 2**23  # lags times cells


def uncorrelated_sources(
    space: Space, manifold: Manifold, data: Covariances, n_sources: int | None
) -> Found | None:
    """Covariance matching, weighted by the data's own covariance, with white noise projected out.

    None if the array has no more lags than a uniform line, or if the data do not suit the model.
    """
    n_tasks, size = data.matrices.shape[:2]
    values = np.linalg.eigvalsh(data.matrices)
    is_singular = data.counts.min() < 2 * size or np.any(values[:, 0] < ROUNDING * values[:, -1])
    if is_singular or data.matrices.size * len(space.cells) > _MOST_ENTRIES:
        return None
    whitener = np.linalg.inv(np.linalg.cholesky(data.matrices))
    noise = (whitener @ whitener.conj().mT).reshape(n_tasks, -1, 1)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)

    def without_noise(vectors: Array) -> Array:
        return np.asarray(vectors - noise @ (noise.conj().mT @ vectors))

    def lags(places: Array) -> Array:
        return without_noise(_outer(whitener @ manifold.steering(places, data.wavenumbers)))

    grid, columns = lags(space.cells), without_noise(np.eye(size).reshape(1, -1, 1))
    n_lags = np.linalg.matrix_rank(grid @ grid.conj().mT, rtol=1e-9, hermitian=True).max()
    if (most := n_lags // (1 + len(space.moves)) - 1) < max(size, n_sources or 0):
        return None
    # Each entry is real, with a variance of 1 / S: half a complex dimension with twice that.
    members, freedom = np.eye(n_tasks)[..., None], np.full(n_tasks, np.inf)
    dimensions = (size**2 - 1) / 2
    likelihood = Likelihood(space, lags, columns, members, 2 / data.counts, freedom, dimensions, 0.5)
    starts = peaks(space, np.sum(list(map(_least_power, grid, columns)), axis=0).reshape(space.shape))
    fit = counted(likelihood, grid, starts, most, np.zeros(n_tasks), n_sources)
    # Weighting by the data's own covariance shrinks every power by this much.
    powers = (data.counts / (data.counts - size)) @ likelihood.amplitudes(fit).real[..., 0]
    if not n_sources and np.any(powers <= 0):
        return None
    excess = np.maximum(fit.misfit - likelihood.floor * likelihood.freedom(len(powers)), 0).mean() / size
    return Found(fit.places, abs(powers), likelihood.margins(fit), 1 - excess, np.zeros(size), np.ones(size))


def information_criterion(
    manifold: Manifold, data: Covariances, found: Found, noise: Array | None = None
) -> float:
    """Schwarz's, for uncorrelated sources in white noise, or correlated ones given this whitener."""
    size, cost = len(manifold), len(found.places) * np.log(data.counts.sum())
    steering = found.gains[:, None] * manifold.steering(found.places, data.wavenumbers)
    for task, (matrix, count) in enumerate(zip(data.matrices, data.counts, strict=True)):
        whitener = np.linalg.inv(np.linalg.cholesky(matrix))
        vectors, colour = (
            whitener @ steering[task],
            np.eye(size) if noise is None else np.linalg.inv(noise[task]),
        )
        terms = _outer(vectors) if noise is None else np.kron(vectors, vectors.conj())
        terms = np.column_stack([terms, _outer(whitener @ colour).sum(axis=1)])
        misfit = np.eye(size).ravel() - terms @ np.linalg.lstsq(terms, np.eye(size).ravel())[0]
        n_parameters = terms.shape[1] + size * (not np.allclose(colour, np.eye(size)))
        cost += count * np.linalg.norm(misfit) ** 2 + n_parameters * np.log(count)
    return float(cost)


def _outer(vectors: Array) -> Array:
    """Each column a, as the entries of a a^H."""
    products = vectors[..., None, :] * vectors[..., None, :, :].conj()
    return np.asarray(products.reshape(*vectors.shape[:-2], vectors.shape[-2] ** 2, vectors.shape[-1]))


def _least_power(cells: Array, column: Array) -> Array:
    """A non-negative spectrum. Power is charged for, since an even spread of it is only white noise."""
    matrix = np.vstack([cells.real, cells.imag, 0.03 * np.linalg.norm(cells, axis=0)])
    return np.asarray(
        nnls(matrix, np.r_[column.real.ravel(), column.imag.ravel(), 0], maxiter=100 * len(matrix))[0]
    )
