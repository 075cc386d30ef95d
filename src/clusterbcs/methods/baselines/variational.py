"""Two baselines that set each prior variance from the posterior's second moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...model.checks import Array, check_count, check_number
from ...model.estimate import Estimate
from ...model.problem import Problem
from ...runtime.progress import Progress
from ..sbl.evidence import Evidence, Point
from ._shared import Blocks, block_labels, checked_blocks, relative_change


@dataclass(frozen=True, kw_only=True)
class PatternCoupledSBL:
    """Sparse Bayesian learning in which each atom's precision includes its neighbours' hyperparameters.

    Parameters
    ----------
    coupling : float
        The neighbours' share: the precision of atom i is ``alpha_i + coupling * sum_j alpha_j``.
    rate : float
        The rate of the Gamma prior on alpha, as a share of the coefficients' mean power.
    max_iter : int
    tolerance : float
        On the relative change of the estimate.

    References
    ----------
    J. Fang, Y. Shen, H. Li and P. Wang, "Pattern-coupled sparse Bayesian learning for recovery of
    block-sparse signals", 2015.
    """

    coupling: float = 1.0
    rate: float = 1e-6
    max_iter: int = 1000
    tolerance: float = 2e-4

    def __post_init__(self) -> None:
        check_number("coupling", self.coupling, zero=True)
        check_number("rate", self.rate)
        check_count("max_iter", self.max_iter)
        check_number("tolerance", self.tolerance, zero=True)

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""
        neighbours = self.coupling * problem.adjacency.astype(float)

        def next_variances(power: Array) -> Array:
            alpha = 1 / (power + neighbours @ power + 2 * self.rate)
            return np.asarray(1 / (alpha + neighbours @ alpha))

        evidence = Evidence(problem, rng)
        return _iterate(evidence, evidence.start(), next_variances, self.max_iter, self.tolerance, progress)


@dataclass(frozen=True, kw_only=True)
class GroupSparseVB:
    """Variational Bayes under a multivariate Laplace prior on each group, whose scale is learned too.

    A group is a block of atoms in all tasks.

    Parameters
    ----------
    blocks : int or sequence of int
        The size of each block of consecutive atoms, or a list of sizes.
    joint : bool
        Solve the updates of a group's variance and Laplace scale together. If not, they are taken in turn,
        from the start that its authors' code has.
    max_iter : int
    tolerance : float
        On the relative change of the estimate.

    References
    ----------
    S. D. Babacan, S. Nakajima and M. N. Do, "Bayesian group-sparse modeling and variational
    inference", 2014.
    """

    blocks: Blocks = 1
    joint: bool = True
    max_iter: int = 2000
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", checked_blocks(self.blocks))
        check_count("max_iter", self.max_iter)
        check_number("tolerance", self.tolerance, zero=True)

    @classmethod
    def as_published(cls) -> Self:
        """Its authors' code with the Laplace prior: updates in turn, and 100 iterations."""
        return cls(joint=False, max_iter=100)

    def solve(self, problem: Problem, rng: np.random.Generator, progress: Progress) -> Estimate:
        """See `Method`."""
        labels = block_labels(self.blocks, problem.n_atoms)
        sizes = np.bincount(labels)
        d = sizes * problem.columns[-1].stop * 2 * problem.half
        unit = float(
            np.mean([task.coef_scale**2 for task in problem.tasks])
        )  # our variance of 1, to the caller
        scale = np.full(len(sizes), 1e-6 * unit)

        def next_variances(power: Array) -> Array:
            # With d real values in a group, its variance z and Laplace scale a have the updates
            # <1/z> = sqrt(a / <|w|^2>), <z> = sqrt(<|w|^2> / a) + 1 / a and a = (d + 1) / <z>.
            # Solved together they give a = d^2 / <|w|^2>, and so 1 / <1/z> = <|w|^2> / d.
            mean = np.bincount(labels, power) / sizes
            if self.joint:
                return np.asarray(mean[labels])
            variances = np.sqrt(d * mean / scale)
            scale[:] = (d + 1) / (variances + 1 / scale)
            return np.asarray(variances[labels])

        evidence = Evidence(problem, rng)
        start = (
            evidence.start()
            if self.joint
            else evidence.start(np.full(problem.n_atoms, 1 / unit), noise_share=1)
        )
        return _iterate(evidence, start, next_variances, self.max_iter, self.tolerance, progress)


def _iterate(
    evidence: Evidence,
    point: Point,
    next_variances: Callable[[Array], Array],
    max_iter: int,
    tolerance: float,
    progress: Progress,
) -> Estimate:
    """Alternate the posterior with `next_variances` of each atom's mean posterior power."""
    changes = list[float]()
    while len(changes) < max_iter and not (changes and changes[-1] <= tolerance):
        variances = next_variances(point.second_moment / point.counts.sum())
        point, before = evidence.at(variances, evidence.expected_noise(point)), point
        changes.append(relative_change(point.mean, before.mean))
        progress(len(changes) / max_iter)
    return replace(
        evidence.posterior(point),
        std=None,
        converged=changes[-1] <= tolerance,
        n_iter=len(changes),
        history={"change": np.array(changes)},
    )
