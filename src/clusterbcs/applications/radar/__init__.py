"""Range-Doppler imaging from a sparse aperture."""

from .image import RadarImage, SarImage
from .imaging import isar
from .scene import simulate_aircraft
from .synthetic import sar
from .wall import Wall

__all__ = ["RadarImage", "SarImage", "Wall", "isar", "sar", "simulate_aircraft"]
