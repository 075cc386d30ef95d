"""The places of an array's sensors."""

from pathlib import Path
from typing import Any

import numpy as np

from .columns import coordinates, is_counter, metres
from .guards import opening
from .reading import is_table, read
from .text import TextLayout, header_and_body, numbers


def read_positions(
    path: Path, layout: TextLayout, name: str | None, n_sensors: int | None, sensors_in: str | None
) -> Any:
    """A row of coordinates for each sensor, in metres. Columns headed x, y and z are taken by name."""
    if sensors_in not in (None, "rows", "columns"):
        raise ValueError(f"--sensors-in takes rows or columns, not {sensors_in!r}")
    unit = 1.0
    if is_table(path):
        from .cells import read_cells

        with opening(path, "a table"):
            tables = read_cells(path, layout.decimal, layout.skip_rows)
            if name in tables or len(tables) == 1:
                header, body = header_and_body(tables.get(name or "") or next(iter(tables.values())))
                if (named := _by_name(header, body, layout)) is not None:
                    return named
                unit = metres(header[-1]) if header else 1.0
    contents = read(path, layout)
    flat = {
        key: each[0] for key, each in contents.groups.items() if len(each) == 1 and each[0].dtype.kind != "c"
    }
    vectors = [key for key, each in flat.items() if max(each.shape, default=0) == each.size > 1]
    if name is None and len(axes := coordinates(vectors)) > 1:
        return _assembled(
            {axis: flat[vectors[at]].ravel() * metres(vectors[at]) for axis, at in axes.items()}
        )
    fitting = [key for key, each in flat.items() if each.ndim <= 2 and max(each.shape, default=0) > 1]
    table = unit * contents.choose(name, fitting, "the positions", "--positions-variable")[0]
    return (
        table.T if table.ndim == 2 and (sensors_in or _layout(path, table, n_sensors)) == "columns" else table
    )


def _by_name(header: list[str], body: dict[int, list[str]], layout: TextLayout) -> Any:
    labels = [cells[0] for cells in body.values()]
    if len(axes := coordinates(labels)) > 1:  # a row for each coordinate
        rows = numbers(
            {line: cells[1:] for line, cells in body.items() if labels.index(cells[0]) in axes.values()},
            layout,
        )
        return _assembled(
            {axis: row * metres(labels[at]) for (axis, at), row in zip(axes.items(), rows, strict=True)}
        )
    width = max(map(len, body.values()))
    header = [""] * (width == len(header) + 1) + header  # R leaves its row names unheaded
    if len(header) < width or not (axes := coordinates(header)):
        return None
    cells = {line: row + [""] * (len(header) - len(row)) for line, row in body.items()}
    table = numbers({line: [row[at] for at in axes.values()] for line, row in cells.items()}, layout)
    for name, column in zip(header, zip(*cells.values(), strict=True), strict=True):
        if name and is_counter(name, list(column)):
            table = table[np.argsort(np.array(column, int))]
            break
    return _assembled(
        {axis: column * metres(header[at]) for (axis, at), column in zip(axes.items(), table.T, strict=True)}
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
