"""MATLAB files, v4 to v7.3."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import matio
import numpy as np
from scipy import sparse

from .guards import OCTAVE, Refusal, check_size
from .hdf5 import datasets


def read_matlab(path: Path) -> dict[str, Any]:
    """Every value under the name that MATLAB would call it by, such as ``data.fp`` or ``A{2}``."""
    with warnings.catch_warnings(action="ignore"):  # about classes that hold no matrix
        _check_sizes(path)
        variables = matio.load_from_mat(path, spmatrix=False)
    named = ((name, value) for name, value in variables.items() if not name.startswith("__"))
    return dict(leaf for name, value in named for leaf in _leaves(name, value))


def _check_sizes(path: Path) -> None:
    if h5py.is_hdf5(path):  # v7.3, where an array of any size, at any depth, may take no space
        with h5py.File(path) as file:
            datasets(file)
    else:
        with path.open("rb") as stream:
            if stream.read(20).startswith((b"# Created by Octave", b"# name:", b"Octave-1-")):
                raise Refusal(OCTAVE)
        for name, (shape, kind) in matio.whosmat(path).items():
            check_size(name, [max(shape)] if "sparse" in kind else shape)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    # Subclasses of ndarray are MATLAB's objects and function handles.
    if type(value) is not np.ndarray or not value.size:
        yield name, sparse.coo_array(value) if sparse.issparse(value) else value
    elif value.dtype.names:
        for index, record in enumerate(value.ravel("F"), 1):
            stem = name if value.size == 1 else f"{name}({index})"
            for field in value.dtype.names:
                yield from _leaves(f"{stem}.{field}", record[field])
    elif value.dtype == object:
        for index, entry in enumerate(value.ravel("F"), 1):
            yield from _leaves(f"{name}{{{index}}}", entry)
    else:
        yield name, value


def write_matlab(path: Path, variables: dict[str, Any]) -> None:
    """Version 7, which Octave and SciPy also open. A flat array is a column, as MATLAB's own vectors are."""
    columns = {name: value[:, None] if np.ndim(value) == 1 else value for name, value in variables.items()}
    matio.save_to_mat(path, columns, version="v7", do_compression=False)
