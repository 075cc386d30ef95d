"""Priors for values that are related, correlated or positive: against enumeration, and then end to end."""

import numpy as np
import pytest
from cases import PROBLEMS, judged
from helpers import nmse, normal
from scipy import integrate, linalg, signal, stats
from scipy.sparse.linalg import aslinearoperator

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered_support
from clusterbcs.methods.auto.correlated import Correlated
from clusterbcs.methods.auto.envelope import Envelope
from clusterbcs.methods.auto.field import Wiring
from clusterbcs.methods.auto.gauss_field import GaussField
from clusterbcs.methods.auto.positive import PositiveLevels
from clusterbcs.methods.auto.related import Related
from clusterbcs.methods.auto.starts import SpikeAndSlab
from clusterbcs.model.problem import pose, prepare

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
kinds = pytest.mark.parametrize("is_complex", [False, True])


def setting_of(cavities):
    n_atoms = len(cavities[0].mean)
    return cb.Setting(cavities, [], Wiring(cb.Chain().neighbours(n_atoms)), n_atoms / 2, None)


def enumerated(field, r, v, covariance_of):
    """The posterior mean, variance and log evidence of flat cavities, over every sequence of levels."""
    half, weights, coupling = (
        1 if np.iscomplexobj(r) else 0.5,
        field.weights.astype(float),
        field.coupling.astype(float),
    )
    odds, means, seconds = [], [], []
    for states in map(list, np.ndindex((field.n_levels,) * field.wiring.n_atoms)):
        prior = covariance_of(states)
        gain, total = prior @ linalg.inv(prior + np.diag(v)), (prior + np.diag(v)) * np.pi / half
        log_likelihood = -half * (
            np.linalg.slogdet(total)[1] + np.pi / half * np.vdot(r, linalg.solve(total, r)).real
        )
        odds.append(
            weights[states].prod() * coupling[states[:-1], states[1:]].prod() * np.exp(log_likelihood)
        )
        means.append(gain @ r)
        seconds.append(gain.diagonal().real * v + abs(means[-1]) ** 2)
    mean = np.average(means, axis=0, weights=odds)
    return mean, np.average(seconds, axis=0, weights=odds) - abs(mean) ** 2, np.log(sum(odds))


@kinds
def test_related_tasks_against_enumeration(is_complex):
    rng = np.random.default_rng(0)
    r, v = 2 * normal(rng, (3, 4), is_complex), rng.uniform(0.1, 1, (3, 4))
    cavities = [cb.Moments(r[:, [task]], v[:, task].copy()) for task in range(4)]
    prior = Related(setting_of(cavities))
    prior.gains = normal(rng, (4, 2), is_complex).astype(complex)
    covariance = prior.gains @ prior.gains.conj().T + np.diag(prior.own)
    found = prior.infer(cavities)
    mean, variance, log_evidence = enumerated(
        prior.field,
        r.ravel(),
        v.ravel(),
        lambda states: np.kron(np.diag(prior.variances[states]), covariance),
    )
    np.testing.assert_allclose(np.hstack([each.mean for each in found]).ravel(), mean, rtol=1e-3)
    np.testing.assert_allclose(np.transpose([each.variance for each in found]).ravel(), variance, rtol=1e-3)
    assert prior.summary().log_evidence == pytest.approx(log_evidence, abs=1e-3)


def precision_of(field, structure, n_atoms):
    matrix = field.anchor * np.eye(n_atoms, dtype=field.turns.dtype)
    for i, j in zip(*np.nonzero(np.triu(structure.neighbours(n_atoms).toarray())), strict=True):
        kind = np.searchsorted(field.wiring.steps, j - i)
        difference = np.eye(n_atoms)[j] - field.turns[kind] * np.eye(n_atoms)[i]
        matrix += field.stiffness[kind] * np.outer(difference.conj(), difference)
    return matrix


@kinds
@pytest.mark.parametrize("structure", [cb.Chain(), cb.Grid((3, 4))])
def test_the_gaussian_field_against_the_dense_formula(structure, is_complex):
    rng, wiring = np.random.default_rng(0), Wiring(structure.neighbours(12))
    seen, weights = normal(rng, (12, 1), is_complex), rng.uniform(0.5, 3, (12, 1))
    turns = np.sign(normal(rng, len(wiring.steps) + 1, is_complex))
    field = GaussField(wiring, turns * rng.uniform(0.6, 0.9, len(turns)), seen)
    field.sites = np.hstack([weights, weights * seen])
    for _ in range(50):
        mean, variance = field.predict()
    precision = precision_of(field, structure, 12)
    covariance = linalg.inv(precision + np.diag(weights[:, 0]))
    posterior = (mean / variance[:, None] + weights * seen) / (1 / variance[:, None] + weights)
    np.testing.assert_allclose(posterior, covariance @ (weights * seen))
    if not wiring.is_loopy:  # with loops, only the means are exact
        np.testing.assert_allclose(1 / (1 / variance + weights[:, 0]), covariance.diagonal().real)
        total, each = linalg.inv(precision) + np.diag(1 / weights[:, 0]), variance + 1 / weights[:, 0]
        together = np.linalg.slogdet(total)[1] + np.vdot(seen, linalg.solve(total, seen)).real
        apart = np.sum(np.log(each) + abs(seen - mean)[:, 0] ** 2 / each)
        assert field.log_coupling() == pytest.approx((apart - together) * (1 if is_complex else 0.5))


@kinds
def test_correlated_values_are_near_enumeration(is_complex):
    """Messages between the two fields are approximate, but must err less than the posterior does."""
    errors = []
    for seed in range(10):
        rng, v = np.random.default_rng(seed), np.full(8, 0.3)
        r = (
            np.sign(normal(rng, 1, is_complex)) * np.array([0, 0, 1.5, 2, 1.8, 1.2, 0, 0])
            + normal(rng, 8, is_complex) * v**0.5
        )
        cavities = [cb.Moments(r[:, None], v)]
        prior = Correlated(SpikeAndSlab(), setting_of(cavities))
        for _ in range(10):
            (found,) = prior.infer(cavities)
        values, deviations = (
            linalg.inv(precision_of(prior._values[0], cb.Chain(), 8)),
            np.sqrt(prior.variances),
        )
        mean, variance, log_evidence = enumerated(
            prior.field, r, v, lambda states, t=values, s=deviations: np.outer(s[states], s[states]) * t
        )
        apart = np.sum(abs(found.mean[:, 0] - mean) ** 2) / variance.sum()
        errors.append(
            (
                apart,
                abs(found.variance.sum() / variance.sum() - 1),
                abs(prior.summary().log_evidence - log_evidence),
            )
        )
    assert (np.mean(errors, axis=0) < [0.05, 0.15, 0.3]).all()


def test_positive_levels_against_quadrature():
    r, v = np.array([-4.0, -0.3, 0.5, 3.0]), np.array([0.2, 0.5, 0.3, 1.0])
    cavities, w = [cb.Moments(r[:, None], v)], np.linspace(0, 15, 30001)
    prior = PositiveLevels(SpikeAndSlab(affinity=1.0), setting_of(cavities))
    (found,), (zero, active) = prior.infer(cavities), prior.field.weights
    density = (
        active
        * stats.halfnorm.pdf(w, scale=prior.variances[1] ** 0.5)
        * stats.norm.pdf(r[:, None], w, v[:, None] ** 0.5)
    )
    mass, first, second = (integrate.simpson(density * w**power, x=w) for power in range(3))
    mass += zero * stats.norm.pdf(r, 0, v**0.5)
    np.testing.assert_allclose(found.mean[:, 0], first / mass, rtol=1e-3)
    np.testing.assert_allclose(found.variance, second / mass - (first / mass) ** 2, rtol=1e-3)


def test_the_envelope_of_a_known_spectrum():
    rng, n = np.random.default_rng(0), 4096
    amplitude = np.exp(-3 * np.arange(n) / n)
    A = cb.PartialFourier(rng.random(n) < 0.4)
    y = A @ np.fft.ifft(amplitude * normal(rng, n, True))
    envelope = Envelope(pose(prepare(A, None, None), y)[0].tasks[0], (n,), rng)
    found = abs(np.fft.fft(envelope.filter @ np.eye(n, 1)[:, 0]))
    # 65 weights from 1,600 samples leave each logarithm an error of 0.1, and more beside the jump.
    assert np.std(np.log(found / amplitude)[100:-100]) < 0.3
    assert envelope.is_uneven


def test_decaying_tones_share_a_line_shape():
    verdicts = [judged(PROBLEMS["decaying_tones"](np.random.default_rng(seed))) for seed in range(5)]
    assert np.median([each["error"] for each in verdicts]) < -8
    assert abs(np.median([each["gap"] for each in verdicts])) < 4


@pytest.mark.parametrize("correlation", [0.97, -0.97, 0.97 * np.exp(1.1j)])
def test_the_correlation_of_neighbours_is_learned(correlation):
    rng, is_complex = np.random.default_rng(0), np.iscomplexobj(correlation)
    truth = signal.lfilter([1], [1, -correlation], normal(rng, 512, is_complex)) * clustered_support(
        rng, 512, 90, 3
    )
    A = normal(rng, (120, 512), is_complex)
    result = cb.recover(A, A @ truth + 0.05 * (A @ truth).std() * normal(rng, 120, is_complex))
    assert result.details["neighbour_correlation"][0, 0] == pytest.approx(correlation, abs=0.08)
    assert nmse(result.coef, truth) < min(0.01, 4 * result.expected_nmse)


def views(rng, n_rows, gains, noise, is_complex=False, own_matrices=False):
    scene = normal(rng, 200, is_complex) * clustered_support(rng, 200, 20, 2)
    matrices = [normal(rng, (n_rows, 200), is_complex) for _ in gains[: None if own_matrices else 1]]
    matrices, truth = matrices * (len(gains) // len(matrices)), np.outer(scene, gains)
    clean = np.array([a @ w for a, w in zip(matrices, truth.T, strict=True)])
    return (
        matrices,
        list(clean + (noise * clean.std(axis=1))[:, None] * normal(rng, clean.shape, is_complex)),
        truth,
    )


@kinds
@pytest.mark.parametrize("n_repeats", [4, 16, 300])
def test_repeats_narrow_the_error_bars_as_they_should(n_repeats, is_complex):
    errors, claims = np.zeros((2, 8))
    for seed in range(8):
        A, y, truth = views(np.random.default_rng(seed), 60, np.ones(n_repeats), 0.1, is_complex)
        result = cb.recover(A[0], np.transpose(y))
        errors[seed], claims[seed] = nmse(result.coef, truth), result.expected_nmse
    # Least squares on 20 atoms from the repeats' mean, and on one gain for each from its 60 rows.
    ideal = 0.01 * (20 / 40 / n_repeats + 1 / 60)
    assert 0.7 < np.median(errors) / ideal < 1.6
    assert 0.6 < np.median(claims) / ideal < 1.6


def test_tasks_share_a_matrix_whatever_its_form_and_their_units():
    A, y, truth = views(np.random.default_rng(0), 50, np.ones(3), 0.05)
    same = cb.recover(A, y)
    other = cb.recover([A[0], 2 * np.asfortranarray(A[0]), aslinearoperator(A[0])], [y[0], y[1], 1e9 * y[2]])
    np.testing.assert_allclose(other.coef / [1, 0.5, 1e9], same.coef, atol=1e-4)
    assert nmse(same.coef, truth) < 2e-3


def test_a_noisy_view_does_not_spoil_a_clean_one():
    losses = []
    for seed in range(5):
        A, y, truth = views(np.random.default_rng(seed), 70, np.ones(2), np.array([0.003, 0.2]))
        losses.append(
            nmse(cb.recover(A, y).coef[:, 0], truth[:, 0]) / nmse(cb.recover(A[0], y[0]).coef, truth[:, 0])
        )
    assert np.median(losses) < 2


@kinds
def test_views_through_their_own_matrices_pool_their_measurements(is_complex):
    gains = np.array([1, -2, 0.5, 1.5]) * (1j ** np.arange(4) if is_complex else 1)
    A, y, truth = views(np.random.default_rng(0), 18, gains, 0.02, is_complex, own_matrices=True)
    result = cb.recover(A, y)
    assert nmse(result.coef, truth) < min(0.005, 4 * result.expected_nmse)
    np.testing.assert_allclose(result.details["column_correlation"][:, 0], np.sign(gains), atol=0.1)


@kinds
def test_a_nonnegative_signal_needs_fewer_measurements(is_complex):
    found = np.zeros((2, 30))
    for seed in range(30):
        rng = np.random.default_rng(seed)
        truth = rng.exponential(size=200) * (rng.permutation(200) < 16)
        A = normal(rng, (17 if is_complex else 34, 200), is_complex)
        y = A @ truth + 0.01 * normal(rng, len(A), is_complex)
        gaussian = cb.Auto(priors=["graded", "spike and slab", "clusters"])  # a slab could learn the sign
        held, free = cb.recover(A, y, nonnegative=True), cb.recover(A, y, method=gaussian)
        assert (held.coef.real >= 0).all()
        assert not held.coef.imag.any()
        found[:, seed] = [nmse(each.coef, truth) < 0.01 for each in (held, free)]
    assert found[0].sum() >= max(found[1].sum() + 4, 15)


@pytest.mark.parametrize(
    ("options", "message"), [({"method": "sbl"}, "default method"), ({"basis": np.eye(4)}, "basis @ w")]
)
def test_nonnegative_is_refused_where_it_cannot_hold(options, message):
    with pytest.raises(ValueError, match=message):
        cb.recover(np.eye(4), np.ones(4), nonnegative=True, **options)
