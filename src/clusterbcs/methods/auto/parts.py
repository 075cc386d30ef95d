"""What the engine asks of a prior and of a noise model. `gaussian.Step` is its third part."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ...model.checks import Array
from ...model.rowmaps import Weighted
from .field import Wiring
from .left_out import LeftOut

# A richer prior or noise model gets a run only if a test on the fit so far gains so much.
CALLING = 4.0  # nats; chance gives that in about one clean problem of a hundred
WORTH = 0.05  # of the squared error of prediction; a large problem shows departures that cost nothing


class Moments(NamedTuple):
    """Independent Gaussians, for one task's atoms. For complex data they are circular.

    Attributes
    ----------
    mean : array of shape (M, columns)
    variance : array of shape (M,)
    """

    mean: Array
    variance: Array


class Summary(NamedTuple):
    """What a prior has to say at the end of a run.

    Attributes
    ----------
    support : array of shape (M,)
        The probability that each atom is not zero.
    log_evidence : float
        The log density of all the cavities' means under the prior. If it is NaN, runs are compared by
        cross-validation instead.
    n_parameters : int
        How many were learned. Each costs the run one nat.
    findings : dict
        For the result's `details`.
    """

    support: Array
    log_evidence: float = math.nan
    n_parameters: int = 0
    findings: Mapping[str, Any] = {}


class Prior(Protocol):
    """A law for all tasks' coefficients, in units that give them a mean power near one."""

    def infer(self, cavities: list[Moments]) -> list[Moments]:
        """Each task's posterior, where each coefficient was seen as its cavity's mean with that variance."""

    def learn(self) -> None:
        """Move the prior's parameters towards the last posterior."""

    def summary(self) -> Summary:
        """Of the last posterior."""


@dataclass(frozen=True)
class Setting:
    """What a prior starts from.

    Attributes
    ----------
    cavities : list of Moments
        The first ones, for each task.
    scales : list of arrays of shape (M,)
        For each task, the caller's coefficients are these times the prior's.
    wiring : Wiring
        The structure, with its sparse `adjacency`.
    n_rows : float
        The measurements in a task, on average.
    density : float or None
        The share of atoms that were active in the run that this one goes on from, if there is one.
    seen : list of arrays of shape (M, columns), or None
        Each task's values in the first run, if this is not it.
    """

    cavities: list[Moments]
    scales: list[Array]
    wiring: Wiring
    n_rows: float
    density: float | None
    seen: list[Array] | None = None


PriorMaker = Callable[[Setting], Prior]


class Noise(Protocol):
    """A law for one task's noise, which the step sees as white with this `variance` around these `y`."""

    @property
    def y(self) -> Array:
        """Shape (K, columns)."""

    @property
    def variance(self) -> float:
        """In the units of `y`."""

    @property
    def weighted(self) -> Weighted | None:
        """The operator with its rows weighed as `y` is, unless they all count alike."""

    @property
    def log_gain(self) -> float:
        """The log likelihood of the measurements given their cavities, less that of the stand-in `y`."""

    @property
    def is_plausible(self) -> bool:
        """Whether what it has learned could be noise. If not, its run is given up."""

    def misses(self, left_out: LeftOut) -> tuple[Array, Array]:
        """The task's own y less the signal that the other rows predict, and that prediction's variance."""

    def updated(self, left_out: LeftOut) -> "Noise":
        """The model, given the cavities."""

    def resumed(self, prediction_error: float) -> "Noise":
        """The model to go on with in another run, given this one's error relative to the power of y."""

    def restarted(self) -> "Noise":
        """The model for a run that starts from cold."""
