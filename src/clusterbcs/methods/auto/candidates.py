"""The table of candidate priors, in the order that they are tried, and the cheap tests that call for each."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from ...gaussian import MeasuredStep
from ...model.problem import Problem
from .clues import Clues
from .correlated import Correlated
from .field import Wiring
from .parts import PriorMaker
from .positive import PositiveLevels
from .propagation import VAGUE, Run
from .related import Related
from .starts import SMOOTH, Graded, SpikeAndSlab, Values

CLEAR = 0.05  # an expected NMSE that shows the signal well enough to start other priors from
_FEW = 200  # measurements; with fewer, where a run ends depends on where it starts
_NOISE_LIMITED = 0.5  # the share of spare measurements with which even a vague signal is all there is to see
_LARGEST_SLAB = 2**18  # coefficients; a learned slab costs ten times as much as levels do


class Standing(NamedTuple):
    """The search so far."""

    problem: Problem
    wiring: Wiring
    runs: Mapping[str, Run]
    best: Run
    clues: Clues
    is_costly: bool  # whether a step is too dear for starts that seldom win

    def _is_small(self) -> bool:
        return sum(task.y.size for task in self.problem.tasks) < _FEW

    def is_settled(self) -> bool:
        """Whether the best run converged."""
        return self.best.converged

    def is_clear(self) -> bool:
        """Whether it sees the signal well."""
        return self.best.converged and self.best.expected_error < CLEAR

    def is_resolved(self) -> bool:
        """Whether it sees the signal as well as the noise allows."""
        return self.is_clear() or (self.best.converged and self.best.spare_share > _NOISE_LIMITED)

    def _is_worth_restarting(self) -> bool:
        """Without the evidence a chance fit can win by a little, so only a poor predictor is challenged."""
        has_evidence = not math.isnan(self.best.log_evidence)
        return not self.is_costly and (has_evidence or self.best.prediction_error > VAGUE)

    def is_in_doubt(self) -> bool:
        """Whether another start might end elsewhere."""
        if self.is_clear() and not self.best.is_starved:
            return False
        return (self._is_small() or not self.best.converged) and self._is_worth_restarting()

    def may_have_zeros(self) -> bool:
        """Whether exact zeros, which every learned slab has, have not clearly lost."""
        if self.problem.n_atoms * self.problem.columns[-1].stop > _LARGEST_SLAB:
            return False
        sparse = self.runs.get("spike and slab")
        if self.is_clear() and sparse is self.best:
            return True
        has_chance = self._is_small() or not self.best.converged or (sparse and not self.is_clear())
        return bool(has_chance) and self._is_worth_restarting()

    def has_related_tasks(self) -> bool:
        """Whether the values of tasks with different matrices correlate."""
        return self.clues.has_related_tasks

    def may_have_alike_neighbours(self) -> bool:
        """Whether values correlate with their neighbours', or the fit is too vague to say.

        The prior takes the cavities' errors as independent. Where A shows the values' spectrum they are not
        quite, so only a clear fit can be trusted.
        """
        if any(isinstance(sites.step, MeasuredStep) for sites in self.best.tasks):
            return False  # errors hide among atoms there, and so are far from independent
        is_vague = self.wiring.degree > 0 and self.is_in_doubt() and not self.is_resolved()
        if not (self.clues.has_alike_neighbours or is_vague) or self.clues.has_alike_errors:
            return False
        return self.is_clear() or not self.clues.envelopes

    def is_ample(self) -> bool:
        """Whether it sees the signal as well as the noise allows, and another start would end alike."""
        return self.is_resolved() and not (self._is_small() or self.best.is_starved)

    def has_exact_field(self) -> bool:
        """Whether atoms have neighbours but no loops, so that a strong coupling does not feed on itself."""
        return self.best.converged and self.wiring.degree > 0 and not self.wiring.is_loopy


class Candidate(NamedTuple):
    """A prior, when it is worth a run, and when that run goes on from the best so far."""

    prior: PriorMaker
    is_wanted: Callable[[Standing], bool] = lambda standing: True
    is_warm: Callable[[Standing], bool] = lambda standing: False
    damping: float = 1.0
    is_called_for: bool = False  # whether it is a richer prior, which a test must ask for


def _slab(values: Values) -> Candidate:
    return Candidate(values, Standing.may_have_zeros, Standing.is_resolved)


def _correlated(start: Graded | SpikeAndSlab) -> Candidate:
    prior = partial(Correlated, start)
    return Candidate(prior, Standing.may_have_alike_neighbours, Standing.is_ample, is_called_for=True)


# The numbers are only where learning starts.
CANDIDATES = {
    "graded": Candidate(Graded()),
    "related": Candidate(Related, Standing.has_related_tasks, Standing.is_resolved, is_called_for=True),
    "correlated": _correlated(SpikeAndSlab()),
    "correlated levels": _correlated(Graded()),
    "spike and slab": Candidate(SpikeAndSlab(affinity=0.1), Standing.is_settled, Standing.is_settled),
    "smooth": Candidate(SMOOTH, Standing.has_exact_field, Standing.is_settled),
    "clusters": Candidate(SpikeAndSlab(), Standing.is_in_doubt),
    "constant modulus": _slab(Values((-1, 1), (1,), symmetry=0)),
    "one sign": _slab(Values((0.4, 1, 2), (0.4, 1, 2), symmetry=1, widths=(0.2, 0.35, 0.7))),
    "few values": _slab(Values((-1.5, -0.5, 0.5, 1.5), (1, 1j, -1, -1j), symmetry=4, widths=(0.25,))),
    "isolated modulus": Candidate(
        Values((-1, 1), (1,), symmetry=0, load=0.35, affinity=1.0), Standing.is_in_doubt, damping=0.6
    ),
}


def without_negatives(candidates: Mapping[str, Candidate]) -> dict[str, Candidate]:
    """Those that are Gaussian levels, each cut off at zero."""
    return {
        name: candidate._replace(prior=partial(PositiveLevels, candidate.prior))
        for name, candidate in candidates.items()
        if isinstance(candidate.prior, Graded | SpikeAndSlab)
    }
