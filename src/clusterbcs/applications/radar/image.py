"""What radar imaging returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import ndimage

from ...model.checks import Array
from ...model.result import Result
from .transforms import contrast, entropy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RadarImage(Result):
    """A `Result` whose `image` has shape (ranges, Dopplers), with any stations on a last axis.

    Attributes
    ----------
    range_doppler : array like `image`
        The plain transform, with zeros for what is missing, after any motion compensation.
    filled : array like the echoes, or a list of them
        With the window's missing samples estimated. Those outside it are NaN.
    axes : list of two arrays
        `range_axis`, and cross-range in metres where the `rotation` is known, or else `doppler_axis`.
    range_axis, doppler_axis : array
        The position of each row and column.
    units : (str, str)
        Of those axes: "m" and "Hz" where the radar's parameters were given, and otherwise "bins".
    rotation : float or None
        The radians that the target turned over the window, if a carrier was given and that could be measured.
    domain : {"range", "frequency"}
        What the echoes' rows were taken to be.
    has_pulse : array of bool, shape (pulses,) or (pulses, stations)
        The pulses of the window that were used.
    phase_errors, range_shifts : array like `has_pulse`, or None
        The motion that was taken out, in radians and range bins.
    notes : tuple of str
        What the reader of the image must know, such as that the pattern aliases.
    """

    range_doppler: Array
    filled: Array | list[Array]
    axes: list[Array]
    range_axis: Array
    doppler_axis: Array
    units: tuple[str, str]
    rotation: float | None
    domain: str
    has_pulse: Array
    phase_errors: Array | None
    range_shifts: Array | None
    notes: tuple[str, ...]

    @property
    def entropy(self) -> float:
        """Of the pixels' shares of the energy, in nats, with the stations' powers added. Less is sharper."""
        return entropy(_magnitude(self.image))

    @property
    def contrast(self) -> float:
        """The deviation of the pixels' power over its mean. More is sharper."""
        return contrast(_magnitude(self.image))

    def summary(self) -> str:
        """A few lines on the aperture and the image's sharpness, and the notes."""
        plain, used = _magnitude(self.range_doppler), np.atleast_1d(self.has_pulse.sum(axis=0))
        rows = "range-compressed echoes" if self.domain == "range" else "frequency samples"
        lines = [
            f"{' x '.join(map(str, plain.shape))} image from {rows}, "
            f"{', '.join(map(str, used))} of {len(self.has_pulse)} pulses",
            f"entropy {self.entropy:.2f} (range-Doppler {entropy(plain):.2f}), "
            f"contrast {self.contrast:.1f} (range-Doppler {contrast(plain):.1f})",
        ]
        if self.rotation:
            lines.append(f"the target turned by {np.degrees(self.rotation):.2f} degrees")
        return "\n".join([*lines, *self.notes, super().summary()])

    def _draw(self, panels: Any, reference: Array | None = None, **view: Any) -> "Axes":
        count = 2 + (reference is not None) + (self.support_probability is not None)
        return self.compare(panels(count), reference, **view)[0]

    @classmethod
    def _loaded(cls, saved: dict[str, Any]) -> Self:
        return super()._loaded({"axes": [saved["range_axis"], saved["doppler_axis"]]} | saved)

    def compare(
        self,
        axes: "Sequence[Axes] | None" = None,
        reference: Array | None = None,
        span: float = 40.0,
        zoom: bool = False,
    ) -> "Sequence[Axes]":
        """Draw the reference if given, the range-Doppler image, this image and its support probability.

        Parameters
        ----------
        axes : sequence of Axes, optional
            As many panels are drawn as there are axes. By default, all, in a new figure.
        reference : array like `image`, optional
            The image from the full aperture.
        span : float
            The decibels shown, below each image's own peak.
        zoom : bool
            Whether to show only the part that holds the target.
        """
        across = "cross-range (m)" if self.rotation else f"Doppler ({self.units[1]})"
        scales = [(f"range ({self.units[0]})", self.axes[0]), (across, self.axes[1])]
        images = {"full aperture": reference, "range-Doppler": self.range_doppler, self.method: self.image}
        return _compared(self, images, scales, axes, span, zoom)


@dataclass(frozen=True, eq=False, repr=False)
class SarImage(Result):
    """A `Result` whose `image` is indexed (x, y, z), less any that the region fixes, and then by task.

    A pixel is the reflectivity of a scatterer there. `expected_nmse` is that of the complete samples.

    Attributes
    ----------
    axes : list of arrays
        The pixels' coordinates, in metres.
    axis_names : str
        Which those are, such as "xy".
    back_projection : array like `image`
        The matched filter's image of the measured samples, with any wall's echo and phase errors taken out.
    filled : array like the samples, or a list of them
        With the missing ones estimated.
    phase_errors : array of shape (pulses,), a list of them, or None
        In radians.
    """

    axes: list[Array]
    axis_names: str
    back_projection: Array
    filled: Array | list[Array]
    phase_errors: Array | list[Array] | None

    def peaks(self, count: int) -> Array:
        """The coordinates of the brightest local maxima, in shape (count, axes)."""
        magnitude = _magnitude(self.image, len(self.axes))
        places = np.flatnonzero(magnitude == ndimage.maximum_filter(magnitude, 5))
        indices = np.unravel_index(places[np.argsort(-magnitude.ravel()[places])[:count]], magnitude.shape)
        return np.column_stack([axis[index] for axis, index in zip(self.axes, indices, strict=True)])

    def summary(self) -> str:
        """A few lines on the pixels, the image's sharpness and its brightest points."""
        own, plain = (_magnitude(image, len(self.axes)) for image in (self.image, self.back_projection))
        steps = " x ".join(f"{axis[1] - axis[0]:.3g}" for axis in self.axes)
        peaks = ", ".join(f"({', '.join(f'{value:.2f}' for value in peak)})" for peak in self.peaks(3))
        return (
            f"{' x '.join(map(str, own.shape))} pixels of {steps} m\n"
            f"entropy {entropy(own):.2f} (back-projection {entropy(plain):.2f})\n"
            f"brightest at ({', '.join(self.axis_names)}) = {peaks}\n{super().summary()}"
        )

    def _draw(self, panels: Any, **view: Any) -> "Axes":
        if len(self.axes) == 1:
            return super()._draw(panels)
        return self.compare(panels(2 + (self.support_probability is not None)), **view)[0]

    def compare(
        self, axes: "Sequence[Axes] | None" = None, span: float = 40.0, zoom: bool = False
    ) -> "Sequence[Axes]":
        """Draw back-projection, this image and its support probability, as `RadarImage.compare` does.

        A volume is drawn as its maximum along z.
        """
        if len(self.axes) == 1:
            raise ValueError("the region is a line; draw it with plot()")
        scales = [(f"{name} (m)", axis) for name, axis in zip(self.axis_names, self.axes, strict=True)]
        images = {"back-projection": self.back_projection, self.method: self.image}
        return _compared(self, images, scales, axes, span, zoom, is_across_first=True)


def _compared(
    result: Result,
    images: Mapping[str, Array | None],
    scales: list[tuple[str, Array]],
    axes: "Sequence[Axes] | None",
    span: float,
    zoom: bool,
    is_across_first: bool = False,
) -> "Sequence[Axes]":
    from ... import plots  # Matplotlib is slow to import

    def plane(values: Array) -> Array:
        values = values.reshape(*values.shape[:2], -1).max(axis=2)
        return np.asarray(values.T if is_across_first else values)

    n_axes, support = len(scales), result.support_probability
    scales = scales[1::-1] if is_across_first else scales
    shown = {
        title: plane(_magnitude(image, n_axes)) ** 2 for title, image in images.items() if image is not None
    }
    axes = plots.own_axes(len(shown) + (support is not None)) if axes is None else axes
    for ax, (title, power) in zip(axes, shown.items(), strict=False):
        ends = [
            np.linspace(axis[0], axis[-1], length)
            for (_, axis), length in zip(scales, power.shape, strict=True)
        ]
        plots.draw_power(
            ax, power, [(name, axis) for (name, _), axis in zip(scales, ends, strict=True)], span
        )
        ax.set_title(title, parse_math=False)
    if len(axes) > len(shown) and support is not None:
        plots.draw_probability(axes[len(shown)], plane(support.reshape(result.image.shape[:n_axes])), scales)
        axes[len(shown)].set_title("support probability")
    if zoom:
        power = shown[result.method]
        down, across = (_extent(power.sum(axis=1 - index), axis) for index, (_, axis) in enumerate(scales))
        for ax in axes:
            ax.set(xlim=across, ylim=down)
    return axes


def _extent(power: Array, axis: Array) -> tuple[float, float]:
    """Around all but the outermost hundredth of the energy, with a margin."""
    low, high = np.quantile(axis, [0.005, 0.995], weights=power + np.finfo(float).tiny, method="inverted_cdf")
    margin = 0.2 * (high - low) + 3 * (axis[1] - axis[0])
    return max(low - margin, axis[0]), min(high + margin, axis[-1])


def _magnitude(image: Array, n_axes: int = 2) -> Array:
    """With the tasks' powers added, and a peak near 1."""
    return np.asarray(
        np.linalg.norm(image.reshape(*image.shape[:n_axes], -1) / (abs(image).max() or 1), axis=-1)
    )
