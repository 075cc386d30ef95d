"""PyWavelets' transforms as a basis."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pywt

from .checks import Array, array_shape, check_count
from .operators import ColumnOperator


class Wavelets(ColumnOperator):
    """From periodic wavelet coefficients to the flat signal, for use as ``basis=``.

    The coefficients form an array of `coef_shape`, with the coarsest band in its first corner. That is
    `shape`, with each side rounded up until it can be halved at every level.

    Parameters
    ----------
    shape : int or tuple of int
        The signal's.
    wavelet : str or pywt.Wavelet
        Any discrete wavelet, orthogonal or not.
    levels : int, optional
        By default, as many as leave the coarsest band as long as the filter.

    Examples
    --------
    >>> Wavelets(4, "haar", levels=2) @ np.array([2.0, 0, 0, 0])
    array([1., 1., 1., 1.])
    """

    def __init__(self, shape: int | Sequence[int], wavelet: Any = "db4", levels: int | None = None) -> None:
        if not isinstance(wavelet, pywt.Wavelet) and wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(f"{wavelet!r} is not a discrete wavelet of PyWavelets, such as 'db4' or 'sym8'")
        self.wavelet = wavelet if isinstance(wavelet, pywt.Wavelet) else pywt.Wavelet(wavelet)
        # Synthesis is adjoint to analysis by its own filters reversed, which need not be its inverse.
        self._dual = pywt.Wavelet("dual", self.wavelet.inverse_filter_bank)
        self.array_shape = array_shape(shape)
        if levels is None:
            levels = max(pywt.dwt_max_level(min(self.array_shape), self.wavelet), 1)
        check_count("levels", levels)
        if 2**levels > min(self.array_shape):
            raise ValueError(f"a signal of shape {self.array_shape} is too short to halve {levels} times")
        self.levels, self._axes = levels, tuple(range(len(self.array_shape)))
        self.coef_shape = tuple(-(-side // 2**levels) * 2**levels for side in self.array_shape)
        super().__init__(np.dtype(float), (math.prod(self.array_shape), math.prod(self.coef_shape)))

    def _bands(self, level: int) -> dict[str, tuple[slice, ...]]:
        """Where each band of this level lies, by PyWavelets' name for it."""
        halves = [side >> level for side in self.coef_shape]
        return {
            "".join("ad"[part] for part in parts): tuple(
                slice(part * half, (part + 1) * half) for part, half in zip(parts, halves, strict=True)
            )
            for parts in np.ndindex((2,) * len(halves))
        }

    def forward_columns(self, x: Array) -> Array:
        array = np.array(x, np.result_type(x, np.float32)).reshape(*self.coef_shape, -1)
        for level in range(self.levels, 0, -1):
            bands = {name: array[place] for name, place in self._bands(level).items()}
            finer = pywt.idwtn(bands, self.wavelet, "periodization", self._axes)
            array[tuple(map(slice, finer.shape))] = finer
        return array[tuple(map(slice, self.array_shape))].reshape(self.shape[0], -1)

    def adjoint_columns(self, y: Array) -> Array:
        array = np.zeros((*self.coef_shape, y.shape[1]), np.result_type(y, np.float32))
        array[tuple(map(slice, self.array_shape))] = y.reshape(*self.array_shape, -1)
        for level in range(1, self.levels + 1):
            coarse = array[tuple(slice(side >> (level - 1)) for side in self.coef_shape)]
            bands = pywt.dwtn(coarse, self._dual, "periodization", self._axes)
            for name, place in self._bands(level).items():
                array[place] = bands[name]
        return array.reshape(self.shape[1], -1)
