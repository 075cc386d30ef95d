"""Which form of the step to use, by cost. Forms are kept with `A`, so a batch prepares each once."""

import numpy as np

from ..model.sensing import LARGEST_BUILT, FourierSensing, Sensing
from ..model.structure import Structure
from .dense import DenseStep
from .measured import MeasuredStep
from .pooled import FourierStep, KrylovStep, SpectralStep
from .step import Step, WeighingStep

# A fast product costs about as much, for each atom, as 200 of a factorisation's multiplications.
_MEASURED = 2**18  # multiplications an atom, in the measured steps that do the work of one exact one
_MANY_ROWS = 512  # the same limit for a dense matrix, whose products are dear too
_FEW_ROWS = 128  # too few for errors to spread evenly, and an exact step costs little more than a pooled one
_SPECTRAL_ROWS = 256  # up to which an eigendecomposition repays itself in one solve; a batch shares it
_COLUMN_ROWS = 8  # rows of a factorisation that cost as much as one more column does in the other steps
_CHEAP = 5e6  # multiplications: about half a millisecond


def _has_matrix(sensing: Sensing) -> bool:
    """Whether the dense blocks exist already, or are small enough to build."""
    k, m = sensing.line_shape
    return sensing.is_dense or k * m <= LARGEST_BUILT


def dense_cost(sensing: Sensing) -> float:
    """The multiplications of one exact step."""
    k, m = sensing.line_shape
    return float(min(k, m) ** 2 * sensing.shape[1] * (4 if sensing.is_complex else 1))


def dense_step(sensing: Sensing) -> DenseStep:
    """The exact step. It refuses an operator that is too large."""
    return sensing.once(DenseStep)


def per_atom_step(sensing: Sensing, structure: Structure, is_complex: bool, rng: np.random.Generator) -> Step:
    """The cheaper of the exact and the measured step, for a loop whose variances settle slowly."""
    if _has_matrix(sensing) and dense_cost(sensing) <= _MEASURED / 2 * sensing.shape[1]:
        return dense_step(sensing)
    return MeasuredStep(sensing, structure, is_complex, rng)


def is_exact_affordable(sensing: Sensing, n_columns: int) -> bool:
    """Whether an exact step costs no more than a measured one."""
    return _has_matrix(sensing) and (
        dense_cost(sensing) <= _MEASURED * sensing.shape[1]
        or min(sensing.line_shape) <= max(_MANY_ROWS * sensing.is_dense, _COLUMN_ROWS * n_columns)
    )


def pooled_step(sensing: Sensing, n_columns: int) -> WeighingStep | None:
    """A step whose atoms share a variance, where that saves time. Its answer must be checked."""
    k, m = sensing.line_shape
    if dense_cost(sensing) <= _CHEAP:
        return None
    if isinstance(sensing, FourierSensing):
        return sensing.once(FourierStep)
    is_small = k <= max(_FEW_ROWS, _COLUMN_ROWS * n_columns) and _has_matrix(sensing)
    # Nothing narrows the cavity of a zero column, so it can share with no other.
    if is_small or k >= m or sensing.unseen.size:
        return None
    is_spectral = sensing.is_dense and k <= _SPECTRAL_ROWS
    return sensing.once(SpectralStep) if is_spectral else KrylovStep(sensing)
