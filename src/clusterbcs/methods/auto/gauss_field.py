"""Values on the structure as a Gaussian Markov field, by belief propagation. It is exact without loops.

The energy is the sum of ``anchor |t|^2`` over atoms and ``stiffness |t - turn t'|^2`` over edges.
Each direction of edge has its own stiffness, and its own turn of phase.
"""

import numpy as np

from ...model.checks import Array
from ...model.krylov import energy
from ...runtime.compiled import kernel
from ._learning import FASTEST
from .field import Wiring
from .parts import Moments

_PRIOR_VALUES = 1.0  # degrees of freedom that hold each parameter where it is
_FEW = 4.0  # values, which correlate well by chance
_SETTLING = 3  # sweeps with which the prior's own messages start


@kernel
def _sweep(
    starts: Array,
    reverse: Array,
    anchor: float,
    stiffness: Array,
    turns: Array,
    sites: Array,
    messages: Array,
) -> Array:
    """Pass messages forward and back, and give each atom's sum of those that reach it and the anchor.

    A row of `sites`, `messages` or the sums is a precision, and then the precision times each column's mean.
    """
    sums, (n_atoms, width) = np.empty_like(sites), sites.shape
    for visit in range(2 * n_atoms):
        i = visit if visit < n_atoms else 2 * n_atoms - 1 - visit
        for column in range(width):
            sums[i, column] = anchor if column == 0 else 0.0
            for edge in range(starts[i], starts[i + 1]):
                sums[i, column] += messages[edge, column]
        for edge in range(starts[i], starts[i + 1]):
            precision = (sums[i, 0] + sites[i, 0] - messages[edge, 0]).real
            passed = stiffness[edge] / (stiffness[edge] + precision)
            messages[reverse[edge], 0] = passed * precision
            for column in range(1, width):
                pull = sums[i, column] + sites[i, column] - messages[edge, column]
                messages[reverse[edge], column] = passed * turns[edge] * pull
    return sums


@kernel
def _neighbour_sums(starts: Array, neighbours: Array, steps: Array, values: Array) -> tuple[Array, Array]:
    """For each direction, over its edges: later values times earlier conjugates, and both ends' power.

    Edges that take none of the `steps` are one more direction, the last.
    """
    products, powers = np.zeros(len(steps) + 1, values.dtype), np.zeros(len(steps) + 1)
    for i in range(len(values)):
        for j in neighbours[starts[i] : starts[i + 1]]:
            if j > i:
                kind = 0
                while kind < len(steps) and steps[kind] != j - i:
                    kind += 1
                for column in range(values.shape[1]):
                    earlier, later = values[i, column], values[j, column]
                    products[kind] += later * earlier.conjugate()
                    powers[kind] += earlier.real**2 + earlier.imag**2 + later.real**2 + later.imag**2
    return products, powers


def neighbour_correlations(wiring: Wiring, values: Array) -> Array:
    """For each direction, of values no larger than one. Where few speak for it, it is shrunk to zero."""
    products, powers = _neighbour_sums(wiring.starts, wiring.neighbours, wiring.steps, values)
    return np.asarray(2 * products / (powers + _FEW * values.shape[1]))


class GaussField:
    """It starts with unit variance, and about these `correlations` between neighbours in each direction."""

    def __init__(self, wiring: Wiring, correlations: Array, like: Array) -> None:
        self.wiring, sizes = wiring, abs(correlations)
        leads = wiring.neighbours - np.repeat(np.arange(wiring.n_atoms), np.diff(wiring.starts))
        self._kinds = np.where(
            np.isin(abs(leads), wiring.steps), np.searchsorted(wiring.steps, abs(leads)), len(wiring.steps)
        )
        self._is_forward, self.counts = leads > 0, np.bincount(self._kinds, minlength=len(sizes))
        self.turns = np.sign(np.where(sizes, correlations, 1)).astype(like.dtype)
        # On a chain, these give an autoregression.
        self.anchor, self.stiffness = (1 - sizes.max()) / (1 + sizes.max()), sizes / (1 - sizes**2)
        self.sites = np.zeros((wiring.n_atoms, 1 + like.shape[1]), like.dtype)
        self._messages = np.zeros((len(wiring.reverse), self.sites.shape[1]), like.dtype)
        self._prior_messages = np.zeros((len(wiring.reverse), 1))
        for _ in range(_SETTLING):
            variance = float(np.mean(1 / self._prior_sums()))
        self.anchor, self.stiffness = self.anchor * variance, self.stiffness * variance
        self._messages[:, :1] = self._prior_messages = self._prior_messages * variance

    def _pass(self, sites: Array, messages: Array, turns: Array) -> Array:
        wiring, kinds = self.wiring, self._kinds
        turns = np.where(self._is_forward, turns[kinds], turns.conj()[kinds])
        return _sweep(
            wiring.starts, wiring.reverse, self.anchor, self.stiffness[kinds], turns, sites, messages
        )

    def _prior_sums(self) -> Array:
        return self._pass(np.zeros((self.wiring.n_atoms, 1)), self._prior_messages, self.turns.real)

    def predict(self) -> Moments:
        """Each value, from all other atoms' sites."""
        self._sums = self._pass(self.sites, self._messages, self.turns)
        variance = 1 / self._sums[:, 0].real
        return Moments(self._sums[:, 1:] * variance[:, None], variance)

    def match(self, posterior: Moments) -> None:
        """Take the sites that turn the last prediction into this. None may lose precision."""
        precision = np.maximum(1 / posterior.variance, self._sums[:, 0].real)[:, None]
        self.sites = np.hstack([precision, precision * posterior.mean]) - self._sums

    def _sent(self, beliefs: Array, messages: Array) -> Array:
        """For each edge, its own atom's belief without the other end's message."""
        return np.asarray(np.repeat(beliefs, np.diff(self.wiring.starts), axis=0) - messages)

    def _variances(self, beliefs: Array, messages: Array) -> Array:
        """The sum of the variances of the atoms, and then of the differences along each direction's edges."""
        sent, kinds = self._sent(beliefs[:, :1], messages[:, :1])[:, 0].real, self._kinds
        apart = 1 / (self.stiffness[kinds] + 1 / (1 / sent + 1 / sent[self.wiring.reverse]))
        return np.append(np.sum(1 / beliefs[:, 0].real), np.bincount(kinds, apart, len(self.counts)) / 2)

    def learn(self) -> None:
        """MacKay's fixed point: each term's degrees of freedom over the energy that the mean has in it."""
        self.predict()
        beliefs, weights = self._sums + self.sites, np.r_[self.anchor, self.stiffness]
        mean = beliefs[:, 1:] / beliefs[:, :1].real
        products, ends = _neighbour_sums(self.wiring.starts, self.wiring.neighbours, self.wiring.steps, mean)
        self.turns = np.sign(np.where(products, products, 1))
        energies = weights * np.r_[energy(mean), ends - 2 * abs(products)] / mean.shape[1]
        unseen = self._variances(self._prior_sums(), self._prior_messages)
        freedoms = np.maximum(weights * (unseen - self._variances(beliefs, self._messages)), 0)
        weights *= np.clip((freedoms + _PRIOR_VALUES) / (energies + _PRIOR_VALUES), 1 / FASTEST, FASTEST)
        self.anchor, self.stiffness = float(weights[0]), weights[1:]

    @property
    def correlations(self) -> Array:
        """Between neighbours in each direction, under the prior."""
        sent, kinds = self._sent(self._prior_sums(), self._prior_messages)[:, 0], self._kinds
        precisions = np.bincount(kinds, sent, len(self.counts)) / np.maximum(self.counts, 1)
        return np.asarray(self.turns * self.stiffness / (self.stiffness + precisions))[self.counts > 0]

    def log_coupling(self) -> float:
        """The log evidence of the sites together, less that of each given the others."""
        self.predict()
        n_columns, half = self.sites.shape[1] - 1, 1.0 if np.iscomplexobj(self.sites) else 0.5
        degrees = np.diff(self.wiring.starts)

        def log_integral(terms: Array) -> Array:
            precision = terms[:, 0].real
            return np.asarray(
                np.sum(abs(terms[:, 1:]) ** 2, axis=1) / precision - n_columns * np.log(precision)
            )

        def bethe(sums: Array, beliefs: Array, messages: Array) -> float:
            sent = self._sent(beliefs, messages)
            sent[:, 0] += self.stiffness[self._kinds]  # integrating one end leaves the other's belief
            return float(
                (log_integral(sent).sum() - degrees @ log_integral(beliefs)) / 2 + log_integral(sums).sum()
            )

        prior = self._prior_sums()
        return half * (
            bethe(self._sums, self._sums + self.sites, self._messages)
            - bethe(prior, prior, self._prior_messages)
        )
