"""The compile cache and the thread pool."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered
from clusterbcs.runtime import threads
from clusterbcs.runtime.threads import in_threads, own_threads

SOLVE = """
import numpy as np, clusterbcs as cb
A = np.random.default_rng(0).normal(size=(30, 60))
print(cb.__file__, cb.recover(A, A[:, 5:9].sum(axis=1)).coef.sum().round(2))
"""


def fresh_solve(**environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-c", SOLVE], env=inherited | environment, capture_output=True, text=True
    )
    assert done.stdout.endswith(" 4.0\n"), done.stderr
    return done


def test_only_the_first_process_compiles(tmp_path):
    assert fresh_solve(NUMBA_CACHE_DIR=str(tmp_path)).stderr.count("compiling") == 1
    assert fresh_solve(NUMBA_CACHE_DIR=str(tmp_path)).stderr == ""


def test_it_works_where_no_cache_can_be_written(tmp_path):
    """A file stands where each cache folder would go, since permissions do not bind root."""
    package = tmp_path / "clusterbcs"
    shutil.copytree(Path(cb.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    done = fresh_solve(PYTHONPATH=str(tmp_path), HOME=str(home), XDG_CACHE_HOME=str(home))
    assert done.stdout.startswith(str(package))
    assert not list(tmp_path.rglob("*.nbi"))


def test_threads_keep_order_nest_and_pass_errors_on():
    meeting = threading.Barrier(2, timeout=30)  # both items must be under way at once

    def nested(item):
        meeting.wait()
        return in_threads(lambda inner: item * inner, range(3))

    with threadpool_limits(2), own_threads():
        assert in_threads(nested, [1, 2]) == [[0, 1, 2], [0, 2, 4]]
        with pytest.raises(ZeroDivisionError):
            in_threads(lambda item: 1 / item, [1, 2, 0, 3])


def test_solves_from_several_threads_agree():
    trial = clustered(np.random.default_rng(0), 60)
    with ThreadPoolExecutor(3) as pool:
        coefs = list(pool.map(lambda _: cb.recover(trial.A, trial.y).coef, range(6)))
    assert all(np.array_equal(coef, coefs[0]) for coef in coefs)


OVERLAP = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from clusterbcs.runtime.threads import own_threads

def counts():
    return {blas["num_threads"] for blas in threadpool_info() if blas["user_api"] == "blas"}

before, first, second = counts(), own_threads(), own_threads()
with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
    one.submit(first.__enter__).result()
    other.submit(second.__enter__).result()
    one.submit(first.__exit__, None, None, None).result()
    assert counts() == {1}
    other.submit(second.__exit__, None, None, None).result()
assert counts() == before, counts()
"""


def test_blas_gets_its_threads_back_from_whichever_solve_ends_last():
    subprocess.run([sys.executable, "-c", OVERLAP], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)


def test_omp_num_threads_rules_where_no_blas_is_known(monkeypatch):
    monkeypatch.setattr(threads, "_BLAS", [])
    monkeypatch.setenv("OMP_NUM_THREADS", "37")
    with own_threads():
        assert threads.thread_count() == 37


KERNEL = "from clusterbcs.methods.sbl._cuts import _flat_level; print(_flat_level(16.0, 1.0, 0.0, False))"
NO_SPACE = "import numba.core.caching as c; c.IndexDataCacheFile.save = lambda *_: open('/', 'w'); "


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_damaged_cache_or_a_failed_write_only_compiles_again(tmp_path, suffix, length):
    def compiles(script):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert done.stdout == "4.0\n", done.stderr
        return "compiling" in done.stderr

    assert compiles(KERNEL)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:length])
    assert [compiles(NO_SPACE + KERNEL), compiles(KERNEL), compiles(KERNEL)] == [True, True, False]


@pytest.mark.parametrize("method", ["auto", "gibbs", "tv"])
def test_progress_is_a_share_of_the_work(method):
    trial, shares = clustered(np.random.default_rng(0), 60), []
    cb.recover(trial.A, trial.y, method=method, progress=shares.append)
    assert 0 <= min(shares) < max(shares) <= 1
