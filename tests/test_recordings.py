"""Direction finding in recordings: rooms, steady sources, faulty wiring, movement and long files."""

import tracemalloc

import numpy as np
import pytest
import soundfile
from rooms import ARRAYS, RATE, ambient, errors, in_the_open, speech, talkers
from scipy.signal import firwin, resample_poly

import clusterbcs as cb
from clusterbcs import plots
from clusterbcs.applications.directions.spectra import Spectra

RING = ARRAYS["6 microphones"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def listen(recording, positions=RING, **options):
    return cb.doa(recording, positions, sample_rate=RATE, **options)


def noisy(rng, recording, deviation=0.03):
    return recording + deviation * rng.standard_normal(recording.shape)


@pytest.fixture(scope="module")
def room():
    return talkers(np.random.default_rng(0), RING, 0.4, 2)


@pytest.mark.parametrize(
    ("array", "count"), [(a, n) for a in ARRAYS for n in (1, 2, 3) if 2 * n <= len(ARRAYS[a])]
)
def test_talkers_are_counted_and_their_echoes_are_not(array, count):
    recording, truth = talkers(np.random.default_rng(count), ARRAYS[array], 0.5, count)
    found = listen(recording, ARRAYS[array])
    assert len(found) == count
    assert errors(found.azimuth, truth)[0].max() < 5


@pytest.mark.parametrize("array", ARRAYS)
def test_ambient_noise_has_no_sources(array):
    assert len(listen(ambient(np.random.default_rng(0), ARRAYS[array], 2 * RATE), ARRAYS[array])) == 0


@pytest.mark.parametrize(("levels", "noise"), [([1, 1], 0.1), ([1, 1, 1], 0.1), ([1, 0.1], 0.03), ([1], 4)])
def test_steady_broadband_sources_and_their_powers(levels, noise):
    rng, truth = np.random.default_rng(0), [30, 100, 250][: len(levels)]
    sounds = np.c_[levels] * rng.standard_normal((len(levels), 2 * RATE))
    found = listen(noisy(rng, in_the_open(sounds, RING, truth), noise), elevation=0)
    missed, nearest = errors(found.azimuth, truth)
    assert len(found) == len(truth)
    assert missed.max() < 0.5 + noise
    np.testing.assert_allclose(found.powers[nearest], np.square(levels), rtol=0.25)


def test_tones_do_not_hide_a_broadband_source_and_are_not_overstated():
    rng, seconds = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    tones = sum(np.cos(2 * np.pi * hertz * seconds) for hertz in (1210, 2890, 4555)) / 3**0.5
    found = listen(
        noisy(rng, in_the_open([rng.standard_normal(2 * RATE), tones], RING, [70, 200])), elevation=0
    )
    np.testing.assert_allclose(found.azimuth, [70, 200], atol=0.5)
    np.testing.assert_allclose(found.powers, [1, 0.5], rtol=0.1)


def test_the_spectra_hold_a_tones_power_and_frequency():
    tone = np.cos(2 * np.pi * 1010 * np.arange(8000) / RATE)
    spectra = Spectra.of(3 * tone[None], RATE, 512, (0, RATE / 2))
    assert spectra.matrices.sum().real * spectra.scale**2 == pytest.approx(4.5, rel=1e-3)
    assert spectra.centroids[np.argsort(spectra.power.sum(axis=1))[-4:]] == pytest.approx(1010, abs=0.5)


@pytest.mark.parametrize(("gain", "hiss", "field"), [(-1, 0, "reversed"), (0, 0, "dead"), (0, 1, "dead")])
def test_a_faulty_channel_is_named_and_allowed_for(room, gain, hiss, field):
    recording, truth = room[0].copy(), room[1]
    recording[4] = noisy(np.random.default_rng(0), gain * recording[4], hiss * recording.std())
    with pytest.warns(UserWarning, match=r"sensors \[4\]"):
        found = listen(recording)
    assert getattr(found, f"{field}_sensors").tolist() == [4]
    assert len(found) == 2
    assert errors(found.azimuth, truth)[0].max() < 4


def test_loud_noise_on_half_the_channels_does_not_silence_the_rest(room):
    recording = room[0].copy()
    recording[::2] = 100 * recording.std() * np.random.default_rng(0).standard_normal(recording[::2].shape)
    with pytest.warns(UserWarning, match="sensors"):
        assert listen(recording).dead_sensors.tolist() == [0, 2, 4]


@pytest.mark.parametrize("azimuth", [60, 190, 203, 320])
def test_a_talker_between_cells_is_placed_off_the_grid(azimuth):
    rng = np.random.default_rng(0)
    found = listen(noisy(rng, in_the_open([speech(rng, 2 * RATE) for _ in "ab"], RING, [azimuth, 130])))
    assert errors(found.azimuth, [azimuth, 130])[0].max() < 0.5


def test_swapped_channels_fit_poorly(room):
    assert listen(room[0]).fit > 0.9
    with pytest.warns(UserWarning, match="poor fit.*swapped"):
        listen(room[0][[3, 1, 2, 0, 4, 5]])


def test_the_images_that_resampling_leaves_do_not_vote(room):
    found = cb.doa(
        resample_poly(room[0], 3, 1, axis=1, window=firwin(1201, 0.33, window=("kaiser", 4))),
        RING,
        sample_rate=3 * RATE,
    )
    assert len(found) == 2
    assert errors(found.azimuth, room[1])[0].max() < 3


def test_channels_are_chosen(room):
    padded = np.vstack([np.ones_like(room[0][:1]), room[0]])
    np.testing.assert_allclose(listen(padded, channels=range(1, 7)).places, listen(room[0]).places)
    with pytest.raises(ValueError, match="give channels"):
        listen(padded)


def test_a_talker_who_walks_is_one_track():
    rng, path = np.random.default_rng(0), np.linspace(300, 420, 6 * RATE)
    found = listen(noisy(rng, in_the_open([speech(rng, 6 * RATE)], RING, [path])))
    track, truth = found.tracks[0, :, 0], np.interp(found.times * RATE, range(len(path)), path)
    assert len(found) == 1
    assert np.nanmax(abs((track - truth + 180) % 360 - 180)) < 5
    assert np.isnan(track).mean() < 0.3
    assert found.plot(plots.panels(1))[0].get_xlabel() == "time (s)"


def test_a_long_file_is_read_in_blocks(tmp_path):
    rng, peaks = np.random.default_rng(0), []
    turns = [0.1 * noisy(rng, in_the_open([speech(rng, 8 * RATE)], RING, [angle])).T for angle in (40, 170)]
    for repeats in (1, 4):
        soundfile.write(tmp_path / "talk.wav", np.tile(np.vstack(turns), (repeats, 1)), RATE, "FLOAT")
        tracemalloc.start()
        found = cb.doa(tmp_path / "talk.wav", RING)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    np.testing.assert_allclose(np.sort(found.azimuth), [40, 170], atol=1)
    assert np.isnan(found.tracks[np.argsort(found.azimuth), :2, 0]).tolist() == [[False, True], [True, False]]


def test_positions_in_millimetres_are_refused(room):
    with pytest.raises(ValueError, match="in metres"):
        listen(room[0], 1000 * RING)


def test_a_spread_source_in_a_recording():
    rng, angles = np.random.default_rng(0), np.linspace(70, 110, 15)
    recording = in_the_open(rng.standard_normal((15, RATE)), RING, angles) / 15**0.5
    found = listen(noisy(rng, recording), elevation=0, spread=True)
    np.testing.assert_allclose(found.azimuth, [90], atol=3)
    np.testing.assert_allclose(found.widths[:, 0], [angles.std()], rtol=0.3)
