"""The Monte Carlo runner: every method on the same draws of every setting."""

import dataclasses
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from .. import __version__
from ..model.checks import check_count
from ..model.estimate import Method
from ..model.problem import prepare
from ..model.result import Result
from ..recovery import as_method, method_name, solve_quietly
from ..runtime.progress import Progress, reporting
from ..runtime.threads import own_threads, serial
from .checkpoint import Checkpoint
from .metrics import nmse
from .signals import Trial
from .table import Table

_COLUMNS = ("method", "told_noise", "told_sparsity", "trial", "nmse", "seconds", "converged", "failure")


@dataclasses.dataclass(frozen=True)
class Told:
    """A method that is given some of the truth, which the table then shows beside its name.

    Parameters
    ----------
    method : str or Method
    noise : bool
        Pass each trial's true `noise_variance`.
    sparsity : bool
        Set the method's `sparsity` option to each trial's number of active atoms.
    """

    method: str | Method
    noise: bool = False
    sparsity: bool = False

    def __post_init__(self) -> None:
        method = as_method(self.method)
        object.__setattr__(self, "method", method)
        if self.sparsity and "sparsity" not in getattr(method, "__dataclass_fields__", ()):
            raise ValueError(f"{method_name(method)} cannot be told the sparsity: it has no such option")

    def recover(self, trial: Trial, seed: int) -> Result:
        """Solve one trial, without a warning if the method stops early."""
        if self.noise and trial.noise_variance is None:
            raise ValueError("the method is to be told the noise, but the trial has no noise_variance")
        method: Any = self.method
        if self.sparsity:
            method = dataclasses.replace(method, sparsity=trial.sparsity)
        noise = trial.noise_variance if self.noise else None
        return solve_quietly(prepare(trial.A, None, trial.structure, noise), trial.y, method, seed)


Entry = str | Method | Told


def monte_carlo(
    generate: Callable[..., Trial],
    settings: Mapping[str, Iterable[Any]],
    methods: Iterable[Entry] | Mapping[str, Entry],
    *,
    trials: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | Progress = False,
) -> Table:
    """Compare methods on random problems.

    Parameters
    ----------
    generate : callable
        ``generate(rng, **setting)`` draws a `Trial`, such as `experiments.signals.clustered` does.
    settings : dict of str to list
        The values of each of its arguments. Every combination is run.
    methods : list, or dict by label
        Names, method objects (your own too), or either inside `Told`.
    trials : int
        Draws of each setting.
    seed : int
        A draw depends on this, its setting and its number, and on nothing else.
    n_jobs : int, optional
        Workers, as in joblib: -1 is one a core. ``joblib.parallel_config`` chooses the backend.
    checkpoint : path, optional
        A ``.jsonl`` file that records each solve. A later call runs only what the file lacks.
    progress : bool or callable

    Returns
    -------
    Table
        A row for each setting, method and trial: the setting's values, `method`, `told_noise`,
        `told_sparsity`, `trial`, `nmse`, `seconds` (CPU time on one thread), `converged` and `failure`
        (the error that the method raised, or empty). `Table.summary` averages over the trials.

    Examples
    --------
    >>> from clusterbcs.experiments.signals import clustered
    >>> table = monte_carlo(clustered, {"rows": [30, 70]}, ["tv"], trials=3)
    >>> table.summary()["found"]
    array([0., 1.])
    """
    check_count("trials", trials)
    check_count("seed", seed, least=0)
    entries, grid = _labelled(methods), _grid(settings)
    done = Checkpoint(None if checkpoint is None else Path(checkpoint))
    keys = []
    for setting in grid:
        first = _draw(generate, setting, seed, 0)[0]  # a bad generator fails here, before any work
        source = joblib.hash((__version__, _described(setting), first.y, first.truth))
        keys.append({label: joblib.hash((source, _described(entry))) for label, entry in entries.items()})

    jobs = []
    for trial, (setting, labelled) in product(range(trials), zip(grid, keys, strict=True)):
        wanted = {f"{key}/{trial}": entries[label] for label, key in labelled.items()}
        if missing := {key: entry for key, entry in wanted.items() if key not in done.outcomes}:
            jobs.append(joblib.delayed(_solve)(generate, setting, seed, trial, missing))
    with reporting(progress, "Monte Carlo") as report:
        for count, outcomes in enumerate(joblib.Parallel(n_jobs, return_as="generator")(jobs), 1):
            done.add(outcomes)
            report(count / len(jobs))

    rows = []
    for setting, labelled in zip(grid, keys, strict=True):
        for (label, entry), trial in product(entries.items(), range(trials)):
            who = {"method": label, "told_noise": entry.noise, "told_sparsity": entry.sparsity}
            rows.append(setting | who | {"trial": trial} | done.outcomes[f"{labelled[label]}/{trial}"])
    return Table(rows)


def _labelled(methods: Iterable[Entry] | Mapping[str, Entry]) -> dict[str, Told]:
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        raise TypeError(f"methods must be a list or a dict, such as [{methods!r}]")
    given = methods.values() if isinstance(methods, Mapping) else methods
    entries = [entry if isinstance(entry, Told) else Told(entry) for entry in given]
    labels = (
        list(methods) if isinstance(methods, Mapping) else [method_name(as_method(e.method)) for e in entries]
    )
    if not entries:
        raise ValueError("methods is empty")
    if len(set(labels)) < len(labels):
        raise ValueError(f"methods has two of one name in {labels}; give a dict with a label for each")
    return dict(zip(labels, entries, strict=True))


def _grid(settings: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    axes = []
    for name, values in settings.items():
        if name in _COLUMNS:
            raise ValueError(f"a setting cannot be called {name!r}, which is a column of the table")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"settings[{name!r}] must be a list of values, such as [{values!r}]")
        axes.append([value.item() if isinstance(value, np.generic) else value for value in values])
        if not axes[-1]:
            raise ValueError(f"settings[{name!r}] is empty")
    return [dict(zip(settings, values, strict=True)) for values in product(*axes)]


def _described(thing: Any) -> str:
    """Text that changes with an object's options, and not from one process to the next."""
    if isinstance(thing, np.ndarray):
        return str(joblib.hash(thing))
    if isinstance(thing, dict):
        return repr({name: _described(value) for name, value in thing.items()})
    options = (
        _described(getattr(thing, "__dict__", {}))
        if hasattr(thing, "solve") or isinstance(thing, Told)
        else ""
    )
    return re.sub(r" at 0x\w+", "", repr(thing)) + options


def _draw(
    generate: Callable[..., Trial], setting: dict[str, Any], seed: int, trial: int
) -> tuple[Trial, int]:
    """The problem, and a seed for the methods that is independent of it."""
    for_problem, for_methods = np.random.SeedSequence([seed, trial]).spawn(2)
    with own_threads():  # BLAS rounds differently on different numbers of threads
        drawn = generate(np.random.default_rng(for_problem), **setting)
    if not isinstance(drawn, Trial):
        raise TypeError(f"generate must return an experiments.signals.Trial, not {type(drawn).__name__}")
    return drawn, int(for_methods.generate_state(1)[0])


def _solve(
    generate: Callable[..., Trial], setting: dict[str, Any], seed: int, trial: int, entries: dict[str, Told]
) -> dict[str, dict[str, Any]]:
    drawn, method_seed = _draw(generate, setting, seed, trial)
    outcomes = {}
    for key, entry in entries.items():
        start = time.thread_time()
        try:
            with serial():
                result = entry.recover(drawn, method_seed)
        except Exception as raised:  # one method's failure is a finding, and must not end the run
            error, converged, failure = math.nan, False, f"{type(raised).__name__}: {raised}"
        else:
            error, converged = nmse(result.coef, drawn.truth), result.converged
            failure = "" if math.isfinite(error) else "the estimate is not finite"
        seconds = time.thread_time() - start
        outcomes[key] = {"nmse": error, "seconds": seconds, "converged": converged, "failure": failure}
    return outcomes
