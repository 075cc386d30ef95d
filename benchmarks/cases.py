"""Problems that each need some part of the default method, and how an answer is judged."""

import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import operators
from faults import FAULTS
from scipy import ndimage

import clusterbcs as cb
from clusterbcs.applications.radar import simulate_aircraft
from clusterbcs.experiments.metrics import decibels, nmse
from clusterbcs.experiments.signals import clustered_support, standard_normal

EXACT = -70  # dB; errors below this all count the same


def judged(case, method="auto"):
    """The error and the claim in decibels, and the share of large coefficients in their 90% intervals."""
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        result = cb.recover(case.A, case.y, basis=case.basis, structure=case.structure, method=method)
    seconds = time.perf_counter() - start
    error, claim = np.maximum(decibels([nmse(result.signal, case.truth), result.expected_nmse]), EXACT)
    is_large = abs(case.truth) ** 2 > np.mean(abs(case.truth) ** 2)
    reach = np.sqrt(np.log(10)) if np.iscomplexobj(result.signal) else 1.645
    return {
        "kind": case.kind,
        "problem": case.label,
        "error": float(error),
        "claim": float(claim),
        "gap": float(min(error, 0) - claim),  # no posterior can claim to be worse than answering zero
        "coverage": float(np.mean((abs(result.signal - case.truth) < reach * result.signal_std)[is_large])),
        "seconds": seconds,
    }


VALUES = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "positive": lambda rng, shape: rng.exponential(size=shape),
    "four values": lambda rng, shape: rng.choice([-3.0, -1.0, 1.0, 3.0], shape),
    "repeats": lambda rng, shape: rng.standard_normal((shape[0], 1)) * np.ones(shape),
}


def case(kind, A, truth, rng, snr_db, structure=None):
    clean = A @ truth
    noise = clean.std() * 10 ** (-snr_db / 20) * standard_normal(rng, clean.shape, np.iscomplexobj(clean))
    return operators.Case(kind, A, clean + noise, truth, np.linalg.norm(noise), structure, "")


def few_measurements(values, rows, clusters, columns):
    """Near the fewest that can find 30 such values among 200."""

    def draw(rng):
        truth = VALUES[values](rng, (200, columns)) * clustered_support(rng, 200, 30, clusters)[:, None]
        return case(values, rng.standard_normal((rng.integers(*rows), 200)), truth, rng, 45)

    return draw


def decaying(rng):
    truth = rng.standard_normal(256) * np.exp(-np.arange(256) / rng.uniform(15, 40))
    return case("decaying", rng.standard_normal((90, 256)), truth, rng, 50)


def square(rng):
    return case("square", rng.standard_normal((60, 60)), rng.standard_normal(60), rng, 35)


def noisy_scene(rng):
    truth = operators.sparse_signal(rng, 64, 300, True, True)
    mask, axes = rng.random((64, 64)) < 0.5, rng.choice([1, None])
    return case("noisy scene", cb.PartialFourier(mask, axes), truth, rng, 5, cb.Grid((64, 64)))


def off_grid_tones(rng):
    """Two bunches of tones, from a few samples, in a frame four times finer than the resolution."""
    time, frequencies = np.arange(128), (rng.random((2, 1)) + rng.exponential(0.02, (2, 6))).ravel()
    signal = np.exp(2j * np.pi * np.outer(time, frequencies)) @ standard_normal(rng, (12,), True)
    drawn = case("off-grid tones", np.eye(128)[rng.permutation(128)[:48]], signal, rng, 20)
    drawn.basis = np.exp(2j * np.pi * np.outer(time, np.arange(512)) / 512)
    return drawn


def aircraft(rng):
    """A noisy range-Doppler image, from a third of its pulses."""
    image = np.fft.fft(simulate_aircraft(1, side=96, snr_db=15, seed=int(rng.integers(2**31)))[0], axis=1)
    A = cb.PartialFourier(np.tile(rng.permutation(96) < 32, (96, 1)), axes=1)
    return case("aircraft", A, np.fft.fftshift(image, axes=1).ravel(), rng, 10, cb.Grid(image.shape))


def whole_lines(rng):
    image = np.zeros((96, 96), complex)
    for row, column in rng.integers(0, 88, (10, 2)):
        image[row : row + 8, column : column + 8] = standard_normal(rng, (8, 8), True)
    A = cb.PartialFourier(np.tile(rng.permutation(96) < 34, (96, 1)))
    return case("whole lines", A, image.ravel(), rng, 30, cb.Grid(image.shape))


def short_filter(rng):
    taps = np.pad(rng.standard_normal(48), (0, 976))
    A = np.array([np.roll(taps, shift) for shift in range(0, 1024, 3)])
    return case("short filter", A, rng.standard_normal(1024) * clustered_support(rng, 1024, 90, 90), rng, 30)


def smooth_values(rng):
    values = ndimage.gaussian_filter1d(rng.standard_normal(256), 4, mode="wrap")
    return case(
        "smooth values", rng.standard_normal((50, 256)), values * clustered_support(rng, 256, 45, 3), rng, 30
    )


def fading_bumps(rng):
    """Smooth, and never quite zero."""
    places = np.arange(256)[:, None]
    truth = (1 / (1 + ((places - rng.uniform(0, 256, 4)) / 4) ** 2)) @ rng.standard_normal(4)
    return case("fading bumps", rng.standard_normal((60, 256)), truth, rng, 40)


def own_matrices(rng):
    """One scene up to a gain, through three matrices that each have fewer rows than it has non-zeros."""
    truth = np.outer(
        standard_normal(rng, (200,), True) * clustered_support(rng, 200, 24, 2),
        standard_normal(rng, (3,), True),
    )
    views = [case("own matrices", standard_normal(rng, (22, 200), True), w, rng, 30) for w in truth.T]
    return replace(views[0], A=[view.A for view in views], y=[view.y for view in views], truth=truth)


def decaying_tones(rng):
    """Eight Lorentzian lines, from samples that favour the start of the decay."""
    time = np.arange(512)
    decay = np.exp(np.outer(time, 2j * np.pi * rng.random(8) - rng.uniform(2.5, 4, 8) / 512)) @ rng.uniform(
        0.3, 1, 8
    )
    kept = np.sort(np.argsort(rng.exponential(np.exp(1.5 * time / 512)))[:100])
    A = np.exp(2j * np.pi * np.outer(kept, time) / 512) / 512**0.5
    return case("decaying tones", A, np.fft.fft(decay, norm="ortho"), rng, 30)


def spoilt(fault):
    def draw(rng):
        drawn = few_measurements("gaussian", (80, 90), 3, 1)(rng)
        return replace(drawn, y=FAULTS[fault](rng, drawn.y))

    return draw


PROBLEMS = {
    **{kind.__name__: partial(operators.draw, kind, sides=(16, 32)) for kind in operators.KINDS},
    **{f"{values}, one column": few_measurements(values, (28, 44), 2, 1) for values in list(VALUES)[:-1]},
    **{f"{values}, two columns": few_measurements(values, (26, 36), 2, 2) for values in VALUES},
    "gaussian, just enough": few_measurements("gaussian", (32, 35), 2, 2),
    "isolated signs": few_measurements("signs", (66, 78), 30, 1),
    **{
        make.__name__: make
        for make in (decaying, square, noisy_scene, off_grid_tones, aircraft, whole_lines, short_filter)
    },
    **{make.__name__: make for make in (smooth_values, fading_bumps, own_matrices, decaying_tones)},
    **{fault: spoilt(fault) for fault in ("outliers", "wild_values", "offset", "clipping", "drift")},
}
