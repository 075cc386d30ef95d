"""`clusterbcs recover`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import shared


def recover(
    files: Annotated[
        list[Path] | None,
        Argument(help="One file with both variables; or a matrix file and a measurement file for each task."),
    ] = None,
    matrix: Annotated[
        list[str] | None, Option(help="The matrix's variable, or its file if no FILES. Repeat for each task.")
    ] = None,
    measurements: Annotated[list[str] | None, Option(help="Likewise, the measurements.")] = None,
    grid: Annotated[str | None, Option(help="The atoms are an image of this shape, such as 64x48.")] = None,
    independent: Annotated[bool, Option("--independent", help="Atoms have no neighbours.")] = False,
    method: shared.MethodName = "auto",
    max_iter: shared.MaxIter = None,
    noise_variance: Annotated[list[float] | None, Option(help="If known. One, or one for each task.")] = None,
    nonnegative: Annotated[bool, Option("--nonnegative", help="w is real and not negative.")] = False,
    seed: shared.Seed = 0,
    decimal: shared.Decimal = None,
    skip_rows: shared.SkipRows = None,
    out: shared.Out = None,
    plot: shared.Plot = None,
) -> None:
    """Recover w from y = A w + noise, read from .mat, .npz, .npy or text files."""
    from ..files import TextLayout, read_problem

    names = matrix or [], measurements or []
    if not files and len(names[0]) == len(names[1]):
        files, names = [Path(name) for pair in zip(*names, strict=True) for name in pair], ([], [])
    if grid is not None and (independent or not re.fullmatch(r"\d+([x,]\d+)*", grid)):
        raise ValueError(f"--grid takes a shape such as 64x48, not {grid!r}, and excludes --independent")
    shared.check_outputs(out, plot, files or [])
    tasks = read_problem(files or [], *names, TextLayout(decimal, skip_rows))

    from .. import Chain, Grid, Independent, recovery

    shape = tuple(map(int, re.findall(r"\d+", grid or "")))
    is_one = len(tasks.matrices) == 1
    result = recovery.recover(
        tasks.matrices[0] if is_one else tasks.matrices,
        tasks.measurements[0] if is_one else tasks.measurements,
        structure=Grid(shape) if shape else Independent() if independent else Chain(),
        method=shared.chosen_method(method, max_iter),
        noise_variance=noise_variance or None,
        nonnegative=nonnegative,
        seed=seed,
        progress=shared.shows_progress(),
    )
    print(f"read {'; '.join(tasks.origins)}")
    for a, y in zip(tasks.matrices, tasks.measurements, strict=True):
        print(f"task: {a.shape[0]} measurements of {a.shape[1]} atoms, {y.size // len(y)} snapshot(s)")
    print(result.summary())
    shared.write(result, out, plot)
