"""Plain arrays to and from files. Nothing here knows the rest of the package."""

from .audio import AUDIO_SUFFIXES, AudioFile, read_recording
from .pairing import read_problem
from .phase_history import read_phase_history
from .positions import read_positions
from .reading import Contents, read
from .text import TextLayout
from .writing import ARRAY_SUFFIXES, atomic, check_output, write_arrays

__all__ = [
    "ARRAY_SUFFIXES",
    "AUDIO_SUFFIXES",
    "AudioFile",
    "Contents",
    "TextLayout",
    "atomic",
    "check_output",
    "read",
    "read_phase_history",
    "read_positions",
    "read_problem",
    "read_recording",
    "write_arrays",
]
