"""What every reader checks: that the file is there, is whole, and is of a size that we can hold."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_ENTRIES = 2**28  # of one array: 2 GiB of real numbers
MAX_TEXT_BYTES = 2**28
OCTAVE = "it is in one of Octave's own formats; save it again with save -v7"


class Refusal(ValueError):
    """Our own reason for not reading a file, as against a library's failure."""


def check_size(name: str, shape: Iterable[int]) -> None:
    """Refuse an array from its declared shape, before any memory is taken."""
    sides = [int(side) for side in shape]
    if math.prod(sides) > MAX_ENTRIES:
        raise Refusal(f"{name} has shape {shape_text(sides)}; the limit is {MAX_ENTRIES:,} entries")


def shape_text(shape: Iterable[int]) -> str:
    """Such as "40 x 80"."""
    return " x ".join(map(str, shape)) or "1"


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into one ValueError that names it."""
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a file" if path.is_dir() else f"{path} does not exist")
    try:
        yield
    except Refusal as error:
        raise ValueError(f"{path}: {error}") from None
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        reason = str(error) or type(error).__name__
        raise ValueError(
            f"{path} cannot be read as {kind}; is it cut short or misnamed? ({reason})"
        ) from error
