"""HDF5 files."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .columns import complex_pairs
from .guards import OCTAVE, Refusal, check_size


def datasets(file: Any) -> dict[str, Any]:
    """Each one under its path, once its size is checked. A huge array may take no space in the file."""
    nodes: dict[str, Any] = {}
    file.visititems(nodes.__setitem__)
    if any("OCTAVE_NEW_FORMAT" in node.attrs for node in nodes.values()):
        raise Refusal(OCTAVE)
    found = {name: node for name, node in nodes.items() if isinstance(node, h5py.Dataset)}
    for name, node in found.items():
        check_size(name, node.shape or ())
        if node.external or node.is_virtual:
            raise Refusal(f"{name} is stored in other files; copy it into this one")
    return found


def read_hdf5(path: Path) -> dict[str, Any]:
    """Every dataset. A record of two parts is complex."""
    with h5py.File(path) as file:
        arrays = {name: np.asarray(node[()]) for name, node in datasets(file).items()}
    for name, array in arrays.items():
        if len(fields := array.dtype.names or ()) == 2 and complex_pairs(list(fields)) == {0: 1}:
            arrays[name] = array[fields[0]] + 1j * array[fields[1]]
    return arrays
