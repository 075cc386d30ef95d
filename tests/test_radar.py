"""Radar imaging against the plain transform of the full aperture."""

import numpy as np
import pytest
from helpers import nmse, normal
from scipy import ndimage

import clusterbcs as cb
from clusterbcs import plots
from clusterbcs.applications.radar import simulate_aircraft, solving
from clusterbcs.applications.radar.aperture import measured_samples
from clusterbcs.applications.radar.trial import thinned, trial_errors
from clusterbcs.applications.radar.turning import Rotation, polar_operator
from clusterbcs.model.probes import check_adjoint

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
    np.testing.assert_equal((loaded.image, loaded.has_pulse), (result.image, ~LOST))
    titles = [ax.get_title() for ax in result.compare(plots.panels(4), full_image(ECHOES))]
    assert titles == ["full aperture", "range-Doppler", "auto", "support probability"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"echoes": ECHOES.real}, "must be complex"),
        ({"echoes": ECHOES[0]}, r"not \(48,\)"),
        ({"echoes": [ECHOES, ECHOES[1:]]}, "alike for all stations"),
        ({"echoes": np.where(np.eye(48), np.inf, ECHOES)}, "infinity"),
        ({"carrier": 1e10}, "needs a bandwidth"),
        ({"echoes": ECHOES * np.nan}, "no pulse left"),
        ({"missing_pulses": [48]}, "from 0 to 47"),
        ({"missing_pulses": LOST.astype(int)}, "looks like a mask"),
        ({"missing_pulses": [[1], [2]]}, "2 patterns for 1"),
        ({"missing_frequencies": [1], "domain": "range"}, "only frequencies"),
        ({"pulses": (10, 99)}, "within 0 to 48"),
        ({"oversample": 10**6}, "limit"),
        ({"prf": -1}, "prf"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        cb.isar(**{"echoes": ECHOES} | changes)


def test_zeros_that_are_not_whole_pulses_do_not_pass_for_measurements():
    is_lost = np.random.default_rng(0).random(ECHOES.shape) < 0.05
    blanked, marked = cb.isar(ECHOES * ~is_lost), cb.isar(np.where(is_lost, np.nan, ECHOES))
    np.testing.assert_array_equal(blanked.image, marked.image)
    assert nmse(blanked.filled, ECHOES) < min(0.002, 2.5 * blanked.expected_nmse)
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


def test_zeros_among_a_converters_whole_numbers_are_measurements():
    counts = np.round(2 * normal(np.random.default_rng(0), (48, 48), True))
    assert (counts == 0).sum() > 50
    assert measured_samples(counts, "echoes")[1].all()


@pytest.mark.parametrize("domain", ["range", "frequency"])
@pytest.mark.parametrize("options", [{}, {"oversample": 2}, {"autofocus": True}, {"pulses": (4, 44)}])
def test_filled_is_the_input_with_its_gaps_estimated(domain, options):
    rng = np.random.default_rng(0)
    whole = (ECHOES if domain == "range" else samples_of(ECHOES)) * np.exp(
        0.2j * np.sin(np.arange(48) / 8) * len(options)
    )
    is_lost = rng.random(whole.shape) < 0.1
    filled = cb.isar(np.where(is_lost, np.nan, whole), domain=domain, **options).filled
    is_outside = is_lost & ~np.isin(np.arange(48), range(*options.get("pulses", (0, 48))))
    np.testing.assert_array_equal(filled[~is_lost], whole[~is_lost])
    np.testing.assert_array_equal(np.isnan(filled), is_outside)
    assert nmse(filled[is_lost & ~is_outside], whole[is_lost & ~is_outside]) < 0.15


def test_interference_that_nobody_blanked_is_found():
    rng, samples = np.random.default_rng(0), samples_of(ECHOES)
    hit = samples + 10 * samples.std() * normal(rng, samples.shape, True) * (rng.random(samples.shape) < 0.02)
    found = cb.isar(hit, domain="frequency", missing_frequencies=[5, 30], missing_pulses=[3, 17, 40])
    assert nmse(found.image, full_image(ECHOES)) < 0.02
    assert len(found.faults[0].outliers) == pytest.approx(0.02 * samples.size, rel=0.5)


def test_ranges_can_be_cut_out_while_frequencies_are_missing():
    arguments = {"missing_frequencies": [3, 20, 21], "missing_pulses": LOST}
    whole, part = (cb.isar(samples_of(ECHOES), ranges=ranges, **arguments) for ranges in (None, (10, 30)))
    np.testing.assert_array_equal(part.image, whole.image[10:30])
    np.testing.assert_array_equal(part.range_axis, whole.range_axis[10:30])
    assert part.range_doppler.shape == part.support_probability.reshape(20, -1).shape == (20, 48)


def test_the_finer_grid_serves_the_least_certain_lines_of_a_large_image(monkeypatch):
    rng, profiles = np.random.default_rng(4), np.zeros((40, 48), complex)
    profiles[10:16] = np.exp(2j * np.pi * rng.uniform(-6, 6, (6, 3, 1)) * np.arange(48) / 48).sum(axis=1)
    profiles += 0.01 * normal(rng, profiles.shape, True)
    monkeypatch.setattr(solving, "_AFFORDABLE", 8 * 2 * 48 * (~LOST).sum() ** 2)  # eight lines
    fine, coarse = (cb.isar(profiles, missing_pulses=LOST, off_grid=each) for each in (True, False))
    assert nmse(fine.filled, profiles) < nmse(coarse.filled, profiles) / 2


def test_a_trial_scores_against_the_frequencies_that_it_left_out():
    samples = samples_of(ECHOES)
    selection, _ = thinned([samples], 0.7, 0, missing_frequencies=list(range(10, 20)))
    found = cb.isar(samples, **selection)
    error, zero_filled = trial_errors([samples], selection, [found.filled])
    assert error == pytest.approx(nmse(found.filled, samples))
    assert zero_filled == pytest.approx(nmse(found.range_doppler, full_image(ECHOES)))


CARRIER, BANDWIDTH, PLACES = (
    1e10,
    5e8,
    np.array([[2.0, 1.5], [-2.4, 0.6], [0.3, -1.8], [-1.0, -0.9], [2.5, -0.3]]),
)


def turning_target(angle, centre=0.4):
    """Scatterers at (range, cross-range), summed directly."""
    hertz, angles = CARRIER + (np.arange(32) - 16) * BANDWIDTH / 32, angle * (np.arange(64) - 32) / 64
    ranges = centre + np.outer(np.cos(angles), PLACES[:, 0] - centre) - np.outer(np.sin(angles), PLACES[:, 1])
    samples = np.exp(-4j * np.pi * hertz[:, None, None] * ranges / 299_792_458).sum(axis=2)
    return samples + 0.02 * normal(np.random.default_rng(0), samples.shape, True)


@pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
def test_a_carrier_gives_the_rotation_and_cross_range_in_metres():
    samples, lost = turning_target(0.2), np.random.default_rng(1).permutation(64) < 24
    found = cb.isar(samples, missing_pulses=lost, carrier=CARRIER, bandwidth=BANDWIDTH)
    assert found.rotation == pytest.approx(0.2, rel=0.03)
    assert nmse(found.filled, samples) < nmse(cb.isar(samples, missing_pulses=lost).filled, samples) / 10
    pixels = np.stack(np.meshgrid(*found.axes, indexing="ij"), axis=-1)
    shares = [np.sum(abs(found.image[np.linalg.norm(pixels - place, axis=2) < 0.3]) ** 2) for place in PLACES]
    assert min(shares) > 0.08 * np.sum(abs(found.image) ** 2)
    assert sum(shares) > 0.98 * np.sum(abs(found.image) ** 2)


def test_the_polar_operator_is_the_direct_sum():
    rng, shape, share, angle, centre = np.random.default_rng(0), (6, 9), 0.2, 0.5, 1.3
    operator, image = polar_operator(shape, share, Rotation(angle, centre)), normal(rng, 12 * 18, True)
    bins, dopplers = np.indices((12, 18)).reshape(2, -1) / 2 - [[3], [4.5]]
    bands, angles = (np.arange(6)[:, None, None] - 3) / 6 + 1 / share, angle * (np.arange(9)[:, None] - 4) / 9
    ranges = centre + (bins - centre) * np.cos(angles) - dopplers * share / angle * np.sin(angles)
    expected = np.exp(-2j * np.pi * (bands * ranges - bins / share)) @ image
    assert nmse(operator @ image, expected.ravel()) < 1e-6
    check_adjoint(operator, "polar")


def test_aligned_echoes_are_not_aligned_again():
    found = cb.isar(turning_target(0.1), align=True, off_grid=False)
    assert np.ptp(found.range_shifts) < 0.5
