"""What is learned about A before any method runs: its rank, and the lengths of an operator's columns."""

import numpy as np
import pytest
from helpers import nmse, normal
from scipy import linalg
from scipy.sparse.linalg import aslinearoperator

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered_support
from clusterbcs.model import rows
from clusterbcs.model.sensing import as_sensing


def noisy(n_rows, is_complex):
    rng = np.random.default_rng(0)
    A = normal(rng, (n_rows, 2 * n_rows + 40), is_complex)
    truth = normal(rng, A.shape[1], is_complex) * clustered_support(rng, A.shape[1], n_rows // 4, 3)
    return rng, A, A @ truth + normal(rng, n_rows, is_complex), truth


@pytest.mark.parametrize("method", ["auto", "gibbs"])
@pytest.mark.parametrize("wrap", [np.asarray, aslinearoperator])
def test_copies_of_rows_and_padding_change_nothing(wrap, method):
    _, A, y, _ = noisy(260, False)
    again = np.r_[:260, 5:90]
    longer = cb.recover(wrap(np.vstack([A[again], 0 * A[:9]])), np.r_[y[again], np.zeros(9)], method=method)
    plain = cb.recover(wrap(A), y, method=method)
    np.testing.assert_allclose(longer.coef, plain.coef, atol=1e-3)


def test_repeats_with_their_own_noise_all_count():
    rng, A, _, truth = noisy(60, False)
    twice = np.vstack([A, A])
    y = np.round(twice @ truth + normal(rng, 120))  # so that some repeats agree by chance
    assert np.any(y[:60] == y[60:])
    assert len(rows.independent_rows(as_sensing(twice), y[:, None])[1]) == 120


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("n_rows", "can_build"), [(100, True), (400, True), (400, False)])
def test_projected_rows_count_as_their_rank(n_rows, can_build, is_complex, monkeypatch):
    if not can_build:
        monkeypatch.setattr(rows, "_MOST_BUILT", 0)
    rng, A, y, truth = noisy(n_rows, is_complex)
    basis = linalg.orth(normal(rng, (n_rows, n_rows * 3 // 4), is_complex))
    told = cb.recover(basis.conj().T @ A, basis.conj().T @ y)
    projector = basis @ basis.conj().T
    result = cb.recover(aslinearoperator(projector @ A), projector @ y)
    # An estimated rank is off by about 2% of the rows, and so the spare ones by 4%.
    assert result.noise_variance == pytest.approx(told.noise_variance, rel=0.15)
    assert nmse(result.coef, truth) < 1.2 * nmse(told.coef, truth)


@pytest.mark.parametrize("can_build", [True, False])
def test_noise_outside_the_range_is_kept_as_evidence(can_build, monkeypatch):
    if not can_build:
        monkeypatch.setattr(rows, "_MOST_BUILT", 0)
    rng = np.random.default_rng(0)
    A = normal(rng, (300, 200)) @ normal(rng, (200, 500))
    _, y, n_dependent, _ = rows.independent_rows(as_sensing(A), A[:, :1] + 0.01 * normal(rng, (300, 1)))
    assert (len(y), n_dependent) == (300, 0)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("lengths", ["equal", "spread", "one long", "some zero"])
def test_an_operators_column_lengths_are_estimated(lengths, is_complex):
    rng = np.random.default_rng(0)
    A = normal(rng, (400, 1500), is_complex)
    A /= np.linalg.norm(A, axis=0)
    scale = {
        "equal": np.full(1500, 3.0),
        "spread": 10 ** rng.uniform(-2, 2, 1500),
        "one long": np.where(np.arange(1500) == 7, 10, 1),
        "some zero": np.arange(1500) % 3.0,
    }[lengths]
    sensing = as_sensing(aslinearoperator(A * scale))
    np.testing.assert_array_equal(sensing.unseen, np.flatnonzero(scale == 0))
    errors = np.log(sensing.column_norms[scale > 0] / scale[scale > 0])
    assert errors.std() < (1e-9 if lengths == "equal" else 0.1)  # 64 real probes give 0.088
    assert abs(errors).max() < 0.5
