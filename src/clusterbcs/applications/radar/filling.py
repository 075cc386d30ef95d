"""Images through any operator that gives all of an aperture's samples, of which only some were measured."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...methods.auto import Auto
from ...model.checks import Array
from ...model.estimate import Method
from ...model.krylov import energy
from ...model.operators import Product, multiply
from ...model.problem import prepare
from ...model.result import Result
from ...model.rowmaps import Rejection
from ...model.structure import Grid
from ...recovery import solve_quietly, warn_unless_converged
from ...runtime.progress import Progress


class View(NamedTuple):
    """One task. `clutter` has a column for each known pattern of echoes that is no part of the image."""

    operator: Any
    samples: Array  # (frequencies, pulses), zero where missing
    has_sample: Array
    clutter: sparse.csr_array | None = None

    def _measured_clutter(self) -> tuple[Any, Any]:
        """Scaled to unit length over the measured samples, there and everywhere. No two columns overlap."""
        assert self.clutter is not None
        lengths = np.sqrt((abs(self.clutter[self.has_sample.ravel()]) ** 2).sum(axis=0))
        whole = self.clutter @ sparse.diags_array(
            np.divide(1, lengths, np.zeros_like(lengths), where=lengths > 0)
        )
        return whole[self.has_sample.ravel()], whole

    @property
    def rows(self) -> Any:
        """From all samples to those that were measured, less the clutter."""
        kept = sparse.eye_array(self.samples.size, dtype=np.float32, format="csr")[self.has_sample.ravel()]
        return kept if self.clutter is None else Product(Rejection(self._measured_clutter()[0]), kept)

    def back_projection(self) -> Array:
        """Scaled so that a lone scatterer has its own reflectivity."""
        cleaned = multiply(self.rows, multiply(self.rows, self.samples.reshape(-1, 1)), is_adjoint=True)
        return np.asarray(
            multiply(self.operator, cleaned, is_adjoint=True)[:, 0] / np.count_nonzero(self.has_sample)
        )

    def squared_error(self, draws: Array, noise: float) -> float:
        """From the image's `error_factors`: of the missing samples, or if there are none, of its echoes."""
        errors, is_missing = multiply(self.operator, draws), ~self.has_sample.ravel()
        return (
            energy(errors[is_missing]) + noise * np.count_nonzero(is_missing)
            if is_missing.any()
            else energy(errors)
        )

    def filled(self, image: Array) -> Array:
        """The samples, with the echoes of this image and of the clutter where they were missing."""
        echoes = multiply(self.operator, image[:, None])[:, 0]
        if self.clutter is not None:
            measured, whole = self._measured_clutter()
            echoes = echoes + whole @ (
                measured.conj().T @ (self.samples.ravel() - echoes)[self.has_sample.ravel()]
            )
        return np.where(self.has_sample, self.samples, echoes.reshape(self.samples.shape))


def for_clutter(method: Method) -> Method:
    """The default without its exact zeros, which fill in a real scene worse, and are often dear."""
    return Auto(priors=["graded", "related"], anneal=True) if method == Auto() else method


def image_views(
    views: list[View], shape: tuple[int, ...], method: Method, seed: int, progress: bool | Progress
) -> tuple[Result, list[Array]]:
    """The result, with a column for each view; and the complete data, whose `expected_nmse` it has."""
    size = max(abs(view.samples).max() for view in views)  # the operators are in single precision
    design = prepare([Product(view.rows, view.operator) for view in views], None, Grid(shape))
    y = [multiply(view.rows, view.samples.reshape(-1, 1) / size)[:, 0] for view in views]
    errors: list[Array] = []
    result = solve_quietly(design, y, for_clutter(method), seed, progress, errors)
    warn_unless_converged(result)
    scaled = [view._replace(samples=view.samples / size) for view in views]
    filled = [view.filled(image) for view, image in zip(scaled, result.coef.T, strict=True)]
    expected = None
    if errors:
        noises = np.zeros(len(views)) if result.noise_variance is None else result.noise_variance
        error = sum(map(View.squared_error, views, errors, noises))
        expected = error / (error + sum(map(energy, filled)))
    coef, std = result.coef * size, None if result.std is None else result.std * size
    noise = None if result.noise_variance is None else result.noise_variance * size**2
    faults = result.faults and tuple(replace(each, offset=each.offset * size) for each in result.faults)
    result = replace(result, coef=coef, signal=coef, std=std, signal_std=std, noise_variance=noise)
    result = replace(result, faults=faults, expected_nmse=expected)
    return result, [each * size for each in filled]


def only_column(result: Result) -> Result:
    """Of a result for a list of one task, as if that had been given alone."""
    coef, std = result.coef[:, 0], None if result.std is None else result.std[:, 0]
    return replace(result, coef=coef, signal=coef, std=std, signal_std=std)
