"""Radar imaging against the plain transform of the full aperture."""

import numpy as np
import pytest
from helpers import nmse, normal
from scipy import ndimage

import clusterbcs as cb
from clusterbcs import plots
from clusterbcs.applications.radar import simulate_aircraft

STATIONS = simulate_aircraft(side=48, snr_db=30)
ECHOES = STATIONS[0]
LOST = np.random.default_rng(0).permutation(48) < 16


def full_image(profiles, length=None):
    return np.fft.fftshift(np.fft.fft(profiles, length, axis=1, norm="ortho"), axes=1)


def samples_of(profiles):
    return np.fft.fft(np.fft.ifftshift(profiles, axes=0), axis=0, norm="ortho")


@pytest.fixture(scope="module")
def result():
    return cb.isar(ECHOES, missing_pulses=LOST)


def test_missing_pulses_are_filled_in(result):
    assert nmse(result.image, full_image(ECHOES)) < 0.03
    np.testing.assert_allclose(result.range_doppler, full_image(ECHOES * ~LOST), atol=1e-12)
    assert (result.domain, result.notes, result.phase_errors) == ("range", (), None)


@pytest.mark.parametrize(
    "arguments",
    [
        {"echoes": ECHOES, "missing_pulses": np.flatnonzero(LOST).tolist()},
        {"echoes": ECHOES * ~LOST},
        {"echoes": np.where(LOST, np.nan, ECHOES)},
        {"echoes": np.ma.masked_array(ECHOES, np.tile(LOST, (48, 1)))},
        {"echoes": samples_of(ECHOES) * ~LOST},
        {"echoes": np.pad(ECHOES * ~LOST, 3, constant_values=1), "pulses": slice(3, 51), "ranges": (3, 51)},
    ],
    ids=["indices", "zeros", "NaN", "masked", "frequencies", "window"],
)
def test_every_way_to_give_the_same_aperture(result, arguments):
    assert nmse(cb.isar(**arguments).image, result.image) < 1e-6


def test_missing_frequencies_and_odd_sizes():
    profiles, rng = simulate_aircraft(1, side=45, snr_db=30)[0], np.random.default_rng(1)
    samples = samples_of(profiles)
    samples[[3, 20, 21]] = np.nan
    found = cb.isar(samples, missing_frequencies=[7, 30, 41], missing_pulses=rng.permutation(45) < 15)
    assert found.domain == "frequency"
    assert nmse(found.image, full_image(profiles)) < nmse(found.range_doppler, full_image(profiles)) / 4


def test_scatterers_between_doppler_bins_are_found_on_a_finer_grid():
    rng = np.random.default_rng(4)
    dopplers = rng.uniform(-6, 6, (12, 3, 1))
    profiles = np.exp(2j * np.pi * (dopplers * np.arange(48) / 48 + rng.random((12, 3, 1)))).sum(axis=1)
    profiles += 0.03 * normal(rng, profiles.shape, True)
    fine, coarse = (cb.isar(profiles, missing_pulses=LOST, off_grid=each) for each in (True, False))
    assert fine.details["off_grid"]
    assert nmse(fine.image, full_image(profiles)) < nmse(coarse.image, full_image(profiles)) / 2


def test_stations_have_their_own_patterns():
    found = cb.isar(STATIONS, missing_pulses=[LOST, np.flatnonzero(LOST[::-1])])
    assert found.has_pulse.T.tolist() == [list(~LOST), list(~LOST[::-1])]
    assert nmse(found.image, np.stack([full_image(each) for each in STATIONS], axis=2)) < 0.02


def test_oversampling_and_axes_place_a_scatterer_in_metres_and_hertz():
    bandwidth, prf, metres, hertz = 3e8, 400.0, 2.5, -56.25  # between two Doppler bins
    frequencies, times = np.arange(16)[:, None] * bandwidth / 16, np.arange(32) / prf
    samples = np.exp(-4j * np.pi * frequencies * metres / 299_792_458 + 2j * np.pi * hertz * times)
    found = cb.isar(samples, oversample=2, bandwidth=bandwidth, prf=prf, method="sbl")
    row, column = divmod(abs(found.image).argmax(), 64)
    assert (found.range_axis[row], found.doppler_axis[column]) == pytest.approx((metres, hertz), rel=1e-3)
    assert found.units == ("m", "Hz")
    assert found.entropy < 0.1
    assert found.contrast == pytest.approx(np.sqrt(16 * 64 - 1), rel=0.02)


@pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
@pytest.mark.parametrize("step", [2, 3])
@pytest.mark.parametrize("sample", ["pulses", "frequencies"])
def test_a_pattern_that_aliases_says_so_and_knows_its_error(step, sample):
    with pytest.warns(UserWarning, match="aliases exactly"):
        found = cb.isar(samples_of(ECHOES), **{f"missing_{sample}": np.arange(48) % step != 1})
    error = nmse(found.image, full_image(ECHOES))
    assert error < 1.05 * nmse(found.range_doppler, full_image(ECHOES))
    assert found.expected_nmse > 0.85 * error
    assert f"{step} copies" in found.summary()


def delayed(profiles, bins, frequencies):
    return np.fft.ifft(
        np.fft.fft(profiles, axis=0) * np.exp(-2j * np.pi * np.outer(frequencies, bins)), axis=0
    )


def scatter_about_a_line(phases):
    """What is left of the phases at the measured pulses, once the best steady Doppler is taken out."""
    return np.sqrt(-2 * np.log(abs(np.fft.fft(np.exp(1j * phases) * ~LOST, 2**14)).max() / np.sum(~LOST)))


def test_autofocus_finds_each_stations_phases_and_lays_them_over_each_other():
    phases = np.random.default_rng(2).uniform(-np.pi, np.pi, (2, 48))
    found = cb.isar(list(STATIONS * np.exp(1j * phases)[:, None]), missing_pulses=LOST, autofocus=True)
    for estimate, truth in zip(found.phase_errors.T, phases, strict=True):
        assert scatter_about_a_line(estimate - truth) < 0.2
    outline = ndimage.binary_dilation(abs(full_image(ECHOES)) > 0.05, [[1, 1, 1]])  # centring is to a bin
    for image in np.moveaxis(abs(found.image) ** 2, 2, 0):
        assert image[outline].sum() > 0.95 * image.sum()


@pytest.mark.parametrize("band", [np.fft.fftfreq(48), np.arange(48) / 48], ids=["centred", "from zero"])
def test_alignment_takes_out_a_range_walk(band):
    rng = np.random.default_rng(3)
    image = np.zeros((48, 48), complex)
    image[rng.permutation(48)[:14], rng.integers(16, 32, 14)] = rng.uniform(0.3, 1, 14)
    walk, phases = 4 * np.linspace(-1, 1, 48) ** 3, rng.uniform(-np.pi, np.pi, 48)
    profiles = np.fft.ifft(np.fft.ifftshift(image, axes=1)) + 1e-4 * ECHOES[0]
    found = cb.isar(delayed(profiles, walk, band) * np.exp(1j * phases), missing_pulses=LOST, align=True)
    assert np.std((found.range_shifts - walk)[~LOST]) < 0.05


def test_it_saves_and_compares(tmp_path, result):
    result.save(tmp_path / "r.npz")
    loaded = cb.load(tmp_path / "r.npz")
    np.testing.assert_equal((loaded.image, loaded.details["has_pulse"]), (result.image, ~LOST))
    titles = [ax.get_title() for ax in result.compare(plots.panels(4), full_image(ECHOES))]
    assert titles == ["full aperture", "range-Doppler", "auto", "support probability"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"echoes": ECHOES.real}, "must be complex"),
        ({"echoes": ECHOES[0]}, r"not \(48,\)"),
        ({"echoes": [ECHOES, ECHOES[1:]]}, "alike for all stations"),
        ({"echoes": np.where(np.eye(48), np.nan, ECHOES)}, "echoes holds NaN"),
        ({"echoes": ECHOES * np.nan}, "no pulse left"),
        ({"missing_pulses": [48]}, "from 0 to 47"),
        ({"missing_pulses": LOST.astype(int)}, "looks like a mask"),
        ({"missing_pulses": [[1], [2]]}, "2 patterns for 1"),
        ({"missing_frequencies": [1], "domain": "range"}, "only frequencies"),
        ({"missing_frequencies": [1], "ranges": (0, 9)}, "ranges cannot be cut"),
        ({"pulses": (10, 99)}, "within 0 to 48"),
        ({"oversample": 10**6}, "limit"),
        ({"prf": -1}, "prf"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        cb.isar(**{"echoes": ECHOES} | changes)


def test_zeros_that_are_not_whole_pulses_do_not_pass_for_measurements():
    with pytest.raises(ValueError, match="zeros scattered"):
        cb.isar(ECHOES * (np.random.default_rng(0).random(ECHOES.shape) < 0.5))
    with pytest.warns(UserWarning, match="transpose echoes"):
        cb.isar((ECHOES * ~LOST).T, domain="range")


@pytest.mark.parametrize("patterns", ["equal", "nearly equal", "independent"])
def test_stations_that_see_one_scene_are_honest_and_no_worse_than_one(patterns):
    rng, scene = np.random.default_rng(0), simulate_aircraft(1, side=48, snr_db=40, seed=1)[0]
    stations = [
        gain * (scene + 0.05 * scene.std() * normal(rng, scene.shape, True)) for gain in (1, 0.7j, -2)
    ]
    first = rng.permutation(48) >= 22
    others = {
        "equal": first,
        "nearly equal": first ^ (rng.random((2, 48)) < 0.1),
        "independent": rng.random((2, 48)) < 0.55,
    }
    three = cb.isar(stations, missing_pulses=[first, *np.broadcast_to(others[patterns], (2, 48))])
    error = nmse(three.image[..., 0], full_image(scene))
    assert error < 1.1 * nmse(cb.isar(stations[0], missing_pulses=first).image, full_image(scene))
    assert error < 4 * three.expected_nmse
