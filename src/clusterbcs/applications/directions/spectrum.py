"""Peaks and patches of a spectrum on a grid."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ...model.checks import Array
from ...model.structure import Graph, Grid, Independent
from ...recovery import recover
from .manifold import Manifold
from .snapshots import Covariances
from .space import Space


def neighbourhood(space: Space) -> Grid | Graph:
    """The cells' neighbours. `Grid` wraps every axis or none, and only azimuth goes round."""
    if not space.wraps.any():
        return Grid(space.shape)
    adjacency = Grid(space.shape).neighbours(len(space.cells)).tolil()
    cells = np.arange(len(space.cells)).reshape(space.shape)
    adjacency[cells[0], cells[-1]] = True
    return Graph(adjacency)


def peaks(space: Space, spectrum: Array, least_share: float = 0.0) -> Array:
    """The places of the local maxima, strongest first, each credited with the cells around it."""
    modes = ["wrap" if wraps else "constant" for wraps in space.wraps]
    around = ndimage.uniform_filter(spectrum, 3, mode=modes).ravel()
    tops = np.flatnonzero((spectrum == ndimage.maximum_filter(spectrum, 3, mode=modes)) & (spectrum > 0))
    tops = tops[np.argsort(-around[tops])]
    return np.asarray(space.cells[tops[around[tops] >= least_share * around.max()]])


class Spectrum(NamedTuple):
    """The signals that a method recovers in each cell."""

    space: Space
    grid: Array  # (tasks, sensors, cells)
    signals: list[Array]  # for each task, (cells, columns)
    converged: bool

    @classmethod
    def recovered(
        cls,
        space: Space,
        manifold: Manifold,
        data: Covariances,
        method: Any,
        spread: bool,
        seed: int,
        progress: Any,
    ) -> "Spectrum":
        is_heard = data.is_heard
        grid, roots = (
            manifold[is_heard].steering(space.cells, data.wavenumbers),
            data.of_sensors(is_heard).roots(),
        )
        structure = neighbourhood(space) if spread else Independent()
        result = recover(list(grid), roots, structure=structure, method=method, seed=seed, progress=progress)
        signals = np.split(result.coef, np.cumsum([root.shape[1] for root in roots])[:-1], axis=1)
        return cls(space, grid, signals, result.converged)

    @property
    def power(self) -> Array:
        return np.asarray(np.sum(abs(np.hstack(self.signals)) ** 2, axis=1).reshape(self.space.shape))

    def patches(self, least_share: float) -> tuple[Array, Array, Array]:
        """The centre, power and root-mean-square width of each connected patch of strong cells."""
        space, power = self.space, self.power.ravel()
        strong = np.flatnonzero(power >= least_share * power.max())
        count, labels = connected_components(neighbourhood(space).neighbours(power.size)[strong][:, strong])
        centres, powers, widths = [], [], []
        for cells in (strong[labels == label] for label in range(count)):
            top = space.cells[cells[power[cells].argmax()]]
            offsets = space.offsets(space.cells[cells], top)
            centre = np.average(offsets, axis=0, weights=power[cells])
            centres.append(top + centre)
            widths.append(np.sqrt(np.average((offsets - centre) ** 2, axis=0, weights=power[cells])))
            # Neighbours are coherent, so their powers do not add.
            heard = (
                steering[:, cells] @ each[cells]
                for steering, each in zip(self.grid, self.signals, strict=True)
            )
            powers.append(sum(np.linalg.norm(block) ** 2 for block in heard) / self.grid.shape[1])
        return space.folded(np.array(centres)), np.array(powers), np.array(widths)
