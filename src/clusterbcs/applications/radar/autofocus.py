"""A phase error for each pulse: a start by minimum entropy, then an estimate together with the image."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage
from scipy.optimize import minimize

from ...methods.auto import Auto
from ...model.checks import Array
from ...model.krylov import energy
from ...model.problem import prepare
from ...model.structure import Grid
from ...recovery import solve_quietly
from .aperture import Aperture
from .solving import as_problem
from .transforms import to_image, to_profiles

Transform = Callable[[Array], Array]

_QUICK = Auto(priors=["graded", "spike and slab"], white_noise=True)  # phase errors would pass for faults
_MOST_ROUNDS = 6
_SETTLED = 0.02  # radians
_BLUR = 0.5  # pixels; a variance fitted to one pixel alone would hold on to the wrong phases
_AFFORDABLE = 1e9  # multiplications in one round's factorisations


def sharpest_phases(
    samples: Array, to_image: Transform = to_image, to_samples: Transform = to_profiles
) -> Array:
    """The phases whose removal leaves the zero-filled image the least entropy. The transforms are adjoint."""
    samples = samples / abs(samples).max()

    def entropy_and_slope(phases: Array) -> tuple[float, Array]:
        corrected = samples * np.exp(-1j * phases)
        image = to_image(corrected).astype(complex)
        total = energy(image)
        logarithm = np.log(abs(image) ** 2 / total + 1e-30)
        value = -float(np.vdot(abs(image) ** 2, logarithm)) / total
        pull = to_samples((logarithm + value) * image / total)
        return value, -2 * np.sum(pull.conj() * corrected, axis=0).imag

    # Entropy has local minima, so start from none, from pulse to pulse, and from what all pulses share.
    present = np.flatnonzero(samples.any(axis=0))
    products = samples.conj().T @ samples
    tracked = np.zeros(samples.shape[1])
    tracked[present[1:]] = np.cumsum(np.angle(products[present[:-1], present[1:]]))
    principal = -np.angle(np.linalg.eigh(products)[1][:, -1])
    runs = [
        minimize(entropy_and_slope, start, jac=True, method="L-BFGS-B")
        for start in (0 * tracked, tracked, principal)
    ]
    return np.asarray(min(runs, key=lambda run: run.fun).x)


def joint_phases(aperture: Aperture, seed: int) -> tuple[Array, Array]:
    """The phase errors that remain in a nearly focused aperture, and its image.

    Each round recovers the image, and then maximises the phases' likelihood under that image's variances.
    Against the image itself, which already fits the wrong phases, nothing would move.
    """
    shape, present = aperture.profiles.shape, np.flatnonzero(aperture.has_pulse)
    phases = np.zeros(shape[1])
    for _ in range(_MOST_ROUNDS):
        profiles = aperture.profiles * np.exp(-1j * phases)
        operators, measured = as_problem([replace(aperture, profiles=profiles)])
        # The target may lie across the image's edge until it is centred.
        result = solve_quietly(prepare(operators, None, Grid(shape, wrap=True)), measured, _QUICK, seed)
        power = (abs(result.coef) ** 2 + np.asarray(result.std) ** 2).reshape(shape)
        variances = ndimage.gaussian_filter(power, _BLUR, mode="wrap") + np.asarray(result.noise_variance)
        step = _likeliest_phases(profiles[:, present], present, variances)
        phases[present] += step
        if step.std() < _SETTLED:
            break
    return phases, result.image[..., 0]


def _likeliest_phases(echoes: Array, pulses: Array, variances: Array) -> Array:
    """Minimise the sum over range bins of e^H C^-1 e, in which the image is integrated out."""
    n_lines = max(int(_AFFORDABLE / len(pulses) ** 3), 8)
    correlations = fft.ifft(fft.ifftshift(variances, axes=1))
    form = np.zeros((len(pulses), len(pulses)), complex)
    for line in np.argsort(-variances.max(axis=1))[:n_lines]:
        covariance = correlations[line, pulses[:, None] - pulses]
        form += echoes[line, :, None].conj() * np.linalg.inv(covariance) * echoes[line]

    def cost_and_slope(phases: Array) -> tuple[float, Array]:
        turns = np.exp(-1j * phases)
        terms = turns.conj() * (form @ turns)
        return float(terms.sum().real), -2 * terms.imag

    return np.asarray(minimize(cost_and_slope, np.zeros(len(pulses)), jac=True, method="L-BFGS-B").x)
