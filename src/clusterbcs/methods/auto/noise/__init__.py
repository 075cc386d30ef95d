"""Laws for the noise: white, or with the faults that `symptoms` finds signs of."""

from .faulty import FaultyNoise, Part
from .white import WhiteNoise

__all__ = ["FaultyNoise", "Part", "WhiteNoise"]
