"""Compressed telemetry."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import clusterbcs as cb
from clusterbcs.applications.biosignals import compress, decompress, receiver, sensing_matrix
from clusterbcs.applications.biosignals.bases import window_basis

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")


def beats(n_samples=600, noise=0.01):
    phase = np.arange(n_samples)[:, None] % 110
    clean = np.exp(-(((phase - [40, 44]) / 5) ** 2)) + 0.3 * np.exp(-(((phase - 75) / 9) ** 2))
    return clean + noise * np.random.default_rng(0).standard_normal(clean.shape)


def test_sensor_adds_each_sample_into_twelve_sums():
    matrix, signal = sensing_matrix(32, 64), beats(150)
    assert set(matrix.data) == {1}
    assert set(matrix.sum(axis=0)) == {12}
    packets = compress(signal, matrix)
    assert packets.shape == (3, 32, 2)
    np.testing.assert_allclose(packets[1], matrix @ signal[64:128])


@pytest.mark.parametrize(("name", "window"), [("dct", 50), ("db4", 64), ("haar", 24), ("sym4", 255)])
def test_bases_are_tight_frames(name, window):
    basis = window_basis(name, window)[0]
    atoms = basis @ np.eye(basis.shape[1])
    np.testing.assert_allclose(atoms @ atoms.T, np.eye(window), atol=1e-10)


@pytest.mark.parametrize("window", [256, 250])
def test_the_second_pass_lowers_the_error(window, monkeypatch):
    refined = cb.telemetry(beats(1000), 0.3, window=window)
    monkeypatch.setattr(receiver, "refined", lambda matrix, wavelets, y, first, std, noises: (first, std))
    assert refined.prd.mean() < 0.95 * cb.telemetry(beats(1000), 0.3, window=window).prd.mean()
    assert refined.expected_prd.mean() == pytest.approx(refined.prd.mean(), rel=0.4)


def test_wavelet_neighbours_overlap_or_touch_in_time():
    basis, structure = window_basis("haar", 32)
    first, second = structure.neighbours(32).nonzero()
    spans = [np.flatnonzero(atom) for atom in (basis @ np.eye(32)).T]
    assert len(first) == 2 * ((32 - 6) + (32 - 1))  # along six bands, and up from all but the coarsest
    assert all(abs(spans[i][:, None] - spans[j]).min() <= 1 for i, j in zip(first, second, strict=True))


@pytest.mark.parametrize("basis", ["dct", "sym8"])
def test_half_the_numbers_give_the_signal_with_fair_error_bands(basis):
    signal = beats(1000)
    recording = cb.telemetry(signal, 0.5, basis=basis)
    error = recording.signal - signal
    np.testing.assert_allclose(recording.prd, 100 * np.sqrt(np.mean(error**2, axis=0)) / signal.std(axis=0))
    assert recording.prd.max() < 10  # the noise alone is 4%
    assert 0.8 < np.mean(abs(error) < 2 * recording.std) < 0.995


def test_offsets_gains_and_a_flat_channel_change_nothing_else():
    signal = np.c_[beats(), np.zeros(600)]
    plain = cb.telemetry(signal, window=128, method="tikhonov")
    gains, offsets = np.array([1e3, 1e-3, 1]), np.array([1024, -5, 0.3])
    moved = cb.telemetry(signal * gains + offsets, window=128, method="tikhonov")
    np.testing.assert_allclose((moved.signal - offsets) / gains, plain.signal, atol=1e-6)
    np.testing.assert_allclose(moved.std / gains, plain.std, atol=1e-6)
    assert np.isnan(moved.prd[2])


def test_receiver_needs_only_the_packets_and_takes_any_matrix():
    signal, matrix = beats()[:, 0], np.random.default_rng(0).standard_normal((64, 128))
    recording = decompress(compress(signal, matrix), matrix, n_samples=600)
    assert recording.prd is None
    actual = 100 * np.sqrt(np.mean((recording.signal - signal) ** 2)) / signal.std()
    assert actual < 10
    assert actual / 2 < recording.expected_prd < 2 * actual


def test_plot_shows_the_chosen_channel_with_or_without_bands():
    for method, n_bands in (("tv", 1), ("group-lasso", 0)):
        recording = cb.telemetry(beats(100), window=64, method=method)
        ax = recording.plot(Figure().subplots(), channel=1, rate=50)
        np.testing.assert_array_equal(
            ax.lines[-1].get_xydata(), np.c_[np.arange(100) / 50, recording.signal[:, 1]]
        )
        assert len(ax.collections) == n_bands
        assert "prd=" in repr(recording)


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (beats().T, {}, "transpose"),
        (1j * beats(), {}, "must be real"),
        ([1.0, np.nan], {}, "NaN"),
        (beats(), {"keep": 50}, "at most 1"),
        (beats(), {"basis": "bior2.2"}, "orthogonal wavelet"),
        (beats(), {"basis": "db4", "window": 1}, "too short"),
        (beats(), {"window": 10**6}, "GiB"),
    ],
)
def test_bad_input_is_named(signal, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cb.telemetry(signal, **options)


def test_packets_must_match_the_matrix():
    with pytest.raises(ValueError, match="a matrix of 32 rows"):
        decompress(np.ones((3, 30)), sensing_matrix(32, 64))


def test_a_lost_packet_costs_only_its_own_window_and_channel():
    signal, matrix = beats(384), sensing_matrix(64, 128)
    packets = compress(signal, matrix)
    packets[0], packets[2, 5, 1] = np.nan, np.nan
    recording = decompress(packets, matrix)
    is_lost = np.repeat([[True, True], [False, False], [False, True]], 128, axis=0)
    np.testing.assert_array_equal(np.isnan(recording.signal), is_lost)
    np.testing.assert_allclose(recording.signal[~is_lost], signal[~is_lost], atol=0.1)
    assert (recording.expected_prd < 20).all()
