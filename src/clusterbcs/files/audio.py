"""Multichannel recordings."""

import re
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .guards import Refusal, check_size, opening

AUDIO_SUFFIXES = (".wav", ".flac")


class AudioFile:
    """A recording that stays on disk. It has a `shape` of (channels, samples), and a `rate` in hertz."""

    def __init__(self, path: Path) -> None:
        import soundfile  # loads a native library that nothing else needs

        with opening(path, "a recording"), soundfile.SoundFile(path) as file:
            # libsndfile reads what is left of a file, and only logs the loss. A stream declares 2**32 - 1.
            if re.search(r"data : (?!4294967295)\d+ \(should be", file.extra_info):
                raise Refusal("the recording is cut short")
            if not file.frames:
                raise Refusal("the recording has no samples")
            self.path, self.shape, self.rate = path, (file.channels, file.frames), float(file.samplerate)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Those samples of every channel."""
        import soundfile

        with opening(self.path, "a recording"):
            check_size("the recording", (self.shape[0], stop - start))
            return soundfile.read(self.path, start=start, stop=stop, always_2d=True)[0].T  # type: ignore[no-any-return]


def read_recording(path: Path) -> tuple[NDArray[Any], float]:
    """The samples as (channels, time), and their rate in hertz."""
    file = AudioFile(path)
    return file.read(0, file.shape[1]), file.rate
