"""The baselines, against scikit-learn, general optimisers and their papers' formulas written out slowly."""

import numpy as np
import pytest
from helpers import nmse, normal, unit_columns
from scipy import linalg, optimize
from sklearn.linear_model import MultiTaskLasso, orthogonal_mp

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered, letter_example
from clusterbcs.model.problem import pose, prepare

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")

DETERMINISTIC = ["bomp", "group-lasso", "overlapping-group", "mt-cs", "bsbl", "gs-vb", "pc-sbl"]
TIGHT = {"tolerance": 1e-10, "max_iter": 50_000}


def normalised(rows, atoms, columns, is_complex=True, seed=0):
    """A problem that is already in the methods' own units: unit columns, and mean |y|^2 = atoms / rows."""
    rng = np.random.default_rng(seed)
    matrix = unit_columns(rng, rows, atoms, is_complex)
    y = matrix[:, 2:6] @ normal(rng, (4, columns), is_complex) + 0.05 * normal(
        rng, (rows, columns), is_complex
    )
    return matrix, y * np.sqrt(atoms * columns) / np.linalg.norm(y)


def posterior(matrix, y, prior, noise):
    covariance = np.linalg.inv(matrix.conj().T @ matrix / noise + np.linalg.inv(prior))
    return covariance @ matrix.conj().T @ y / noise, covariance


@pytest.mark.parametrize("method", [*DETERMINISTIC, cb.CluSSMCMC(max_iter=300)])
@pytest.mark.parametrize("values", ["gaussian", "complex"])
def test_each_recovers_an_easy_problem_untold(method, values):
    trial = clustered(np.random.default_rng(2), 40, 80, 8, values=values)
    result = cb.recover(trial.A, [trial.y[0], 1e4 * trial.y[1]], method=method)
    assert result.converged
    assert nmse(result.coef / [1, 1e4], trial.truth) < 0.01


@pytest.mark.parametrize(
    "method", [cb.BlockOMP(sparsity=9), cb.GroupLasso(0.05, **TIGHT), *DETERMINISTIC[2:]]
)
@pytest.mark.parametrize("kind", ["fourier", "tall"])
def test_lines_give_the_answer_of_the_whole_matrix(method, kind):
    rng = np.random.default_rng(4)
    if kind == "fourier":
        operator = cb.PartialFourier(rng.permuted(np.tile(np.arange(16) < 11, (3, 1)), axis=1), axes=(1,))
    else:
        operator = cb.AlongAxis(normal(rng, (20, 16)), (3, 16), 1)
    w = np.zeros((3, 16), complex)
    w[:, 4:7] = normal(rng, (3, 3), True)
    y = operator @ w.ravel() + 0.02 * normal(rng, operator.shape[0], True)
    whole, lines = (
        cb.recover(a, y, structure=cb.Grid((3, 16)), method=method).coef
        for a in (operator @ np.eye(48), operator)
    )
    assert nmse(lines, whole) < (1e-4 if method == "mt-cs" else 1e-10)  # it moves in all lines at once


def test_bomp_with_blocks_of_one_is_omp():
    rng = np.random.default_rng(0)
    matrix, y = unit_columns(rng, 30, 60), normal(rng, 30)
    by_count = cb.recover(matrix, y, method=cb.BlockOMP(sparsity=12))
    np.testing.assert_allclose(by_count.coef, orthogonal_mp(matrix, y, n_nonzero_coefs=12), atol=1e-10)
    by_residual = cb.recover(matrix, y, method="bomp", noise_variance=0.1)
    np.testing.assert_allclose(by_residual.coef, orthogonal_mp(matrix, y, tol=0.1 * 30), atol=1e-10)


def test_bomp_takes_whole_blocks():
    matrix, y = normalised(20, 12, 2)
    result = cb.recover(matrix, y, method=cb.BlockOMP(sparsity=3, blocks=[2, 4, 6]))
    np.testing.assert_array_equal(result.details["support"], [2, 3, 4, 5])
    np.testing.assert_allclose(result.coef[2:6], np.linalg.lstsq(matrix[:, 2:6], y)[0])


@pytest.mark.parametrize("rows", [20, 70])
def test_group_lasso_is_scikit_learns_multi_task_lasso(rows):
    rng = np.random.default_rng(0)
    matrix, y = normal(rng, (rows, 40)) * rng.uniform(1, 5, 40), 30 * normal(rng, (rows, 3))
    expected = MultiTaskLasso(25.0, fit_intercept=False, tol=1e-14, max_iter=100_000).fit(matrix, y).coef_.T
    coef = cb.recover(matrix, y, method=cb.GroupLasso(25.0 * rows, **TIGHT)).coef
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_allclose(coef, expected, atol=1e-7)
    np.testing.assert_array_equal(coef == 0, expected == 0)


CONVEX = {
    "blocks": (cb.GroupLasso, {"blocks": [1, 3, 2]}, [[0], [1, 2, 3], [4, 5]]),
    "pairs": (cb.OverlappingGroup, {"groups": "pairs"}, [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5]]),
    "neighbourhoods": (cb.OverlappingGroup, {}, [[0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [4, 5]]),
}


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("form", ["penalised", "within the noise", "exact"])
def test_admm_agrees_with_a_general_optimiser(name, form):
    kind, options, groups = CONVEX[name]
    (a1, y1), (a2, y2) = normalised(4, 6, 1, seed=1), normalised(5, 6, 1, seed=2)
    if form == "penalised":  # which is posed in the caller's units
        a1, y2 = a1 * np.arange(1, 7), 3 * y2
    weights = np.sqrt([len(group) if name == "blocks" else 1 for group in groups])

    def unpacked(v):
        return np.ascontiguousarray(v).view(complex).reshape(6, 2)

    def norms(v):
        return weights @ [np.sqrt(np.sum(abs(unpacked(v)[group]) ** 2) + 1e-14) for group in groups]

    def residuals(v):
        return [y[:, 0] - a @ w for a, y, w in zip((a1, a2), (y1, y2), unpacked(v).T, strict=True)]

    def energies(v):
        return np.array([np.vdot(r, r).real for r in residuals(v)])

    cost, constraints = {
        "penalised": (lambda v: energies(v).sum() / 2 + 0.4 * norms(v), []),
        "within the noise": (norms, {"type": "ineq", "fun": lambda v: [0.4, 0.5] - energies(v)}),
        "exact": (norms, {"type": "eq", "fun": lambda v: np.concatenate(residuals(v)).view(float)}),
    }[form]
    settings = {"ftol": 1e-13, "maxiter": 1000}
    expected = optimize.minimize(cost, np.ones(24), method="SLSQP", constraints=constraints, options=settings)
    method = kind(0.4 if form == "penalised" else None, **options, **TIGHT)
    noise = 0.1 if form == "within the noise" else None
    coef = cb.recover([a1, a2], [y1, y2], method=method, noise_variance=noise).coef
    np.testing.assert_allclose(coef, unpacked(expected.x), atol=1e-3)
    assert cost(coef.ravel().view(float)) == pytest.approx(expected.fun, rel=1e-5)


@pytest.mark.parametrize("is_complex", [False, True])
def test_mt_cs_gains_add_up_to_the_marginal_likelihood(is_complex):
    tasks = [normalised(10, 16, 1, is_complex), normalised(20, 16, 3, is_complex, seed=1)]
    method = cb.MultiTaskCS(noise_share=0.02, noise_shape=3.0)
    result = cb.recover(*map(list, zip(*tasks, strict=True)), method=method)
    gamma, half = result.details["variances"][:, 0] / result.noise_variance[0], 1 if is_complex else 0.5

    def log_evidence(gamma):
        total = 0
        for matrix, y in tasks:
            b = np.eye(len(y)) + (matrix * gamma) @ matrix.conj().T
            rate = half * np.vdot(y, np.linalg.solve(b, y)).real + 3.0 * 0.02 * np.mean(abs(y) ** 2)
            total -= half * y.shape[1] * np.linalg.slogdet(b)[1] + (half * y.size + 3.0) * np.log(rate)
        return total

    assert result.history["gain"].sum() == pytest.approx(log_evidence(gamma) - log_evidence(0 * gamma))
    assert gamma[2:6].all()


@pytest.mark.parametrize("rows", [8, 20])
def test_bsbl_follows_the_papers_updates(rows):
    matrix, y = normalised(rows, 12, 2)
    sizes, blocks = [2, 4, 6], [slice(0, 2), slice(2, 6), slice(6, 12)]
    gamma, r, noise = np.ones(3), 0.0, 1e-3 * 12 / rows
    for iteration in range(4):
        shapes = [linalg.toeplitz(r ** np.arange(size)) for size in sizes]
        prior = linalg.block_diag(*(g * b for g, b in zip(gamma, shapes, strict=True)))
        mean, covariance = posterior(matrix, y, prior, noise)
        if iteration == 3:
            break
        moment = (covariance + mean @ mean.conj().T / 2).real
        scaled = [moment[block, block] / g for block, g in zip(blocks, gamma, strict=True)]
        r = np.mean(np.concatenate([np.diag(m, 1) for m in scaled]))
        r /= np.mean(np.concatenate([np.diag(m) for m in scaled]))
        inverse = np.linalg.inv(noise * np.eye(rows) + matrix @ prior @ matrix.conj().T)
        for index, (block, b) in enumerate(zip(blocks, shapes, strict=True)):
            fit = np.vdot(mean[block], np.linalg.solve(b, mean[block])).real / 2
            gamma[index] = np.sqrt(
                fit / np.trace(matrix[:, block].conj().T @ inverse @ matrix[:, block] @ b).real
            )
        noise *= np.sqrt(np.linalg.norm(inverse @ y) ** 2 / 2 / np.trace(inverse).real)
    result = cb.recover(matrix, y, method=cb.BSBL(blocks=sizes, prune=0.0, max_iter=4))
    assert result.details["correlation"] == pytest.approx(r)
    np.testing.assert_allclose(result.coef, mean, atol=1e-8)


def test_bsbl_finds_smooth_blocks_through_columns_of_unequal_length():
    rng = np.random.default_rng(0)
    matrix, w = unit_columns(rng, 40, 128) * 4 ** rng.uniform(-1, 1, 128), np.zeros(128)
    w[16:32], w[64:80], w[96:112] = (level + 0.02 * normal(rng, 16) for level in (1, -2, 1.5))
    assert (
        nmse(cb.recover(matrix, matrix @ w + 0.005 * normal(rng, 40), method=cb.BSBL(blocks=16)).coef, w)
        < 0.01
    )


@pytest.mark.parametrize("method", ["mt-cs", "bsbl", "gs-vb", "pc-sbl"])
def test_a_baseline_whose_variances_are_learned_claims_no_error(method):
    result = cb.recover(*normalised(8, 12, 1), method=method)
    assert result.std is None
    assert result.expected_nmse is None


def test_gs_vbs_updates_in_turn_reach_the_joint_ones_fixed_point():
    matrix, y = normalised(30, 12, 2)
    joint, in_turn = (
        cb.recover(matrix, y, method=cb.GroupSparseVB(joint=each, tolerance=1e-9, max_iter=20000))
        for each in (True, False)
    )
    assert nmse(in_turn.coef, joint.coef) < 1e-6


def test_bsbl_gains_from_correlation_and_prunes_only_when_asked():
    rng = np.random.default_rng(0)
    matrix, w = unit_columns(rng, 36, 128), np.zeros(128)
    w[16:32], w[64:80], w[96:112] = (level + 0.02 * normal(rng, 16) for level in (1, -2, 1.5))
    y = matrix @ w + 0.005 * normal(rng, 36)
    learned = cb.recover(matrix, y, method=cb.BSBL(blocks=16))
    assert learned.details["correlation"] > 0.9
    assert nmse(learned.coef, w) < 0.01
    assert nmse(cb.recover(matrix, y, method=cb.BSBL(blocks=16, learn_correlation=False)).coef, w) > 0.1
    assert not learned.coef[:16].any()
    assert cb.recover(matrix, y, method=cb.BSBL(blocks=16, prune=0.0, max_iter=20)).coef.all()


@pytest.mark.parametrize(
    "method", [cb.PatternCoupledSBL(coupling=0.6, max_iter=3), cb.GroupSparseVB(blocks=3, max_iter=3)]
)
def test_pc_sbl_and_gs_vb_follow_their_papers_updates(method):
    matrix, y = normalised(8, 12, 1, is_complex=False)
    coupled = np.eye(12) + 0.6 * pose(prepare(matrix, None, cb.Grid((3, 4)), None), y)[0].adjacency.toarray()
    precision, noise = np.ones(12), 0.01 * 12 / 8
    for _ in range(3):
        mean, covariance = posterior(matrix, y, np.diag(1 / precision), noise)
        power = mean[:, 0] ** 2 + covariance.diagonal()
        noise = (np.sum((y - matrix @ mean) ** 2) + np.trace(matrix @ covariance @ matrix.T)) / 8
        if isinstance(method, cb.PatternCoupledSBL):
            precision = coupled @ (0.5 / (0.5 * coupled @ power + method.rate))
        else:
            energy, scale = power.reshape(4, 3).sum(axis=1), np.ones(4)
            for _ in range(200):
                scale = (3 + 1) / (np.sqrt(energy / scale) + 1 / scale)
            precision = np.repeat(np.sqrt(scale / energy), 3)
    result = cb.recover(matrix, y, structure=cb.Grid((3, 4)), method=method)
    np.testing.assert_allclose(result.coef, posterior(matrix, y, np.diag(1 / precision), noise)[0], atol=1e-8)


@pytest.mark.parametrize(("method", "noise"), [(cb.BSBL(blocks=4), None), ("pc-sbl", 0.005**2)])
def test_strong_baselines_find_the_letters_example_from_sixty_rows(method, noise):
    trials = [letter_example(np.random.default_rng(seed), 60) for seed in range(10)]
    errors = [nmse(cb.recover(t.A, t.y, method=method, noise_variance=noise).coef, t.truth) for t in trials]
    assert np.sum(np.less(errors, 0.01)) >= 8  # at a rate of 95%, 99 sets of draws in 100 pass


def test_cluss_shares_nothing_between_tasks():
    trial = clustered(np.random.default_rng(0), 30, 60, 6)
    method = cb.CluSSMCMC(max_iter=200, keep_draws=True)
    both = cb.recover(trial.A, [trial.y[0], trial.A[1][:, 3]], method=method)
    alone = cb.recover(trial.A[0], trial.y[0], method=cb.Gibbs(max_iter=200))
    np.testing.assert_array_equal(both.coef[:, 0], alone.coef)
    assert both.support_probability[3] > 0.9
    assert both.details["draws"].shape[2:] == (60, 2)


@pytest.mark.parametrize("kind", [cb.BlockOMP, cb.GroupLasso, cb.BSBL, cb.GroupSparseVB])
def test_bad_blocks_are_named(kind):
    with pytest.raises(ValueError, match="blocks"):
        kind(blocks=[2, 0])
    with pytest.raises(ValueError, match="add up to 5, but A has 12 columns"):
        cb.recover(*normalised(8, 12, 1), method=kind(blocks=np.array([2, 3])))
