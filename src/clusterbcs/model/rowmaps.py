"""Linear maps of the measurements, and the sensing operator that goes with each."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .checks import Array
from .operators import ColumnOperator, Product, multiply
from .sensing import Block, MatrixSensing, Sensing, as_sensing


class Rejection(ColumnOperator):
    """Takes out of each column what lies along some orthonormal `directions`, dense or sparse."""

    def __init__(self, directions: Any) -> None:
        self._directions = directions
        super().__init__(directions.dtype, (directions.shape[0],) * 2)

    def forward_columns(self, x: Array) -> Array:
        along = multiply(self._directions, multiply(self._directions, x, is_adjoint=True))
        return np.asarray(x - along)

    def adjoint_columns(self, y: Array) -> Array:
        return self.forward_columns(y)


class Weighted(Sensing):
    """Another sensing's rows times `weights`, less what then lies along a weighted `constant`.

    Its columns are left a little short of unit length, so that coefficients keep their meaning.
    """

    def __init__(self, whole: Sensing, weights: Array, constant: Array | None = None) -> None:
        self.whole, self.weights, self._rejection = whole, weights, None
        self.shape, self.is_complex, self.unseen = whole.shape, whole.is_complex, whole.unseen
        if constant is not None:
            self._rejection = Rejection(weights * constant / np.linalg.norm(weights * constant))

    def _rejected(self, y: Array) -> Array:
        return y if self._rejection is None else multiply(self._rejection, y).astype(y.dtype)

    def weigh(self, y: Array) -> Array:
        """The same map, for measurements."""
        return self._rejected(y * self.weights.astype(y.real.dtype))

    @property
    def row_map(self) -> Any:
        """That map, as an operator."""
        weights = sparse.diags_array(self.weights[:, 0], format="csr")
        return weights if self._rejection is None else Product(self._rejection, weights)

    def forward(self, x: Array) -> Array:
        return self.weigh(self.whole.forward(x))

    def adjoint(self, y: Array) -> Array:
        return self.whole.adjoint(self._rejected(y) * self.weights.astype(y.real.dtype))

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """As if each row had a like share of every eigenvalue."""
        levels, counts = np.unique(np.round(np.log2(self.weights), 1), return_counts=True)
        values, shares = self.whole.spectrum
        return np.outer(4**levels, values).ravel(), np.outer(counts / self.shape[0], shares).ravel()

    @cached_property
    def blocks(self) -> list[Block]:
        return [
            Block(self._rejected(block.matrix * self.weights[rows]), atoms[None], rows[None])
            for block in self.whole.blocks
            for atoms, rows in zip(block.atoms, block.rows, strict=True)
        ]


def mapped(sensing: Sensing, rows: Any) -> Sensing:
    """``rows @ A``, for a checked matrix or operator."""
    if sensing.is_dense:
        return MatrixSensing(multiply(rows, sensing.given))
    return as_sensing(Product(rows, sensing.given))
