"""What a search of one block hands back."""

from typing import NamedTuple

import numpy as np

from ...model.checks import Array


class Found(NamedTuple):
    """Sources that stand still."""

    places: Array  # (sources, coordinates)
    powers: Array
    margins: Array  # half the width of each 95% interval
    fit: float
    misfit_by_sensor: Array  # each sensor's share of what the sources do not explain
    gains: Array  # 1 for a sound sensor, 0 for a dead or noisy one, -1 for a reversed one
    swapped: tuple[int, ...] = ()  # two sensors that would fit better in each other's place
    moments: Array | None = None  # the mean time at which each is heard, as a share of the block

    @classmethod
    def nothing(cls, n_coordinates: int, n_sensors: int) -> "Found":
        nowhere = np.zeros((0, n_coordinates))
        return cls(nowhere, np.zeros(0), nowhere, 1.0, np.zeros(n_sensors), np.ones(n_sensors))

    def among(self, is_sound: Array) -> "Found":
        """With the sensors that were left out put back."""
        gains, misfit = np.zeros((2, len(is_sound)))
        gains[is_sound], misfit[is_sound] = self.gains, self.misfit_by_sensor
        return self._replace(gains=gains, misfit_by_sensor=misfit)

    def take_turns(self) -> Array:
        """Which pairs are heard one after the other, as the places along a moving source's path are."""
        moments = np.zeros(len(self.places)) if self.moments is None else self.moments
        return np.asarray(abs(moments[:, None] - moments) > 0.25)
