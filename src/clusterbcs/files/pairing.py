"""Which variables are the matrices, and which the measurements."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .reading import Contents, dense, read
from .text import TextLayout

_MOST_READINGS = 10_000


class Tasks(NamedTuple):
    """One matrix and one block of measurements for each task, and the variables that they came from."""

    matrices: list[Any]
    measurements: list[Any]
    origins: list[str]


def read_problem(
    paths: Sequence[Path], matrix_names: Sequence[str], measurement_names: Sequence[str], layout: TextLayout
) -> Tasks:
    """Read one file that holds both, or pairs of files: matrix, then measurements."""
    if len(paths) != 1 and (not paths or len(paths) % 2):
        raise ValueError(f"give one file, or a matrix file and a measurement file a task, not {len(paths)}")
    files = [read(path, layout) for path in paths]
    tasks = Tasks([], [], [])
    for left, right in zip(files[::2], files[1::2] or files, strict=True):
        names = _names(left, right, matrix_names, measurement_names)
        matrices = [matrix for name in names[0] for matrix in left.named(name)]
        measured = [dense(block, name) for name in names[1] for block in right.named(name)]
        paired = _paired(matrices, measured)
        if paired is None:
            raise right.refusal(
                f"has measurements {_listed(names[1])} that do not pair off, in one way, with the "
                f"matrices {_listed(names[0])} of shape {', '.join(str(a.shape) for a in matrices)}"
            )
        tasks.matrices.extend(paired[0])
        tasks.measurements.extend(paired[1])
        tasks.origins.append(f"matrix {_listed(names[0])} and measurements {_listed(names[1])}")
    return tasks


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def _names(
    left: Contents, right: Contents, matrices: Sequence[str], measurements: Sequence[str]
) -> tuple[Sequence[str], Sequence[str]]:
    options = _options(left, matrices, "A", measurements), _options(right, measurements, "y", matrices)
    if len(options[0]) * len(options[1]) > _MOST_READINGS:
        raise left.refusal("has too many variables to search; name them with --matrix and --measurements")
    readings = [(a, y) for a, y in product(*options) if left is not right or a != y]
    if len(readings) > 1 or (left is right and not (matrices or measurements or "A" in left.groups)):
        readings = [(a, y) for a, y in readings if _fits(left.named(a[0]), right.named(y[0]))]
    if len(readings) == 2 and readings[0] == readings[1][::-1]:  # a block of snapshots is a matrix too
        readings = [(a, y) for a, y in readings if y[0].split(".")[-1].lower() == "y"] or readings
    if len(readings) == 1:
        return readings[0]
    if readings:
        trouble = "can be read in more than one way; name the variables with --matrix and --measurements"
    else:
        trouble = "has no matrix and measurements with the same number of rows"
    if left is right:
        raise left.refusal(trouble)
    raise ValueError(f"{left.refusal(f'with {right.path} {trouble}')}. {right.refusal('is the second file')}")


def _options(file: Contents, given: Sequence[str], usual: str, taken: Sequence[str]) -> list[Sequence[str]]:
    if given:
        for name in given:
            file.named(name)
        return [given]
    in_parts = [name for name in file.groups if "+" in name and re.match(rf"{usual}(_|r|R)", name)]
    for name in [usual] * (usual in file.groups) + in_parts:
        if name not in taken:
            return [[name]]
    return [[name] for name in file.groups]


def _fits(matrices: list[Any], measured: list[Any]) -> bool:
    paired = _paired(matrices, measured)
    return paired is not None and all(
        a.ndim == 2 and min(a.shape) > 1 and y.ndim in (1, 2) and y.shape[0] == a.shape[0]
        for a, y in zip(*paired, strict=True)
    )


def _paired(matrices: list[Any], measured: list[Any]) -> tuple[list[Any], list[Any]] | None:
    """Equally many of each. A 3-D matrix is a stack of tasks, along its first axis or its last."""
    if len(matrices) == len(measured) == 1 and matrices[0].ndim == 3:
        stack, blocks = matrices[0], measured[0]
        axes = [0] * (blocks.shape[:2] == stack.shape[:2])
        axes += [-1] * (blocks.ndim > 1 and blocks.shape[:: blocks.ndim - 1] == stack.shape[::2])
        if len(axes) != 1:
            return None
        matrices, measured = list(np.moveaxis(stack, axes[0], 0)), list(np.moveaxis(blocks, axes[0], 0))
    if len(matrices) == 1:
        matrices = matrices * len(measured)
    if len(matrices) != len(measured):
        return None
    # MATLAB and text have no flat arrays: a vector comes as a row or a column.
    return matrices, [
        y.reshape(-1) if a.ndim and y.shape in ((1, a.shape[0]), (a.shape[0], 1)) else y
        for a, y in zip(matrices, measured, strict=True)
    ]
