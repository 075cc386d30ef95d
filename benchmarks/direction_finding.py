"""Direction finding beside its peers and the Cramer-Rao bound, in simulation and on measured arrays.

[CLUSTERBCS_DATA=folder] python benchmarks/direction_finding.py [--draws 200] [--pictures docs/images]
"""

import argparse
import os
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pyroomacoustics
import rooms
import soundfile
from scipy.signal import find_peaks

import clusterbcs as cb
from clusterbcs import files, plots
from clusterbcs.experiments.signals import standard_normal

LINE, N_SNAPSHOTS, NOISE = np.arange(16) / 2, 50, 0.1  # each source is 10 dB above a sensor's noise
SINES = np.linspace(-1, 1, 20_001)
CASES = {  # each source's gain on one signal, or on two
    "one source": [[1]],
    "uncorrelated pair": np.eye(2),
    **{f"coherent, {phase} degrees": [[1], [np.exp(1j * np.radians(phase))]] for phase in (0, 90, 180)},
}


def steering(sines, n_sensors=16):
    return np.exp(2j * np.pi * np.outer(LINE[:n_sensors], sines))


SCANS = {size: steering(SINES, size) for size in (12, 16)}


def music(data, n_sources, size):
    """Told the count. With `size` below 16, forward-backward smoothing over subarrays of that size."""
    covariance = sum(data[s : s + size] @ data[s : s + size].conj().T for s in range(17 - size))
    if size < 16:
        covariance = covariance + covariance[::-1, ::-1].conj()
    spectrum = np.sum(abs(np.linalg.eigh(covariance)[1][:, -n_sources:].conj().T @ SCANS[size]) ** 2, axis=0)
    tops = find_peaks(spectrum)[0]
    return np.degrees(np.arcsin(SINES[tops[np.argsort(-spectrum[tops])[:n_sources]]]))


def root_music(data, n_sources, spacing=0.5):
    """Told the count. It needs a uniform line."""
    rest = np.linalg.eigh(data @ data.conj().T)[1][:, :-n_sources]
    roots = np.roots([np.trace(rest @ rest.conj().T, lag) for lag in range(len(data) - 1, -len(data), -1)])
    inside = roots[abs(roots) < 1]
    sines = np.angle(inside[np.argsort(-abs(inside))[:n_sources]]) / (2 * np.pi * spacing)
    return np.degrees(np.arcsin(sines.clip(-1, 1)))


def bound(sines, signals):
    """The deterministic Cramer-Rao bound on each angle's variance, in square degrees."""
    a = steering(sines)
    slopes = 2j * np.pi * np.outer(LINE, np.sqrt(1 - sines**2)) * a
    outside = slopes - a @ np.linalg.lstsq(a, slopes)[0]
    information = 2 / NOISE * ((slopes.conj().T @ outside) * (signals.conj() @ signals.T)).real
    return np.diag(np.linalg.inv(information)) * np.degrees(1) ** 2


def simulated(n_draws):
    finders = {
        "doa": lambda data, count: cb.doa(data, LINE, wavelength=1).azimuth,
        "MUSIC": lambda data, count: music(data, count, 16),
        "root-MUSIC": root_music,
        "smoothed MUSIC": lambda data, count: music(data, count, 12),
    }
    print("Resolved: the right count, each within half the separation. Errors are of those, in degrees.")
    for case, (title, gains) in enumerate(CASES.items()):
        errors, bounds, seconds = {name: [] for name in finders}, [], dict.fromkeys(finders, 0.0)
        for draw in range(n_draws):
            rng = np.random.default_rng([case, draw])
            sines = rng.uniform(-0.5, 0.5) + np.arange(len(gains)) / 16
            signals = gains @ standard_normal(rng, (len(gains[0]), N_SNAPSHOTS), True)
            data = steering(sines) @ signals + np.sqrt(NOISE) * standard_normal(rng, (16, N_SNAPSHOTS), True)
            bounds.append(bound(sines, signals))
            for name, finder in finders.items():
                start = time.perf_counter()
                found = np.sort(finder(data, len(sines)))
                seconds[name] += (time.perf_counter() - start) / n_draws
                if len(found) == len(sines) and np.all(abs(np.sin(np.radians(found)) - sines) < 1 / 32):
                    errors[name].append(abs(found - np.degrees(np.arcsin(sines))))
        print(f"{title}: Cramer-Rao bound {np.sqrt(np.mean(bounds)):.3f}")
        for name, found in errors.items():
            sizes = (
                f"median {np.median(found):.3f}  RMS {np.mean(np.square(found)) ** 0.5:.3f}" if found else ""
            )
            print(f"  {name:16}resolved {len(found) / n_draws:6.1%}  {sizes:25}{1e3 * seconds[name]:6.1f} ms")


IMPERFECT = {  # decibels above the noise, spacing, snapshots, what is wrong
    "white noise alone, 1 snapshot": ([], 0.5, 1, ""),
    "white noise alone": ([], 0.5, 200, ""),
    "ambient noise alone": ([], 0.25, 200, "ambient"),
    "unequal noise alone": ([], 0.5, 200, "unequal"),
    "two sources in ambient noise": ([5, 0], 0.25, 200, "ambient"),
    "two faint ones in unequal noise": ([-5, -8], 0.5, 200, "unequal"),
    "30 dB apart, with gain errors": ([35, 5], 0.5, 200, "gains"),
    "two sources, one sensor reversed": ([20, 10], 0.5, 200, "reversed"),
    "two sources, a third of the sensors dead": ([20, 10], 0.5, 200, "dead"),
}


def imperfect_scene(rng, levels, spacing, count, fault):
    line, truth = (
        spacing * np.arange(12),
        np.array([-25, 20])[: len(levels)] + rng.uniform(-10, 10, len(levels)),
    )
    waves = np.exp(2j * np.pi * np.outer(line, np.sin(np.radians(truth)))) * 10 ** (np.array(levels) / 20)
    clean, noise = (
        waves @ standard_normal(rng, (len(truth), count), True),
        standard_normal(rng, (12, count), True),
    )
    if fault == "ambient":
        noise = np.linalg.cholesky(np.sinc(2 * np.subtract.outer(line, line)) + 0.02 * np.eye(12)) @ noise
    noise *= 10 ** (rng.uniform(-5, 5, (12, 1)) / 20) if fault == "unequal" else 1
    clean *= np.exp(0.1 * standard_normal(rng, (12, 1), True)) if fault == "gains" else 1
    clean[rng.permutation(12)[: {"reversed": 1, "dead": 4}.get(fault, 0)]] *= -1 if fault == "reversed" else 0
    return clean + noise, line, truth


def judged(found, truth, tolerance):
    """Whether the count and the azimuths are right, and whether each interval holds its source."""
    missed, nearest = rooms.errors(found.azimuth, truth)
    if len(found) != len(truth) or not len(truth):
        return len(found) == len(truth), []
    return missed.max() < tolerance, list(missed < np.ptp(found.intervals[nearest, 0], axis=1) / 2)


def imperfect(n_draws):
    print("\n12 sensors. Right: the count, and each azimuth within 2 degrees. Root-MUSIC is told the count.")
    for case, (title, settings) in enumerate(IMPERFECT.items()):
        right, peer, covered = [], [], []
        for draw in range(n_draws * (1 if settings[0] else 5)):
            data, line, truth = imperfect_scene(np.random.default_rng([case, draw]), *settings)
            is_right, inside = judged(cb.doa(data, line, wavelength=1), truth, 2)
            right.append(is_right)
            covered += inside
            if len(truth):
                peer.append(rooms.errors(root_music(data, len(truth), settings[1]), truth)[0].max() < 2)
        rest = f"covered {np.mean(covered):4.0%}  root-MUSIC {np.mean(peer):4.0%}" if peer else ""
        print(f"  {title:42}right {np.mean(right):6.1%}  {rest}")


def peer_azimuths(name, recording, positions, count, axes):
    """Told the count, on our grid. The time is from the samples to the answer, as ours is."""
    start = time.perf_counter()
    spectra = pyroomacoustics.transform.stft.analysis(recording.T, 512, 256, np.hanning(512)).transpose(
        2, 1, 0
    )
    azimuth, colatitude = np.radians(axes["azimuth"]), np.radians(90 - axes["elevation"])
    array = np.pad(positions, [(0, 0), (0, 1)]).T
    finder = pyroomacoustics.doa.algorithms[name](
        array, rooms.RATE, 512, num_src=count, dim=3, azimuth=azimuth, colatitude=colatitude
    )
    finder.locate_sources(spectra, freq_range=[300, 7500])
    return np.degrees(finder.azimuth_recon), time.perf_counter() - start


def in_rooms(n_draws):
    print("\nOne to three talkers. Right: the count, and each azimuth within 7.5 degrees.")
    for title, positions in rooms.ARRAYS.items():
        for reverberation in (0.3, 0.6):
            right, seconds, covered = {}, {}, []
            for draw in range(n_draws):
                rng = np.random.default_rng([len(positions), draw])
                recording, truth = rooms.talkers(rng, positions, reverberation, 1 + draw % 3)
                start = time.perf_counter()
                found = cb.doa(recording, positions, sample_rate=rooms.RATE)
                seconds.setdefault("doa", []).append(time.perf_counter() - start)
                is_right, inside = judged(found, truth, 7.5)
                right.setdefault("doa", []).append(is_right)
                covered += inside
                for name in ("NormMUSIC", "SRP"):
                    azimuths, taken = peer_azimuths(name, recording, positions, len(truth), found.axes)
                    right.setdefault(name, []).append(rooms.errors(azimuths, truth)[0].max() < 7.5)
                    seconds.setdefault(name, []).append(taken)
            cells = (
                f"{name} {np.mean(right[name]):4.0%} {1e3 * np.median(seconds[name]):4.0f} ms"
                for name in right
            )
            print(f"  {title}, {reverberation} s: covered {np.mean(covered):4.0%}  " + "  ".join(cells))


def large(pictures):
    rng, plane = np.random.default_rng(0), np.indices((16, 16)).reshape(2, -1).T / 2
    waves = np.exp(2j * np.pi * plane @ [[0.3, -0.5, 0.1], [0.2, 0.1, -0.7]])
    data = waves @ standard_normal(rng, (3, 100), True) + standard_normal(rng, (256, 100), True)
    start = time.perf_counter()
    print(
        f"\n16 x 16: {len(cb.doa(data, plane, wavelength=1))} sources in {time.perf_counter() - start:.2f} s"
    )

    ring = rooms.ARRAYS["8 microphones"]
    minute = rooms.talkers(rng, ring, 0.4, 2, seconds=60)[0].T
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(
            path := Path(folder) / "long.wav", np.tile(minute / abs(minute).max(), (10, 1)), rooms.RATE
        )
        start = time.perf_counter()
        tracemalloc.start()
        found = cb.doa(path, ring)
        peak, taken = tracemalloc.get_traced_memory()[1], time.perf_counter() - start
        tracemalloc.stop()
    print(f"ten minutes of 8 channels: {len(found)} sources in {taken:.1f} s, {peak / 1e6:.0f} MB of arrays")

    paths = [np.linspace(40, 200, 12 * rooms.RATE), 290]
    recording = rooms.in_the_open([rooms.speech(rng, 12 * rooms.RATE) for _ in paths], ring, paths)
    found = cb.doa(recording + 0.1 * rooms.ambient(rng, ring, 12 * rooms.RATE), ring, sample_rate=rooms.RATE)
    print(f"one talker walks and one sits: {found}")
    if pictures:
        plots.save(found.plot(plots.panels(1))[0], pictures / "tracks.png")


def measured(folder, pictures):
    given, truth = (files.read(folder / name).variables for name in ("data_sfw.mat", "Xgt.mat"))
    start, wavelength = time.perf_counter(), 2 * np.pi / given["k"]
    found = cb.doa(given["data"], given["Pmic"], wavelength=wavelength, region=((-2, 1), (-1.5, 0.5), 4.6))
    misses = np.linalg.norm(found.places[:, None, :2] - truth["Xgt"][:, :2], axis=2).min(axis=0)
    print(f"\n128 microphones, {time.perf_counter() - start:.2f} s: {found}")
    print("misses, cm:", (100 * misses).round(1))
    if pictures:
        plots.save(found.plot(plots.panels(2))[0], pictures / "microphones.png")
    square = 0.02285 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    for path in sorted(folder.glob("*.wav")):
        samples, rate = files.read_recording(path)
        print(f"\n{path.name}: azimuth and elevation")
        for band in (None, (2000, 8000), (500, 5000), (1000, 4000), (300, 3000)):
            places = cb.doa(samples, square, sample_rate=rate, band=band).places
            print(f"  band {band or 'default'!s:14}{places.round(1).tolist()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--pictures", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    simulated(arguments.draws)
    imperfect(arguments.draws)
    in_rooms(arguments.draws // 10)
    large(arguments.pictures)
    if "CLUSTERBCS_DATA" in os.environ:
        measured(Path(os.environ["CLUSTERBCS_DATA"]) / "array", arguments.pictures)
