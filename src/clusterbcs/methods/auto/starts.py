"""The built-in priors, each as it starts before learning."""

from dataclasses import dataclass

import numpy as np

from ...model.checks import Array
from ...model.krylov import mean_power
from ._kernels import WIDTH
from .field import Field
from .levels import Levels
from .parts import Prior, Setting
from .slabs import Slab

_LOOPY_LOWEST = 0.015  # a field with loops starts with equal weights, so lower rungs would tilt it to a blank
_HIGHEST, _LEAST_HIGHEST = 0.3, 3.0  # the top rung: this share of the strongest atom, or so many mean powers
_TAIL = 0.3  # the power of a rung's variance by which its share of the atoms falls
_JUMP = 1.4  # the power of a jump in level that it costs: between the slides' total variation and Tikhonov
_DENSEST = 0.9  # the share of active atoms; some must be left to learn the zeros from


@dataclass(frozen=True)
class Graded:
    """Zero and seven levels, from far below the mean power up to near the strongest atom's.

    The larger `coupling`, the more a jump in level between neighbours costs at the start. `zero_share`
    of the atoms are expected at zero. That and `lowest` apply where the graph has no loops.
    """

    coupling: float = 0.5
    zero_share: float = 0.5
    lowest: float = 0.0004  # of the mean power

    def states(self, setting: Setting) -> tuple[Field, Array]:
        """The field, and each level's variance."""
        peak = max(np.max(mean_power(r) / (1 + v)) for r, v in setting.cavities)
        lowest = _LOOPY_LOWEST if setting.wiring.is_loopy else self.lowest
        logs = np.linspace(np.log(lowest), np.log(max(_HIGHEST * peak, _LEAST_HIGHEST)), WIDTH - 1)
        heights = (
            np.r_[2 * logs[0] - logs[1], logs] / 2
        )  # log deviations; zero sits one rung below the lowest
        shares = np.exp(-_TAIL * logs)
        affinity = np.exp(-2 * self.coupling * abs(heights[:, None] - heights) ** _JUMP)
        occupancy = np.r_[self.zero_share, (1 - self.zero_share) * shares / shares.sum()]
        return Field(setting.wiring, occupancy, affinity), np.r_[0, np.exp(logs)]

    def __call__(self, setting: Setting) -> Prior:
        return Levels(*self.states(setting), len(setting.cavities))


SMOOTH = Graded(coupling=4.0, zero_share=0.03, lowest=0.0015)  # for values that fade, and are seldom zero


@dataclass(frozen=True)
class SpikeAndSlab:
    """The letter's prior: zero or one Gaussian.

    From cold it starts with `load` active atoms for each measurement. An `affinity` of one between zero and
    active means no clusters.
    """

    load: float = 0.8
    affinity: float = 0.05

    def two_states(self, setting: Setting) -> tuple[Field, float]:
        """The field, and the share of atoms that it expects to be active."""
        wiring = setting.wiring
        density = self.load * setting.n_rows / wiring.n_atoms if setting.density is None else setting.density
        density = min(max(density, 0.5 / wiring.n_atoms), _DENSEST)
        # With twice the neighbours to agree with, each counts for half.
        affinity = self.affinity**0.5 if wiring.is_loopy else self.affinity
        return Field(
            wiring, np.array([1 - density, density]), np.array([[1, affinity], [affinity, 1]])
        ), density

    def states(self, setting: Setting) -> tuple[Field, Array]:
        """The field, and each level's variance."""
        field, density = self.two_states(setting)
        return field, np.array([0, 1 / density])

    def __call__(self, setting: Setting) -> Prior:
        return Levels(*self.states(setting), len(setting.cavities))


@dataclass(frozen=True)
class Values:
    """A learned slab, which can pin down more active atoms than there are measurements.

    Complex centres that repeat `symmetry` times round the circle are first turned to face the strongest
    cavities; a symmetry of zero stands for every phase. The rest is as for `SpikeAndSlab`.
    """

    real_centres: tuple[float, ...]
    complex_centres: tuple[complex, ...]
    symmetry: int
    widths: tuple[float, ...] = (0.3,)
    load: float = 1.0
    affinity: float = 0.05

    def __call__(self, setting: Setting) -> Prior:
        field, density = SpikeAndSlab(self.load, self.affinity).two_states(setting)
        is_complex = np.iscomplexobj(setting.cavities[0].mean)
        symmetry, facing = self.symmetry if is_complex else 1, np.ones(len(setting.cavities))
        if symmetry:
            means = (r / (1 + v[:, None]) for r, v in setting.cavities)
            moments = np.array([np.sum(mean**symmetry * abs(mean) ** 2) for mean in means])
            facing = np.sign(np.where(moments == 0, 1, moments)) ** (1 / symmetry)
        centres = np.array(self.complex_centres if is_complex else self.real_centres) * 1.0
        widths = np.broadcast_to(self.widths, centres.shape)
        return Slab(field, facing / np.sqrt(density), centres, widths, symmetry == 0)
