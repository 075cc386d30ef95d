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
_PARTS = {"re": "im", "real": "imag", "i": "q", "inphase": "quadrature"}
_SIZES, _PHASES = {"mag", "magnitude", "abs", "amp", "amplitude"}, {"phase", "angle", "arg"}
_METRES = {
    "m meter meters metre metres": 1.0,
    "cm centimeter centimeters centimetre centimetres": 0.01,
    "mm millimeter millimeters millimetre millimetres": 0.001,
    "um μm": 1e-6,
    "km": 1e3,
    "in inch inches": 0.0254,
    "ft foot feet": 0.3048,
}
_PLACE = {"pos", "position", "coord", "coordinate", "axis", "offset", "loc", "location", "mic", "sensor"}
_COORDINATES = {"x": 0, "east": 0, "easting": 0, "y": 1, "north": 1, "northing": 1}
_COORDINATES |= dict.fromkeys(("z", "up", "height", "elevation"), 2)
_POLAR = {"azimuth", "az", "angle", "theta", "phi", "bearing", "lat", "latitude", "deg", "degrees"}


def words(name: str) -> list[str]:
    """Those of "posX_1 (mm)" are pos, x, 1 and mm."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][^A-Z]|[A-Z]$)", " ", name).lower())


def is_counter(name: str, cells: list[str]) -> bool:
    """Whether a column of this name only numbers the rows, in any order."""
    is_named = _COUNTER.fullmatch(" ".join(words(name))) and all(cell.isdecimal() for cell in cells)
    return bool(is_named) and sorted(map(int, cells)) in (
        [*range(start, start + len(cells))] for start in (0, 1)
    )


def is_axis(place: int, name: str, column: Array) -> bool:
    """Whether a column of this name holds the rows' times or frequencies."""
    is_named = _AXIS.fullmatch(" ".join(words(name))) and (place == 0 or name.lower() != "f")
    return bool(is_named and np.isrealobj(column) and len(column) > 1 and np.all(np.diff(column) > 0))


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
            partners += [[own[0][0] + i] for r, i in (_PARTS | {"r": "i"}).items() if own[0][1:] == r != "i"]
        elif own and own[-1] == "r":
            partners.append([*own[:-1], "i"])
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
        in_degrees |= not {"rad", "radians"} & set(phase) and abs(table[:, 1]).max() > 6.3
        sizes = 10 ** (table[:, :1] / 20) if "db" in size else table[:, :1]
        return np.asarray(sizes * np.exp(1j * (np.radians(table[:, 1:]) if in_degrees else table[:, 1:])))
    pairs = complex_pairs(names)
    if 2 * len(pairs) < len(names):  # among other columns, I and Q may be a current and a charge
        pairs = {real: imaginary for real, imaginary in pairs.items() if "im" in names[imaginary].lower()}
    if not pairs:
        return table
    columns = [
        table[:, at] + 1j * table[:, pairs[at]] if at in pairs else table[:, at]
        for at in range(len(names))
        if at not in pairs.values()
    ]
    return np.column_stack(columns)


def metres(name: str) -> float | None:
    """The length of the unit that a name ends with, if it has one."""
    last = _place_words(name)[-1:]
    return next((size for units, size in _METRES.items() if set(last) & set(units.split())), None)


def _place_words(name: str) -> list[str]:
    """Without the struct or group, and words such as "position". Those of "xmm" are x and mm."""
    own = [
        word
        for word in words(re.sub(r".*[./](?=[xyzXYZ](c?m|mm)?(?![a-z]))", "", name))
        if word not in _PLACE
    ]
    if own and own[0][0] in "xyz" and own[0][1:] in (*_PLACE, "m", "cm", "mm"):
        return [own[0][0], *[own[0][1:]] * (own[0][1:] not in _PLACE), *own[1:]]
    return own


def names_coordinates(names: list[str]) -> bool:
    """Whether two or more names begin as coordinates do."""
    return sum(bool(own) and own[0] in _COORDINATES for own in map(_place_words, names)) > 1


def is_telling(names: list[str]) -> bool:
    """Whether a header names coordinates, complex parts or a time."""
    has_time = any(name == "t" or is_time(name) for name in names[:1])
    return names_coordinates(names) or bool(complex_pairs(names)) or has_time


def coordinates(names: list[str]) -> dict[int, tuple[int, float]]:
    """From each of x, y and z that is named, as 0, 1 and 2, to its place and its unit in metres."""
    found: dict[int, int] = {}
    for at, (name, own) in enumerate(zip(names, map(_place_words, names), strict=True)):
        if not own or own[0] not in _COORDINATES or len(own) > 3:
            continue
        if own[1:] and metres(name) is None:
            if re.search(r"[(\[]", name) and not _POLAR & set(own):
                raise Refusal(f"the unit of {name!r} is unknown; use m, cm, mm, um, km, in or ft")
        elif (first := found.setdefault(_COORDINATES[own[0]], at)) != at:
            raise Refusal(f"both {names[first]!r} and {name!r} give the same coordinate")
    if not {0, 1} & found.keys() and any(_POLAR & set(words(name)) for name in names):
        raise Refusal("its positions are angles; give x, y and z")
    units = [metres(names[at]) for at in found.values()]
    shared = next(filter(None, reversed(units)), 1.0)  # as in "x, y, z (mm)"
    return {axis: (at, unit or shared) for (axis, at), unit in zip(found.items(), units, strict=True)}
