"""What the names of columns and variables say: counters, complex parts, coordinates and units."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .guards import Refusal

Array = NDArray[Any]

_COUNTER = re.compile(
    r"|unnamed 0|(index|idx|id|no|nr|num|number|n|k|i|row|sample|"
    r"sensor|mic|microphone|element|channel|chan|ch)( ?(id|no|nr|num|number|index|idx))?"
)
_TIME = re.compile(r"(time|timestamp|seconds)\b.*")
_AXIS = re.compile(r"(t|f|freq|frequency)( (s|sec|ms|us|μs|ns|hz|khz|mhz|ghz))?")
_PARTS = {"re": "im", "real": "imag", "i": "q", "r": "i", "inphase": "quadrature"}
_SIZES, _PHASES = {"mag", "magnitude", "abs", "amp", "amplitude"}, {"phase", "angle", "arg"}
_METRES = {
    "m meter meters metre metres": 1.0,
    "cm centimeters centimetres": 0.01,
    "mm millimeters millimetres": 0.001,
    "um μm": 1e-6,
    "km": 1e3,
    "in inch inches": 0.0254,
    "ft foot feet": 0.3048,
}
_PLACE = {"pos", "position", "coord", "coordinate", "axis", "offset", "loc", "location", "mic", "sensor"}
_COORDINATES = {"x": 0, "east": 0, "y": 1, "north": 1, "z": 2, "up": 2, "height": 2}


def words(name: str) -> list[str]:
    """Those of "posX_1 (mm)" are pos, x, 1 and mm."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][^A-Z]|[A-Z]$)", " ", name).lower())


def is_counter(name: str, cells: list[str]) -> bool:
    """Whether a column of this name only numbers the rows, in any order."""
    is_named = _COUNTER.fullmatch(" ".join(words(name))) and all(cell.isdecimal() for cell in cells)
    return bool(is_named) and sorted(map(int, cells)) in (
        [*range(start, start + len(cells))] for start in (0, 1)
    )


def is_axis(name: str, column: Array) -> bool:
    """Whether a column of this name holds the rows' times or frequencies."""
    return bool(
        _AXIS.fullmatch(" ".join(words(name)))
        and np.isrealobj(column)
        and len(column) > 1
        and np.all(np.diff(column) > 0)
    )


def is_time(name: str) -> bool:
    """Such a column may hold dates."""
    return bool(_TIME.fullmatch(" ".join(words(name))))


def complex_pairs(names: list[str]) -> dict[int, int]:
    """From the place of each real part to that of its imaginary part: I and Q, y_re and y_im, yr and yi."""
    split = [
        " ".join(words(name)).replace("imaginary", "imag").replace("in phase", "inphase").split()
        for name in names
    ]
    pairs: dict[int, int] = {}
    for index, own in enumerate(split):
        partners = [
            [*own[:at], _PARTS[word], *own[at + 1 :]] for at, word in enumerate(own) if word in _PARTS
        ]
        if len(own) == 1:
            partners += [[own[0].removesuffix(r) + i] for r, i in _PARTS.items() if own[0][1:] == r != "i"]
        found = [split.index(partner) for partner in partners if split.count(partner) == 1]
        if found and split.count(own) == 1 and not {index, found[0]} & {*pairs, *pairs.values()}:
            pairs[index] = found[0]
    return pairs


def joined_columns(names: list[str], table: Array) -> Array:
    """With each pair of parts, or a magnitude and a phase, as one complex column."""
    if np.iscomplexobj(table):
        return table
    if len(names) == 2 and _SIZES & set(size := words(names[0])) and _PHASES & set(phase := words(names[1])):
        in_degrees = bool({"deg", "degree", "degrees"} & set(phase)) or "°" in names[1]
        if not (in_degrees or {"rad", "radians"} & set(phase)):
            raise Refusal(
                f"{names[1]!r} may be in degrees or radians; head it 'phase (deg)' or 'phase (rad)'"
            )
        sizes = 10 ** (table[:, :1] / 20) if "db" in size else table[:, :1]
        return np.asarray(sizes * np.exp(1j * (np.radians(table[:, 1:]) if in_degrees else table[:, 1:])))
    if not (pairs := complex_pairs(names)):
        return table
    columns = [
        table[:, at] + 1j * table[:, pairs[at]] if at in pairs else table[:, at]
        for at in range(len(names))
        if at not in pairs.values()
    ]
    return np.column_stack(columns)


def metres(name: str) -> float:
    """The length of the unit that a name ends with, or 1."""
    last = words(name)[-1:]
    return next((size for units, size in _METRES.items() if set(last) & set(units.split())), 1.0)


def coordinates(names: list[str]) -> dict[int, int]:
    """From each of x, y and z that is named, as 0, 1 and 2, to its place."""
    found: dict[int, int] = {}
    for at, name in enumerate(names):
        own = [word for word in words(name) if word not in _PLACE]
        own = [own[0][0], *own[1:]] if own and own[0][1:] in _PLACE else own  # xpos
        if not own or own[0] not in _COORDINATES or len(own) > 3:
            continue
        if own[1:] and not any(own[-1] in units.split() for units in _METRES):
            if re.search(r"[(\[]", name):
                raise Refusal(f"the unit of {name!r} is unknown; use m, cm, mm, um, km, in or ft")
        elif found.setdefault(_COORDINATES[own[0]], at) != at:
            raise Refusal(
                f"both {names[found[_COORDINATES[own[0]]]]!r} and {name!r} give the same coordinate"
            )
    return found
