"""The Monte Carlo runner's output."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..files import atomic, check_output
from ..model.checks import Array
from .metrics import FOUND

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, repr=False)
class Table:
    """Rows with the same columns.

    ``table["nmse"]`` is a column, iterating gives the rows, and printing gives a Markdown table.
    """

    rows: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> Array:
        return np.array([row[column] for row in self.rows])

    def to_pandas(self) -> Any:
        """The rows as a `pandas.DataFrame`."""
        import pandas as pd  # it is slow to import

        return pd.DataFrame(self.rows)

    def where(self, **values: Any) -> "Table":
        """The rows that have all these values."""
        return Table([row for row in self.rows if all(row[name] == value for name, value in values.items())])

    def summary(self) -> "Table":
        """One row for each setting and method of a run.

        `found` is the share of trials with an NMSE below 0.01. A trial that failed counts as not found,
        and is left out of `nmse` (the mean), `nmse_std` and `seconds` (the median).
        """
        groups: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {}
        for row in self.rows:
            shared = {name: row[name] for name in list(row)[: list(row).index("trial")]}
            groups.setdefault(repr(shared), (shared, []))[1].append(row)
        return Table([shared | _statistics(Table(rows)) for shared, rows in groups.values()])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        check_output(Path(path), (".csv",))
        with atomic(Path(path)) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([_as_text(cell) for cell in line] for line in self._lines())

    def __repr__(self) -> str:
        lines = [[_shown(cell) for cell in line] for line in self._lines()]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

    def _lines(self) -> list[list[Any]]:
        return [list(self.rows[0]), *(list(row.values()) for row in self.rows)] if self.rows else []


def _statistics(trials: Table) -> dict[str, Any]:
    solved = trials.where(failure="")
    errors, seconds = (solved[name] if len(solved) else np.array([np.nan]) for name in ("nmse", "seconds"))
    return {
        "trials": len(trials),
        "found": int((errors < FOUND).sum()) / len(trials),
        "nmse": float(errors.mean()),
        "nmse_std": float(errors.std()),
        "seconds": float(np.median(seconds)),
        "unconverged": len(solved.where(converged=False)),
        "failures": len(trials) - len(solved),
    }


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_MARKS) else cell


def _shown(cell: Any) -> str:
    return f"{cell:.3g}" if isinstance(cell, float) else " ".join(str(cell).split()).replace("|", r"\|")
