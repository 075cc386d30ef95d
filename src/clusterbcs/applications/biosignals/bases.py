"""Orthonormal bases for one window, each with the neighbourhood in which its coefficients cluster."""

import numpy as np
import pywt
from scipy import fft, sparse

from ...model.checks import Array
from ...model.structure import Chain, Graph, Structure
from ...model.wavelets import Wavelets


def window_basis(name: str, window: int) -> tuple[Array | Wavelets, Structure]:
    """The basis, and the structure of its coefficients."""
    if name == "dct":
        return fft.idct(np.eye(window), axis=0, norm="ortho"), Chain()
    if name not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(name).orthogonal or name == "dmey":
        raise ValueError(
            f"basis must be 'dct' or an orthogonal wavelet such as 'db4' or 'sym8', not {name!r}"
        )
    wavelets = Wavelets(window, name)
    return wavelets, _wavelet_tree(wavelets.shape[1], wavelets.shape[1] >> wavelets.levels)


def _wavelet_tree(window: int, coarsest: int) -> Graph:
    """Each coefficient is linked to the next in its band, and to the one above it at the next scale."""
    atoms = np.arange(1, window)
    is_first = np.isin(atoms, coarsest * 2 ** np.arange(window.bit_length()))
    beside, below = atoms[~is_first], atoms[atoms >= coarsest]
    above = np.where(below < 2 * coarsest, below - coarsest, below // 2)
    ends = np.r_[beside, below], np.r_[beside - 1, above]
    return Graph(sparse.coo_array((np.ones(len(ends[0])), ends), (window, window)))
