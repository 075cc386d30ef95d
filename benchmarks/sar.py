"""Imaging from real geometry, beside back-projection and a tuned lasso; its scaling; and the pictures.

CLUSTERBCS_DATA=folder python benchmarks/sar.py [uses] [peaks] [scale]

Half the samples are withheld. An error is that of their estimates, relative to their own energy.
"""

import os
import runpy
import sys
import time
import tracemalloc
import warnings
from contextlib import chdir
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.constants import speed_of_light

import clusterbcs as cb
from clusterbcs import files, plots
from clusterbcs.applications.radar import filling
from clusterbcs.applications.radar.near_field import NearField
from clusterbcs.applications.radar.stations import stations_of
from clusterbcs.experiments.metrics import decibels
from clusterbcs.experiments.signals import standard_normal
from clusterbcs.experiments.table import Table
from clusterbcs.model.operators import Product

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CLUSTERBCS_DATA", "")).resolve() / "radar"
CAR_PARK = ((-73, 73), (-73, 73), 0)


def gotcha():
    return files.read_phase_history([DATA / f"data_3dsar_pass1_az00{look}_HH.mat" for look in (1, 2)])


def spotlight(given, history, region=CAR_PARK):
    return cb.sar(given, history.frequencies, history.track, region=region, reference=history.reference)


def half(rng, shape):
    return (rng.permutation(np.prod(shape)) < np.prod(shape) // 2).reshape(shape)


def uses(rng):
    """Each one's picture, its stations' samples, what is withheld, and the call."""
    history = gotcha()
    yield "gotcha", [history.samples], half(rng, (1, 234)), lambda given: spotlight(given[0], history)

    jet = files.read(DATA / "mig25.mat").variables["X"].astype(complex)
    yield "mig25", [jet], half(rng, (1, 512)), lambda given: cb.isar(given[0], carrier=9e9, bandwidth=512e6)

    scan = files.read(DATA / "gpr_data.mat").variables
    scan["F"], scan["f"] = scan["F"][1:], scan["f"][0, 1:]  # the first frequency is 22 dB too strong
    line, ground = np.outer(scan["da"], [1, 0, 0]), cb.Wall(0, np.inf, 6)
    options = {"region": ((-0.1, 4.3), (0, 0.4), 0), "wall": ground}
    yield (
        "ground",
        [scan["F"]],
        half(rng, (127, 1)),
        lambda given: cb.sar(given[0], scan["f"], line, **options),
    )

    with chdir(ROOT / "docs/images"):
        room = runpy.run_path(str(ROOT / "examples/through_the_wall.py"))
    geometry = room["hertz"], room["antennas"]
    inside = {"region": ((-1.2, 1.2), (1, 3), 0), "wall": room["wall"]}
    yield None, [room["samples"]], half(rng, (20, 21)), lambda given: cb.sar(given[0], *geometry, **inside)

    hertz, track = np.linspace(1e9, 2e9, 20), np.c_[np.linspace(-1.5, 1.5, 20), np.zeros(20), np.ones(20)]
    receivers, points = (
        [[-2, 0.5, 0.5], [0, -0.5, 0.5], [2, 1, 0.5]],
        np.c_[room["x"], room["y"], np.zeros(60)],
    )
    stations = []
    for receiver in receivers:
        paths = np.linalg.norm(track[:, None] - points, axis=2) + np.linalg.norm(points - receiver, axis=1)
        clean = np.exp(-2j * np.pi * hertz[:, None, None] * paths / speed_of_light) @ standard_normal(
            rng, (60,), True
        )
        stations.append(clean + 0.05 * clean.std() * standard_normal(rng, clean.shape, True))
    apart = {"region": inside["region"], "receivers": receivers}
    yield "multistatic", stations, half(rng, (20, 20)), lambda given: cb.sar(given, hertz, track, **apart)


def lasso_path(view, n_steps=100):
    """FISTA, from heavy weights to light ones."""
    A = Product(view.rows, view.operator)
    y, probe = view.rows @ view.samples.ravel(), np.random.default_rng(0).standard_normal(A.shape[1])
    for _ in range(15):
        probe = A.rmatvec(A @ (probe / np.linalg.norm(probe)))
    step, image = 1 / (1.05 * np.linalg.norm(probe)), 0 * probe
    for weight in abs(A.rmatvec(y)).max() * np.geomspace(0.1, 3e-4, 6):
        ahead = image
        for count in range(n_steps):
            moved, last = ahead + step * A.rmatvec(y - A @ ahead), image
            image = np.sign(moved) * np.maximum(abs(moved) - step * weight, 0)
            ahead = image + count / (count + 3) * (image - last)
        yield image


def compared(name, stations, is_lost, call):
    """The peers share the operator, and each is told the truth to choose its weight or its gain."""
    is_lost, start = np.broadcast_to(is_lost, stations[0].shape), time.perf_counter()
    with mock.patch.object(
        filling.View, "back_projection", autospec=True, side_effect=filling.View.back_projection
    ) as spy:
        found = call([np.where(is_lost, np.nan, each) for each in stations])
    seconds, views = time.perf_counter() - start, [each.args[0] for each in spy.call_args_list]
    if name:
        plots.save(found.compare(plots.panels(2), zoom=name == "mig25")[0], ROOT / f"docs/images/{name}.png")

    def miss(filled, truth):
        return np.sum(abs(filled - truth) ** 2)

    pairs = list(zip(views, stations, strict=True))
    errors = {
        "ours": sum(map(miss, found.filled if isinstance(found.filled, list) else [found.filled], stations)),
        "claimed": found.expected_nmse * sum(miss(0, each) for each in stations),
        "back-projection": sum(
            min(miss(view.filled(gain * view.back_projection()), truth) for gain in np.geomspace(1e-3, 1, 13))
            for view, truth in pairs
        ),
        "lasso": sum(
            min(miss(view.filled(image), truth) for image in lasso_path(view)) for view, truth in pairs
        ),
    }
    withheld = sum(miss(view.filled(np.zeros(view.operator.shape[1])), truth) for view, truth in pairs)
    figures = {key: round(float(decibels(error / withheld)), 1) for key, error in errors.items()}
    return {"use": name or "through a wall", **figures, "seconds": round(seconds, 1)}


def peaks():
    """The brightest points from half the pulses, and those of exact back-projection from all."""
    history = gotcha()
    found = spotlight(np.where(half(np.random.default_rng(0), (1, 234)), np.nan, history.samples), history)
    ((_, _, geometry),) = stations_of(*history[:3], None, history.reference, None, speed_of_light)
    pixels = np.stack(np.meshgrid(*found.axes, 0, indexing="ij"), axis=-1).reshape(-1, 3)
    exact = NearField(
        geometry.wavenumbers, lambda part: geometry.pulses(part).paths(pixels), 234, len(pixels)
    )
    plain = type(found)(**vars(found) | {"coef": exact.rmatvec(history.samples.ravel())})
    for own, other in zip(found.peaks(3), plain.peaks(3), strict=True):
        yield {"ours": str(own.round(2)), "exact back-projection": str(other.round(2))}


def scale():
    """Scattered points in the far field, from half the pulses."""
    for side in (340, 1075):
        rng, hertz = np.random.default_rng(0), 9.6e9 + 6e8 * np.linspace(-0.5, 0.5, side)
        angles = 0.0625 * np.linspace(-0.5, 0.5, side)
        track, reach = 6e5 * np.c_[np.cos(angles), np.sin(angles), np.zeros(side)], 0.11 * side
        history = files.phase_history.PhaseHistory(
            np.ones((side, side), complex), hertz, track, np.full(side, 1.2e6)
        )
        ((_, _, geometry),) = stations_of(*history[:3], None, history.reference, None, speed_of_light)
        points = rng.uniform(-reach, reach, (side**2 // 20, 3)) * [1, 1, 0]
        samples = (geometry.operator(points) @ standard_normal(rng, (len(points),), True)).reshape(side, side)
        samples += 0.3 * samples.std() * standard_normal(rng, samples.shape, True)
        tracemalloc.start()
        start = time.perf_counter()
        found = spotlight(
            np.where(half(rng, (1, side)), np.nan, samples), history, (*2 * [(-reach, reach)], 0)
        )
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "pixels": found.coef.size,
            "iterations": found.n_iter,
            "seconds": round(seconds, 1),
            "MB": peak // 10**6,
        }


SECTIONS = {
    "uses": lambda: (compared(*use) for use in uses(np.random.default_rng(2027))),
    "peaks": peaks,
    "scale": scale,
}

if __name__ == "__main__":
    if "CLUSTERBCS_DATA" not in os.environ or not set(sys.argv[1:]) <= set(SECTIONS):
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or SECTIONS:
        print(Table(list(SECTIONS[section]())), end="\n\n", flush=True)
