"""Each candidate and safeguard of the default method, on a problem that goes wrong without it."""

import warnings

import numpy as np
import pytest
from cases import PROBLEMS, judged
from helpers import nmse, normal
from safeguards import SAFEGUARDS, without
from scipy import fft, ndimage
from scipy.sparse.linalg import aslinearoperator

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered, clustered_support
from clusterbcs.gaussian import MeasuredStep, dense_step
from clusterbcs.methods.auto.noise import WhiteNoise
from clusterbcs.methods.auto.sites import Caution, Sites
from clusterbcs.model.problem import pose, prepare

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


def fading_columns(rng):
    A = normal(rng, (400, 1200)) * rng.permutation(np.geomspace(1, 0.01, 1200))
    truth = normal(rng, 1200) * clustered_support(rng, 1200, 120, 3)
    return aslinearoperator(A), noisy(rng, A @ truth, 45), truth, None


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
    ("make", "most", "least_ratio"),
    [
        (cosines_and_spikes, 1e-5, 0.25),
        (fading_columns, 1e-2, 0.25),
        (real_image_from_spokes, 0.02, 0.25),
        (coarse_cosines, 0.02, 0.1),  # what is hardly seen has the prior's error bars, which are wide
    ],
)
def test_structured_operators_are_solved_and_their_error_known(make, most, least_ratio):
    errors, ratios = outcomes(make, 5)
    assert np.median(errors) < most
    assert least_ratio < np.median(ratios) < 2.5
    assert ratios.max() < 4


def drawn(problem, n_draws):
    return [PROBLEMS[problem](np.random.default_rng(seed)) for seed in range(n_draws)]


# For each part: a problem, how many draws, and the mean decibels that its removal costs at least. That is
# about half of what it does cost, in the error itself or in how far the error exceeds its claim.
EARNINGS = {
    "related": ("own_matrices", 6, "error", 10),
    "correlated": ("smooth_values", 10, "error", 0.7),
    "correlated levels": ("fading_bumps", 8, "error", 2),
    "spike and slab": ("noisy_scene", 6, "error", 1.5),
    "smooth": ("decaying", 8, "error", 0.5),
    "clusters": ("gaussian, just enough", 80, "error", 0.7),
    "constant modulus": ("signs, one column", 20, "error", 1),
    "one sign": ("positive, one column", 40, "error", 1),
    "few values": ("four values, two columns", 10, "error", 3),
    "isolated modulus": ("isolated signs", 20, "error", 1),
    "the check on pooling": ("whole_lines", 4, "error", 2),
    "local cavity variances": ("lost_pixels", 8, "gap", 0.3),
    "the cautious retry": ("off_grid_tones", 6, "error", 1),
    "slowing down": ("off_grid_tones", 10, "gap", 0.7),
    "making the mean explain y": ("off_grid_tones", 6, "error", 1.5),
    "wider sites for sure atoms": ("off_grid_tones", 10, "error", 0.15),
    "the hidden degrees of freedom": ("variable_density", 8, "gap", 0.5),
    "Student's widening": ("square", 12, "gap", 0.5),
    "noise that a fit can hide": ("square", 12, "gap", 3),
    "noise for a faint scene": ("noisy_scene", 8, "error", 1),
    "discounting a vague winner": ("gaussian, one column", 30, "error", 1.4),
    "no restarts without evidence": ("lost_pixels", 8, "error", 0.2),
    "choosing the units": ("mixed_units", 6, "error", 5),
    "real unknowns": ("variable_density", 8, "error", 0.3),
    "counting rows once": ("rereferenced", 6, "error", 1.5),
    "components of alike snapshots": ("repeats, two columns", 6, "gap", 4),
    "a line shape": ("decaying_tones", 3, "gap", 7),
    "noise models": ("outliers", 4, "error", 20),
    "rails": ("clipping", 6, "error", 10),
    "no correlated prior among alike columns": ("off_grid_tones", 6, "gap", 1),
}
OWN_TESTS = {
    "the calm tolerance",
    "resizing after a gross fault",
    "keeping strong signal",  # or else `coarse_cosines` loses its lowest ones as outliers
    *("graded", "giving up slow pooling", "widening a surprised cavity", "the measured step's least noise"),
    *(
        "the damped retry",
        "slowing on overshoot",
        "dropping a poor warm start",
        "noise from the quietest lines",
    ),
}


def test_every_part_has_a_test():
    assert {*EARNINGS, *OWN_TESTS} == {*cb.Auto.PRIORS, *SAFEGUARDS}


@pytest.mark.parametrize("part", EARNINGS)
def test_each_part_earns_its_place(part):
    problem, n_draws, measure, least = EARNINGS[part]
    cases = drawn(problem, n_draws)
    whole = [judged(case)[measure] for case in cases]
    with without(part) as method:
        assert np.mean([judged(case, method)[measure] for case in cases]) > np.mean(whole) + least


def test_pooling_does_not_lock_onto_wrong_atoms_under_a_short_filter():
    """It fails without giving up slow pooling, or without widening a surprised cavity."""
    assert max(judged(case)["gap"] for case in drawn("short_filter", 10)) < 6


@pytest.mark.parametrize(
    ("part", "problem"),
    [("dropping a poor warm start", "aircraft"), ("the calm tolerance", "off_grid_tones")],
)
def test_each_shortcut_saves_iterations(part, problem):
    def iterations(method):
        return sum(
            cb.recover(case.A, case.y, basis=case.basis, structure=case.structure, method=method).n_iter
            for case in drawn(problem, 6)
        )

    whole = iterations("auto")
    with without(part) as method:
        assert iterations(method) > 1.03 * whole


def test_the_measured_step_solves_for_no_less_noise_than_it_can_converge_with():
    rng = np.random.default_rng(0)
    (task,) = pose(prepare(normal(rng, (100, 300)), None, None, 1e-9), normal(rng, 100))[0].tasks
    step = MeasuredStep(task.sensing, cb.Chain(), False, rng)
    sites = Sites(task, step, WhiteNoise.start(task), None, Caution(2.0, 0.0))
    sites.measure()
    assert 0.1 < sites.spare / 100 < 0.3  # the system's condition number is about the inverse


def test_the_noise_starts_from_what_the_quietest_lines_hold():
    rng, image = np.random.default_rng(0), np.zeros((64, 64), complex)
    image[20:40] = 3 * normal(rng, (20, 64), True)
    A = cb.PartialFourier(np.tile(np.arange(64) < 32, (64, 1)), axes=1)
    (task,) = pose(prepare(A, None, None), A @ image.ravel() + normal(rng, 2048, True))[0].tasks
    # The lowest tenth of 64 means of 32 samples lies about a fifth below their expectation.
    assert 0.7 < WhiteNoise.start(task).variance * task.y_scale**2 < 1


def test_sites_move_less_when_the_mean_overshoots_y():
    rng = np.random.default_rng(0)
    (task,) = pose(prepare(normal(rng, (10, 30)), None, None), normal(rng, 10))[0].tasks
    sites = Sites(task, dense_step(task.sensing), WhiteNoise.start(task), None, Caution(2.0, 0.0))
    v = sites.measure().variance
    mean = 5 * np.linalg.pinv(task.sensing.matrix) @ task.y  # it misses y by four times its size
    sites.move(cb.Moments(mean, 1 / (1 / v + 1 / 1e-6)), 0.8)
    np.testing.assert_allclose(sites.d, 1 - 0.8 / 4, rtol=1e-4)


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
            return [cb.Moments(gain * r / (1 + v[:, None]), v / (1 + v)) for r, v in cavities]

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
    trial = clustered(np.random.default_rng(0), 20, tasks=1)
    damped, cause = cause_of(trial.A, trial.y, cb.Auto(priors=[unstable(35)]))
    assert "diverged" not in cause
    assert len(damped.history["prediction_error"]) > 1
    hopeless, cause = cause_of(trial.A, trial.y, cb.Auto(priors=[unstable(1000)]))
    assert "diverged however much it was damped" in cause
    assert hopeless.n_iter < 30


def test_the_warning_names_the_limit_when_that_is_the_cause():
    trial = clustered(np.random.default_rng(0), 80)
    result, cause = cause_of(trial.A, trial.y, cb.Auto(max_iter=4))
    assert "max_iter=4" in cause
    assert result.n_iter <= 4 * len(cb.Auto.PRIORS)


def test_the_signal_is_resized_until_wild_values_no_longer_hide_it():
    rng = np.random.default_rng(0)
    A, truth = normal(rng, (100, 256)), normal(rng, 256) * clustered_support(rng, 256, 30, 2)
    y = noisy(rng, A @ truth, 40)
    y[:8] += np.geomspace(1e3, 1e12, 8)
    assert nmse(cb.recover(A, y).coef, truth) < 1e-3
