"""What a method is, and what it hands back."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..runtime.progress import Progress
from .checks import Array
from .faults import Faults
from .problem import Problem


@dataclass(frozen=True)
class Estimate:
    """A method's answer in the problem's normalised units. What it cannot give stays None.

    Attributes
    ----------
    coef : array of shape (M, columns)
        The columns of all tasks, in order.
    std : array of shape (M, columns)
    support_probability : array of shape (M,)
    noise_variance : array of shape (tasks,)
    converged : bool
    n_iter : int
    history : dict of str to 1-D array
        Traces of the iteration, free of units.
    details : dict
        Further findings, passed on unchanged: numbers, text, arrays, and lists or dicts of these.
    variances : array of shape (M, columns)
        Learned prior variances. They become ``details["variances"]``, in the caller's units.
    draws : array of shape (chains, draws, M, columns)
        They become ``details["draws"]``, in the caller's units.
    prediction_error : float
        On measurements left out, relative to their power.
    models_unseen : bool
        Whether `std` allows for zero columns of A. If not, it is raised there to a typical coefficient.
    cause : str
        Why it did not converge, for the warning. It becomes ``details["cause"]``.
    faults : list of Faults
        For each task. Rows and offsets are the caller's.
    """

    coef: Array
    std: Array | None = None
    support_probability: Array | None = None
    noise_variance: Array | None = None
    converged: bool = True
    n_iter: int = 0
    history: dict[str, Array] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    variances: Array | None = None
    draws: Array | None = None
    prediction_error: float | None = None
    models_unseen: bool = False
    cause: str | None = None
    faults: list[Faults] | None = None


class Method(Protocol):
    """Any object with this `solve` can be passed as ``method=``."""

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """Solve a normalised problem, drawing only from `rng` and calling `progress` with 0 to 1."""
