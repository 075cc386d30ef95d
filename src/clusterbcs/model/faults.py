"""What was found wrong with a task's measurements."""

from dataclasses import dataclass

import numpy as np

from .checks import Array

_LISTED = 10  # rows that a description names


@dataclass(frozen=True, eq=False)
class Faults:
    """One task's noise, where it is more than white. It is false if nothing was found, and prints as words.

    Attributes
    ----------
    outliers, clipped : array of int
        The rows of `y`, counted from zero, that hold such a value in any column.
    offset : array of shape (columns,)
        The constant that was added to each column of `y`.
    correlation : float or complex
        Between one row's noise and the previous row's.
    """

    outliers: Array
    clipped: Array
    offset: Array
    correlation: complex

    @classmethod
    def none(cls, n_columns: int) -> "Faults":
        """White noise."""
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(n_columns), 0.0)

    def __bool__(self) -> bool:
        return bool(self.outliers.size or self.clipped.size or self.offset.any() or self.correlation)

    def __str__(self) -> str:
        found = [
            f"{len(rows)} {kind} row{'s' * (len(rows) > 1)} ({_listed(rows, 'd')})"
            for kind, rows in (("outlying", self.outliers), ("clipped", self.clipped))
            if len(rows)
        ]
        if self.offset.any():
            found.append(f"an offset of {_listed(self.offset, '.3g')}")
        if self.correlation:
            found.append(f"coloured noise (neighbouring rows correlate by {self.correlation:.2f})")
        return "; ".join(found) or "white noise"


def _listed(values: Array, spec: str) -> str:
    return ", ".join(format(value, spec) for value in values[:_LISTED]) + ", ..." * (len(values) > _LISTED)
