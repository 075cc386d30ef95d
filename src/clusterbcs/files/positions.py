"""The places of an array's sensors."""

from pathlib import Path
from typing import Any

import numpy as np

from .columns import coordinates, is_counter, metres, names_coordinates
from .guards import opening
from .reading import is_table, read
from .text import TextLayout, header_and_body, numbers, with_numbers


def read_positions(
    path: Path, layout: TextLayout, name: str | None, n_sensors: int | None, sensors_in: str | None
) -> Any:
    """A row of coordinates for each sensor, in metres. Columns headed x, y and z are taken by name."""
    if sensors_in not in (None, "rows", "columns"):
        raise ValueError(f"--sensors-in takes rows or columns, not {sensors_in!r}")
    unit = None
    with opening(path, "a table"):
        tables = with_numbers(path, layout) if is_table(path) else {}
        if name in tables or len(tables) == 1:
            header, body = header_and_body(tables.get(name or "") or next(iter(tables.values())))
            if (named := _by_name(header, body, layout)) is not None:
                return named
            unit = metres(header[-1]) if header else None
    contents = read(path, layout)
    real = {key: each for key, each in contents.groups.items() if each[0].dtype.kind != "c"}
    vectors = {key: np.ravel(each) for key, each in real.items() if _is_vector(each)}
    if name is None and names_coordinates(list(vectors)):
        values = list(vectors.values())
        return _assembled(
            {axis: values[at] * size for axis, (at, size) in coordinates(list(vectors)).items()}
        )
    fitting = [key for key, (first, *more) in real.items() if not more and first.ndim <= 2 and first.size > 1]
    table = contents.choose(name, fitting, "the positions", "--positions-variable")[0]
    table = table * (unit or (not tables and metres(name or fitting[0])) or 1)
    if table.ndim == 2 and (sensors_in or _layout(path, table, n_sensors)) == "columns":
        return table.T
    if table.ndim == 2 and not sensors_in and _has_counter(table):
        raise ValueError(
            f"the first column of {path} may be a counter or x; head its columns, or say --sensors-in rows"
        )
    return table


def _is_vector(arrays: list[Any]) -> bool:
    """One flat array, or a number from each entry of a struct array."""
    sizes = [max(each.shape, default=1) == each.size and each.size for each in arrays]
    return bool(sizes[0] > 1 if len(arrays) == 1 else set(sizes) == {1})


def _has_counter(table: Any) -> bool:
    is_counting = table[0, 0] in (0, 1) and np.all(np.diff(table[:, 0]) == 1)
    return bool(is_counting and len(table) > 2 and np.ptp(table[:, 1:], axis=0).any())


def _by_name(header: list[str], body: dict[int, list[str]], layout: TextLayout) -> Any:
    if names_coordinates(labels := [cells[0] for cells in body.values()]):  # a row for each coordinate
        lines = list(body.items())
        rows = {axis: (lines[at], unit) for axis, (at, unit) in coordinates(labels).items()}
        return _assembled(
            {
                axis: unit * numbers({line: cells[1:]}, layout)[0]
                for axis, ((line, cells), unit) in rows.items()
            }
        )
    width = max(map(len, body.values()))
    header = [""] * (width == len(header) + 1) + header  # R leaves its row names unheaded
    if len(header) < width or not (axes := coordinates(header)):
        return None
    cells = {line: row + [""] * (len(header) - len(row)) for line, row in body.items()}
    table = numbers({line: [row[at] for at, _ in axes.values()] for line, row in cells.items()}, layout)
    columns = zip(header, map(list, zip(*cells.values(), strict=True)), strict=True)
    if counters := [
        (name.lower()[:2] != "ch", column) for name, column in columns if name and is_counter(name, column)
    ]:
        table = table[np.argsort(np.array(min(counters)[1], int))]  # by channel, if that is given
    return _assembled(
        {axis: column * unit for (axis, (_, unit)), column in zip(axes.items(), table.T, strict=True)}
    )


def _assembled(columns: dict[int, Any]) -> Any:
    """A lone coordinate is a line, whose angles are from broadside, unless it is upright."""
    first = next(iter(columns.values()))
    if len(columns) == 1 and 2 not in columns:
        return first
    return np.column_stack([columns.get(axis, 0 * first) for axis in range(3)])


def _layout(path: Path, table: Any, n_sensors: int | None) -> str:
    """Whether the sensors of a table without names are in its rows or its columns."""
    n_rows, n_columns = table.shape
    if n_rows == 1 or n_rows <= 3 < n_columns or n_rows != n_sensors == n_columns:
        return "columns"
    # Sensors of one height share their last coordinate, which settles a square table.
    if n_rows == n_columns <= 3 and np.ptp(table, axis=0).all() and np.ptp(table - table.T):
        raise ValueError(
            f"{path} may have a row for each sensor, or a column for each as in pyroomacoustics; "
            "say --sensors-in rows or --sensors-in columns, or head its columns x, y and z"
        )
    return "rows"
