"""Pictures of plain arrays. Nothing here knows the rest of the package."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from .decibels import decibels
from .files import atomic

Array = NDArray[Any]
Axis = tuple[str, Array]  # a label, and the position of each pixel


def own_axes(n_panels: int = 1) -> list[Axes]:
    """A row of axes in a new pyplot figure, which `plt.show` and notebooks will display."""
    from matplotlib import pyplot  # it chooses a window system, which saving a file does not need

    return panels(n_panels, pyplot.figure())


def panels(n_panels: int, figure: Figure | None = None) -> list[Axes]:
    """A row of axes, by default in a figure that needs no display."""
    figure = figure or Figure()
    figure.set_size_inches(max(4.0 * n_panels, 7.0), 3.8)
    figure.set_layout_engine("constrained")
    return list(figure.subplots(1, n_panels, squeeze=False)[0])


def save(ax: Axes, path: Path, title: str | None = None) -> None:
    """Save the figure that `ax` is in. The title is shown as it is, never as mathematics."""
    figure = ax.figure.figure
    if title:
        figure.suptitle(title, parse_math=False)
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=100)


def below_peak(power: Array, floor: float, peak: float | None = None) -> Array:
    """Decibels relative to `peak`, or to the largest value, and no lower than `floor`."""
    return np.asarray(np.maximum(decibels(power / (peak or power.max() or 1.0)), floor))


def draw_chain(ax: Axes, coef: Array, std: Array | None, probability: Array | None) -> None:
    """Each column of `coef`, or its magnitude if complex, within two deviations, over the shaded support."""
    is_complex = np.iscomplexobj(coef)
    values = (abs(coef) if is_complex else coef).reshape(len(coef), -1)
    edges = np.arange(len(coef) + 1) - 0.5
    if probability is not None:
        height = ax.get_xaxis_transform()
        steps = np.append(probability, 0)
        ax.fill_between(edges, steps, step="post", color="0.9", transform=height, label="support probability")
    for index, column in enumerate(values.T[:10]):  # as many as there are colours
        ax.stairs(column, edges, baseline=None, color=f"C{index}", label="estimate" if index == 0 else None)
        if std is not None:
            reach = 2 * std.reshape(values.shape)[:, index]
            ax.stairs(
                column + reach, edges, baseline=column - reach, fill=True, color=f"C{index}", alpha=0.25
            )
    ax.set(xlabel="atom", ylabel="magnitude" if is_complex else "coefficient", xlim=edges[[0, -1]])
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)


def draw_power(
    ax: Axes, power: Array, axes: Sequence[Axis] | None = None, span: float = 40, peak: float | None = None
) -> None:
    """An image in decibels. Of more than two dimensions, it shows the maximum along the others."""
    plane = power.max(axis=tuple(range(2, power.ndim)))
    image = _draw_image(ax, below_peak(plane, -span, peak), axes, cmap="inferno", vmin=-span, vmax=0)
    ax.figure.colorbar(image, ax=ax, label="dB")


def draw_probability(ax: Axes, probability: Array, axes: Sequence[Axis] | None = None) -> None:
    """An image from 0 to 1."""
    ax.figure.colorbar(_draw_image(ax, probability, axes, cmap="gray", vmin=0, vmax=1), ax=ax)


def _draw_image(ax: Axes, values: Array, axes: Sequence[Axis] | None, **colours: Any) -> AxesImage:
    if axes is None:
        return ax.imshow(values, aspect="auto", **colours)
    (down, rows), (across, columns) = axes[:2]
    ax.set(xlabel=across, ylabel=down)
    return ax.imshow(values, aspect="auto", origin="lower", extent=(*_ends(columns), *_ends(rows)), **colours)


def _ends(centres: Array) -> tuple[float, float]:
    margin = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return centres[0] - margin, centres[-1] + margin
