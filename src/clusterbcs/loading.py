"""`load`: any saved result, as its own type."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from . import files
from .model import archive

_HOMES = {
    "Result": "model.result",
    "RadarImage": "applications.radar",
    "SarImage": "applications.radar",
    "Sources": "applications.directions",
    "Recording": "applications.biosignals",
}


def load(path: str | PathLike[str]) -> Any:
    """Read what a result's `save` wrote: a `Result`, `RadarImage`, `SarImage`, `Sources` or `Recording`."""
    contents = files.read(Path(path))
    variables = contents.variables
    if "metadata" not in variables and {"places", "powers", "beamformer"} <= variables.keys():
        kind, saved = "Sources", variables  # 0.1.0 wrote these as plain arrays
    else:
        saved = archive.read(contents)
        unnamed = (
            "RadarImage"
            if "range_doppler" in saved
            else "SarImage"
            if "back_projection" in saved
            else "Result"
        )
        kind = str(variables["kind"].item()) if "kind" in variables else unnamed
    if kind not in _HOMES:
        raise ValueError(f"{path} holds a {kind}, which this version does not know; upgrade clusterbcs")
    return getattr(import_module(f"{__package__}.{_HOMES[kind]}"), kind)._loaded(saved)
