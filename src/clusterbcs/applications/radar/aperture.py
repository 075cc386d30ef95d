"""One station's echoes, checked and windowed, with what is missing from them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ...model.checks import MAX_COEFFICIENTS, Array, check_choice, check_count, numeric
from ...model.operators import PartialFourier
from .transforms import compress, entropy, expand, to_image

_AS_COMMON = 2.0  # values next to zero, for each zero; noise of one step or more gives between 2.4 and 4


@dataclass(frozen=True, eq=False)
class Aperture:
    """Range profiles of shape (ranges, pulses), with zeros for all that was not measured.

    `has_sample` has that shape too. Its rows are range bins if `is_by_line`, and otherwise frequencies.
    """

    profiles: Array
    has_sample: Array
    is_by_line: bool

    @property
    def has_pulse(self) -> Array:
        return np.asarray(self.has_sample.any(axis=0))

    @property
    def has_frequency(self) -> Array:
        return np.asarray(self.has_sample.any(axis=1) | self.is_by_line)

    @property
    def has_whole_pulses(self) -> bool:
        """Whether nothing else is missing."""
        return bool((self.has_sample == self.has_pulse).all())

    def operator(self) -> PartialFourier:
        """Its product with the zero-filled image is the measurements, but for their order and phase."""
        mask = np.roll(self.has_sample[:, ::-1], 1, axis=1)  # pulse n is frequency -n
        return PartialFourier(mask, axes=1 if self.is_by_line else None)

    def padded(self, factor: int) -> Self:
        """With further missing pulses, which is a finer grid in Doppler."""
        after = [(0, 0), (0, (factor - 1) * len(self.has_pulse))]
        return replace(self, profiles=np.pad(self.profiles, after), has_sample=np.pad(self.has_sample, after))


class Selection(NamedTuple):
    """The stations' apertures, what the echoes' rows were, and the indices of the window."""

    stations: list[Aperture]
    domain: str
    ranges: Array  # of the apertures
    pulses: Array
    shown: slice  # of those ranges; where frequencies are missing all bins mix, and must be solved for
    echoes: list[Array]  # as given, with NaN where missing

    def filled(self, profiles: list[Array]) -> list[Array]:
        """The echoes, with these profiles in place of what the window lacks."""
        stations = []
        for echoes, window in zip(self.echoes, profiles, strict=True):
            estimate = np.full(echoes.shape, np.nan, complex)
            if self.domain == "frequency":
                estimate[:, self.pulses] = 0
            estimate[np.ix_(self.ranges, self.pulses)] = window
            stations.append(
                np.where(
                    np.isnan(echoes), expand(estimate) if self.domain == "frequency" else estimate, echoes
                )
            )
        return stations


def measured_samples(given: Any, name: str) -> tuple[Array, Array]:
    """The samples with zeros for those that are missing, and which are not.

    Zeros were blanked, unless values next to zero are as common, as in a converter's whole numbers.
    """
    values = np.ma.getdata(given)
    if not np.iscomplexobj(values):
        raise ValueError(f"{name} must be complex (I + jQ), but holds {values.dtype}")
    is_marked = np.isnan(values) | np.ma.getmaskarray(given)
    values = numeric(np.where(is_marked, 0, values), name)
    is_blank = values == 0
    has_line = ~is_blank.all(axis=1, keepdims=True) & ~is_blank.all(axis=0)
    if n_zeros := np.count_nonzero(is_blank & has_line & ~is_marked):
        sizes = abs(values[~is_blank])
        # Four points of a square lattice lie nearest to zero.
        if np.count_nonzero(sizes < 1.001 * sizes.min()) > max(_AS_COMMON * n_zeros, 3):
            is_blank = is_marked | ~has_line
    return values, ~is_blank


def is_station_list(echoes: Any) -> bool:
    """Whether `echoes` is a list of arrays, and not one array as nested lists."""
    return isinstance(echoes, list | tuple) and bool(echoes) and np.ndim(echoes[0]) == 2


def apertures(
    stations: list[Any],
    domain: str = "auto",
    missing_pulses: Any = None,
    missing_frequencies: Any = None,
    pulses: Any = None,
    ranges: Any = None,
    oversample: int = 1,
) -> Selection:
    """Check and cut out what `isar`'s arguments of these names select."""
    check_choice("domain", domain, ("auto", "range", "frequency"))
    check_count("oversample", oversample)
    if len({np.shape(station) for station in stations}) > 1 or np.ndim(stations[0]) != 2:
        shapes = ", ".join(str(np.shape(station)) for station in stations)
        raise ValueError(
            f"echoes must be (ranges or frequencies, pulses), alike for all stations, not {shapes}"
        )
    n_rows, n_pulses = np.shape(stations[0])
    window, bins = _window("pulses", pulses, n_pulses), _window("ranges", ranges, n_rows)
    if len(stations) * len(bins) * len(window) * oversample > MAX_COEFFICIENTS:
        raise ValueError(f"the images would pass the limit of {MAX_COEFFICIENTS:,} pixels; take a window")
    lost_pulses = pattern_masks("missing_pulses", missing_pulses, n_pulses, len(stations))
    lost_rows = pattern_masks("missing_frequencies", missing_frequencies, n_rows, len(stations))
    values, masks = zip(*map(_measured, stations, lost_rows, lost_pulses), strict=True)
    blocks = [each[:, window] for each in values]

    if domain == "auto":
        domain = "frequency" if lost_rows.any() or _sharper_compressed(blocks) else "range"
    if domain == "range" and lost_rows.any():
        raise ValueError("whole range bins are NaN or missing, as only frequencies can be; leave them out")
    in_window = [mask[:, window] for mask in masks]
    by_line = [domain == "range" or bool((mask == mask[0]).all()) for mask in in_window]
    shown = slice(None) if all(by_line) else slice(bins[0], bins[-1] + 1)
    bins, found = bins if all(by_line) else np.arange(n_rows), []
    for block, mask, is_by_line in zip(blocks, in_window, by_line, strict=True):
        if domain == "range":  # a bin of zeros was measured, and is empty
            mask = mask | (~mask.any(axis=1, keepdims=True) & mask.any(axis=0))
        profiles = (compress(block) if domain == "frequency" else block)[bins]
        if not profiles.any():
            raise ValueError("echoes has no pulse left in the window: all are missing, zero or NaN")
        found.append(Aperture(profiles, mask[bins], is_by_line))
    echoes = [np.where(mask, each, np.nan) for each, mask in zip(values, masks, strict=True)]
    return Selection(found, domain, bins, window, shown, echoes)


def _measured(station: Any, lost_rows: Array, lost_pulses: Array) -> tuple[Array, Array]:
    """As `measured_samples`, less those that are lost. Rows that are wholly NaN are marked in `lost_rows`."""
    is_lost, is_marked = lost_rows[:, None] | lost_pulses, np.ma.getmaskarray(station)
    values, has_sample = measured_samples(
        np.ma.masked_array(np.ma.getdata(station), is_marked | is_lost), "echoes"
    )
    is_marked = is_marked | np.isnan(np.ma.getdata(station))
    lost_rows |= is_marked[:, has_sample.any(axis=0)].all(axis=1) & has_sample.any()
    return values, has_sample


def _sharper_compressed(blocks: list[Array]) -> bool:
    return sum(entropy(to_image(compress(block))) - entropy(to_image(block)) for block in blocks) < -1e-9


def _window(name: str, given: Any, length: int) -> Array:
    if given is None:
        return np.arange(length)
    ends = (given.start, given.stop) if isinstance(given, slice) and given.step in (None, 1) else given
    if np.shape(ends) == (2,):
        start, stop = ends[0] or 0, length if ends[1] is None else ends[1]
        if isinstance(start + stop, int | np.integer) and 0 <= start < stop <= length:
            return np.arange(start, stop)
    raise ValueError(f"{name} must be (start, stop) within 0 to {length}, not {given!r}")


def pattern_masks(name: str, given: Any, length: int, n_stations: int) -> Array:
    """Shape (stations, length), from indices or a mask: one for all stations, or one each."""
    masks = np.zeros((n_stations, length), bool)
    if given is None:
        return masks
    patterns = list(given) if np.iterable(given) else [given]
    if not (patterns and np.iterable(patterns[0])):
        patterns = [patterns] * n_stations
    if len(patterns) != n_stations:
        raise ValueError(f"{name} has {len(patterns)} patterns for {n_stations} stations")
    for mask, pattern in zip(masks, map(np.asarray, patterns), strict=True):
        is_mask = pattern.dtype == bool and pattern.shape == mask.shape
        is_indices = pattern.dtype.kind in "iu" and np.isin(pattern, range(length)).all()
        if is_indices and pattern.size == length > 2 and pattern.max() <= 1:
            raise ValueError(f"{name} looks like a mask of 0 and 1; give it as True and False")
        if is_mask or is_indices:
            mask[pattern] = True
        elif pattern.size:
            raise ValueError(f"{name} must be indices from 0 to {length - 1}, or {length} of True and False")
    return masks
