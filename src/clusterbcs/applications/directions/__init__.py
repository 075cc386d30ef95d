"""Direction finding and source location with an array of sensors."""

from .finder import doa
from .manifold import SteeringTable
from .sources import Sources

__all__ = ["Sources", "SteeringTable", "doa"]
