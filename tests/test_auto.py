"""The default method: its parts against enumeration and quadrature, and its answers against the truth."""

import itertools

import numpy as np
import pytest
from helpers import nmse, normal, unit_columns
from scipy import sparse
from scipy.fft import dct
from scipy.sparse.linalg import aslinearoperator
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered, clustered_support
from clusterbcs.gaussian import dense_step
from clusterbcs.methods.auto.field import Field, Wiring
from clusterbcs.methods.auto.levels import Levels
from clusterbcs.methods.auto.noise import WhiteNoise
from clusterbcs.methods.auto.propagation import propagate
from clusterbcs.methods.auto.sites import Caution, Sites
from clusterbcs.methods.auto.slabs import Slab
from clusterbcs.model.problem import pose, prepare

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")


def log_prior(field, adjacency, states):
    first, second = sparse.triu(adjacency).nonzero()
    logs = np.log(field.weights[states]).sum(axis=1) + np.log(
        field.coupling[states[:, first], states[:, second]]
    ).sum(axis=1)
    return logs.astype(float)


def star(n_atoms):
    adjacency = np.zeros((n_atoms, n_atoms))
    adjacency[2] = 1
    return cb.Graph(adjacency)


@pytest.mark.parametrize("structure", [cb.Chain(), cb.Independent(), star(7)], ids=["chain", "none", "star"])
def test_beliefs_and_evidence_are_exact_without_loops(structure):
    rng = np.random.default_rng(0)
    adjacency, scores = structure.neighbours(7), 3 * rng.standard_normal((7, 4))
    field = Field(
        Wiring(adjacency), np.array([0.4, 0.3, 0.2, 0.1]), np.exp(-abs(np.subtract.outer(range(4), range(4))))
    )
    for _ in range(2):
        field.update(lambda start, stop: np.copyto(field.scores[:, :4], scores, "same_kind"))

    states = np.array(list(itertools.product(range(4), repeat=7)))
    prior = log_prior(field, adjacency, states)
    joint = prior + scores[np.arange(7), states].sum(axis=1)
    beliefs = np.einsum("s,sil->il", np.exp(joint - logsumexp(joint)), states[..., None] == np.arange(4))
    np.testing.assert_allclose(field.beliefs[:, :4], beliefs, atol=1e-4)
    assert logsumexp(prior) == pytest.approx(0, abs=1e-4)
    assert field.log_evidence([np.zeros(0)]) == pytest.approx(logsumexp(joint), abs=1e-3)


class FixedLevels(Levels):
    def learn(self):
        pass


def enumerate_supports(problem, field, slab):
    """The exact posterior mean, inclusion probabilities and log evidence."""
    states = np.array(list(itertools.product((0, 1), repeat=problem.n_atoms)))
    logs, means = log_prior(field, problem.adjacency, states), []
    logs -= logsumexp(logs)
    for task in problem.tasks:
        A, weighted = task.sensing.matrix, task.sensing.matrix * (slab * states[:, None])
        covariances = weighted @ A.conj().T + task.noise_variance * np.eye(len(A))
        solved = np.linalg.solve(covariances, task.y)
        logs -= problem.half * (
            np.linalg.slogdet(covariances * np.pi / problem.half)[1]
            + (task.y.conj() * solved).real.sum(axis=(1, 2))
        )
        means.append(weighted.conj().mT @ solved)
    weights = np.exp(logs - logsumexp(logs))
    return np.tensordot(weights, np.concatenate(means, axis=2), 1), weights @ states, logsumexp(logs)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("structure", [cb.Chain(), cb.Grid((3, 4))], ids=["chain", "grid"])
def test_propagation_agrees_with_enumeration(structure, is_complex):
    """It is an approximation, so these tolerances are the ones that the manual states."""
    gaps = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = normal(rng, (12, 2), is_complex) * clustered_support(rng, 12, 4, 2)[:, None]
        As = [unit_columns(rng, 8, 12, is_complex) for _ in range(2)]
        ys = [A @ w + 0.2 * normal(rng, 8, is_complex) for A, w in zip(As, truth.T, strict=True)]
        problem, _ = pose(prepare(As, None, structure, 0.04), ys)
        field = Field(Wiring(problem.adjacency), np.array([0.7, 0.3]), np.array([[1, 0.5], [0.5, 1]]))
        prior = FixedLevels(field, np.array([0, 3.0]), 2)
        tasks = [
            Sites(task, dense_step(task.sensing), WhiteNoise.start(task), None, Caution(2.0, 0.0))
            for task in problem.tasks
        ]
        run = propagate(tasks, lambda cavities, prior=prior: prior, 1.0, 200, lambda: None)
        mean, support, evidence = enumerate_supports(problem, field, 3.0)
        evidence_gap = 0 if field.wiring.is_loopy else abs(run.log_evidence - evidence)
        gaps.append(
            [nmse(run.posterior.mean, mean), abs(run.posterior.support - support).mean(), evidence_gap]
        )
    np.testing.assert_array_less(np.mean(gaps, axis=0), [0.01, 0.05, 0.5])


@pytest.mark.parametrize(
    ("is_complex", "centres", "any_phase"),
    [(False, [-1.0, 0.5], False), (True, [1j, -0.7], False), (True, [1.0], True)],
)
def test_slab_moments_match_quadrature(is_complex, centres, any_phase):
    rng = np.random.default_rng(0)
    cavity, half = cb.Moments(normal(rng, (4, 1), is_complex), 0.1 + rng.random(4)), 0.5 + 0.5 * is_complex
    field = Field(Wiring(cb.Independent().neighbours(4)), np.array([0.6, 0.4]), np.ones((2, 2)))
    slab = Slab(field, np.array([1.3]), np.array(centres), np.full(len(centres), 0.4), any_phase)
    (posterior,) = slab.infer([cavity])

    axis = np.linspace(-5, 5, 161)
    x = np.add.outer(axis, 1j * axis).ravel() if is_complex else axis
    points = np.exp(2j * np.pi * np.arange(90) / 90) if any_phase else np.array(centres)
    density = np.exp(-half * abs(x[:, None] / slab.scales - points) ** 2 / 0.16).sum(axis=1)
    x, prior = np.r_[0, x], np.r_[0.6, 0.4 * density / density.sum()]
    weights = prior * np.exp(-half * abs(cavity.mean - x) ** 2 / cavity.variance[:, None])
    evidence = np.log(weights.sum(axis=1) / (np.pi / half * cavity.variance) ** half).sum()
    assert slab.summary().log_evidence == pytest.approx(evidence, abs=1e-3)
    weights /= weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(posterior.mean[:, 0], weights @ x, atol=1e-4)
    np.testing.assert_allclose(posterior.variance, weights @ abs(x) ** 2 - abs(weights @ x) ** 2, atol=1e-4)


VALUES = {
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "ones": lambda rng, shape: np.ones(shape),
    "negative": lambda rng, shape: -rng.exponential(size=shape),
    "constant modulus": lambda rng, shape: np.exp(2j * np.pi * rng.random(shape)),
    "four phases": lambda rng, shape: 1j ** (rng.integers(4, size=shape) + 0.3),
}


@pytest.mark.parametrize(
    ("values", "n_rows"),
    [("signs", 38), ("ones", 34), ("negative", 46), ("constant modulus", 36), ("four phases", 32)],
)
def test_a_learned_slab_needs_fewer_measurements(values, n_rows):
    """With 40 Gaussian values, 41 rows is the floor. The columns here are not of one length."""
    found = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        truth = VALUES[values](rng, (256, 2)) * clustered_support(rng, 256, 40, 2)[:, None]
        As = list(normal(rng, (2, n_rows, 256), np.iscomplexobj(truth)))
        ys = [
            A @ w + 0.02 * normal(rng, n_rows, np.iscomplexobj(truth))
            for A, w in zip(As, truth.T, strict=True)
        ]
        found += nmse(cb.recover(As, ys).coef, truth) < 0.01
    assert found >= 4  # a true rate of 90% falls short once in 60


def test_it_learns_whether_there_are_clusters():
    def attraction(clusters):
        trial = clustered(np.random.default_rng(0), 120, atoms=512, active=30, clusters=clusters)
        result = cb.recover(trial.A, trial.y)
        assert nmse(result.coef, trial.truth) < 1e-3
        assert result.details["prior"] == "spike and slab"
        return result.details["coupling"][1, 1]  # P(both active) / P(active)^2

    assert attraction(30) < 2 < 10 < attraction(2)


def test_tasks_with_no_support_in_common():
    rng = np.random.default_rng(0)
    truth = np.zeros((200, 2))
    truth[20:35, 0], truth[120:135, 1] = normal(rng, (2, 15))
    As = [unit_columns(rng, 45, 200) for _ in range(2)]
    ys = [A @ w + 0.005 * normal(rng, 45) for A, w in zip(As, truth.T, strict=True)]
    assert nmse(cb.recover(As, ys).coef, truth) < 0.01


def test_error_bars_cover():
    covered = []
    for seed in range(15):
        trial = clustered(np.random.default_rng(seed), 90, noise=0.1)
        result = cb.recover(trial.A, trial.y)
        covered.append((abs(result.coef - trial.truth) < 1.645 * result.std)[trial.truth != 0].mean())
    assert np.mean(covered) == pytest.approx(0.9, abs=3 * np.std(covered) / np.sqrt(15) + 0.02)


def test_too_few_measurements_give_a_modest_answer_that_says_so():
    for seed in range(6):
        trial = clustered(np.random.default_rng(seed), 24)
        result = cb.recover(trial.A, trial.y)
        assert nmse(result.coef, trial.truth) < 1.5
        assert result.expected_nmse > 0.1 or not result.converged


def scene(side):
    rng = np.random.default_rng(0)
    rows, columns = np.ogrid[:side, :side]
    image = (np.hypot(rows % 48 - 20, columns % 40 - 18) < 7) * normal(rng, (side, side), True)
    A = cb.PartialFourier(rng.random((side, side)) < 0.25)
    return A, A @ image.ravel() + 0.01 * normal(rng, A.shape[0], True), image


def test_a_scene_needs_no_matrix_and_threads_do_not_change_it():
    A, y, image = scene(192)
    images = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            images.append(cb.recover(A, y, structure=cb.Grid(image.shape)).image)
    assert nmse(images[0], image) < 2e-3
    np.testing.assert_array_equal(*images)


def test_an_opaque_operator_does_as_well_as_the_structured_one():
    A, y, image = scene(96)
    opaque = sparse.linalg.LinearOperator(A.shape, A.matvec, A.rmatvec, dtype=complex)
    known, unknown = (cb.recover(operator, y, structure=cb.Grid(image.shape)) for operator in (A, opaque))
    assert nmse(unknown.image, image) < 1.26 * nmse(known.image, image)


@pytest.mark.parametrize(
    ("n_rows", "wrap"),
    [(300, np.asarray), (600, np.asarray), (600, sparse.csr_array), (600, aslinearoperator)],
)
def test_large_problems_reach_the_error_of_a_known_support(n_rows, wrap):
    rng = np.random.default_rng(0)
    active = clustered_support(rng, 4 * n_rows, n_rows // 3, 6)
    A = normal(rng, (n_rows, active.size), True) * (rng.random((n_rows, active.size)) < 0.2)
    truth = active * normal(rng, active.size, True)
    y = A @ truth + 0.1 * normal(rng, n_rows, True)
    told = np.linalg.lstsq(A[:, active], y)[0]
    result = cb.recover(wrap(A), y)
    assert nmse(result.coef, truth) < 1.3 * nmse(told, truth[active])
    assert result.expected_nmse == pytest.approx(nmse(result.coef, truth), rel=0.5)
    assert result.noise_variance == pytest.approx(0.01, rel=0.3)


def test_a_cluster_sixty_decibels_below_another_is_found():
    rng = np.random.default_rng(0)
    A, truth = normal(rng, (90, 300), True), np.zeros(300, complex)
    truth[50:70], truth[170:190] = 1000 * normal(rng, 20, True), normal(rng, 20, True)
    coef = cb.recover(A, A @ truth + 0.1 * normal(rng, 90, True)).coef
    assert nmse(coef[100:], truth[100:]) < 0.01


@pytest.mark.parametrize("keep", [0.5, 1.0])
def test_strong_noise_is_not_taken_for_a_faint_scene(keep):
    """With orthogonal rows the two have the same likelihood."""
    _, _, image = scene(96)
    rng = np.random.default_rng(1)
    A = cb.PartialFourier(rng.random(image.shape) < keep)
    result = cb.recover(
        A, A @ image.ravel() + 0.2 * normal(rng, A.shape[0], True), structure=cb.Grid(image.shape)
    )
    assert result.noise_variance == pytest.approx(0.04, rel=0.15)
    assert np.mean(abs(result.image[image == 0]) ** 2) < 0.004


def test_error_bars_admit_what_a_band_limit_hides():
    _, _, image = scene(96)
    A = cb.PartialFourier(np.hypot(*np.meshgrid(*2 * [np.fft.fftfreq(96)])) < 0.25)
    y = A @ image.ravel() + 0.01 * normal(np.random.default_rng(1), A.shape[0], True)
    result = cb.recover(A, y, structure=cb.Grid(image.shape), method=cb.Auto(max_iter=40))
    assert nmse(result.image, image) / 2 < result.expected_nmse < 1
    assert nmse(result.image, image) < 0.9


@pytest.mark.parametrize("seed", range(4))
def test_the_mean_explains_y_when_columns_are_nearly_dependent(seed):
    rng = np.random.default_rng(seed)
    A = normal(rng, (60, 12)) @ np.exp(-(((np.arange(100) - np.linspace(0, 99, 12)[:, None]) / 8) ** 2))
    y = A[:, 30:40].sum(axis=1) + 0.01 * normal(rng, 60)
    assert np.std(y - A @ cb.recover(A, y).coef) < 0.02


def test_error_bars_admit_the_noise_that_a_square_matrix_hides():
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        A, truth = normal(rng, (60, 60)), normal(rng, (60,))
        result = cb.recover(A, A @ truth + 0.1 * normal(rng, (60,)))
        errors.append(nmse(result.coef, truth) / result.expected_nmse)
    # An inverse's error has heavy tails, and the noise few degrees of freedom, so single draws say little.
    assert np.median(errors) < 2
    assert np.mean(errors) < 4


def test_a_large_tall_operator_does_as_well_as_least_squares():
    rng = np.random.default_rng(0)
    A = sparse.vstack([sparse.diags_array(rng.uniform(0.5, 2, 5000)), sparse.eye_array(2500, 5000, k=7)])
    truth = normal(rng, (5000,))
    y = A @ truth + 1e-3 * normal(rng, (7500,))
    result, least = cb.recover(A, y), nmse(sparse.linalg.lsqr(A, y, atol=1e-12, btol=1e-12)[0], truth)
    assert nmse(result.coef, truth) < 1.2 * least
    assert 0.5 < result.expected_nmse / least < 2


def alike_snapshots(seed, n_rows, novelty, is_complex):
    """Six snapshots of 30 non-zeros, which differ by `novelty`, and 50 dB above the noise."""
    rng = np.random.default_rng(seed)
    A, common = normal(rng, (n_rows, 200), is_complex), normal(rng, (200, 1), is_complex)
    common = common * np.sign(normal(rng, (6,), is_complex))
    truth = clustered_support(rng, 200, 30, 2)[:, None] * (
        common + novelty * normal(rng, (200, 6), is_complex)
    )
    y = A @ truth
    return A, y + 0.003 * y.std() * normal(rng, y.shape, is_complex), truth


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("novelty", [0, 0.03])
def test_repeated_snapshots_do_not_vouch_for_a_chance_fit(novelty, is_complex):
    for seed in range(4):
        A, y, truth = alike_snapshots(seed, 26, novelty, is_complex)
        result = cb.recover(A, y)
        assert nmse(result.coef, truth) < 4 * result.expected_nmse


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("n_rows", "novelty"), [(48, 0), (36, 0.2)])
def test_alike_snapshots_are_found_in_the_callers_columns_and_units(n_rows, novelty, is_complex):
    n_found = 0
    for seed in range(6):
        A, y, truth = alike_snapshots(seed, n_rows, novelty, is_complex)
        result = cb.recover(A, y)
        noise = np.mean(abs(y - A @ truth) ** 2)
        n_found += nmse(result.coef, truth) < 1e-3 and 0.2 < result.noise_variance[0] / noise < 5
    assert n_found >= 5


def test_error_bars_admit_what_gaps_among_cosine_samples_hide():
    rng, basis, errors = np.random.default_rng(0), dct(np.eye(800), norm="ortho", axis=0).T, []
    for _ in range(9):
        A, truth = basis[rng.permutation(800)[:640]], normal(rng, (800,)) * np.exp(-np.arange(800) / 66)
        y = A @ truth
        result = cb.recover(A, y + 1e-3 * y.std() * normal(rng, y.shape))
        errors.append(nmse(result.coef, truth) / result.expected_nmse)
    assert np.median(errors) < 4


def test_a_given_noise_level_is_reported_as_given_for_exact_repeats():
    for seed in range(4):
        A, _, truth = alike_snapshots(seed, 26, 0, False)
        assert cb.recover(A, A @ truth, noise_variance=1e-4).noise_variance[0] == pytest.approx(1e-4)


def test_unknowns_are_not_taken_as_real_where_that_predicts_far_worse():
    rng = np.random.default_rng(0)
    bumps = np.exp(-((np.subtract.outer(np.linspace(0, 99, 12), np.arange(100)) / 12) ** 2))
    A = normal(rng, (300, 12), True) @ bumps
    y = A[:, 30:45].sum(axis=1) + 0.01 * normal(rng, 300, True)
    result = cb.recover(A[:100], y[:100])
    assert np.mean(abs(A[100:] @ result.coef - y[100:]) ** 2) < 2e-4
