"""The experiments of Wu, Zhang, Amin and Himed's letter, with the methods set up as it describes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..applications.radar import simulate_aircraft
from ..applications.radar.transforms import to_image
from ..methods.baselines import BSBL, GroupSparseVB, MultiTaskCS, OverlappingGroup
from ..methods.gibbs import Gibbs
from ..model.checks import Array
from ..model.operators import PartialFourier
from ..model.structure import Grid
from .runner import Told
from .signals import Trial, standard_normal

PROPOSED, AS_PUBLISHED, OVERLAPPING = "Gibbs", "Gibbs, as published", "overlapping GS"

RIVALS = {
    "BOMP": Told("bomp", sparsity=True),
    "BSBL": Told(BSBL(blocks=1)),
    "GS-VB": Told(GroupSparseVB.as_published()),
    "mt-CS": Told(MultiTaskCS.as_published()),
    OVERLAPPING: Told(OverlappingGroup(groups="pairs"), noise=True),
    "CluSS-MCMC": Told("cluss-mcmc"),
}
IN_THE_LETTER = {PROPOSED: Told("gibbs"), AS_PUBLISHED: Told(Gibbs.as_published())} | RIVALS
ADDED = {
    "BSBL, blocks of 4": Told(BSBL(blocks=4)),
    "GS-VB, our settings": Told("gs-vb"),
    "mt-CS, our settings": Told("mt-cs"),
    "SBL": Told("sbl"),
    "reweighted l1": Told("reweighted-l1"),
    "Tikhonov": Told("tikhonov"),
    "TV": Told("tv"),
    "default": Told("auto"),
}
ON_THE_LINE = IN_THE_LETTER | ADDED
# On the image the sparsity is unknown, and a group is a pixel with its neighbours.
ON_THE_IMAGE = {
    label: Told("overlapping-group", noise=True) if label == OVERLAPPING else entry
    for label, entry in ON_THE_LINE.items()
    if label not in ("BOMP", "CluSS-MCMC", "reweighted l1")
}


@dataclass(frozen=True)
class Effort:
    """How finely the experiments are run."""

    rows: Sequence[int]
    added_rows: Sequence[int]  # coarser where the added methods' curves are flat
    noises: Sequence[float]
    trials: int
    image_trials: int


FULL = Effort(
    range(42, 141, 2), (*range(42, 62, 2), *range(62, 99, 4), 140), (0.005, 0.02, 0.08, 0.32), 100, 10
)
QUICK = Effort(range(42, 141, 14), (42, 56, 70, 84, 140), (0.005, 0.08), 3, 1)
NOISE_ROWS = 128


def aircraft_image(yak42_echoes: Array | None) -> Array:
    """The 64 x 64 range-Doppler image of the measured Yak-42, or of a simulated aircraft."""
    if yak42_echoes is None:
        return to_image(simulate_aircraft(n_stations=1, snr_db=40)[0])
    if yak42_echoes.shape != (256, 256):
        raise ValueError(f"the Yak-42 echoes are 256 ranges by 256 pulses, not {yak42_echoes.shape}")
    return to_image(yak42_echoes[97:161, 128:192])


def two_stations(rng: np.random.Generator, image: Array) -> Trial:
    """The image and a copy with new phases and perturbed sizes, each from half its pulses at 10 dB."""
    perturbation = (1 + 0.1 * rng.standard_normal(image.shape)) * np.exp(2j * np.pi * rng.random(image.shape))
    truth = np.stack([image.ravel(), (image * perturbation).ravel()], axis=1)
    noise = float(np.mean(abs(image) ** 2)) / 10
    operators, measured = [], []
    for scene in truth.T:
        is_kept = rng.permutation(image.shape[1]) < image.shape[1] // 2
        operators.append(operator := PartialFourier(np.broadcast_to(is_kept, image.shape), axes=(1,)))
        measured.append(operator @ scene + np.sqrt(noise) * standard_normal(rng, operator.shape[:1], True))
    return Trial(operators, measured, truth, noise, Grid(image.shape))
