"""The linear-Gaussian step, once for all methods. `step.py` defines it; most other files are its forms."""

from .choice import dense_cost, dense_step, is_exact_affordable, per_atom_step, pooled_step
from .errors import error_factors
from .measured import MeasuredStep
from .step import Fit, Step, WeighingStep

__all__ = [
    "Fit",
    "MeasuredStep",
    "Step",
    "WeighingStep",
    "dense_cost",
    "dense_step",
    "error_factors",
    "is_exact_affordable",
    "per_atom_step",
    "pooled_step",
]
