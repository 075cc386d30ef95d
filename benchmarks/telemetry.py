"""Telemetry on measured ECG: errors, error bands, times, the foetal beats, and the pictures in the docs.

CLUSTERBCS_DATA=folder python benchmarks/telemetry.py
"""

import os
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import find_peaks
from sklearn.decomposition import FastICA

import clusterbcs as cb
from clusterbcs import plots
from clusterbcs.experiments.table import Table

IMAGES = Path(__file__).parents[1] / "docs/images"
FOETAL_RATE, ADULT_RATE = 250, 360  # samples a second


def read_format_212(path, n_samples):
    """Two leads of 12 bits in each three bytes; this record has no negative values."""
    low_first, high, low_second = np.fromfile(path, np.uint8, 3 * n_samples).reshape(-1, 3).T.astype(int)
    return np.c_[low_first + 256 * (high % 16), low_second + 256 * (high // 16)] / 200


def errors_and_times(recordings):
    rows = []
    cb.telemetry(np.random.default_rng(0).standard_normal((256, 2)))  # loads the kernels
    for (name, signal), keep, basis in product(recordings.items(), (0.5, 0.3, 0.2), ("sym4", "dct")):
        start = time.perf_counter()
        received = cb.telemetry(signal, keep, basis=basis)
        seconds = time.perf_counter() - start
        rows.append(
            {
                "recording": name,
                "keep": keep,
                "basis": basis,
                "PRD": f"{received.prd.mean():.1f}%",
                "expected PRD": f"{received.expected_prd.mean():.1f}%",
                "within two std": f"{np.mean(abs(received.signal - signal) < 2 * received.std):.0%}",
                "times real time": round(
                    len(signal) / (FOETAL_RATE if "foetal" in name else ADULT_RATE) / seconds
                ),
            }
        )
    print(Table(rows), end="\n\n")


def foetal_trace(leads):
    """The independent component that repeats best at 110 to 160 beats a minute, with its peaks upwards."""
    sources = FastICA(random_state=0, max_iter=2000).fit_transform(leads).T
    power = sources**2 - 1
    lags = range(60 * FOETAL_RATE // 160, 60 * FOETAL_RATE // 110)
    repeats = np.max([np.sum(power[:, lag:] * power[:, :-lag], axis=1) for lag in lags], axis=0)
    trace = sources[np.argmax(repeats / np.sum(power**2, axis=1))]
    return trace * np.sign(np.mean(trace**3))


def beats(trace):
    return find_peaks(trace, height=2.5, distance=FOETAL_RATE // 4)[0]


def foetal_beats(leads):
    """Find the beats in the original and in each recovery on its own, and match them within 12 ms."""
    original = foetal_trace(leads)
    for keep, seed in [*product([0.5], range(5)), (0.1, 0)]:
        trace = foetal_trace(cb.telemetry(leads, keep, seed=seed).signal)
        matched = (abs(beats(original)[:, None] - beats(trace)) <= 3).any(axis=1).sum()
        print(
            f"keep {keep}, matrix {seed}: {matched} of {len(beats(original))} foetal beats, "
            f"{len(beats(trace)) - matched} false; correlation {np.corrcoef(trace, original)[0, 1]:.2f}"
        )


def pictures(leads, adult):
    received, seconds = cb.telemetry(leads), np.arange(len(leads)) / FOETAL_RATE
    top, bottom = Figure((9, 5), layout="constrained").subplots(2, sharex=True)
    received.plot(top, rate=FOETAL_RATE).set(xlim=(0, 4), xlabel=None, ylabel="first abdominal lead")
    bottom.plot(seconds, foetal_trace(leads), "k", linewidth=0.6)
    bottom.plot(seconds, foetal_trace(received.signal), linewidth=0.9)
    bottom.set(xlabel="seconds", ylabel="foetal component")
    plots.save(top, IMAGES / "telemetry-foetal.png")
    ax = cb.telemetry(adult, 0.3).plot(Figure((9, 3), layout="constrained").subplots(), rate=ADULT_RATE)
    ax.set(xlim=(0, 2.5), ylabel="mV")
    plots.save(ax, IMAGES / "telemetry-adult.png")


if __name__ == "__main__":
    if not (data := os.environ.get("CLUSTERBCS_DATA")):
        print("CLUSTERBCS_DATA is not set; skipping")
        sys.exit()
    foetal = np.loadtxt(Path(data, "physio/FOETAL_ECG.dat"))[:, 1:]
    record = read_format_212(Path(data, "physio/100.dat"), 20 * ADULT_RATE) - 1024 / 200
    errors_and_times({"MIT-BIH 100, 2 leads, 20 s": record, "DaISy foetal, 8 leads, 10 s": foetal})
    foetal_beats(foetal)
    pictures(foetal, record)
