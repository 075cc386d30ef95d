"""Each candidate and safeguard of the default method, on a problem that goes wrong without it."""

import warnings

import numpy as np
import pytest
from helpers import nmse, normal
from scipy import fft, ndimage
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered, clustered_support

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")


def noisy(rng, clean, snr_db):
    deviation = np.sqrt(np.mean(abs(clean) ** 2)) * 10 ** (-snr_db / 20)
    return clean + deviation * normal(rng, clean.shape, np.iscomplexobj(clean))


def outcomes(make, n_draws, **options):
    """Each draw's error, and its ratio to the claim."""
    found = []
    for seed in range(n_draws):
        A, y, truth, structure = make(np.random.default_rng(seed))
        result = cb.recover(A, y, structure=structure, **options)
        found.append((error := nmse(result.coef, truth), min(error, 1) / result.expected_nmse))
    return np.array(found).T


def cosines_and_spikes(rng):
    A, truth = np.c_[fft.idct(np.eye(600), axis=0, norm="ortho"), np.eye(600)], np.zeros(1200)
    truth[:3], truth[600 + rng.choice(600, 70, replace=False)] = 40, normal(rng, 70)
    return A, noisy(rng, A @ truth, 50), truth, None


def whole_lines(rng):
    image = np.zeros((96, 96), complex)
    for row, column in rng.integers(0, 88, (10, 2)):
        image[row : row + 8, column : column + 8] = normal(rng, (8, 8), True)
    A = cb.PartialFourier(np.tile(rng.permutation(96) < 34, (96, 1)))
    opaque = LinearOperator(A.shape, A.matvec, A.rmatvec, dtype=complex)
    return opaque, noisy(rng, A @ image.ravel(), 30), image.ravel(), cb.Grid(image.shape)


def fading_columns(rng):
    A = normal(rng, (400, 1200)) * rng.permutation(np.geomspace(1, 0.01, 1200))
    truth = normal(rng, 1200) * clustered_support(rng, 1200, 120, 3)
    return aslinearoperator(A), noisy(rng, A @ truth, 45), truth, None


def short_filter(rng):
    taps = np.pad(normal(rng, 48), (0, 976))
    A = np.array([np.roll(taps, shift) for shift in range(0, 1024, 3)])
    truth = normal(rng, 1024) * clustered_support(rng, 1024, 60, 8)
    return A, noisy(rng, A @ truth, 35), truth, None


def picture(rng, side):
    """Wavelet coefficients of a few smooth shapes."""
    shapes = ndimage.gaussian_filter(normal(rng, (side, side)), side / 8)
    image = ndimage.gaussian_filter(np.round(1.5 * shapes / shapes.std()) + 3, 0.7) + 0.03 * normal(
        rng, shapes.shape
    )
    basis = cb.Wavelets((side, side), "haar", levels=3)
    return basis, basis.rmatvec(image.ravel())


def real_image_from_spokes(rng):
    """Each sample has its mirror image, which for a real image is no second witness."""
    basis, truth = picture(rng, 32)
    angles, mask = np.arange(10) * np.pi / 10 + rng.random(), np.zeros((32, 32), bool)
    spokes = np.multiply.outer([np.cos(angles), np.sin(angles)], np.arange(-32, 33) / 2)
    mask[tuple(np.round(spokes).astype(int) % 32)] = True
    A = cb.PartialFourier(mask) @ basis
    return A, noisy(rng, A @ (truth * 1j**0.4), 50), truth * 1j**0.4, cb.Grid((32, 32))


def coarse_cosines(rng):
    """Fine wavelets are hardly seen, and are smaller than those that are."""
    basis, truth = picture(rng, 32)
    cosines = fft.dct(np.eye(32), axis=0, norm="ortho")
    A = np.kron(cosines, cosines)[np.indices((32, 32)).sum(axis=0).ravel() < 18] @ (basis @ np.eye(1024))
    return A, noisy(rng, A @ truth, 40), truth, cb.Grid((32, 32))


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (cosines_and_spikes, 1e-5),
        (whole_lines, 2e-3),
        (fading_columns, 1e-2),
        (short_filter, 1e-3),
        (real_image_from_spokes, 1e-2),
        (coarse_cosines, 1e-2),
    ],
)
def test_structured_operators_are_solved_and_their_error_known(make, most):
    errors, ratios = outcomes(make, 5)
    print(make.__name__, errors, ratios)
    assert np.median(errors) < most
    assert 0.25 < np.median(ratios) < 2
    assert ratios.max() < 4


class Binary:
    """Each coefficient is 0 or 1 in the caller's units."""

    def __init__(self, setting):
        self.ones, self.share = [1 / scale for scale in setting.scales], 0.1

    def infer(self, cavities):
        (mean, variance), one = cavities[0], self.ones[0]
        odds = np.log(self.share / (1 - self.share)) + one * (mean[:, 0] - one / 2) / variance
        self.active = 1 / (1 + np.exp(-odds.clip(-50, 50)))
        return [cb.Moments((one * self.active)[:, None], one**2 * self.active * (1 - self.active))]

    def learn(self):
        self.share = self.active.mean()

    def summary(self):
        return cb.Summary(self.active, findings={"share": self.share})


@pytest.mark.parametrize("priors", [[Binary], ["graded", Binary]])
@pytest.mark.parametrize("n_atoms", [200, 1200])
def test_a_users_prior_runs_in_the_callers_units(priors, n_atoms):
    rng = np.random.default_rng(0)
    truth = 1.0 * (rng.permutation(n_atoms) < n_atoms // 4)
    A = normal(rng, (int(0.45 * n_atoms), n_atoms)) * rng.uniform(0.8, 1.25, n_atoms)
    result = cb.recover(A, noisy(rng, A @ truth, 40), method=cb.Auto(priors=priors))
    assert nmse(result.coef, truth) < 1e-6
    assert (result.details["prior"], result.details["share"]) == ("Binary", pytest.approx(0.25))


@pytest.mark.parametrize(
    ("priors", "message"), [([], "list of names"), ("graded", "list of names"), (["grade"], "'graded'")]
)
def test_bad_priors_are_named(priors, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cb.Auto(priors=priors)


def unstable(gain):
    class Unstable:
        """Its mean overshoots, so that the iteration needs damping in proportion."""

        def __init__(self, setting):
            pass

        def infer(self, cavities):
            self.support = np.ones(len(cavities[0].variance))
            return [cb.Moments(-gain * r / (1 + v[:, None]), v / (1 + v)) for r, v in cavities]

        def learn(self):
            pass

        def summary(self):
            return cb.Summary(self.support)

    return Unstable


def cause_of(A, y, method):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = cb.recover(A, y, method=method)
    assert np.isfinite(result.coef).all()
    assert len(caught) == (not result.converged)
    return result, "".join(str(warning.message) for warning in caught)


def test_a_run_that_diverges_is_damped_and_one_that_always_does_says_so():
    trial = clustered(np.random.default_rng(0), 60, tasks=1)
    for gain in (0.2, 0.5, 1, 1.5, 2, 3, 5, 100):
        result, cause = cause_of(trial.A, trial.y, cb.Auto(priors=[unstable(gain)]))
        print(gain, result, cause)


def test_the_warning_names_the_limit_when_that_is_the_cause():
    trial = clustered(np.random.default_rng(0), 80)
    result, cause = cause_of(trial.A, trial.y, cb.Auto(max_iter=4))
    assert "max_iter=4" in cause
    assert result.n_iter <= 4 * len(cb.Auto.PRIORS)
