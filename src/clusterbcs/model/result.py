"""The answer, in the caller's units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..decibels import decibels
from .checks import Array
from .faults import Faults
from .report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ConvergenceWarning(UserWarning):
    """A method stopped before it converged."""


@dataclass(frozen=True, eq=False, repr=False)
class Result(Report):
    """What `recover` found. A field that the method cannot give is None.

    Attributes
    ----------
    coef : array of shape (M,) or (M, columns)
        The estimate; the posterior mean for the Bayesian methods.
    std : array like `coef`
        Posterior standard deviation. For complex data, the root of ``E|w - coef|^2``.
    signal, signal_std : array
        ``basis @ coef`` and its posterior standard deviation. Without a basis, `coef` and `std`.
    prediction_error : float
        The squared error in predicting a measurement from the others, relative to their power.
    support_probability : array of shape (M,)
        The probability that each atom is not zero.
    noise_variance : array of shape (tasks,)
        Of the white noise that does as much harm as what is left once `faults` are allowed for.
    faults : tuple of Faults
        For each task, the outliers, clipping, offset and coloured noise that were found and allowed for.
    expected_nmse : float
        The posterior's own estimate of the squared error of `signal`, relative to its energy.
    converged : bool
    n_iter : int
    history : dict of str to array
        Traces of the iteration.
    details : dict
        The method's own findings: R-hat, draws, the chosen weight or prior, learned variances.
    grid_shape : tuple of int
        The shape of the `Grid`, if the structure was one.
    method : str
    options : dict
        The method's options.
    seed : int
    version : str
        The version of clusterbcs that made this result.
    """

    coef: Array
    std: Array | None
    signal: Array
    signal_std: Array | None
    prediction_error: float | None
    support_probability: Array | None
    noise_variance: Array | None
    faults: tuple[Faults, ...] | None
    expected_nmse: float | None
    converged: bool
    n_iter: int
    history: dict[str, Array]
    details: dict[str, Any]
    grid_shape: tuple[int, ...] | None
    method: str
    options: dict[str, Any]
    seed: int
    version: str

    @property
    def image(self) -> Array:
        """`coef` in the grid's shape, with any columns on a last axis; without a grid, `coef` itself."""
        return (
            self.coef if self.grid_shape is None else self.coef.reshape(self.grid_shape + self.coef.shape[1:])
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw on `ax`, or in a new figure, and return the axes.

        A grid is drawn as its power in decibels, summed over the columns. Anything else is drawn along
        the atoms, with a band of two deviations and the support probability.
        """
        from .. import plots  # Matplotlib is slow to import

        ax = ax or plots.own_axes()[0]
        if self.grid_shape is None or len(self.grid_shape) == 1:
            plots.draw_chain(ax, self.coef, self.std, self.support_probability)
        else:
            magnitude = abs(self.coef) / (abs(self.coef).max() or 1)
            plots.draw_power(ax, (magnitude**2).reshape(*self.grid_shape, -1).sum(axis=-1))
        return ax

    def summary(self) -> str:
        """A few lines on what was found, as `print` and the commands show them."""
        state = "converged" if self.converged else "did not converge"
        lines = [f"{self.method}: {state}, {self.n_iter} iterations"]
        if "r_hat" in self.details:
            lines.append(f"R-hat of the coefficients: {self.details['r_hat']['coef']:.2f}")
        if n_stuck := len(self.details.get("stuck_chains", ())):
            lines.append(f"{n_stuck} of {self.options['chains']} chains stuck, and left out")
        if self.support_probability is not None:
            lines.append(f"active atoms: {(self.support_probability > 0.5).sum()} of {len(self.coef)}")
        if self.noise_variance is not None:
            lines.append(
                "noise deviation: " + ", ".join(f"{noise**0.5:.3g}" for noise in self.noise_variance)
            )
        for task, faults in enumerate(found := self.faults or ()):
            if faults:
                lines.append(f"allowed for{f' in task {task + 1}' * (len(found) > 1)}: {faults}")
        if self.expected_nmse is not None:
            lines.append(f"expected error: {decibels(self.expected_nmse):.1f} dB")
        return "\n".join(lines)

    def _draw(self, panels: Any, **view: Any) -> "Axes":
        return self.plot(panels(1)[0])

    def _saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        values = super()._saved()[0]
        if np.array_equal(self.signal, self.coef) and np.array_equal(self.signal_std, self.std):  # type: ignore[arg-type]
            del values["signal"], values["signal_std"]
        values["faults"] = self.faults and [vars(faults) for faults in self.faults]
        # MATLAB reshapes in the other order, so its users need the image ready made.
        return values, {} if self.grid_shape is None else {"image": self.image}

    @classmethod
    def _loaded(cls, saved: dict[str, Any]) -> Self:
        saved = {"signal": saved.get("coef"), "signal_std": saved.get("std")} | saved
        if saved.get("faults"):
            saved["faults"] = tuple(Faults(**faults) for faults in saved["faults"])
        return super()._loaded(saved)

    def to_arviz(self) -> Any:
        """The draws of ``Gibbs(keep_draws=True)``, as an `xarray.Dataset`, which ArviZ's functions take.

        It holds ``n_active`` and ``coef``, or for complex data ``coef_real`` and
        ``coef_imag``. It needs the ``arviz`` extra.
        """
        if "draws" not in self.details:
            raise ValueError("this result has no draws; recover with method=Gibbs(keep_draws=True)")
        import xarray

        draws = self.details["draws"]
        dims = ("chain", "draw", "atom", "column")[: draws.ndim]
        parts = (
            {"coef_real": draws.real, "coef_imag": draws.imag} if np.iscomplexobj(draws) else {"coef": draws}
        )
        n_active = draws.reshape(*draws.shape[:3], -1).any(axis=3).sum(axis=2)
        return xarray.Dataset(
            {"n_active": (dims[:2], n_active), **{name: (dims, part) for name, part in parts.items()}},
            coords={dim: np.arange(size) for dim, size in zip(dims, draws.shape, strict=True)},
        )

    def __repr__(self) -> str:
        parts = [f"method={self.method!r}", f"coef={self.coef.dtype}{list(self.coef.shape)}"]
        if self.support_probability is not None:
            parts.append(f"active={int((self.support_probability > 0.5).sum())}")
        if self.expected_nmse is not None:
            parts.append(f"expected_nmse={self.expected_nmse:.2g}")
        return f"{type(self).__name__}({', '.join(parts)}, converged={self.converged}, n_iter={self.n_iter})"
