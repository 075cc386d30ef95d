"""Multichannel recordings."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .guards import Refusal, check_size, opening

AUDIO_SUFFIXES = (".wav", ".flac")
_ENDLESS = 2**31, 2**32  # a program that writes to a pipe declares about so many bytes
_BLOCK = 2**16


class AudioFile:
    """A recording that stays on disk. It has a `shape` of (channels, samples), and a `rate` in hertz."""

    def __init__(self, path: Path) -> None:
        import soundfile  # loads a native library that nothing else needs

        with opening(path, "a recording"), soundfile.SoundFile(path) as file:
            # libsndfile reads what is left of a file, and only logs the loss.
            declared = re.search(r"data : (\d+) \(should be|'ds64' chunk of ([1-9]\d*)", file.extra_info)
            if declared and (
                declared[2] or not any(0 <= end - int(declared[1]) <= 0x1100 for end in _ENDLESS)
            ):
                raise Refusal("the recording is cut short")
            self._whole = None if 0 < file.frames < 2**62 else _streamed(path)
            length = file.frames if self._whole is None else len(self._whole)
            if not length:
                raise Refusal("the recording has no samples")
            self.path, self.shape, self.rate = path, (file.channels, length), float(file.samplerate)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Those samples of every channel."""
        import soundfile

        if self._whole is not None:
            return self._whole[start:stop].T
        with opening(self.path, "a recording"):
            check_size("the recording", (self.shape[0], stop - start))
            return np.transpose(soundfile.read(self.path, start=start, stop=stop, always_2d=True)[0])


def _streamed(path: Path) -> NDArray[Any]:
    """All of a file whose header gives no length. libsndfile cannot seek in it."""
    import soundfile

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            return False

    check_size("the recording", [path.stat().st_size // 2])
    with Stream(BytesIO(path.read_bytes().replace(b"data\0\0\0\0", b"data\xff\xff\xff\xff", 1))) as file:
        blocks = [file.read(_BLOCK, "float32", always_2d=True)]
        while len(blocks[-1]) == _BLOCK:
            check_size("the recording", (file.channels, len(blocks) * _BLOCK))
            blocks.append(file.read(_BLOCK, "float32", always_2d=True))
    return np.vstack(blocks)


def read_recording(path: Path) -> tuple[NDArray[Any], float]:
    """The samples as (channels, time), and their rate in hertz."""
    file = AudioFile(path)
    return file.read(0, file.shape[1]), file.rate
