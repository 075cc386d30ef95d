"""`basis=`: the signal and its error bars, for matrices, operators and wavelets."""

import warnings

import numpy as np
import pylops
import pytest
import pywt
from helpers import nmse, normal
from scipy import fft, sparse
from scipy.sparse.linalg import aslinearoperator

import clusterbcs as cb
from clusterbcs.gaussian import choice, errors

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
FORMS = {"dense": np.asarray, "sparse": sparse.csr_array, "operator": aslinearoperator}


def in_cosines(is_complex=False, n_rows=40):
    rng, basis, w = np.random.default_rng(0), fft.idct(np.eye(96), axis=0, norm="ortho"), np.zeros(96)
    w[10:20] = normal(rng, 10)
    A = normal(rng, (n_rows, 96), is_complex)
    w = w * np.exp(1j * np.arange(96)) if is_complex else w
    return A, basis, A @ basis @ w + 0.01 * normal(rng, n_rows, is_complex), w


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("basis_form", FORMS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_answer_of_the_product(form, basis_form, is_complex):
    A, basis, y, w = in_cosines(is_complex)
    result, plain = cb.recover(FORMS[form](A), y, basis=FORMS[basis_form](basis)), cb.recover(A @ basis, y)
    np.testing.assert_allclose(result.coef, plain.coef, atol=1e-6)
    np.testing.assert_allclose(result.signal, basis @ result.coef, atol=1e-12)
    assert nmse(result.signal, basis @ w) < 1e-4
    assert result.expected_nmse == pytest.approx(plain.expected_nmse, rel=0.02)  # the basis is orthonormal
    np.testing.assert_array_equal(plain.signal, plain.coef)
    np.testing.assert_array_equal(plain.signal_std, plain.std)


class Ridge:
    """A Gaussian posterior for which the textbook gives the covariance, and mean power is prior variance."""

    def solve(self, problem, rng, progress):
        A, variances = problem.tasks[0].sensing.matrix, np.linspace(0.2, 2, problem.n_atoms)
        self.covariance = np.linalg.inv(A.conj().T @ A / 0.1 + np.diag(1 / variances))
        self.scale, spread = problem.tasks[0].coef_scale, self.covariance.diagonal().real[:, None]
        return cb.Estimate(
            np.sqrt(variances[:, None] - spread), np.sqrt(spread), noise_variance=np.array([0.1])
        )


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("draws", "standard_error"), [("all", 1e-6), ("exact", 0.09), ("iterated", 0.18)])
def test_the_signals_error_allows_for_atoms_whose_errors_cancel(
    draws, standard_error, is_complex, monkeypatch
):
    if draws != "all":
        monkeypatch.setattr(errors, "_ALL_DRAWS", 0)
    if draws == "iterated":
        monkeypatch.setattr(errors, "is_exact_affordable", lambda *arguments: False)
    rng, method = np.random.default_rng(0), Ridge()
    A, basis = (
        normal(rng, (80, 100), is_complex),
        normal(rng, (100, 300), is_complex) * rng.uniform(1, 3, 300),
    )
    result = cb.recover(A, normal(rng, 80, is_complex), basis=basis, method=method)
    scaled = basis * method.scale
    expected = np.sqrt(np.diag(scaled @ method.covariance @ scaled.conj().T).real)
    assert np.sqrt(np.mean((result.signal_std / expected - 1) ** 2)) < 1.5 * standard_error
    assert np.median(np.sqrt(abs(basis) ** 2 @ result.std**2) / expected) > 1.7  # if they were independent


def test_a_redundant_frame_gives_an_honest_signal_though_its_atoms_are_in_doubt():
    ratios, frame = [], np.exp(2j * np.pi * np.outer(np.arange(128), np.arange(384)) / 384)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        signal = np.exp(2j * np.pi * np.outer(np.arange(128), rng.random(4))) @ normal(rng, 4, True)
        A = sparse.eye_array(128, format="csr")[rng.permutation(128)[:40]]
        result = cb.recover(A, A @ signal + 0.1 * normal(rng, 40, True), basis=frame)
        assert nmse(result.signal, signal) < 0.01
        ratios.append(nmse(result.signal, signal) / result.expected_nmse)
    assert 0.4 < np.median(ratios) < 2.5


@pytest.mark.parametrize("name", ["haar", "db3", "bior2.2"])
@pytest.mark.parametrize("shape", [(32,), (30,), (16, 24), (9, 8, 12)])
def test_wavelets_are_pywavelets_synthesis_with_a_true_adjoint(shape, name):
    rng, basis = np.random.default_rng(0), cb.Wavelets(shape, name, levels=2)
    padded = normal(rng, basis.coef_shape, True)
    with warnings.catch_warnings(action="ignore"):  # of boundary effects
        coef = pywt.coeffs_to_array(pywt.wavedecn(padded, name, "periodization", 2))[0].ravel()
    np.testing.assert_allclose(basis @ coef, padded[tuple(map(slice, shape))].ravel(), atol=1e-9)
    x = normal(rng, basis.shape[0], True)
    assert np.vdot(x, basis @ coef) == pytest.approx(np.vdot(basis.rmatvec(x), coef))


def blocks():
    image = np.zeros((48, 48))
    image[8:32, 16:40], image[24:40, 4:20] = 1, -0.5
    radius = np.hypot(*np.meshgrid(*2 * [fft.fftfreq(48)]))
    A = cb.PartialFourier(np.random.default_rng(0).random(image.shape) * radius < 0.09)
    return A, A @ image.ravel() + 0.003 * normal(np.random.default_rng(1), A.shape[0], True), image


@pytest.mark.parametrize(
    ("basis", "structure"),
    [
        ("haar", cb.Grid((48, 48))),
        (pywt.Wavelet("haar"), cb.Grid((48, 48))),
        (cb.Wavelets((48, 48), "haar", levels=3), None),
        (pylops.signalprocessing.DWT2D((48, 48), wavelet="haar", level=3).H, cb.Grid((64, 64))),
    ],
    ids=["name", "PyWavelets", "ours", "PyLops"],
)
def test_an_image_in_wavelets(basis, structure):
    A, y, image = blocks()
    result = cb.recover(A, y, basis=basis, structure=structure)
    error = nmse(result.signal, image.ravel())
    assert error < min(1e-3, 4 * result.expected_nmse)
    assert result.image.ndim == 2


def test_lines_that_share_an_axis_are_still_solved_line_by_line(monkeypatch):
    monkeypatch.setattr(choice, "KrylovStep", None)
    rng = np.random.default_rng(0)
    rows, frame = normal(rng, (12, 16)), normal(rng, (16, 20))
    w = normal(rng, (40, 20)) * (np.arange(20) // 4 == 2)
    A, basis = cb.AlongAxis(rows, (40, 16), 1), cb.AlongAxis(frame, (40, 20), 1)
    result = cb.recover(A, A @ (basis @ w.ravel()), basis=basis, structure=cb.Grid((40, 20)))
    assert nmse(result.signal, (w @ frame.T).ravel()) < 1e-4


@pytest.mark.parametrize("method", ["auto", "gibbs", "tv", "group-lasso"])
def test_tasks_batches_and_files_carry_the_signal(method, tmp_path):
    A, basis, y, w = in_cosines()
    both = cb.recover([A, A, A[:30]], [y, 0 * y, 1e3 * y[:30]], basis=basis, method=method)
    assert nmse(both.signal / [1, 1, 1e3], np.outer(basis @ w, [1, 0, 1])) < 0.02
    assert (both.signal_std is None) == (method == "group-lasso")
    assert (both.prediction_error is None) == (method != "auto")
    with pytest.warns(RuntimeWarning, match="1 of 2"):
        first, failed = cb.recover_many(A, [y, y * np.nan], basis=basis, method=method)
    np.testing.assert_array_equal(first.signal, cb.recover(A, y, basis=basis, method=method).signal)
    assert np.isnan(failed.signal).all()
    for name in ("r.npz", "r.mat"):
        first.save(tmp_path / name)
        loaded = cb.load(tmp_path / name)
        np.testing.assert_equal(
            (loaded.signal, loaded.signal_std, loaded.prediction_error),
            (first.signal, first.signal_std, first.prediction_error),
        )


def test_the_prediction_error_is_that_on_fresh_measurements():
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        A, w = normal(rng, (1100, 200)), normal(rng, 200) * np.exp(-np.arange(200) / 25)
        y = A @ w + 0.2 * normal(rng, 1100)
        result = cb.recover(A[:100], y[:100])
        ratios.append(result.prediction_error / nmse(A[100:] @ result.coef, y[100:]))
    assert np.mean(ratios) == pytest.approx(1, abs=3 * np.std(ratios) / np.sqrt(10))


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (np.ones((50, 96)), "pass its adjoint"),
        (np.ones((50, 60)), r"96 columns but basis has shape \(50, 60\)"),
        (np.full((96, 96), np.nan), "basis holds NaN"),
        (np.ones(96), "basis must be a matrix"),
        ("db99", "not a discrete wavelet"),
    ],
)
def test_a_bad_basis_is_named(basis, message):
    A, _, y, _ = in_cosines()
    with pytest.raises(ValueError, match=message):
        cb.recover(A, y, basis=basis)
