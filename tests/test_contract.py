"""Awkward inputs and their right outcomes, for every method."""

import dataclasses
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import nmse, normal, unit_columns
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from threadpoolctl import threadpool_limits

import clusterbcs as cb
from clusterbcs.recovery import METHODS, as_method

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
every_method = pytest.mark.parametrize("method", METHODS)
clustered_methods = pytest.mark.parametrize("method", ["auto", "gibbs", "tikhonov", "tv"])
ACTIVE = list(range(10, 15))


def base(seed=0, n_rows=40, n_atoms=80, is_complex=False, noise=0.005):
    rng = np.random.default_rng(seed)
    A, w = unit_columns(rng, n_rows, n_atoms, is_complex), np.zeros(n_atoms)
    w[10:15] = 1
    return A, A @ w + noise * normal(rng, n_rows, is_complex), w


def support(coef):
    return list(np.flatnonzero(abs(coef) > 0.3 * abs(coef).max()))


def assert_sound(result):
    assert np.isfinite(result.coef).all()
    for values in (result.std, result.noise_variance, result.support_probability, result.expected_nmse):
        if values is not None:
            assert np.isrealobj(values)
            assert np.all(np.isfinite(values) & (np.asarray(values) >= 0))


@every_method
@pytest.mark.parametrize(("a_scale", "y_scale"), [(1, 2.0**-40), (1, 2.0**40), (2.0**-40, 1), (2.0**40, 1)])
def test_units_only_rescale_the_answer(method, a_scale, y_scale):
    A, y, _ = base()
    plain, scaled = cb.recover(A, y, method=method), cb.recover(A * a_scale, y * y_scale, method=method)
    assert support(scaled.coef) == ACTIVE
    np.testing.assert_allclose(scaled.coef * a_scale / y_scale, plain.coef, atol=1e-6)
    if plain.std is not None:
        np.testing.assert_allclose(scaled.std * a_scale / y_scale, plain.std, atol=1e-6)
    if plain.noise_variance is not None:
        np.testing.assert_allclose(scaled.noise_variance / y_scale**2, plain.noise_variance, rtol=1e-4)


@clustered_methods
def test_tasks_of_unequal_scale_rows_and_noise(method):
    (A1, y1, w), (A2, y2, _) = base(), base(1, n_rows=25, noise=0.02)
    equal = cb.recover([A1, A2], [y1, y2], method=method)
    unequal = cb.recover([A1, A2], [y1, 1e6 * y2], method=method)
    for task, scale in enumerate([1, 1e6]):
        assert nmse(unequal.coef[:, task] / scale, w) < 2 * nmse(equal.coef[:, task], w) + 1e-6 < 0.01
    assert unequal.noise_variance[1] / 1e12 > 2 * unequal.noise_variance[0]


@clustered_methods
def test_columns_of_any_length(method):
    A, y, w = base()
    lengths = 10 ** np.random.default_rng(1).uniform(-3, 3, 80)
    coef = cb.recover(A * lengths, y, method=method).coef
    assert support(coef * lengths) == ACTIVE
    assert nmse(coef * lengths, w) < 0.01


@every_method
@pytest.mark.parametrize(
    ("is_complex", "turn"),
    [(False, 1), (False, 1j), (False, np.exp(0.7j)), (True, 1), (True, 1j), (True, np.exp(0.7j))],
)
def test_the_answer_turns_with_y(method, is_complex, turn):
    A, y, w = base(is_complex=is_complex)
    result = cb.recover(A, y * turn, method=method)
    assert_sound(result)
    assert np.iscomplexobj(result.coef) == (is_complex or turn != 1)
    assert nmse(result.coef, w * turn) < 0.02


@every_method
def test_a_complex_matrix_with_real_measurements(method):
    A, y, w = base(is_complex=True)
    A = A * np.sign(y.conj())[:, None]  # turns each measurement onto the real axis
    assert nmse(cb.recover(A, abs(y), method=method).coef, w) < 0.02


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONTAINERS = {
    "float32": lambda array: array.astype(np.float32),
    "int16": lambda array: array.astype(np.int16),
    "uint8": lambda array: array.astype(np.uint8),
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "pandas": lambda array: (pd.Series if array.ndim == 1 else pd.DataFrame)(array),
}


@every_method
def test_types_and_layouts_do_not_matter(method):
    A = (np.random.default_rng(0).random((40, 80)) < 0.3).astype(float)
    y = 40 * A[:, 10:15].sum(axis=1) + np.arange(40) % 2
    kept = A.copy(), y.copy()
    expected = cb.recover(A, y, method=method).coef
    for name, convert in CONTAINERS.items():
        coef = cb.recover(convert(A), convert(y), method=method).coef
        np.testing.assert_allclose(coef, expected, atol=0.05, err_msg=name)
    np.testing.assert_array_equal(cb.recover(A.astype(bool), y, method=method).coef, expected)
    single, double = (
        cb.recover(A, (y * (1 + 2j)).astype(kind), method=method) for kind in (np.complex64, complex)
    )
    np.testing.assert_array_equal(single.coef, double.coef)
    np.testing.assert_array_equal(A, kept[0])
    np.testing.assert_array_equal(y, kept[1])


@every_method
@pytest.mark.parametrize("wrap", [sparse.csr_matrix, sparse.coo_array, aslinearoperator])
def test_sparse_matrices_and_operators(method, wrap):
    A, y, w = base()
    assert nmse(cb.recover(wrap(A), y, method=method).coef, w) < 0.02


@every_method
@pytest.mark.parametrize("unseen", [[40], list(range(48, 64))])
def test_zero_columns_and_a_zero_row(method, unseen):
    A, y, w = base()
    A[:, unseen], A[3], y[3] = 0, 0, 0
    result = cb.recover(A, y, method=method)
    assert_sound(result)
    assert nmse(result.coef, w) < 0.02
    assert not result.coef[unseen].any()
    assert result.std is None or result.std[unseen].min() > 0.1


@every_method
def test_padding_with_zero_rows_changes_nothing(method):
    A, y, _ = base()
    padded = cb.recover(np.vstack([A, 0 * A]), np.r_[y, 0 * y], method=method)
    np.testing.assert_array_equal(padded.coef, cb.recover(A, y, method=method).coef)


@every_method
def test_an_active_column_that_one_task_cannot_see(method):
    (A1, y1, w), (A2, y2, _) = base(), base(1)
    y2 -= A2[:, 12]
    A2[:, 12] = 0
    result = cb.recover([A1, A2], [y1, y2], method=method)
    assert_sound(result)
    assert nmse(result.coef[:, 0], w) < 0.02
    assert result.coef[12, 1] == 0
    assert result.std is None or result.std[12, 1] > 0.1


@every_method
@pytest.mark.parametrize("level", [0, 1])
def test_no_signal_gives_an_ordinary_result(method, level, tmp_path):
    A, _, _ = base()
    y = level * normal(np.random.default_rng(1), 40)
    result = cb.recover(A, y, method=method, noise_variance=1.0)
    assert_sound(result)
    assert np.sum(result.coef**2) <= 0.7 * np.sum(y**2)
    assert_sound(cb.recover(A, y, method=method))
    result.plot(Figure().subplots())
    result.save(tmp_path / "result.npz")
    np.testing.assert_array_equal(cb.load(tmp_path / "result.npz").coef, result.coef)


@every_method
def test_one_silent_task_among_three(method):
    As, ys, (w, _, _) = zip(*map(base, range(3)), strict=True)
    result = cb.recover(As, [ys[0], 0 * ys[1], ys[2]], method=method)
    assert_sound(result)
    assert not result.coef[:, 1].any()
    assert nmse(result.coef[:, ::2], np.c_[w, w]) < 0.02


@every_method
@pytest.mark.parametrize("twin", [13, 50])
def test_twin_columns_sum_to_the_truth(method, twin):
    A, _, w = base()
    A[:, twin], w[twin] = A[:, 12], 1
    result = cb.recover(A, A @ w + 0.005 * normal(np.random.default_rng(1), 40), method=method)
    assert_sound(result)
    assert result.coef[[12, twin]].sum() == pytest.approx(2, abs=0.15)
    assert abs(result.coef).max() < 2.5


@every_method
def test_eight_sensors_on_a_fine_grid(method):
    angles = np.arange(-900, 900) / 10
    A = np.exp(1j * np.pi * np.outer(np.arange(8), np.sin(np.radians(angles))))
    y = A[:, 1100] + 0.005 * normal(np.random.default_rng(0), 8, True)
    result = cb.recover(A, y, method=method)
    assert_sound(result)
    misfit, power = nmse(A @ result.coef, y), abs(result.coef) ** 2
    # Over 40 seeds the sampler's misfit reaches 0.1, and its median angle is off by up to 3.2 degrees.
    assert misfit < 0.2
    assert np.quantile(angles, 0.5, weights=power, method="inverted_cdf") == pytest.approx(20, abs=5)
    if method not in ("gibbs", "cluss-mcmc"):
        assert misfit < 0.1
        assert np.average(angles, weights=power) == pytest.approx(20, abs=3)


@every_method
@pytest.mark.parametrize("repeats", [1, 2])
def test_no_noise_and_repeated_rows(method, repeats):
    A, y, w = base(noise=0)
    result = cb.recover(np.tile(A, (repeats, 1)), np.tile(y, repeats), method=method)
    assert_sound(result)
    assert nmse(result.coef, w) < 0.01


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 2)])
def test_a_single_row_or_atom(method, shape):
    A = normal(np.random.default_rng(0), shape)
    result = cb.recover(A, A[:, 0] * 2, method=method)
    assert_sound(result)
    assert result.coef.shape == (shape[1],)
    if shape == (30, 1):
        assert result.coef[0] == pytest.approx(2, rel=0.05)


@every_method
@pytest.mark.parametrize("shape", [(120, 80), (20, 20_000), (20_000, 20)])
def test_no_square_array_on_the_long_side(method, shape):
    A, y, w = base(0, *shape, noise=0.05 / np.sqrt(shape[0]))
    is_hopeless = shape[0] == 20
    solver = dataclasses.replace(as_method(method), max_iter=10) if is_hopeless else method
    cb.recover(*base()[:2], method=method)  # compile first: tracing that is slow
    tracemalloc.start()
    result = cb.recover(A, y, method=solver)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2  # bytes: an eighth of the square
    assert_sound(result)
    assert is_hopeless or nmse(result.coef, w) < 0.02


@every_method
def test_five_hundred_snapshots(method):
    rng = np.random.default_rng(0)
    A, _, w = base()
    truth = w[:, None] * normal(rng, (80, 500))
    result = cb.recover(A, A @ truth + 0.005 * normal(rng, (40, 500)), method=method)
    assert_sound(result)
    assert nmse(result.coef, truth) < 0.02


@clustered_methods
def test_a_dense_signal_does_about_as_well_as_ridge(method):
    ours = ridge = 0
    for seed in range(3):
        rng = np.random.default_rng(seed)
        A, w = unit_columns(rng, 120, 80), normal(rng, 80)
        y = A @ w + 0.1 * normal(rng, 120)
        ours += nmse(cb.recover(A, y, method=method).coef, w)
        ridge += nmse(np.linalg.solve(A.T @ A + 0.01 * np.eye(80), A.T @ y), w)  # told both variances
    assert ours < 1.6 * ridge


@clustered_methods
def test_a_lone_spike_and_clusters_at_the_ends_survive(method):
    A, noise, w = base()
    noise -= A @ w
    w[:], w[:4], w[-4:], w[40] = 0, 1, -1, 3
    coef = cb.recover(A, A @ w + noise, method=method).coef
    np.testing.assert_allclose(coef, w, atol=0.1)


@every_method
def test_a_grid_does_not_couple_into_the_next_row(method):
    rng = np.random.default_rng(0)
    A, w = unit_columns(rng, 12, 15), np.zeros((3, 5))
    w[:2, 4] = 1
    y = A @ w.ravel() + 0.005 * normal(rng, 12)
    result = cb.recover(A, y, structure=cb.Grid((3, 5)), method=method)
    assert abs(result.image[:, 0]).max() < 0.15 < result.image[:2, 4].min()


def bad_arguments():
    A, y, _ = base()
    forgetful = A * (1 + 1j)
    return {
        "NaN": ({"y": np.where(np.arange(40) == 7, np.nan, y)}, r"y holds NaN.*\(7,\)"),
        "inf": ({"A": np.where(A > 0.4, np.inf, A)}, "A holds NaN or infinity"),
        "sparse NaN": ({"A": sparse.csr_array(A * np.nan)}, "A holds NaN"),
        "masked": ({"y": np.ma.masked_greater(y, 0.2)}, "y has masked"),
        "empty": ({"A": np.empty((0, 80)), "y": []}, r"A is empty.*\(0, 80\)"),
        "text": ({"y": ["1"] * 40}, "y must hold numbers"),
        "transposed": ({"y": np.c_[y, y].T}, r"\(40, 80\).*\(2, 40\); transpose y"),
        "unequal lists": ({"A": [A, A], "y": [y]}, "list of 2 tasks, but y is a list of 1"),
        "unequal atoms": ({"A": [A, A[:, 1:]], "y": [y, y]}, r"\(40, 80\), \(40, 79\)"),
        "grid": ({"structure": cb.Grid((9, 9))}, "81 atoms, but A has 80"),
        "structure": ({"structure": (8, 10)}, r"Grid\(shape\)"),
        "noise": ({"noise_variance": -1}, "noise_variance must be real and not negative"),
        "noises": ({"noise_variance": [1, 2]}, r"noise_variance has shape \(2,\)"),
        "name": ({"method": "gibs"}, "did you mean 'gibbs'"),
        "class": ({"method": cb.Auto}, r"Auto\(\)"),
        "seed": ({"seed": -1}, "seed"),
        "zero A": ({"A": 0 * A}, "A is all zero"),
        "no adjoint": ({"A": LinearOperator(A.shape, A.__matmul__, dtype=float)}, "no adjoint"),
        "no conjugate": (
            {"A": LinearOperator(A.shape, forgetful.__matmul__, forgetful.T.__matmul__, dtype=complex)},
            "conjugate",
        ),
        "too many": ({"A": sparse.eye_array(40, 2**20), "y": np.ones((40, 200))}, "limit"),
    }


class NeverRuns:
    def solve(self, problem, rng, progress):
        raise AssertionError("bad input reached the method")


@pytest.mark.parametrize(("arguments", "message"), bad_arguments().values(), ids=bad_arguments())
def test_bad_input_is_refused_before_any_method_runs(arguments, message):
    A, y, _ = base()
    with pytest.raises((ValueError, TypeError), match=message):
        cb.recover(**{"A": A, "y": y, "method": NeverRuns(), **arguments})


@pytest.mark.parametrize("method", ["gibbs", "cluss-mcmc", "mt-cs", "bsbl"])
def test_a_method_that_needs_a_matrix_refuses_a_huge_operator(method):
    A = cb.PartialFourier(np.random.default_rng(0).random((512, 512)) < 0.2)
    with pytest.raises(ValueError, match=r"GiB.*method='auto'"):
        cb.recover(A, np.ones(A.shape[0]), method=method)


@every_method
def test_the_iteration_limit_is_reported_once(method):
    A, y, _ = base()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = cb.recover(A, y, method=dataclasses.replace(as_method(method), max_iter=2))
    assert [warning.category for warning in caught] == [cb.ConvergenceWarning]
    assert_sound(result)
    assert not result.converged


@pytest.mark.parametrize("method", ["sbl", "tikhonov", "tv", "gs-vb", "pc-sbl"])
def test_an_unfinished_coef_belongs_to_the_returned_variances(method):
    A, y, _ = base()
    result = cb.recover(A, y, method=dataclasses.replace(as_method(method), max_iter=2))
    weighted = A * result.details["variances"]
    expected = weighted.T @ np.linalg.solve(weighted @ A.T + result.noise_variance * np.eye(40), y)
    np.testing.assert_allclose(result.coef, expected, atol=1e-8)


@every_method
def test_a_seed_gives_one_result_on_any_number_of_threads(method):
    A, y, _ = base()
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    with threadpool_limits(1):
        first = cb.recover(A, y, method=method, seed=5)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    cb.recover(A, y, method=method, seed=6)
    with threadpool_limits(2):
        np.testing.assert_array_equal(cb.recover(A, y, method=method, seed=5).coef, first.coef)
