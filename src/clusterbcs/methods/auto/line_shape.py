"""A shape that all of a signal's peaks share: w = h * u, where u is clustered and h has w's `Envelope`."""

from dataclasses import replace

import numpy as np

from ...gaussian import error_factors
from ...model.basis import times_basis
from ...model.checks import Array
from ...model.estimate import Estimate
from ...model.operators import multiply
from ...model.sensing import as_sensing
from . import weighing
from .envelope import Envelope
from .parts import WORTH
from .search import NewSearch, Search


def shaped_search(search: Search, new_search: NewSearch) -> Search | None:
    """The search for u, if the tests call for it and it explains y about as well.

    Measurements that are left out resemble those that are kept, and cannot show what it gains elsewhere.
    It gives up any fast step, which is worth it only where the frequencies that A sees would mislead.
    """
    if not (search.clues.is_alike_throughout and (envelopes := search.clues.envelopes)):
        return None
    is_cheap = not search.standing.is_costly and all(
        sites.task.sensing.is_dense and not sites.is_pooled for sites in search.best.tasks
    )
    if not (is_cheap or any(envelope.is_misleading for envelope in envelopes)):
        return None
    tasks = [
        replace(task, sensing=as_sensing(times_basis(task.sensing.given, envelope.filter)))
        for task, envelope in zip((sites.cleaned() for sites in search.best.tasks), envelopes, strict=True)
    ]
    shaped = new_search(replace(search.problem, tasks=tuple(tasks)), None)
    scores = weighing.scores(search.problem, {"plain": search.best, "shaped": shaped.best})
    margin = WORTH * sum(task.y.view(float).size for task in tasks) / 2
    return shaped if scores["shaped"] > scores["plain"] - margin else None


def convolved(
    search: Search, envelopes: list[Envelope], estimate: Estimate, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The mean and variance of w from an estimate of u, both in the units of the search for u."""
    problem, means, variances = search.problem, [], []
    factors = error_factors(problem, estimate, rng)
    for task, columns, envelope, errors in zip(
        problem.tasks, problem.columns, envelopes, factors, strict=True
    ):
        norms = task.sensing.column_norms[:, None] / task.sensing.column_norms.max()
        mean, errors = (
            multiply(envelope.filter, each / norms) for each in (estimate.coef[:, columns], errors)
        )
        means.append(mean * norms)
        variances.append(
            (np.sum(abs(errors) ** 2, axis=1, keepdims=True) + envelope.doubt(mean, rng)) * norms**2
        )
    return np.hstack(means), np.hstack(variances)
