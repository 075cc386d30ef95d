"""Every form of the linear-Gaussian step against the textbook's dense formulas."""

import numpy as np
import pytest
from helpers import nmse, normal
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator

import clusterbcs as cb
from clusterbcs.gaussian import MeasuredStep, dense_step, measured
from clusterbcs.gaussian.pooled import FourierStep, KrylovStep, SpectralStep
from clusterbcs.model.sensing import as_sensing

OPERATORS = {
    "wide": lambda rng: normal(rng, (7, 12)),
    "wide complex": lambda rng: normal(rng, (7, 12), True),
    "tall": lambda rng: normal(rng, (15, 6)),
    "tall complex": lambda rng: normal(rng, (15, 6), True),
    "sparse": lambda rng: sparse.csr_array(normal(rng, (7, 12)) * (rng.random((7, 12)) < 0.6)),
    "opaque": lambda rng: aslinearoperator(normal(rng, (7, 12), True)),
    "lines": lambda rng: cb.AlongAxis(normal(rng, (3, 5), True), (2, 5, 3), 1),
    "tall lines": lambda rng: cb.AlongAxis(normal(rng, (6, 4)), (4, 3), 0),
    "fourier lines": lambda rng: cb.PartialFourier(rng.random((4, 6)) < 0.6, axes=(1,)),
    "fourier": lambda rng: cb.PartialFourier(rng.random((4, 5)) < 0.6),
}


def posed(name, is_complex):
    rng = np.random.default_rng(3)
    given = OPERATORS[name](rng)
    sensing = as_sensing(given)
    k, m = sensing.shape
    is_complex |= sensing.is_complex
    matrix = given @ np.eye(m) / sensing.column_norms
    return (
        sensing,
        matrix,
        normal(rng, (k, 2), is_complex),
        normal(rng, (m, 2), is_complex),
        rng.random(m) + 0.1,
    )


def assert_is_textbook(fit, matrix, y, means, variances, noise):
    covariance = np.linalg.inv(matrix.conj().T @ matrix / noise + np.diag(1 / variances))
    mean = covariance @ (matrix.conj().T @ y / noise + means / variances[:, None])
    np.testing.assert_allclose(means + variances[:, None] * fit.correlation, mean, atol=1e-10)
    c = noise * np.eye(len(y)) + (matrix * variances) @ matrix.conj().T
    residual = y - matrix @ means
    whitened = np.linalg.solve(c, residual)
    np.testing.assert_allclose(fit.whitened, whitened)
    expected = np.linalg.slogdet(c)[1], np.vdot(residual, whitened).real
    np.testing.assert_allclose(fit[3:6], [*expected, np.trace(np.linalg.inv(c)).real])
    return covariance.diagonal().real


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("name", OPERATORS)
def test_dense_step_is_the_textbook_posterior(name, is_complex):
    sensing, matrix, y, means, variances = posed(name, is_complex)
    fit = dense_step(sensing).solve(y, variances, 0.3, means)
    expected = assert_is_textbook(fit, matrix, y, means, variances, 0.3)
    np.testing.assert_allclose(fit.posterior_variance(variances), expected)


@pytest.mark.parametrize(
    ("form", "name"),
    [
        (FourierStep, "fourier"),
        (FourierStep, "fourier lines"),
        (SpectralStep, "wide"),
        (SpectralStep, "wide complex"),
    ],
)
def test_pooled_steps_are_exact_when_a_group_shares_its_variance(form, name):
    sensing, _, y, means, variances = posed(name, True)
    step = form(sensing)
    variances = variances[: step.groups.max() + 1]
    fit = step.solve(y, variances, 0.3, means)
    exact = dense_step(sensing).solve(y, variances[step.groups], 0.3, means)
    np.testing.assert_allclose(fit.correlation, exact.correlation, atol=1e-5)  # single precision
    np.testing.assert_allclose(
        fit.precision, np.bincount(step.groups, exact.precision) / np.bincount(step.groups)
    )
    np.testing.assert_allclose(fit.whitened, exact.whitened, atol=1e-5)
    np.testing.assert_allclose(fit[3:6], exact[3:6], rtol=1e-5)


@pytest.mark.parametrize("name", ["wide", "wide complex", "tall", "sparse", "opaque"])
def test_krylov_step_is_near_the_exact_one(name):
    sensing, _, y, means, _ = posed(name, True)
    step = KrylovStep(sensing)
    fits = [step.solve(y, np.array([0.7]), 0.3, means) for _ in range(5)]
    exact = dense_step(sensing).solve(y, np.full(len(means), 0.7), 0.3, means)
    first, fit = fits[0], fits[-1]
    assert nmse(first.correlation, exact.correlation) < 0.02
    assert nmse(fit.whitened, exact.whitened) < 1e-5
    assert nmse(fit.correlation, exact.correlation) < 1e-5  # each solve goes on from the one before
    # 1,024 random entries leave a relative standard error of about 0.03 in a trace.
    np.testing.assert_allclose([*fit.precision, *fit[4:6]], [exact.precision.mean(), *exact[4:6]], rtol=0.12)


def settled(step, *arguments):
    return [step.solve(*arguments) for _ in range(8)][-1]


@pytest.mark.parametrize("is_complex", [False, True])
def test_measured_step_resolves_the_narrow_cavity_of_a_tall_matrix(is_complex):
    rng = np.random.default_rng(0)
    sensing = as_sensing(normal(rng, (600, 400), is_complex))
    truth = normal(rng, (400, 1), is_complex)
    y = sensing.forward(truth) + 1e-3 * normal(rng, (600, 1), is_complex)
    fit = settled(MeasuredStep(sensing, cb.Chain(), is_complex, rng), y, np.ones(400), 1e-6)
    exact = dense_step(sensing).solve(y, np.ones(400), 1e-6)
    cavity = 1 / exact.precision.mean() - 1
    assert np.mean(1 / fit.precision - 1) == pytest.approx(cavity, rel=0.2)  # over two standard errors
    assert np.mean(abs(fit.correlation - exact.correlation) ** 2) < 0.2 * cavity


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("kind", ["chain", "grid", "shuffled graph"])
def test_measured_step_follows_a_cavity_that_differs_between_regions(kind, is_complex):
    """A third of the atoms have a few rows of their own, and the rest many."""
    rng, structure, order = np.random.default_rng(0), cb.Chain(), np.arange(900)
    matrix = linalg.block_diag(normal(rng, (30, 300), is_complex), normal(rng, (700, 600), is_complex))
    if kind == "grid":
        structure = cb.Grid((45, 20))
    elif kind == "shuffled graph":
        order = rng.permutation(900)
        structure = cb.Graph(structure.neighbours(900)[order][:, order])
    sensing, d = as_sensing(matrix[:, order]), rng.lognormal(-1, 1, 900)
    y, means = normal(rng, (730, 2), is_complex), normal(rng, (900, 2), is_complex)
    fit = settled(MeasuredStep(sensing, structure, is_complex, rng), y, d, 0.05, means)
    exact = dense_step(sensing).solve(y, d, 0.05, means)
    assert (
        np.mean(abs(d[:, None] * (fit.correlation - exact.correlation)) ** 2)
        < 0.01 * exact.posterior_variance(d).mean()
    )
    assert nmse(fit.whitened, exact.whitened) < 0.01
    errors = np.log((1 / fit.precision - d) / (1 / exact.precision - d))
    # Thirty rows and two probes give 60 samples, for a standard error of 0.18. The regions differ by e^3.
    assert abs(np.median(errors[order < 300])) < 0.55
    assert abs(np.median(errors[order >= 300])) < 0.2
    assert fit.trace == pytest.approx(exact.trace, rel=0.2)


def test_measured_step_follows_a_cavity_that_differs_from_atom_to_atom(monkeypatch):
    """One column in ten has a near twin, which widens its cavity a hundredfold."""
    rng = np.random.default_rng(0)
    matrix = np.eye(1000, dtype=complex)
    matrix[:, 1::20] = matrix[:, ::20] + 0.1 * matrix[:, 1::20]
    sensing, y, d = as_sensing(matrix), normal(rng, (1000, 1), True), np.ones(1000)
    exact = 1 / dense_step(sensing).solve(y, d, 1e-3).precision - d

    def share_at_twins():
        fit = settled(MeasuredStep(sensing, cb.Chain(), True, np.random.default_rng(1)), y, d, 1e-3)
        return np.mean((1 / fit.precision - d)[::20] / exact[::20])

    assert 0.6 < share_at_twins() < 1.5
    monkeypatch.setattr(measured, "_MOST_LOCAL", 0)
    assert share_at_twins() < 0.3
