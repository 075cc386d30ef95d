"""Noise that is not white: each law against quadrature or the dense formula, and then end to end."""

from itertools import product

import numpy as np
import pytest
from faults import FAULTS
from helpers import nmse, normal
from scipy import fft, integrate, linalg, stats
from scipy.sparse.linalg import aslinearoperator

import clusterbcs as cb
from clusterbcs.cli import main
from clusterbcs.experiments.signals import clustered_support
from clusterbcs.gaussian import MeasuredStep, dense_step
from clusterbcs.gaussian.pooled import FourierStep, KrylovStep
from clusterbcs.methods.auto.left_out import LeftOut
from clusterbcs.methods.auto.noise.clipping import Rails, find_rails
from clusterbcs.methods.auto.noise.colour import Colour
from clusterbcs.methods.auto.noise.entries import EntryLaw
from clusterbcs.model.problem import pose, prepare
from clusterbcs.model.rowmaps import Weighted

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
kinds = pytest.mark.parametrize("is_complex", [False, True])


def task_of(A, y):
    return pose(prepare(A, None, None), y)[0].tasks[0]


def sparse_problem(rng, is_complex=False, shape=(100, 256), n_active=32):
    A = normal(rng, shape, is_complex)
    truth = normal(rng, shape[1], is_complex) * clustered_support(rng, shape[1], n_active, 3)
    clean = A @ truth
    return A, clean + 0.03 * clean.std() * normal(rng, shape[0], is_complex), truth


@kinds
def test_outliers_and_rails_against_quadrature(is_complex):
    rng, n_parts = np.random.default_rng(0), 1 + is_complex
    misses, spread = 3 * normal(rng, (6, 1), is_complex), rng.uniform(0.2, 2, (6, 1))
    sides = rng.integers(-1, 2, (6, n_parts)).astype(np.int8)
    law = EntryLaw(task_of(np.eye(6), misses), Rails(1.0, sides), np.array([0.3, 5.0, 40.0]))
    slopes = law.infer(misses, spread)[0]

    def integral(miss, side, tau, variance, power):
        """Over the prediction's error z."""
        noise = stats.norm(scale=np.sqrt(variance / n_parts))
        seen = noise.pdf if side == 0 else lambda gap: noise.sf(side * gap)
        z = np.linspace(-10, 10, 4001)
        return integrate.simpson(
            z**power * stats.norm.pdf(z, scale=np.sqrt(tau / n_parts)) * seen(miss - z), x=z
        )

    for row in range(6):
        parts = list(zip(misses[row].view(float), sides[row], strict=True))
        masses, firsts = (
            np.array(
                [[integral(*part, spread[row, 0], each, power) for part in parts] for each in law.variances]
            )
            for power in (0, 1)
        )
        beliefs = law.shares * masses.prod(axis=1) / (law.shares @ masses.prod(axis=1))
        np.testing.assert_allclose(law.beliefs[row], beliefs, rtol=1e-5)
        np.testing.assert_allclose(
            (spread[row] * slopes[row]).view(float), beliefs @ (firsts / masses), rtol=1e-5
        )


@kinds
def test_colour_against_enumeration(is_complex):
    misses, white = np.cumsum(normal(np.random.default_rng(0), (4, 1), is_complex), axis=0), 0.2
    colour, half = Colour(misses, white), 1 if is_complex else 0.5
    levels, field = colour._prior.variances * colour._unit**2, colour._prior.field
    weights, coupling = field.weights.astype(float), field.coupling.astype(float)
    drift, variance = colour.site(misses, white)
    transform = (fft.fft if is_complex else fft.dct)(np.eye(4), axis=0, norm="ortho")
    odds, means = [], []
    for states in map(list, np.ndindex(8, 8, 8, 8)):
        covariance = transform.conj().T * levels[states] @ transform
        total = covariance + white * np.eye(4)
        whitened = np.linalg.solve(total, misses)
        likelihood = np.exp(-half * (np.linalg.slogdet(total)[1] + np.vdot(misses, whitened).real))
        odds.append(weights[states].prod() * coupling[states[:-1], states[1:]].prod() * likelihood)
        means.append(covariance @ whitened)
    posterior = (drift * white + misses * variance) / (white + variance)
    np.testing.assert_allclose(posterior, np.average(means, axis=0, weights=odds), rtol=1e-3)


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize("form", ["dense", "tall", "lines", "fourier", "krylov", "measured"])
def test_weighted_steps_against_the_dense_formula(form, has_offset):
    rng = np.random.default_rng(0)
    is_fourier = form in ("lines", "fourier")
    A = normal(rng, (30, 8) if form == "tall" else (14, 30), True)
    A = cb.PartialFourier(rng.random((3, 10)) < 0.6, axes=1) if is_fourier else A
    sensing, (k, m) = task_of(A, normal(rng, A.shape[0], True)).sensing, A.shape
    y, weights = normal(rng, (k, 1), True), rng.uniform(0.1, 1, (k, 1))
    has_offset &= not is_fourier  # with an offset, its lines would mix
    weighted = Weighted(sensing, weights, np.ones((k, 1)) if has_offset else None)
    makers = {
        "fourier": FourierStep,
        "krylov": KrylovStep,
        "measured": lambda s: MeasuredStep(s, cb.Chain(), True, rng),
    }
    step = makers.get(form, dense_step)(sensing).weighted(weighted)
    for _ in range(30):
        fit = step.solve(weighted.weigh(y), np.full(step.groups.max() + 1, 0.7), 0.3)
    matrix = A @ np.eye(m) / sensing.column_norms
    covariance = 0.7 * matrix @ matrix.conj().T + np.diag(0.3 / weights[:, 0] ** 2) + 1e7 * has_offset
    np.testing.assert_allclose(fit.correlation, matrix.conj().T @ np.linalg.solve(covariance, y), atol=2e-3)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_rows_cavity_is_what_the_others_predict(is_weighted):
    rng = np.random.default_rng(0)
    task = task_of(normal(rng, (9, 20), True), normal(rng, 9, True))
    weights, d = rng.uniform(0.2, 1, (9, 1)) ** is_weighted, rng.random(20)
    fit = dense_step(task.sensing).weighted(Weighted(task.sensing, weights)).solve(task.y * weights, d, 0.3)
    misses, spread = LeftOut(fit, 0.3, task, weights if is_weighted else None).by_row()
    signal = task.sensing.matrix * d @ task.sensing.matrix.conj().T
    for row in range(9):
        rest = np.arange(9) != row
        gains = signal[row, rest] @ linalg.inv(
            (signal + np.diag(0.3 / weights[:, 0] ** 2))[np.ix_(rest, rest)]
        )
        np.testing.assert_allclose(misses[row], task.y[row] - gains @ task.y[rest])
        np.testing.assert_allclose(spread[row], (signal[row, row] - gains @ signal[rest, row]).real)


def test_rails_are_piles_and_not_whole_numbers():
    rng = np.random.default_rng(0)
    y = normal(rng, (400, 1))
    assert find_rails(y) is None
    assert find_rails(np.round(4 * y)) is None
    clipped = y.clip(-1, 1.5)
    clipped[7] = 30  # an outlier that came later
    expected = (y >= 1.5).astype(int) - (y <= -1)
    expected[7] = 0
    np.testing.assert_array_equal(find_rails(clipped).sides, expected)


# Hum and drift leave less to work with, whatever is done about them.
LOSSES = dict.fromkeys(FAULTS, 3) | {
    "drift": 9,
    "hum": 9,
    "drift and outliers": 9,
    "clipping and offset": 6,
    "clipping and outliers": 6,
}


@kinds
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_little_and_the_error_is_known(fault, is_complex):
    losses, ratios = [], []
    for seed in range(7):
        A, y, truth = sparse_problem(rng := np.random.default_rng(seed), is_complex)
        result = cb.recover(A, FAULTS[fault](rng, y))
        losses.append((error := nmse(result.coef, truth)) / nmse(cb.recover(A, y).coef, truth))
        ratios.append(error / result.expected_nmse)
    assert 10 * np.log10(np.median(losses)) < LOSSES[fault]
    assert 0.4 < np.median(ratios) < 2.5


@pytest.mark.parametrize(
    ("fault", "axes"), [*product(["outliers", "wild_values"], [None, 1]), ("clipping", None)]
)
def test_faults_in_a_large_spectrum(fault, axes):
    rng, image = np.random.default_rng(0), np.zeros((96, 96), complex)
    for row, column in rng.integers(0, 90, (14, 2)):
        image[row : row + 6, column : column + 6] = normal(rng, (6, 6), True)
    A = cb.PartialFourier(rng.random(image.shape) < 0.6, axes)
    y = A @ image.ravel()
    y = FAULTS[fault](rng, y + 0.03 * y.std() * normal(rng, y.shape, True))
    result = cb.recover(A, y, structure=cb.Grid(image.shape))
    assert nmse(result.image, image) < min(2e-3, 4 * result.expected_nmse)


@kinds
def test_the_result_says_what_it_found_in_the_callers_rows_and_units(is_complex, tmp_path):
    A, y, _ = sparse_problem(np.random.default_rng(0), is_complex)
    offset = 40 * (1j if is_complex else 1)
    y[[5, 61]] += [50, -80]
    A, y = np.vstack([A[:3], A]), np.r_[y[:3], y] + offset  # three rows that will be dropped
    result = cb.recover([A, 0 * A + 1], [1e6 * y, 0 * y])
    found, silent = result.faults
    assert found.outliers.tolist() == [8, 64]
    assert found.offset == pytest.approx([1e6 * offset], rel=0.005)
    assert not silent
    assert str(found).startswith("2 outlying rows (8, 64); an offset of")
    for name in ("result.npz", "result.mat"):
        result.save(tmp_path / name)
        assert list(map(str, cb.load(tmp_path / name).faults)) == [str(found), "white noise"]


def test_clipped_rows_and_colour_are_named():
    A, y, _ = sparse_problem(rng := np.random.default_rng(0))
    limit = np.quantile(abs(y), 0.85)
    assert (
        cb.recover(A, y.clip(-limit, limit)).faults[0].clipped.tolist()
        == np.flatnonzero(abs(y) > limit).tolist()
    )
    assert cb.recover(A, FAULTS["drift"](rng, y)).faults[0].correlation > 0.7


def test_an_offset_is_found_through_a_matrix_of_zeros_and_ones():
    rng = np.random.default_rng(0)
    A, truth = 1.0 * (rng.random((100, 256)) < 0.5), normal(rng, 256) * clustered_support(rng, 256, 30, 3)
    result = cb.recover(A, A @ truth + 0.05 * normal(rng, 100) + 200)
    assert nmse(result.coef, truth) < 2e-3
    assert result.faults[0].offset == pytest.approx([200], abs=0.3)


def test_what_a_signal_can_give_stays_signal():
    rng = np.random.default_rng(0)
    truth = normal(rng, 128) * clustered_support(rng, 128, 12, 2)
    blur = linalg.circulant(np.r_[0.6, 0.2, np.zeros(125), 0.2])
    cosines = fft.idct(np.eye(128), axis=0, norm="ortho")[rng.permutation(128)[:64]]
    for A, signal in ((blur, truth + 5), (cosines, truth + 50 * np.eye(128)[0])):
        result = cb.recover(A, A @ signal + 0.01 * normal(rng, len(A)))
        assert not result.faults[0]
        assert nmse(result.coef, signal) < 1e-3


def test_clean_problems_seldom_get_a_richer_model():
    richer = 0
    for seed in range(100):
        result = cb.recover(*sparse_problem(np.random.default_rng(seed), seed % 2)[:2])
        richer += (
            bool(result.faults[0])
            or result.details["prior"].startswith("correlated")
            or result.details["line_shape"]
        )
    assert richer <= 5


@kinds
@pytest.mark.parametrize("method", ["auto", "sbl"])
@pytest.mark.parametrize("known", ["rows", "covariance"])
def test_known_noise_is_the_same_as_whitening_by_hand(known, method, is_complex):
    A, _, truth = sparse_problem(rng := np.random.default_rng(0), is_complex)
    variances, lags = 10 ** rng.uniform(-3, 1, 100), np.arange(100)
    covariance = (
        np.diag(variances)
        if known == "rows"
        else linalg.toeplitz((0.95 * (1j**0.3 if is_complex else 1)) ** lags)
    )
    root = linalg.sqrtm(covariance)
    y, told = A @ truth + root @ normal(rng, 100, is_complex), variances if known == "rows" else covariance
    result = cb.recover(aslinearoperator(A), y, noise_variance=told, method=method)
    by_hand = cb.recover(linalg.solve(root, A), linalg.solve(root, y), noise_variance=1, method=method)
    assert nmse(result.coef, by_hand.coef) < 1e-6
    assert result.noise_variance == pytest.approx([covariance.diagonal().real.mean()])


def test_each_task_may_have_its_own_kind_of_known_noise():
    A, y, truth = sparse_problem(np.random.default_rng(0))
    result = cb.recover([A, A[:60]], [y, y[:60]], noise_variance=[np.linspace(0.02, 0.04, 100), 0.03])
    assert result.noise_variance == pytest.approx([0.03, 0.03])
    assert nmse(result.coef[:, 0], truth) < 2e-3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.ones(3), "give one value, 4 values, or a 4 x 4"),
        ([1, 1, -1, 1], "not negative"),
        (np.triu(np.ones((4, 4))), "not Hermitian"),
        (2 - np.eye(4), "negative eigenvalue"),
    ],
)
def test_bad_noise_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        cb.recover(np.eye(4), np.ones(4), noise_variance=given)


def test_the_command_says_what_it_found(tmp_path, capsys):
    A, y, truth = sparse_problem(np.random.default_rng(0))
    y += A @ (abs(truth) - truth)
    y[17] += 90
    np.savez(path := tmp_path / "problem.npz", A=A, y=y)
    with pytest.raises(SystemExit, match="0"):
        main(["recover", str(path), "--nonnegative", "--out", str(tmp_path / "result.npz")])
    assert "allowed for: 1 outlying row (17)" in capsys.readouterr().out
    assert cb.load(tmp_path / "result.npz").coef.min() >= 0
