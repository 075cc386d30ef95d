"""Direction finding on simulated arrays, and on the measured ones where they are at hand."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import soundfile
from helpers import normal

import clusterbcs as cb
from clusterbcs import plots

LINE = np.arange(16) / 2
DATA = Path(os.environ.get("CLUSTERBCS_DATA", "")) / "array"
measured = pytest.mark.skipif("CLUSTERBCS_DATA" not in os.environ, reason="needs CLUSTERBCS_DATA")


def on_line(degrees, positions=LINE):
    return np.exp(2j * np.pi * np.outer(positions, np.sin(np.radians(degrees))))


def heard(rng, steering, n_snapshots=50, noise=0.1):
    signals = np.exp(2j * np.pi * rng.random((steering.shape[1], n_snapshots)))
    return steering @ signals + noise * normal(rng, (len(steering), n_snapshots), True)


def plane_waves(positions, directions):
    azimuth, elevation = np.radians(directions).T
    units = np.c_[np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    return np.exp(2j * np.pi * positions @ units.T)


@pytest.mark.parametrize("phase", [0, 90, 180])
def test_a_coherent_pair_within_one_beam_is_resolved(phase):
    rng, errors = np.random.default_rng(phase), []
    for _ in range(12):
        truth = np.degrees(np.arcsin(rng.uniform(-0.5, 0.5) + np.array([0, 1 / 16])))
        pair = on_line(truth) @ [[1], [np.exp(1j * np.radians(phase))]]
        found = cb.doa(heard(rng, pair, noise=0.1**0.5), LINE, wavelength=1)
        if len(found) == 2:
            errors.append(abs(np.sort(found.azimuth) - truth))
    assert len(errors) >= 10
    assert np.median(errors) < 0.4


def test_one_source_is_not_split_and_meets_the_cramer_rao_bound():
    rng = np.random.default_rng(0)
    found = [cb.doa(heard(rng, on_line([11.3]), noise=0.3), LINE, wavelength=1) for _ in range(40)]
    errors = [np.radians(each.azimuth[0] - 11.3) for each in found if len(each) == 1]
    bound = 0.3**2 / (2 * 50 * np.sum((2 * np.pi * np.cos(np.radians(11.3)) * (LINE - LINE.mean())) ** 2))
    assert len(errors) >= 38
    assert np.mean(np.square(errors)) / bound == pytest.approx(1, abs=4 * np.sqrt(2 / 40))


@pytest.mark.parametrize("spread", [False, True])
def test_noise_has_no_sources(spread):
    found = cb.doa(normal(np.random.default_rng(0), (16, 50), True), LINE, wavelength=1, spread=spread)
    assert repr(found) == "0 sources"
    assert len(found.plot(plots.panels(1))[0].lines) == 3


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_powers_dynamic_range_and_a_given_count(unit):
    data = unit * heard(np.random.default_rng(0), on_line([-40, 10, 55]) * [2, 3, 0.5])
    found = cb.doa(data, LINE, wavelength=1, dynamic_range=10)
    np.testing.assert_allclose(found.azimuth, [10, -40], atol=0.1)
    np.testing.assert_allclose(found.powers / unit**2, [9, 4], rtol=0.03)
    for options in ({}, {"n_sources": 3}, {"method": "sbl"}):
        np.testing.assert_allclose(
            cb.doa(data, LINE, wavelength=1, **options).azimuth, [10, -40, 55], atol=0.3
        )


def test_one_snapshot():
    found = cb.doa(heard(np.random.default_rng(0), on_line([-20, 31]), 1, 0.03)[:, 0], LINE, wavelength=1)
    np.testing.assert_allclose(np.sort(found.azimuth), [-20, 31], atol=0.3)


@pytest.mark.parametrize(
    ("extent", "directions"),
    [
        ([6, 0, 0], [[60, 0], [135, 0]]),
        ([0, 0, 6], [[0, -30], [0, 45]]),
        ([3, 3, 0], [[200, 50], [359.5, 30]]),
        ([0, 3, 3], [[-50, -20], [20, 40]]),
        ([2, 2, 2], [[100, -60], [300, 10]]),
    ],
    ids=["along x", "upright line", "level plane", "upright plane", "volume"],
)
def test_any_geometry_is_searched_where_it_is_unambiguous(extent, directions):
    rng = np.random.default_rng(1)
    positions = rng.random((20, 3)) * extent + 5
    found = cb.doa(heard(rng, plane_waves(positions, directions)), positions, wavelength=1)
    np.testing.assert_allclose(sorted(found.places.tolist()), directions, atol=0.4)


def test_tasks_with_their_own_wavelengths_remove_grating_lobes():
    rng, sparse_line, wavelengths = np.random.default_rng(0), 4 * LINE[:6], [1.0, 1.3, 1.7]
    data = [
        heard(rng, on_line([35], sparse_line / each), n)
        for each, n in zip(wavelengths, (3, 9, 30), strict=True)
    ]
    np.testing.assert_allclose(cb.doa(data, sparse_line, wavelength=wavelengths).azimuth, [35], atol=0.2)


@pytest.mark.parametrize("depth", [2.0, (1.5, 2.5)])
def test_near_field_places(tmp_path, depth):
    rng, truth = np.random.default_rng(0), np.array([[-0.3, 0.1, 2], [0.25, -0.2, 2]])
    positions = rng.uniform(-1, 1, (30, 2))
    distance = np.linalg.norm(np.c_[positions, np.zeros(30)][:, None] - truth, axis=2)
    data = heard(rng, np.exp(-2j * np.pi * distance / 0.2) / distance, noise=0.03)
    found = cb.doa(data, positions, wavelength=0.2, region=((-0.5, 0.5), (-0.4, 0.4), depth))
    np.testing.assert_allclose(sorted(found.places.tolist()), truth, atol=0.01)
    axes = found.plot(plots.panels(2))
    np.testing.assert_allclose(axes[1].images[0].get_extent(), [-0.5, 0.5, -0.4, 0.4])
    found.save(tmp_path / "found.mat")
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "found.mat")["places"], found.places)


def test_a_spread_source_across_north_has_a_centre_and_a_width():
    turn = 2 * np.pi * np.arange(32) / 32
    ring = 2.4 * np.c_[np.cos(turn), np.sin(turn), 0 * turn]
    steering = plane_waves(ring, np.c_[np.linspace(-15, 25, 60), np.zeros(60)]) / np.sqrt(60)
    found = cb.doa(
        heard(np.random.default_rng(0), steering, 200), ring, wavelength=1, elevation=0, spread=True
    )
    np.testing.assert_allclose(found.azimuth, [5], atol=2)
    np.testing.assert_allclose(found.widths[:, 0], [40 / np.sqrt(12)], rtol=0.2)
    np.testing.assert_allclose(found.powers, [1], rtol=0.2)


def test_a_band_picks_out_a_tone_and_its_power():
    time, positions = np.arange(8000) / 16000, 0.05 * np.arange(8)[:, None]
    recording = 0.01 * np.random.default_rng(0).standard_normal((8, 8000))
    for hertz, degrees in ((1000, -30), (3000, 15)):
        recording += np.cos(2 * np.pi * hertz * (time + positions * np.sin(np.radians(degrees)) / 343))
    for band, degrees in (((700, 1400), -30), ((2500, 3400), 15)):
        found = cb.doa(recording, positions, sample_rate=16000, band=band)
        np.testing.assert_allclose(found.azimuth, [degrees], atol=1)
        np.testing.assert_allclose(found.powers, [0.5], rtol=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": np.ones((5, 16), complex)}, "transpose data"),
        ({"data": np.ones((16, 5))}, "data is real"),
        ({"data": np.zeros(16, complex)}, "all zero"),
        ({"wavelength": None}, "give wavelength"),
        ({"wavelength": [1, 2]}, "wavelength must be"),
        ({"positions": np.zeros(16)}, "all the same"),
        ({"positions": np.ones((3, 16))}, "positions must be"),
        ({"positions": 1e6 * LINE}, "in metres"),
        ({"n_sources": 16}, "below the 16 sensors"),
        ({"channels": [0, 16]}, "channels must be"),
        ({"channels": [0, 1, 1]}, "channels must be"),
        ({"block": 5}, "block needs snapshots"),
        ({"azimuth": (30, -30)}, "azimuth must be"),
        ({"azimuth": 3}, "every coordinate is fixed"),
        ({"region": (0, 1)}, "region must be"),
        ({"data": np.ones((16, 9)), "wavelength": None, "sample_rate": 8000}, "9 samples"),
        ({"data": np.ones((16, 9)), "wavelength": None, "sample_rate": 8000, "band": (1, 5000)}, "band must"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        cb.doa(**{"data": on_line([0]), "positions": LINE, "wavelength": 1} | changes)


@measured
def test_four_loudspeakers_from_128_microphones():
    given, truth = scipy.io.loadmat(DATA / "data_sfw.mat"), scipy.io.loadmat(DATA / "Xgt.mat")["Xgt"]
    found = cb.doa(
        given["data"], given["Pmic"], wavelength=2 * np.pi / given["k"], region=((-2, 1), (-1, 0), 4.6)
    )
    assert len(found) == 4
    assert np.linalg.norm(found.places[:, None, :2] - truth[:, :2], axis=2).min(axis=0).max() < 0.03


@measured
@pytest.mark.parametrize(("name", "truth"), [("3_1b845200", [180]), ("a224e34_3_1c866c00", [180, 225])])
def test_talkers_in_a_room(name, truth):
    samples, rate = soundfile.read(DATA / f"a180e19_{name}.wav")
    found = cb.doa(samples.T, 0.02285 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]), sample_rate=rate)
    assert len(found) == len(truth)
    np.testing.assert_allclose(np.sort(found.azimuth), truth, atol=8)


@pytest.mark.parametrize("truth", [[-60, -35, -10, 10, 35, 60], [-60, -38, -18, 0, 18, 38, 60]])
def test_more_sources_than_half_the_sensors(truth):
    found = cb.doa(heard(np.random.default_rng(0), on_line(truth, LINE[:8]), 200), LINE[:8], wavelength=1)
    np.testing.assert_allclose(np.sort(found.azimuth), truth, atol=1)


def test_a_grating_lobe_is_warned_of():
    data = heard(np.random.default_rng(0), on_line([10], 2 * LINE))
    with pytest.warns(UserWarning, match="2 places that look alike"):
        cb.doa(data, 2 * LINE, wavelength=1)
    assert cb.doa(data, 2 * LINE, wavelength=1, azimuth=(-30, 30)).notes == ()


@pytest.mark.parametrize(("gain", "noise"), [(1, 3), (0, 0)])
def test_a_broken_sensor_is_left_out(gain, noise):
    rng = np.random.default_rng(0)
    data = heard(rng, on_line([-30, 20], LINE[:8]))
    data[3] = gain * data[3] + noise * normal(rng, 50, True)
    with pytest.warns(UserWarning, match=r"sensors \[3\]"):
        found = cb.doa(data, LINE[:8], wavelength=1)
    np.testing.assert_allclose(np.sort(found.azimuth), [-30, 20], atol=0.5)


def test_a_low_tone_is_heard():
    positions, seconds = 0.04 * np.arange(6), np.arange(16000) / 16000
    sound = np.sin(2 * np.pi * 440 * (seconds + positions[:, None] * np.sin(np.radians(25)) / 343))
    found = cb.doa(sound + 0.01 * normal(np.random.default_rng(0), sound.shape), positions, sample_rate=16000)
    np.testing.assert_allclose(found.azimuth, [25], atol=2)
    assert found.fit > 0.95
    assert "band: 0 to 8000 Hz" in repr(found)
