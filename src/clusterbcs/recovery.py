"""`recover`, and the table of method names."""

import dataclasses
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import numpy as np

from . import __version__
from .gaussian import error_factors
from .model.checks import Array, check_count
from .model.estimate import Estimate, Method
from .model.problem import Design, pose, prepare
from .model.result import ConvergenceWarning, Result
from .model.structure import Grid, Structure
from .model.units import restore, without_silent_tasks
from .runtime.progress import Progress, reporting
from .runtime.threads import own_threads

# Each name's public class, which is imported on first use.
METHODS = {
    "auto": "Auto",
    "gibbs": "Gibbs",
    "sbl": "SBL",
    "reweighted-l1": "ReweightedL1",
    "tikhonov": "Tikhonov",
    "tv": "TotalVariation",
    "bomp": "BlockOMP",
    "group-lasso": "GroupLasso",
    "overlapping-group": "OverlappingGroup",
    "mt-cs": "MultiTaskCS",
    "bsbl": "BSBL",
    "gs-vb": "GroupSparseVB",
    "cluss-mcmc": "CluSSMCMC",
    "pc-sbl": "PatternCoupledSBL",
}


def recover(
    A: Any,
    y: Any,
    *,
    basis: Any = None,
    structure: Structure | None = None,
    method: str | Method = "auto",
    noise_variance: Any = None,
    nonnegative: bool = False,
    seed: int = 0,
    progress: bool | Progress = False,
) -> Result:
    """Recover w from ``y = A @ w + noise``, where the non-zeros of w come in clusters.

    Parameters
    ----------
    A : array, sparse matrix or operator of shape (K, M), or a list of them
        Each entry of a list is a task, with its own rows and noise; tasks share a support.
        An operator needs `shape`, `dtype`, `matvec` and `rmatvec`.
    y : array of shape (K,) or (K, S), or a list with one for each task
        Columns are snapshots, which share their task's noise level and prior variances.
    basis : array, sparse matrix or operator of shape (N, M), or a wavelet, optional
        Solve ``y = A @ basis @ w + noise``, where `A` has N columns. It may be redundant. A wavelet's name,
        or a ``pywt.Wavelet``, stands for `Wavelets` in the shape of the `Grid`, or else along the signal.
    structure : Chain, Grid, Graph or Independent, optional
        Which atoms are neighbours. ``Chain()`` by default.
    method : str or Method
        A name, or an object with options such as ``Tikhonov(weight=3.0)``.
    noise_variance : float, array of shape (K,) or (K, K), or a list with one for each task, optional
        ``E|noise|^2`` of every measurement or of each, or their covariance. Learned by default.
    nonnegative : bool
        Whether w is known to be real and not negative. For the default method, without a basis.
    seed : int
        For the methods that draw random numbers. The global random state is never used.
    progress : bool or callable
        True shows a bar; a callable is given the share of the work done.

    Returns
    -------
    Result
        Its `coef` has shape (M,) for one `A` and a flat `y`, and otherwise (M, all columns in order).

    Warns
    -----
    ConvergenceWarning
        If the method stopped before it converged.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> A, w = rng.standard_normal((30, 100)), np.zeros(100)
    >>> w[40:52] = rng.standard_normal(12)
    >>> bool(np.allclose(recover(A, A @ w).coef, w, atol=0.01))
    True
    """
    solver = constrained(as_method(method), nonnegative, basis)
    with own_threads():
        result = solve_quietly(prepare(A, basis, structure, noise_variance), y, solver, seed, progress)
    warn_unless_converged(result)
    return result


def warn_unless_converged(result: Result) -> None:
    """On behalf of the function that calls this."""
    if not result.converged:
        cause = result.details.get("cause", "there may be too few measurements, or max_iter may be too low")
        message = f"{result.method} did not converge in {result.n_iter} iterations; {cause}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def solve_quietly(
    design: Design,
    y: Any,
    method: str | Method,
    seed: int,
    progress: bool | Progress = False,
    errors: list[Array] | None = None,
) -> Result:
    """`recover` without its warning, for callers that report on many solves at once.

    A list in `errors` receives each task's `error_factors` in the caller's units: enough of them for a total.
    """
    solver, structure = as_method(method), design.structure
    check_count("seed", seed, least=0)
    with own_threads():
        problem, is_flat = pose(design, y)
        heard, rng = without_silent_tasks(problem), np.random.default_rng(seed)
        if heard.tasks:
            with reporting(progress, method_name(solver)) as report:
                estimate = solver.solve(heard, rng, report)
            if np.shape(estimate.coef) != (shape := (heard.n_atoms, heard.columns[-1].stop)):
                raise ValueError(f"the method gave coef of shape {np.shape(estimate.coef)}, not {shape}")
        else:
            nothing = np.zeros((problem.n_atoms, 0))
            estimate = Estimate(nothing, nothing, np.zeros(problem.n_atoms), np.zeros(0))
        has_errors = design.basis is not None and estimate.std is not None
        factors = error_factors(heard, estimate, rng) if has_errors else None
        if errors is not None and estimate.std is not None:
            draws = zip(heard.tasks, error_factors(heard, estimate, rng, is_total=True), strict=True)
            errors += [task.coef_scale[:, None] * each for task, each in draws]
        fields = restore(problem, estimate, is_flat, design.basis, factors)
    options: Iterable[Any] = dataclasses.fields(solver) if dataclasses.is_dataclass(solver) else []
    return Result(
        **fields,
        grid_shape=structure.shape if isinstance(structure, Grid) else None,
        method=method_name(solver),
        options={option.name: getattr(solver, option.name) for option in options},
        seed=int(seed),
        version=__version__,
    )


def as_method(method: str | Method) -> Method:
    """The method that a name stands for, or the caller's own object."""
    if isinstance(method, str):
        if method not in METHODS:
            close = get_close_matches(method.lower(), METHODS, n=1)
            hint = f"did you mean {close[0]!r}? " if close else ""
            raise ValueError(f"method {method!r} is unknown; {hint}The methods are {', '.join(METHODS)}")
        named: Method = getattr(import_module(__package__), METHODS[method])()
        return named
    if isinstance(method, type):
        raise TypeError(f"method must be an instance: write {method.__name__}(), with the brackets")
    if not callable(getattr(method, "solve", None)):
        raise TypeError(f"method must be a name or have solve(problem, rng, progress), not {method!r}")
    return method


def constrained(method: Any, nonnegative: bool, basis: Any) -> Method:
    """The method, held to non-negative coefficients if that is asked."""
    if nonnegative and not hasattr(method, "nonnegative"):
        raise ValueError(f"nonnegative=True needs the default method, not {method_name(method)!r}")
    if nonnegative and basis is not None:
        raise ValueError(
            "nonnegative=True cannot hold basis @ w above zero; "
            "to hold w itself there, pass method=Auto(nonnegative=True)"
        )
    held: Method = dataclasses.replace(method, nonnegative=True) if nonnegative else method
    return held


def method_name(method: Method) -> str:
    """The name of one of our methods, or the class name of the caller's own."""
    kind = type(method)
    names = {public: name for name, public in METHODS.items()}
    is_ours = kind.__module__.startswith(f"{__package__}.")
    return names.get(kind.__name__, kind.__name__) if is_ours else kind.__name__
