"""The sparse Bayesian learning family, against the textbook and against general optimisers."""

import numpy as np
import pytest
from helpers import nmse, normal, unit_columns
from scipy import optimize, sparse

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered, letter_example
from clusterbcs.gaussian import MeasuredStep
from clusterbcs.methods.sbl import evidence as evidence_module
from clusterbcs.methods.sbl import updates
from clusterbcs.methods.sbl.evidence import Evidence
from clusterbcs.methods.sbl.penalties import AbsoluteDifferences, SquaredDifferences
from clusterbcs.model.problem import pose, prepare

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")

PENALISED = [
    kind(weight=0.7, on=on, update=update)
    for kind in (cb.Tikhonov, cb.TotalVariation)
    for on in ("log", "variance")
    for update in ("mm", "em")
]
FAMILY = [cb.SBL(), cb.SBL(update="em"), cb.ReweightedL1(), *PENALISED]
GRAPHS = {
    "chain": cb.Chain(),
    "ring": cb.Chain(radius=2, wrap=True),
    "grid": cb.Grid((3, 4)),
    "islands": cb.Graph(sparse.block_diag([np.ones((4, 4)), np.eye(7, k=1), np.zeros((1, 1))])),
}


def small(rows=14, atoms=24, columns=2, is_complex=True):
    """Columns of unequal length and data far from unit size, so that a slip in the units shows."""
    rng = np.random.default_rng(5)
    matrix = normal(rng, (rows, atoms), is_complex) * rng.uniform(0.5, 2, atoms)
    w = np.zeros((atoms, columns), matrix.dtype)
    w[4:9] = 3 * normal(rng, (5, columns), is_complex)
    return matrix, matrix @ w + 0.5 * normal(rng, (rows, columns), is_complex)


def misfit(matrix, y, gamma, noise):
    c = noise * np.eye(len(y)) + (matrix * gamma) @ matrix.conj().T
    return y.shape[1] * np.linalg.slogdet(c)[1] + np.vdot(y, np.linalg.solve(c, y)).real


def differences(structure, n_atoms):
    first, second = sparse.triu(structure.neighbours(n_atoms)).nonzero()
    return np.eye(n_atoms)[first] - np.eye(n_atoms)[second]


@pytest.mark.parametrize(
    "method", [cb.SBL(max_iter=2), cb.ReweightedL1(), cb.Tikhonov(), cb.TotalVariation(1.0)]
)
@pytest.mark.parametrize(("rows", "columns"), [(14, 2), (40, 2), (14, 30)])
@pytest.mark.parametrize("is_complex", [False, True])
def test_posterior_is_the_textbook_one_at_the_returned_variances(method, rows, columns, is_complex):
    matrix, y = small(rows, columns=columns, is_complex=is_complex)
    result = cb.recover(matrix, y, method=method, noise_variance=0.25)
    precision = matrix.conj().T @ matrix / 0.25 + np.diag(1 / result.details["variances"][:, 0])
    covariance = np.linalg.inv(precision)
    np.testing.assert_allclose(result.coef, covariance @ matrix.conj().T @ y / 0.25, atol=1e-8)


SLIDES = ["sbl", "reweighted-l1", "tikhonov", "tv"]


@pytest.mark.parametrize("method", SLIDES)
@pytest.mark.parametrize(("rows", "noise", "repeats"), [(16, 0.01, 1), (50, 0.1, 1), (50, 0.1, 8)])
def test_the_noise_and_the_expected_error_are_sound(method, rows, noise, repeats):
    rng, gaps, noises = np.random.default_rng(0), [], []
    for _ in range(9):
        matrix, w = unit_columns(rng, rows, 100), np.zeros((100, repeats))
        w[30:44] = normal(rng, (14, 1))
        result = cb.recover(matrix, matrix @ w + noise * normal(rng, (rows, repeats)), method=method)
        gaps.append(min(nmse(result.coef, w), 1) / result.expected_nmse)
        noises.append(result.noise_variance[0] / noise**2)
    assert 1 / 2 < np.median(gaps) < 2
    assert np.median(noises) > 1 / 2


@pytest.mark.parametrize("method", SLIDES)
def test_pure_noise_is_not_fitted_as_signal(method):
    rng, shares = np.random.default_rng(0), []
    for _ in range(9):
        matrix, y = unit_columns(rng, 60, 200), normal(rng, 60)
        shares.append(np.sum((matrix @ cb.recover(matrix, y, method=method).coef) ** 2) / np.sum(y**2))
    assert np.median(shares) < 0.1


@pytest.mark.parametrize("method", FAMILY, ids=repr)
@pytest.mark.parametrize("structure", [cb.Chain(), cb.Grid((4, 6))], ids=repr)
def test_objective_never_rises(method, structure):
    objective = cb.recover(*small(), structure=structure, method=method).history["objective"]
    assert len(objective) > 5
    assert np.diff(objective).max() < 1e-8


@pytest.mark.parametrize("method", PENALISED, ids=repr)
def test_objective_is_the_documented_one_in_the_callers_units(method):
    matrix, y = small()
    power = 2 if isinstance(method, cb.Tikhonov) else 1
    gaps = []
    for max_iter in (2, 9):  # the history is free of units, so it may differ by a constant
        result = cb.recover(matrix, y, method=type(method)(**vars(method) | {"max_iter": max_iter}))
        gamma = result.details["variances"][:, 0]
        penalty = np.sum(abs(np.diff(np.log(gamma) if method.on == "log" else gamma)) ** power)
        expected = misfit(matrix, y, gamma, result.noise_variance[0]) + method.weight * penalty
        gaps.append(expected - result.history["objective"][-1])
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-7)


@pytest.mark.parametrize("kind", [cb.Tikhonov, cb.TotalVariation])
@pytest.mark.parametrize("on", ["log", "variance"])
def test_weight_zero_is_sbl_and_so_is_its_limit(kind, on):
    matrix, y = small()
    matrix /= np.linalg.norm(matrix, axis=0)
    options = {"max_iter": 15, "tolerance": 0.0}
    plain = cb.recover(matrix, y, method=cb.SBL(**options)).coef
    np.testing.assert_array_equal(cb.recover(matrix, y, method=kind(0.0, on, **options)).coef, plain)
    assert nmse(cb.recover(matrix, y, method=kind(1e-11, on, **options)).coef, plain) < 1e-6


@pytest.mark.parametrize("method", [cb.SBL, cb.ReweightedL1])
@pytest.mark.parametrize("columns", [2, 30])
def test_answer_is_a_stationary_point_of_the_evidence(method, columns):
    matrix, y = small(20, columns=columns)
    result = cb.recover(matrix, y, method=method(tolerance=1e-12), noise_variance=0.25)
    gamma = result.details["variances"][:, 0]
    inverse = np.linalg.inv(0.25 * np.eye(len(y)) + (matrix * gamma) @ matrix.conj().T)
    pull = np.mean(abs(matrix.conj().T @ inverse @ y) ** 2, axis=1)
    push = np.einsum("km,kj,jm->m", matrix.conj(), inverse, matrix).real
    np.testing.assert_allclose((pull / push)[gamma * push > 1e-3], 1, atol=1e-3)
    assert (pull / push).max() < 1.01


def test_the_three_plain_updates_agree_and_learn_the_noise():
    matrix, y = small(200)
    methods = cb.SBL(tolerance=1e-10), cb.SBL(update="em", tolerance=1e-8), cb.ReweightedL1(tolerance=1e-10)
    first, *others = (cb.recover(matrix, y, method=method) for method in methods)
    assert all(nmse(other.coef, first.coef) < 1e-7 for other in others)
    assert first.noise_variance[0] == pytest.approx(0.25, rel=4 / np.sqrt(y.size))


def inner_optimum(cost, d, on_log, power, weight):
    """By SLSQP in x, which is gamma or its log; for l1, with a bound t on each difference."""
    edges, n = d.shape
    gamma = np.exp if on_log else np.asarray
    bounds = [(-12, 6) if on_log else (1e-4, None)] * n
    options = {"method": "SLSQP", "options": {"ftol": 1e-14, "maxiter": 2000}}
    if power == 2:
        found = optimize.minimize(
            lambda x: cost(gamma(x)) + weight * np.sum((d @ x) ** 2), np.ones(n), bounds=bounds, **options
        )
    else:
        found = optimize.minimize(
            lambda v: cost(gamma(v[:n])) + weight * v[n:].sum(),
            np.ones(n + edges),
            bounds=bounds + [(0, None)] * edges,
            constraints=optimize.LinearConstraint(np.block([[d, np.eye(edges)], [-d, np.eye(edges)]]), 0),
            **options,
        )
    return gamma(found.x[:n])


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("kind", [SquaredDifferences, AbsoluteDifferences])
@pytest.mark.parametrize("on_log", [False, True])
@pytest.mark.parametrize("weight", [0.1, 0.6])
def test_inner_solvers_agree_with_a_general_optimiser(graph, kind, on_log, weight):
    rng = np.random.default_rng(2)
    penalty = kind(GRAPHS[graph].neighbours(12), on_log)
    penalty.tolerance = 1e-14
    for _ in range(2):  # the second solve starts from the first one's flow
        b, z = np.exp(rng.standard_normal((2, 12)))
        gamma = penalty.minimise(b, z, weight, np.ones(12))
    d = differences(GRAPHS[graph], 12)
    expected = inner_optimum(lambda g: np.sum(b / g + z * g), d, on_log, kind.power, weight)
    np.testing.assert_allclose(gamma, expected, rtol=1e-3)


@pytest.mark.parametrize("on_log", [False, True])
def test_graph_cuts_equal_chain_cuts_over_twenty_decades(on_log):
    rng = np.random.default_rng(1)
    b, z = np.exp(np.cumsum(rng.standard_normal((2, 3000)), axis=1) / 4)
    chain, order = cb.Chain().neighbours(3000), rng.permutation(3000)
    expected = AbsoluteDifferences(chain, on_log).minimise(b, z, 2.0, np.ones(3000))
    shuffled = AbsoluteDifferences(chain[order][:, order].sorted_indices(), on_log)
    np.testing.assert_allclose(
        shuffled.minimise(b[order], z[order], 2.0, np.ones(3000)), expected[order], 1e-6
    )


def test_em_step_with_increments_agrees_with_a_general_optimiser(monkeypatch):
    monkeypatch.setattr(updates, "_INNER_CHANGE", 1e-10)
    monkeypatch.setattr(updates, "_INNER_ROUNDS", 1000)
    A, y = small(8, 12)
    problem = pose(prepare(A, None, None), y)[0]
    point = Evidence(problem, None).start()
    gamma = updates.PenalisedUpdate(AbsoluteDifferences(problem.adjacency, False), 0.3, np.ones(12), True)(
        point
    )
    b, d = point.second_moment, differences(cb.Chain(), 12)
    expected = inner_optimum(lambda g: np.sum(b / g + 2 * np.log(g)), d, False, 1, 0.3)
    np.testing.assert_allclose(gamma, expected, rtol=1e-3)


def test_lasso_step_meets_the_weighted_lassos_optimality_conditions(monkeypatch):
    monkeypatch.setattr(updates, "_INNER_CHANGE", 1e-12)
    monkeypatch.setattr(updates, "_INNER_ROUNDS", 5000)
    A, y = small()
    problem = pose(prepare(A, None, None), y)[0]
    evidence, task = Evidence(problem, None), problem.tasks[0]
    start = evidence.start()
    x = evidence.at(updates.LassoUpdate(evidence)(start), start.noise).mean
    gradient = (
        task.sensing.adjoint(task.y - task.sensing.forward(x)) / start.noise / np.sqrt(start.slope)[:, None]
    )
    norms = np.linalg.norm(x, axis=1)
    active = norms > 1e-3
    assert 0 < active.sum() < len(x)
    np.testing.assert_allclose(gradient[active], x[active] / norms[active, None], atol=1e-3)
    assert np.linalg.norm(gradient[~active], axis=1).max() < 1


@pytest.mark.parametrize("structure", [cb.Chain(), cb.Grid((16, 16))], ids=repr)
def test_total_variation_is_exactly_flat_in_runs(structure):
    trial = letter_example(np.random.default_rng(0), 90)
    result = cb.recover(trial.A, trial.y, structure=structure, method=cb.TotalVariation(2.0))
    # Rounding in the change of units is all that separates the members of a run.
    assert np.sum(np.diff(np.sort(np.log(result.details["variances"][:, 0]))) > 1e-12) < 40


@pytest.mark.parametrize(
    "method",
    [
        cb.Tikhonov(),
        cb.TotalVariation(),
        cb.Tikhonov(on="variance"),
        cb.TotalVariation(on="variance"),
        cb.TotalVariation(on="variance", update="em"),
    ],
    ids=repr,
)
def test_chosen_weight_finds_what_plain_sbl_cannot(method):
    trial = letter_example(np.random.default_rng(3), 66)
    assert nmse(cb.recover(trial.A, trial.y, method="sbl").coef, trial.truth) > 0.1
    assert nmse(cb.recover(trial.A, trial.y, method=method).coef, trial.truth) < 0.01


@pytest.mark.parametrize("kind", [cb.Tikhonov, cb.TotalVariation])
def test_weight_follows_the_signal(kind):
    rng = np.random.default_rng(0)
    spikes = clustered(rng, 90, active=15, clusters=15, tasks=1)
    matrix = unit_columns(rng, 128, 256)
    decaying = matrix @ (normal(rng, 256) * np.exp(-np.arange(256) / 30))
    rough = cb.recover(spikes.A, spikes.y, method=kind())
    assert nmse(rough.coef, spikes.truth) < 0.01
    assert cb.recover(matrix, decaying, method=kind()).details["weight"] >= 9 * rough.details["weight"]


@pytest.mark.parametrize("kind", [cb.Tikhonov, cb.TotalVariation])
@pytest.mark.parametrize("on", ["log", "variance"])
def test_reported_weight_gives_the_same_answer_when_fixed(kind, on):
    trial = clustered(np.random.default_rng(1), 40, 80, 12, values="complex")
    y = [50 * one for one in trial.y]
    chosen = cb.recover(trial.A, y, method=kind(on=on))
    # The two descents start from different points, so they agree to their tolerance and not to rounding.
    fixed = cb.recover(trial.A, y, method=kind(chosen.details["weight"], on))
    assert nmse(fixed.coef, chosen.coef) < 0.01 * chosen.expected_nmse


@pytest.mark.parametrize("method", ["tikhonov", "tv"])
def test_products_alone_are_enough(method, monkeypatch):
    monkeypatch.setattr(evidence_module, "per_atom_step", MeasuredStep)
    trial = clustered(np.random.default_rng(1), 40, 80, 12, tasks=1)
    result = cb.recover(sparse.csr_array(trial.A[0]), trial.y[0], method=method)
    assert nmse(result.coef, trial.truth[:, 0]) < 0.01
    assert np.isfinite(result.history["objective"]).all()


def test_two_neighbours_among_many_atoms_get_a_small_enough_weight():
    matrix = unit_columns(np.random.default_rng(0), 20, 5000)
    result = cb.recover(matrix, matrix[:, 100] + matrix[:, 101], method="tv")
    np.testing.assert_allclose(result.coef[99:103], [0, 1, 1, 0], atol=1e-3)


@pytest.mark.parametrize("options", [{"weight": -1}, {"on": "gamma"}, {"update": "newton"}, {"max_iter": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cb.TotalVariation(**options)
