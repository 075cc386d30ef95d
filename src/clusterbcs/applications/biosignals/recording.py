"""A recovered recording."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...model.checks import Array, check_count, check_number
from ...model.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Report):
    """A signal back in the time domain, in the units that it was recorded in.

    Attributes
    ----------
    signal : array of shape (samples,) or (samples, channels)
    std : array like `signal`, or None
        Each sample's posterior deviation.
    converged : array of bool, shape (windows,)
    original : array like `signal`, or None
        What was sent, where that is known.
    """

    signal: Array
    std: Array | None
    converged: Array
    original: Array | None = None

    @property
    def prd(self) -> Array | None:
        """Each channel's root-mean-square error as a percentage of its standard deviation.

        The mean is left out of the denominator, where an offset would flatter. NaN for a flat channel.
        """
        return None if self.original is None else _percentage(self.signal - self.original, self.original)

    @property
    def expected_prd(self) -> Array | None:
        """The posterior's own estimate of `prd`, which needs no original."""
        return None if self.std is None else _percentage(self.std, self.signal)

    def plot(self, ax: "Axes | None" = None, *, channel: int = 0, rate: float | None = None) -> "Axes":
        """Draw one channel within two deviations, over the original. A `rate` in hertz gives seconds."""
        from ...plots import own_axes

        length = len(self.signal)
        check_count("channel", channel, least=0)
        if channel >= self.signal.size // length:
            raise ValueError(f"channel is {channel}, but they run from 0 to {self.signal.size // length - 1}")
        if rate is not None:
            check_number("rate", rate)
        ax, time = ax or own_axes()[0], np.arange(length) / (rate or 1)
        signal = self.signal.reshape(length, -1)[:, channel]
        if self.std is not None:
            reach = 2 * self.std.reshape(length, -1)[:, channel]
            ax.fill_between(
                time, signal - reach, signal + reach, alpha=0.3, linewidth=0, label="two deviations"
            )
        if self.original is not None:
            ax.plot(time, self.original.reshape(length, -1)[:, channel], "k", linewidth=0.6, label="original")
        ax.plot(time, signal, "C0", linewidth=0.9, label="recovered")
        ax.set_xlabel("seconds" if rate else "sample")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
        return ax

    def summary(self) -> str:
        """A few lines on what was recovered, as `print` and the command show them."""
        length = len(self.signal)
        lines = [
            f"{length} samples of {self.signal.size // length} channel(s); "
            f"{self.converged.sum()} of {len(self.converged)} windows converged"
        ]
        for title, values in (("error (PRD)", self.prd), ("expected error", self.expected_prd)):
            if values is not None:
                lines.append(f"{title}: {', '.join(f'{value:.1f}%' for value in values.ravel())}")
        return "\n".join(lines)

    def _draw(self, panels: Any, **view: Any) -> "Axes":
        return self.plot(panels(1)[0], **view)

    def __repr__(self) -> str:
        parts = [f"signal={list(self.signal.shape)}"]
        for name, values in (("prd", self.prd), ("expected_prd", self.expected_prd)):
            if values is not None:
                parts.append(f"{name}={np.round(values, 1).tolist()}")
        return f"Recording({', '.join(parts)}, converged={self.converged.sum()} of {len(self.converged)})"


def _percentage(error: Array, signal: Array) -> Array:
    """Over the samples that were not lost."""
    errors, known = (np.ma.masked_invalid(part.reshape(len(part), -1)) for part in (error, signal))
    spread = np.ma.masked_where(known.ptp(axis=0) == 0, known.std(axis=0))
    return np.asarray((100 * (errors**2).mean(axis=0) ** 0.5 / spread).filled(np.nan)).reshape(
        signal.shape[1:]
    )
