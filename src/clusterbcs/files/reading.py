"""Any file as named arrays."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .columns import complex_pairs
from .guards import check_size, opening, shape_text
from .npy import read_npy, read_npz
from .text import TextLayout, read_tables

_LISTED = 20  # variables in a message


@dataclass(frozen=True)
class Contents:
    """A file's variables. Those inside structs and cells have names such as ``data.fp`` and ``A{2}``."""

    path: Path
    variables: dict[str, Any]

    @cached_property
    def groups(self) -> dict[str, list[Any]]:
        """The numeric variables. The entries of a cell or struct array go together, without their index.

        So do real and imaginary parts: `y_re` and `y_im` are ``y_re+y_im``.
        """
        groups: dict[str, list[Any]] = {}
        for name, value in self.variables.items():
            if _is_numeric(value):
                groups.setdefault(re.sub(r"\{\d+\}|\(\d+\)", "", name), []).append(value)
        names = list(groups)
        for real, imaginary in ((names[a], names[b]) for a, b in complex_pairs(names).items()):
            forms = [
                [(each.shape, each.dtype.kind == "c") for each in groups[name]] for name in (real, imaginary)
            ]
            if forms[0] == forms[1] and not any(is_complex for _, is_complex in forms[0]):
                parts = zip(groups.pop(real), groups.pop(imaginary), strict=True)
                groups[f"{real}+{imaginary}"] = [a + 1j * b for a, b in parts]
        return groups

    def named(self, name: str) -> list[Any]:
        """The array of that name, or all those of a cell. ``a+b`` joins a real and an imaginary part."""
        if name in self.groups:
            return self.groups[name]
        if _is_numeric(self.variables.get(name)):
            return [self.variables[name]]
        if len(parts := name.split("+")) == 2:
            return [a + 1j * b for a, b in zip(*map(self.named, parts), strict=True)]
        raise self.refusal(f"has no numeric variable {name!r}")

    def choose(self, name: str | None, fitting: list[str], what: str, option: str) -> list[Any]:
        """The named variable, or else the only one that fits, as dense arrays."""
        if name is None:
            if len(fitting) != 1:
                trouble = f"has several variables that could be {what}; name one with {option}"
                raise self.refusal(trouble if fitting else f"has no variable that could be {what}")
            name = fitting[0]
        return [dense(value, name) for value in self.named(name)]

    def refusal(self, trouble: str) -> ValueError:
        """An error that lists what the file holds."""
        entries = [f"{name} ({_describe(value)})" for name, value in self.variables.items()]
        more = f" and {len(entries) - _LISTED} more" if len(entries) > _LISTED else ""
        return ValueError(
            f"{self.path} {trouble}. It holds {', '.join(entries[:_LISTED]) or 'nothing'}{more}"
        )


def read(path: Path, layout: TextLayout | None = None) -> Contents:
    """Read a .mat, .npy, .npz or .h5 file; any other is taken for a table."""
    suffix = path.suffix.lower()
    with opening(path, f"a {suffix or 'text'} file"):
        if is_table(path):
            return Contents(path, read_tables(path, layout or TextLayout()))
        if suffix in (".npy", ".npz"):
            return Contents(path, read_npy(path) if suffix == ".npy" else read_npz(path))
        from .hdf5 import read_hdf5  # these are slow to import
        from .matlab import read_matlab

        return Contents(path, read_matlab(path) if suffix == ".mat" else read_hdf5(path))


def is_table(path: Path) -> bool:
    """Whether it is read as text, a spreadsheet or XML."""
    return path.suffix.lower() not in (".mat", ".npy", ".npz", ".h5", ".hdf5")


def dense(value: Any, name: str) -> Any:
    """`value` as an ordinary array."""
    check_size(name, value.shape)
    return value.toarray() if sparse.issparse(value) else value


def _is_numeric(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or sparse.issparse(value)
    return is_array and value.dtype.kind in "biufc" and 0 not in value.shape


def _describe(value: Any) -> str:
    if not (type(value) is np.ndarray or sparse.issparse(value)):
        return type(value).__name__
    if value.dtype.kind in "SUT":
        return "text"
    kind = " complex" if value.dtype.kind == "c" else ""
    return shape_text(value.shape) + kind + (" sparse" if sparse.issparse(value) else "")
