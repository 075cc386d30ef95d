"""Recover signals whose non-zeros come in clusters, from few linear measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use: SciPy and Numba alone take over half a second to import.
_EXPORTS = {
    "recovery": ["recover"],
    "batch": ["recover_many"],
    "model.structure": ["Chain", "Grid", "Graph", "Independent"],
    "model.operators": ["PartialFourier", "AlongAxis"],
    "model.wavelets": ["Wavelets"],
    "model.problem": ["Problem"],
    "model.faults": ["Faults"],
    "model.estimate": ["Estimate", "Method"],
    "model.result": ["Result", "ConvergenceWarning"],
    "loading": ["load"],
    "methods.auto": ["Auto", "Moments", "Prior", "Setting", "Summary"],
    "methods.gibbs": ["Gibbs"],
    "methods.sbl": ["SBL", "ReweightedL1", "Tikhonov", "TotalVariation"],
    "methods.baselines": [
        "BlockOMP",
        "GroupLasso",
        "OverlappingGroup",
        "MultiTaskCS",
        "BSBL",
        "GroupSparseVB",
        "CluSSMCMC",
        "PatternCoupledSBL",
    ],
    "applications.radar": ["isar", "sar", "Wall"],
    "applications.directions": ["doa", "SteeringTable"],
    "applications.biosignals": ["telemetry"],
    "experiments.runner": ["monte_carlo"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from .applications.biosignals import telemetry as telemetry
    from .applications.directions import SteeringTable as SteeringTable
    from .applications.directions import doa as doa
    from .applications.radar import Wall as Wall
    from .applications.radar import isar as isar
    from .applications.radar import sar as sar
    from .batch import recover_many as recover_many
    from .experiments.runner import monte_carlo as monte_carlo
    from .loading import load as load
    from .methods.auto import Auto as Auto
    from .methods.auto import Moments as Moments
    from .methods.auto import Prior as Prior
    from .methods.auto import Setting as Setting
    from .methods.auto import Summary as Summary
    from .methods.baselines import BSBL as BSBL
    from .methods.baselines import BlockOMP as BlockOMP
    from .methods.baselines import CluSSMCMC as CluSSMCMC
    from .methods.baselines import GroupLasso as GroupLasso
    from .methods.baselines import GroupSparseVB as GroupSparseVB
    from .methods.baselines import MultiTaskCS as MultiTaskCS
    from .methods.baselines import OverlappingGroup as OverlappingGroup
    from .methods.baselines import PatternCoupledSBL as PatternCoupledSBL
    from .methods.gibbs import Gibbs as Gibbs
    from .methods.sbl import SBL as SBL
    from .methods.sbl import ReweightedL1 as ReweightedL1
    from .methods.sbl import Tikhonov as Tikhonov
    from .methods.sbl import TotalVariation as TotalVariation
    from .model.estimate import Estimate as Estimate
    from .model.estimate import Method as Method
    from .model.faults import Faults as Faults
    from .model.operators import AlongAxis as AlongAxis
    from .model.operators import PartialFourier as PartialFourier
    from .model.problem import Problem as Problem
    from .model.result import ConvergenceWarning as ConvergenceWarning
    from .model.result import Result as Result
    from .model.structure import Chain as Chain
    from .model.structure import Graph as Graph
    from .model.structure import Grid as Grid
    from .model.structure import Independent as Independent
    from .model.wavelets import Wavelets as Wavelets
    from .recovery import recover as recover


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clusterbcs' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
