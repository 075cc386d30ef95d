"""Sums of plane waves, by FINUFFT."""

from typing import Any

import finufft
import numpy as np

from ...model.checks import Array
from ...model.operators import ColumnOperator
from ...runtime.threads import thread_count

_ACCURACY = 3e-4  # -70 dB, which single precision reaches on a grid only a quarter finer


class PlaneWaves(ColumnOperator):
    """``gains[k] * sum(w[i] * exp(-1j * waves[k] @ places[i]))``.

    `places` is (pixels, dimensions), or the shape of a grid of whole numbers with zero in the middle.
    """

    def __init__(self, waves: Array, places: Array | tuple[int, ...], gains: Array) -> None:
        self._gains = gains.astype(np.complex64)
        options: dict[str, Any] = {
            "eps": _ACCURACY,
            "isign": -1,
            "dtype": "complex64",
            "nthreads": thread_count(),
            "upsampfac": 1.25,
        }
        if isinstance(places, tuple):
            self._plan, self._shape = finufft.Plan(2, places, **options), places
            self._plan.setpts(*_single((waves + np.pi) % (2 * np.pi) - np.pi))
        else:
            # Centred in double precision, where the phases may be millions of radians.
            middle, carrier = ((each.min(axis=0) + each.max(axis=0)) / 2 for each in (places, waves))
            self._gains *= np.exp(-1j * waves @ middle)
            self._turns = np.exp(-1j * (places - middle) @ carrier).astype(np.complex64)
            self._plan, self._shape = finufft.Plan(3, places.shape[1], **options), places.shape[:1]
            self._plan.setpts(
                *_single(places - middle), **dict(zip("stu", _single(waves - carrier), strict=False))
            )
        super().__init__(np.dtype(complex), (len(waves), int(np.prod(self._shape))))

    _turns: Array | np.complex64 = np.complex64(1)

    def forward_columns(self, x: Array) -> Array:
        columns = (np.asarray(column * self._turns, np.complex64).reshape(self._shape) for column in x.T)
        return np.stack([self._plan.execute(column) * self._gains for column in columns], axis=1)

    def adjoint_columns(self, y: Array) -> Array:
        columns = (np.asarray(column * self._gains.conj(), np.complex64) for column in y.T)
        return np.stack(
            [self._plan.execute_adjoint(column).ravel() * self._turns.conj() for column in columns], axis=1
        )


def _single(points: Array) -> Array:
    return np.ascontiguousarray(points.T, np.float32)
