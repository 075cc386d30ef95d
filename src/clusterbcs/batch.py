"""`recover_many`: independent problems that share one `A`."""

import math
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from .model.checks import check_count
from .model.estimate import Method
from .model.problem import Design, prepare
from .model.result import ConvergenceWarning, Result
from .model.sensing import Sensing
from .model.structure import Structure
from .recovery import as_method, constrained, solve_quietly
from .runtime.progress import Progress, reporting
from .runtime.threads import chunks, own_threads

_CHUNK = 64  # items that share one trip of A to a worker
_WAVE = 4  # chunks for each worker, after which their results are safe here


def recover_many(
    A: Any,
    ys: Iterable[Any],
    *,
    n_jobs: int | None = None,
    basis: Any = None,
    structure: Structure | None = None,
    method: str | Method = "auto",
    noise_variance: Any = None,
    nonnegative: bool = False,
    seed: int = 0,
    progress: bool | Progress = False,
) -> list[Result]:
    """Solve many windows, frames or range lines, each as `recover` would solve it alone.

    Work that depends only on `A` is done once. The other arguments are those of `recover`.

    Parameters
    ----------
    A
        Shared by all the items.
    ys : iterable
        One `y` for each item. An array gives one item for each of its rows.
    n_jobs : int, optional
        Worker processes; -1 for all cores. By default it is one, unless ``joblib.parallel_config`` says
        otherwise, as for a Dask cluster. Results do not depend on it.

    Returns
    -------
    list of Result
        In order. An item that fails has a `coef` of NaN and its message in ``details["error"]``. If
        every item fails, the first error is raised.

    Warns
    -----
    RuntimeWarning
        Once, naming the items that failed.
    ConvergenceWarning
        Once, naming the items that did not converge.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> A, frames = rng.standard_normal((30, 80)), np.zeros((3, 80))
    >>> frames[:, 20:28] = rng.standard_normal((3, 8))
    >>> results = recover_many(A, frames @ A.T)
    >>> bool(np.allclose([result.coef for result in results], frames, atol=0.01))
    True
    """
    solver = constrained(as_method(method), nonnegative, basis)
    design = prepare(A, basis, structure, noise_variance)
    sensings = [design.sensing] if isinstance(design.sensing, Sensing) else design.sensing
    design.structure.neighbours(sensings[0].shape[1])
    check_count("seed", seed, least=0)
    if n_jobs is not None and n_jobs != -1:
        check_count("n_jobs (or -1)", n_jobs)
    n_rows = (A if isinstance(design.sensing, Sensing) and hasattr(A, "shape") else sensings[0]).shape[0]
    if isinstance(ys, np.ndarray) and ys.ndim == 2 and ys.shape[0] == n_rows != ys.shape[1]:
        raise ValueError(f"ys has shape {ys.shape}, but each row is an item of {n_rows} values; transpose ys")
    items = list(ys)
    solve = partial(_solve_each, design, method=solver, seed=seed)

    with reporting(progress, "batch") as report:
        outcomes: list[Result | Exception] = []
        # The first solve stays here: it leaves its work on A with `design`, for the workers to share.
        while len(outcomes) < len(items) and not (outcomes and isinstance(outcomes[-1], Result)):
            outcomes += solve([items[len(outcomes)]])
        rest = items[len(outcomes) :]
        size = min(_CHUNK, math.ceil((len(rest) + 1) / (8 * effective_n_jobs(n_jobs))))
        parts = [rest[start:stop] for start, stop in chunks(len(rest), size)]
        n_workers = effective_n_jobs(n_jobs)
        for start, stop in chunks(len(parts), _WAVE * n_workers if n_workers > 1 else 1):
            outcomes += _spread(solve, parts[start:stop], n_jobs)
            report(len(outcomes) / len(items))
    return _results(outcomes)


def _spread(solve: Callable[[list[Any]], list[Any]], parts: list[list[Any]], n_jobs: int | None) -> list[Any]:
    """If a worker dies, the items are tried again in halves, down to the one that kills it."""
    try:
        # Memory-mapped arrays would arrive read-only, a type that Numba would compile for again.
        done = Parallel(n_jobs, max_nbytes=None, batch_size=1)(map(delayed(solve), parts))
    except BrokenProcessPool:
        parts = parts if len(parts) > 1 else [[item] for item in parts[0]]
        if len(parts) == 1:
            return [RuntimeError("its worker process was killed, perhaps for want of memory")]
        done = [_spread(solve, half, n_jobs) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])]
    return [outcome for part in done for outcome in part]


def _solve_each(design: Design, ys: list[Any], **arguments: Any) -> list[Result | Exception]:
    outcomes: list[Result | Exception] = []
    with own_threads():
        for y in ys:
            try:
                outcomes.append(solve_quietly(design, y, **arguments))
            except Exception as error:  # whatever stops one item must not lose the others
                outcomes.append(error)
    return outcomes


def _results(outcomes: list[Result | Exception]) -> list[Result]:
    """Stand a placeholder in for each failure, and warn once of each kind of trouble."""
    solved = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, Result)}
    failed = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, Exception)}
    if failed and not solved:
        raise failed[0]

    def named(indices: list[int]) -> str:
        listed = ", ".join(map(str, indices[:8])) + (", ..." if len(indices) > 8 else "")
        return f"{len(indices)} of {len(outcomes)} items ({listed})"

    if failed:
        message = f"{named(list(failed))} failed and hold NaN. The first: {next(iter(failed.values()))}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    if unsettled := [index for index, result in solved.items() if not result.converged]:
        warnings.warn(f"{named(unsettled)} did not converge", ConvergenceWarning, stacklevel=3)

    def placeholder(error: Exception) -> Result:
        like = next(iter(solved.values()))
        absent: dict[str, Any] = dict.fromkeys(
            (
                "std",
                "signal_std",
                "prediction_error",
                "support_probability",
                "noise_variance",
                "faults",
                "expected_nmse",
            )
        )
        details = {"error": f"{type(error).__name__}: {error}"}
        absent |= {"coef": like.coef * np.nan, "signal": like.signal * np.nan}
        return replace(like, converged=False, n_iter=0, history={}, details=details, **absent)

    return [outcome if isinstance(outcome, Result) else placeholder(outcome) for outcome in outcomes]
