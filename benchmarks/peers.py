"""Solvers from PyPI, each set up in its own favour. Each takes a Trial and returns coefficients."""

import logging

import celer
import numpy as np
import pylops
from mne.inverse_sparse._gamma_map import _gamma_map_opt
from scipy.linalg import block_diag
from sklearn.linear_model import ARDRegression, Lasso
from spgl1 import spg_bpdn


def task_by_task(solve):
    return lambda trial: np.column_stack(
        [solve(A, y, trial.noise_variance) for A, y in zip(trial.A, trial.y, strict=True)]
    )


def universal_penalty(A, y, noise):
    """The usual lasso penalty for this noise, but not below a thousandth of the one that gives zero."""
    column_norm = np.linalg.norm(A @ np.eye(A.shape[1], 1))
    return max(column_norm * np.sqrt(2 * noise * np.log(A.shape[1])), 1e-3 * abs(A.T @ y.conj()).max())


@task_by_task
def spgl1(A, y, noise):
    logging.getLogger("spgl1").setLevel(logging.ERROR)
    scale = np.linalg.norm(y)
    return (
        scale
        * spg_bpdn(
            A, y / scale, np.sqrt(noise * y.size) / scale, iscomplex=np.iscomplexobj(y), iter_lim=1000
        )[0]
    )


@task_by_task
def fista(A, y, noise):
    operator = (
        pylops.MatrixMult(A, dtype=A.dtype) if isinstance(A, np.ndarray) else pylops.aslinearoperator(A)
    )
    return pylops.optimization.sparsity.fista(
        operator, y, niter=300, eps=2 * universal_penalty(A, y, noise), tol=1e-6
    )[0]


@task_by_task
def lasso(A, y, noise):
    return Lasso(universal_penalty(A, y, noise) / len(y), fit_intercept=False).fit(A, y).coef_


@task_by_task
def celer_lasso(A, y, noise):
    return celer.Lasso(universal_penalty(A, y, noise) / len(y), fit_intercept=False).fit(A, y).coef_


@task_by_task
def ard(A, y, noise):
    return ARDRegression(fit_intercept=False).fit(A, y).coef_


def gamma_map(trial):
    """Tasks stacked, in groups of four positions across them. The public function wants EEG objects."""
    n_atoms, n_tasks = trial.truth.shape
    stacked = block_diag(*trial.A).reshape(-1, n_tasks, n_atoms).swapaxes(1, 2).reshape(-1, n_atoms * n_tasks)
    y, coef = np.concatenate(trial.y)[:, None], np.zeros(trial.truth.size)
    values, active = _gamma_map_opt(y, stacked, trial.noise_variance, group_size=4 * n_tasks, verbose="error")
    coef[active] = values[:, 0]
    return coef.reshape(n_atoms, n_tasks)


ANY_OPERATOR = {"SPGL1": spgl1, "PyLops FISTA": fista}
REAL_MATRICES = {
    "scikit-learn Lasso": lasso,
    "celer": celer_lasso,
    "scikit-learn ARD": ard,
    "MNE gamma-MAP": gamma_map,
}
