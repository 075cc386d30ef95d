"""Tables of numbers as people and spreadsheets save them. What could be read two ways is refused."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import is_axis, is_counter, is_telling, is_time, joined_columns, metres, names_coordinates
from .guards import Refusal

Rows = dict[int, list[str]]  # cells by line number

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
_MISSING = re.compile(
    r"#[A-Z/0]+[!?]|#N/A|<?(?!(?-i:Na))n/?\.?a\.?>?|null|none|nil|missing|[-?.]", re.IGNORECASE
)


@dataclass(frozen=True)
class TextLayout:
    """What settles a text file that could be read two ways."""

    decimal: str | None = None
    skip_rows: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")


def read_tables(path: Path, layout: TextLayout) -> dict[str, Any]:
    """The one table, under the file's name; or each sheet that has numbers, under its own."""
    return {name: _values(rows, layout) for name, rows in with_numbers(path, layout).items()}


def with_numbers(path: Path, layout: TextLayout) -> dict[str, Rows]:
    """The cells of each table that has any."""
    from .cells import read_cells  # pandas is slow to import

    tables = read_cells(path, layout.decimal, layout.skip_rows).items()
    filled = {
        name: rows for name, rows in tables if any(any(map(_starts_as_number, r)) for r in rows.values())
    }
    if not filled:
        raise Refusal("it holds no numbers")
    return filled


def header_and_body(rows: Rows) -> tuple[list[str], Rows]:
    """The last line of words above the numbers, and the rest without empty cells at the ends of its lines."""
    rows = {number: list(cells) for number, cells in rows.items()}
    for cells in rows.values():
        while cells and not cells[-1]:
            cells.pop()
    header: list[str] = []
    width = len(rows[max(rows)]) if rows else 0
    # Above a line of words that heads plain numbers, even "Run 2" is a title.
    above = list(takewhile(lambda number: not _starts_as_number("".join(rows[number][:1])), rows))
    is_headed = 0 < len(above) < len(rows) and not any(map(_starts_as_number, rows[above[-1]]))
    titles = above[:-1] if is_headed and all(map(any, (rows[number][:1] for number in above[:-1]))) else []
    for number in list(rows):
        is_placed = sum(map(_starts_as_number, rows[number])) > 1 and names_coordinates(header)
        is_title = number in titles and not any(map(_MISSING.fullmatch, rows[number]))
        if is_placed or not (is_title or _is_heading(rows[number], width)):
            break
        cells = rows.pop(number)
        if len(cells) == len(header) and is_telling(header) and not is_telling(cells):  # a line of units
            header = [
                f"{name} {unit}" if metres(unit) else name for name, unit in zip(header, cells, strict=True)
            ]
        else:
            header = cells
    if not rows:
        raise Refusal("it holds no numbers")
    return header, rows


def _values(given: Rows, layout: TextLayout) -> NDArray[Any]:
    """Without row labels, counters and times, and with complex parts joined."""
    header, rows = header_and_body(given)
    top = min(rows)
    width = len(rows[top])
    for number, cells in rows.items():
        if len(cells) != width:
            raise Refusal(f"line {number} has {len(cells)} values, but line {top} has {width}")
    if width < len(header) == len(given[max(given)]):
        raise Refusal(f"in line {top}, the value under {header[-1]!r} is missing")
    if layout.skip_rows is None and not header and width > 2 and _counts(rows[top]):
        raise Refusal(f"line {top} may be column numbers or data; say --skip-rows {top} or --skip-rows 0")

    names: list[str | None] = [*header] if len(header) == width else [None] * width
    columns = zip(names, map(list, zip(*rows.values(), strict=True)), strict=True)
    kept = [at for at, (name, cells) in enumerate(columns) if not _is_label(at, name, cells)] or [
        *range(width)
    ]
    table = numbers({number: [cells[at] for at in kept] for number, cells in rows.items()}, layout)
    if len(header) != width:
        return table
    data = [at for at, place in enumerate(kept) if not is_axis(place, header[place], table[:, at])] or [
        *range(len(kept))
    ]
    return joined_columns([header[kept[at]] for at in data], table[:, data])


def _is_label(place: int, name: str | None, cells: list[str]) -> bool:
    """Whether a column holds names, notes, times or row numbers. Without a header, only the first may."""
    if name is not None and (is_time(name) or (_counts(cells) and is_counter(name, cells))):
        return True
    is_text = not any(map(_starts_as_number, cells)) and not all(map(_MISSING.fullmatch, cells))
    return is_text and (place == 0 or (name is not None and all(cells)))


def _is_heading(cells: list[str], width: int) -> bool:
    if len(cells) > 1 and not cells[0] and _counts(cells[1:]):  # as pandas writes by default
        return True
    is_units = width > 1 and set(cells) == {"-"}
    if len(cells) == width and all(map(_MISSING.fullmatch, cells)) and not is_units:
        return False
    numeric = [_starts_as_number(cell) for cell in cells]
    return not any(numeric) or (not numeric[0] and bool(cells[0]) and len(cells) != width)


def _starts_as_number(cell: str) -> bool:
    return bool(re.match(r"[(+\-.,]*(\d|nan\b|inf\b)", cell, re.IGNORECASE))


def _counts(cells: list[str]) -> bool:
    return any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _has_decimal_commas(rows: Rows, decimal: str | None) -> bool:
    with_commas = [(number, cell) for number, cells in rows.items() for cell in cells if "," in cell]
    if decimal is None and with_commas and all(_GROUPED.fullmatch(cell) for _, cell in with_commas):
        number, cell = with_commas[0]
        raise Refusal(f"in line {number}, the comma of {cell!r} may mark thousands; if not, say --decimal ,")
    return decimal == "," or (decimal is None and bool(with_commas))


def numbers(rows: Rows, layout: TextLayout) -> NDArray[Any]:
    """Real or complex. An error names the first cell that is neither."""
    decimal_commas = _has_decimal_commas(rows, layout.decimal)
    # Swapped, so that a point among decimal commas is an error and not a guess.
    marks = str.maketrans(",.", ".,") if decimal_commas else {}

    def parse(number: int, cell: str) -> complex:
        try:
            return complex(re.sub(r"[iI](?=\)?$)", "j", cell.translate(marks)).replace("+-", "-"))
        except ValueError:
            cause = f"{cell[:40]!r} is not a number" if cell else "a value is missing"
            if decimal_commas and "." in cell:
                cause += " with a decimal comma; save the file without thousands marks"
            raise Refusal(f"in line {number}, {cause}") from None

    table = []
    for number, cells in rows.items():
        try:
            table.append(np.array([cell.translate(marks) for cell in cells] if marks else cells, float))
        except ValueError:
            if any(re.fullmatch(r"\(.*\d\)", cell) for cell in cells):  # Python would drop the brackets
                raise Refusal(f"line {number} has a real number in brackets; write a minus sign") from None
            table.append(np.array([parse(number, cell) for cell in cells]))
    return np.array(table)
