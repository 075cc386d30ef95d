"""`recover_many` is `recover` on each item, wherever it runs."""

import joblib
import numpy as np
import pytest
from helpers import nmse, normal

import clusterbcs as cb
from clusterbcs.gaussian import pooled


def frames(n_frames, n_rows=30, n_atoms=80):
    rng = np.random.default_rng(0)
    A, truth = normal(rng, (n_rows, n_atoms)), np.zeros((n_frames, n_atoms))
    for frame, start in zip(truth, rng.integers(n_atoms - 8, size=n_frames), strict=True):
        frame[start : start + 8] = normal(rng, 8)
    return A, truth @ A.T + 0.01 * normal(rng, (n_frames, n_rows)), truth


def assert_is_each_alone(results, A, ys, **options):
    for result, y in zip(results, ys, strict=True):
        np.testing.assert_allclose(result.coef, cb.recover(A, y, **options).coef, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("n_jobs", "method"), [(1, "auto"), (2, "auto"), (2, "gibbs")])
def test_items_are_solved_as_if_alone(n_jobs, method):
    A, ys, truth = frames(5)
    results = cb.recover_many(A, ys, n_jobs=n_jobs, method=method, seed=3)
    assert_is_each_alone(results, A, ys, method=method, seed=3)
    assert nmse(np.array([result.coef for result in results]), truth) < 1e-3


def test_it_runs_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    A, ys, _ = frames(6)
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with (
        cluster,
        distributed.Client(cluster),
        distributed.get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        results = cb.recover_many(A, ys)
    assert stream.data
    assert_is_each_alone(results, A, ys)


def test_the_matrix_is_decomposed_once(monkeypatch):
    calls, eigh = [], pooled.eigh
    monkeypatch.setattr(pooled, "eigh", lambda *args, **options: calls.append(1) or eigh(*args, **options))
    A, ys, _ = frames(4, 160, 400)
    cb.recover_many(A, ys)
    assert len(calls) == 1


def test_bad_items_do_not_lose_the_others():
    A, ys, _ = frames(4)
    items = [ys[0][:-1], ys[1], ys[2] * np.nan, ys[3]]
    with pytest.warns(RuntimeWarning, match=r"2 of 4 items \(0, 2\) failed"):
        results = cb.recover_many(A, items)
    assert_is_each_alone(results[1::2], A, ys[1::2])
    assert np.isnan(results[2].coef).all()
    assert "NaN" in results[2].details["error"]


def test_a_fault_common_to_all_items_is_raised():
    A, ys, _ = frames(3)
    with pytest.raises(ValueError, match="transpose ys"):
        cb.recover_many(A, ys.T)
    with pytest.raises(ValueError, match="shape"):
        cb.recover_many(A, ys[:, 1:])
    with pytest.raises(ValueError, match="grid"):
        cb.recover_many(A, ys, structure=cb.Grid((3, 3)))


def test_one_warning_covers_the_batch():
    A, ys, _ = frames(3)
    shares = []
    with pytest.warns(cb.ConvergenceWarning, match="3 of 3") as caught:
        cb.recover_many(A, ys, method=cb.Auto(max_iter=2), progress=shares.append)
    assert len(caught) == 1
    assert shares[-1] == 1
    assert cb.recover_many(A, []) == []
