"""The count of narrowband sources: false alarms, noise models, faults, sparse arrays, inputs and tracks."""

import warnings

import numpy as np
import pytest
from helpers import normal
from scipy.optimize import minimize
from scipy.stats import binom
from test_directions import LINE, heard, on_line, plane_waves

import clusterbcs as cb
from clusterbcs.applications.directions.manifold import as_manifold
from clusterbcs.applications.directions.noise import best_noise, white_noise

CLOSE, SHORT = LINE[:8] / 2, LINE[:8]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def gain_errors(rng, count):
    return np.exp(0.06 * rng.standard_normal((count, 1)) + 0.09j * rng.standard_normal((count, 1)))


def diffuse(rng, positions, count):
    coherence = np.sinc(2 * np.subtract.outer(positions, positions)) + 0.01 * np.eye(len(positions))
    return np.linalg.cholesky(coherence) @ normal(rng, (len(positions), count), True)


NOISES = {
    "one snapshot": lambda rng: (normal(rng, 8, True), SHORT),
    "white": lambda rng: (normal(rng, (8, 100), True), SHORT),
    "unequal": lambda rng: (normal(rng, (8, 300), True) * rng.uniform(0.6, 1.6, (8, 1)), SHORT),
    "ambient": lambda rng: (diffuse(rng, CLOSE, 300), CLOSE),
    "ambient, with gain errors": lambda rng: (gain_errors(rng, 8) * diffuse(rng, CLOSE, 300), CLOSE),
}


@pytest.mark.parametrize("kind", NOISES)
def test_false_alarms_keep_to_one_percent(kind):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):  # a false source fits poorly
        alarms = sum(len(cb.doa(*NOISES[kind](rng), wavelength=1)) > 0 for _ in range(200))
    assert alarms <= binom.isf(1e-3, 200, 0.01)


def test_the_noise_model_is_the_maximum_of_the_likelihood():
    rng = np.random.default_rng(0)
    noise = 2 * diffuse(rng, CLOSE, 2000) + rng.uniform(0.3, 1.5, (8, 1)) * normal(rng, (8, 2000), True)
    covariance, fields = noise @ noise.conj().T / 2000, as_manifold(CLOSE).diffuse(np.array([2 * np.pi]))[0]

    def model(roots):
        return np.diag(roots[:8] ** 2) + np.tensordot(roots[8:] ** 2, fields, 1)

    def cost(roots):
        return np.linalg.slogdet(model(roots))[1] + np.linalg.solve(model(roots), covariance).trace().real

    fitted = best_noise(covariance, 2000, fields, white_noise(covariance, 2000))
    expected = model(minimize(cost, np.ones(10), tol=1e-9).x)
    assert fitted.rank == 0
    np.testing.assert_allclose(fitted.whitener @ expected @ fitted.whitener.conj().T, np.eye(8), atol=0.01)


@pytest.mark.parametrize("has_errors", [False, True])
def test_a_source_30_db_down_is_kept_and_the_intervals_cover(has_errors):
    rng, truth, covered = np.random.default_rng(0), np.array([-12, 23]), []
    for _ in range(100):
        gains = gain_errors(rng, 16) if has_errors else 1
        found = cb.doa(heard(rng, gains * on_line(truth) * [30, 1], 200, 1), LINE, wavelength=1)
        if len(found) == 2:
            covered += list((found.intervals[:, 0, 0] < truth) & (truth < found.intervals[:, 0, 1]))
    assert len(covered) >= 2 * (100 - binom.isf(1e-3, 100, 0.01))
    assert binom.ppf(1e-3, 200, 0.95) - 200 + len(covered) <= sum(covered) < len(covered)


def test_a_source_in_ambient_noise():
    rng = np.random.default_rng(0)
    found = cb.doa(heard(rng, on_line([20], CLOSE), 500, 0) + diffuse(rng, CLOSE, 500), CLOSE, wavelength=1)
    np.testing.assert_allclose(found.azimuth, [20], atol=1.5)


def test_reverberation_makes_no_sources():
    rng, line = np.random.default_rng(0), np.arange(64) / 2
    clutter = normal(rng, (64, 20), True) * np.geomspace(0.1, 0.01, 20)
    found = cb.doa(heard(rng, np.c_[on_line([-20, 5], line), clutter], 300, 0.01), line, wavelength=1)
    np.testing.assert_allclose(np.sort(found.azimuth), [-20, 5], atol=0.05)


def test_five_paths_of_one_signal():
    truth = [-50, -22, 0, 21, 47]
    paths = on_line(truth) @ np.c_[[1, 0.8j, -0.7, 1, 1j]]
    found = cb.doa(heard(np.random.default_rng(0), paths), LINE, wavelength=1)
    np.testing.assert_allclose(np.sort(found.azimuth), truth, atol=0.3)


@pytest.mark.parametrize("n_sources", [None, 9])
def test_a_sparse_array_finds_more_sources_than_sensors(n_sources):
    positions, truth = np.array([0, 1, 4, 10, 12, 17]) / 2, np.array([-52, -37, -22, -11, 2, 12, 25, 36, 55])
    data = heard(np.random.default_rng(0), on_line(truth, positions), 1000, 0.5)
    found = cb.doa(data, positions, wavelength=1, n_sources=n_sources)
    np.testing.assert_allclose(np.sort(found.azimuth), truth, atol=0.5)
    np.testing.assert_allclose(found.powers, 1, rtol=0.25)


@pytest.mark.parametrize(
    ("faulty", "gain", "noise", "field"),
    [([2], -1, 1, "reversed"), *(([1, 2, 4, 6], 0, noise, "dead") for noise in (0, 1e-3, 1, 300))],
)
def test_faulty_sensors_are_named_and_allowed_for(faulty, gain, noise, field):
    rng = np.random.default_rng(0)
    signal, hiss = heard(rng, on_line([20], SHORT), 300, 0), 0.1 * normal(rng, (8, 300), True)
    signal[faulty] *= gain
    hiss[faulty] *= noise
    with pytest.warns(UserWarning, match="sensors"):
        found = cb.doa(signal + hiss, SHORT, wavelength=1)
    assert getattr(found, f"{field}_sensors").tolist() == faulty
    np.testing.assert_allclose(found.azimuth, [20], atol=0.2)


def test_swapped_channels_fit_poorly_and_are_named():
    data = heard(np.random.default_rng(0), on_line([20]))
    data[[3, 5]] = data[[5, 3]]
    with pytest.warns(UserWarning, match=r"poor fit.*\[3, 5\].*swapped"):
        assert cb.doa(data, LINE, wavelength=1).fit < 0.8


@pytest.mark.parametrize("truth", [[200, 10], [40, 50], [300, -70]])
def test_a_tilted_plane_names_the_mirror_image(truth):
    rng = np.random.default_rng(0)
    positions = 2 * rng.random((16, 2)) @ [[0.8, 0, 0.6], [0, 1, 0]]
    data = heard(rng, plane_waves(positions, [truth]), noise=0.01)
    with pytest.warns(UserWarning, match="mirror image") as caught:
        found = cb.doa(data, positions, wavelength=1)
    mirror = np.array(str(caught[0].message).split("[")[2].split("]")[0].split(","), float)
    assert min(abs(each - truth).max() for each in (found.places[0], mirror)) < 0.3


def test_touching_cells_are_no_grating_lobe():
    rng, positions = np.random.default_rng(0), np.indices((5, 5, 1)).reshape(3, -1).T * 0.4
    for truth in rng.uniform([0, 5], [360, 88], (30, 2)):
        assert cb.doa(heard(rng, plane_waves(positions, [truth])), positions, wavelength=1).notes == ()


def test_a_covariance_gives_what_its_snapshots_give():
    data = heard(np.random.default_rng(0), on_line([-30, 10]) * [2, 1])
    covariance, expected = data @ data.conj().T / 50, cb.doa(data, LINE, wavelength=1)
    found = cb.doa(covariance, LINE, wavelength=1, n_snapshots=50)
    for field in ("places", "powers", "intervals"):
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field))
    with pytest.raises(ValueError, match="covariance matrix; give n_snapshots"):
        cb.doa(covariance, LINE, wavelength=1)
    with pytest.raises(ValueError, match="must be a covariance"):
        cb.doa(data, LINE, wavelength=1, n_snapshots=50)


@pytest.mark.parametrize("elevation", [np.zeros(1), np.arange(0, 61, 4)])
def test_a_measured_table_stands_in_for_positions(elevation):
    rng = np.random.default_rng(0)
    positions, coupling = rng.random((10, 3)), np.eye(10) + 0.2 * normal(rng, (10, 10), True)
    azimuth, truth = np.arange(0, 360, 4), np.array([[131.3, 0.55], [358.2, 0.2]]) * [1, elevation[-1]]
    vectors = coupling @ plane_waves(positions, [(a, e) for a in azimuth for e in elevation])
    vectors *= normal(rng, vectors.shape[1], True)
    table = cb.SteeringTable(vectors.reshape(10, len(azimuth), -1).squeeze(), azimuth, elevation)
    found = cb.doa(heard(rng, coupling @ plane_waves(positions, truth), noise=0.03), table)
    np.testing.assert_allclose(sorted(found.places.tolist()), truth, atol=0.3)


def moving(rng, paths):
    signals = normal(rng, (len(paths), len(paths[0])), True)
    data = sum(on_line(path) * signal for path, signal in zip(paths, signals, strict=True))
    return data + 0.1 * normal(rng, data.shape, True)


@pytest.mark.parametrize("sweep", [6, 40])
def test_a_moving_source_is_one_track(sweep):
    path = np.linspace(-10, sweep - 10, 1000)
    found = cb.doa(moving(np.random.default_rng(0), [path]), LINE, wavelength=1)
    assert len(found) == 1
    np.testing.assert_allclose(
        found.tracks[0, :, 0], np.interp(found.times, range(1000), path), atol=0.1 + sweep / len(found.times)
    )


def test_tracks_that_cross_go_straight_on():
    paths = np.linspace([-20, 15], [20, -15], 1200).T
    found = cb.doa(moving(np.random.default_rng(0), paths), LINE, wavelength=1, block=20)
    assert found.tracks.shape == (2, 60, 2)
    np.testing.assert_allclose(sorted(found.tracks[:, [0, -1], 0].tolist()), paths[:, [10, -10]], atol=0.4)


def test_sources_that_take_turns_are_not_taken_for_one_that_moves():
    found = cb.doa(moving(np.random.default_rng(0), [np.repeat([-20, 15], 200)]), LINE, wavelength=1)
    np.testing.assert_allclose(np.sort(found.azimuth), [-20, 15], atol=0.1)
