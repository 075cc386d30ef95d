"""What direction finding returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...decibels import decibels
from ...model.checks import Array
from ...model.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SPAN = 30  # decibels in a picture


@dataclass(frozen=True, eq=False, repr=False)
class Sources(Report):
    """The sources that `doa` found, strongest first, and the spectrum that they came from.

    Attributes
    ----------
    places : array of shape (sources, 2) or (sources, 3)
        Azimuth and elevation in degrees, or x, y and z in metres for a `region`.
    powers : array of shape (sources,)
        The mean power that each delivers to a sensor, summed over tasks, in the data's units squared.
    widths : array like `places`
        The root-mean-square extent of a spread source; zero for a point.
    intervals : array of shape (sources, coordinates, 2)
        The ends of each coordinate's 95% interval. They take in how far a source moves or is spread.
    fit : float
        The share of the signal that the sources explain. Below 0.85 it is poor, and `notes` says why.
    dead_sensors, reversed_sensors : array of int
        The rows of the data that were left out, and those whose polarity was turned back.
    times : array of shape (blocks,)
        The middle of each block, in `time_unit`. Sources that stand still in short data have one block.
    time_unit : {"snapshots", "s"}
    tracks : array of shape (sources, blocks, coordinates)
        Where each source is in each block, and NaN where it is not heard. `places` is the median.
    axes : dict of str to array
        The grid's cells along each coordinate, in the order of `places`.
    spectrum : array with one axis for each coordinate
        The power in each cell: of the point sources, or as `method` recovered it.
    beamformer : array like `spectrum`
        The plain delay-and-sum beamformer's power.
    waterfall : array of shape (blocks, cells)
        That power in each block, along the first coordinate that is searched.
    converged : bool
        Whether the recovery of the spectrum converged.
    notes : tuple of str
        The band that was used, and anything that was warned of.
    """

    places: Array
    powers: Array
    widths: Array
    intervals: Array
    fit: float
    dead_sensors: Array
    reversed_sensors: Array
    times: Array
    time_unit: str
    tracks: Array
    axes: dict[str, Array]
    spectrum: Array
    beamformer: Array
    waterfall: Array
    converged: bool
    notes: tuple[str, ...] = ()

    @property
    def azimuth(self) -> Array:
        """Degrees from +x toward +y; for a line of positions, from broadside."""
        return self._coordinate("azimuth")

    @property
    def elevation(self) -> Array:
        """Degrees from the x-y plane toward +z."""
        return self._coordinate("elevation")

    def _coordinate(self, name: str) -> Array:
        if name not in self.axes:
            raise AttributeError(f"sources in a region have no {name}; their x, y and z are in `places`")
        return self.places[:, list(self.axes).index(name)]

    def __len__(self) -> int:
        return len(self.places)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """A table of the sources, and the notes."""
        digits, half = 1 if "azimuth" in self.axes else 3, np.ptp(self.intervals, axis=2) / 2
        rows = [
            "".join(
                f"{value:12.{digits}f}" + (f" +/- {margin:<6.2g}" if margin > 0 else " " * 11)
                for value, margin in zip(place, margins, strict=True)
            )
            + f"{decibels(power):12.1f}"
            for place, margins, power in zip(self.places, half, self.powers, strict=True)
        ]
        header = "".join(f"{title:>12}{'':11}" for title in self._labels()) + f"{'power (dB)':>12}"
        title = f"{len(self)} source{'s' * (len(self) != 1)}" + f", fit {self.fit:.0%}" * bool(
            rows and self.fit >= 0
        )
        title += f", followed over {len(self.times)} blocks" * (len(self.times) > 1)
        return "\n".join([title, *[header] * bool(rows), *rows, *self.notes])

    def _labels(self) -> list[str]:
        return list(self.axes) if "azimuth" in self.axes else [f"{name} (m)" for name in self.axes]

    def _saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        values = super()._saved()[0]
        return {"grid" if name == "axes" else name: value for name, value in values.items()}, {}

    @classmethod
    def _loaded(cls, saved: dict[str, Any]) -> Self:
        if "grid" in saved:
            return super()._loaded(saved | {"axes": saved["grid"]})
        # The plain arrays of 0.1.0, to which MATLAB has given two axes each. What they lack is NaN.
        names = ("azimuth", "elevation") if "grid_azimuth" in saved else "xyz"
        axes = {name: saved[f"grid_{name}"].ravel() for name in names}
        places, widths = (saved[name].reshape(-1, len(axes)) for name in ("places", "widths"))
        maps = {name: saved[name].reshape([*map(len, axes.values())]) for name in ("spectrum", "beamformer")}
        unknown, nobody = np.full((*places.shape, 2), np.nan), np.zeros(0, int)
        once = np.full(1, np.nan), "snapshots", places[:, None]
        return cls(
            *(places, saved["powers"].ravel(), widths, unknown, np.nan, nobody, nobody, *once, axes),
            **maps,
            waterfall=np.zeros((1, 0)),
            converged=bool(saved["converged"].item()),
        )

    def _draw(self, panels: Any, **view: Any) -> "Axes":
        return self.plot(panels(self.n_panels))[0]

    @property
    def n_panels(self) -> int:
        """How many axes `plot` draws on: one for tracks or a search along one coordinate, or else two."""
        return 1 if len(self.times) > 1 else min(np.squeeze(self.spectrum).ndim, 2)

    def plot(self, axes: "Sequence[Axes] | Axes | None" = None) -> "Sequence[Axes]":
        """Draw the spectrum and the sources beside the plain beamformer, and return the axes.

        Sources that were followed over several blocks are drawn as tracks, over the `waterfall`.
        Given one pair of axes for a search in two coordinates, it leaves out the beamformer.
        """
        from ... import plots  # Matplotlib is slow to import

        axes = plots.own_axes(self.n_panels) if axes is None else np.atleast_1d(np.array(axes)).tolist()
        assert isinstance(axes, list)
        free = np.flatnonzero(np.array(self.spectrum.shape) > 1)
        unit = " (degrees)" * ("azimuth" in self.axes)
        scales = [(self._labels()[index] + unit, list(self.axes.values())[index]) for index in free]
        if len(self.times) > 1:
            # Each block has its own peak, so that a quiet talker shows beside a loud one.
            power = self.waterfall / np.maximum(
                self.waterfall.max(axis=1, keepdims=True), np.finfo(float).tiny
            )
            span = float(np.clip(-decibels(max(np.quantile(power, 0.1), 1e-3)), 1, _SPAN))
            plots.draw_power(axes[0], power.T, [scales[0], (f"time ({self.time_unit})", self.times)], span)
            for index, track in enumerate(self.tracks[..., free[0]]):
                axes[0].plot(
                    self.times, track, "o", markersize=4, mec="k", mew=0.5, label=f"source {index + 1}"
                )
            if 0 < len(self) <= 10:
                axes[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False)
            return axes
        spectra = {"beamformer": np.squeeze(self.beamformer), "recovered": np.squeeze(self.spectrum)}
        if len(free) == 1:
            peak = max(self.beamformer.max(), self.powers.max(initial=0))
            for name, power in spectra.items():
                axes[0].plot(scales[0][1], plots.below_peak(power, -_SPAN, peak), label=name)
            axes[0].plot(
                self.places[:, free[0]], plots.below_peak(self.powers, -_SPAN, peak), "kx", label="sources"
            )
            axes[0].set(xlabel=scales[0][0], ylabel="power (dB)")
            axes[0].legend()
            return axes
        for ax, (name, power) in zip(axes, list(spectra.items())[-len(axes) :], strict=True):
            plots.draw_power(ax, power.swapaxes(0, 1), scales[1::-1], _SPAN)
            ax.plot(*self.places[:, free[:2]].T, "c+", markersize=10)
            ax.set_title(name)
        return axes
