"""`sar`: its operators against the direct sum over scatterers, and whole scenes."""

import numpy as np
import pytest
from helpers import nmse, normal
from matplotlib.figure import Figure
from scipy.constants import speed_of_light
from scipy.io import savemat
from scipy.optimize import minimize

import clusterbcs as cb
from clusterbcs.applications.radar import geometry, near_field
from clusterbcs.applications.radar.plane_waves import PlaneWaves
from clusterbcs.applications.radar.stations import stations_of
from clusterbcs.applications.radar.wall import one_way
from clusterbcs.cli import main
from clusterbcs.model.probes import check_adjoint

pytestmark = pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")

HERTZ, RAIL = np.linspace(1e9, 2e9, 20), np.outer(np.linspace(-1, 1, 20), [1, 0, 0])
ROOM, POINTS = ((-0.6, 0.6), (1.4, 2.6), 0), np.array([[0.31, 1.72, 0], [-0.22, 2.33, 0]])


def echoes(hertz, paths, reflectivities):
    return np.exp(-2j * np.pi * hertz[:, None, None] * paths / speed_of_light) @ reflectivities


def distances(antennas, points):
    return np.linalg.norm(antennas[:, None] - points, axis=2)


def noisy(samples, seed=0):
    return samples + 0.03 * samples.std() * normal(np.random.default_rng(seed), samples.shape, True)


def thinned(samples, share=0.5):
    return np.where(np.random.default_rng(0).random(samples.shape) < share, samples, np.nan)


def assert_found(found, points, within):
    assert distances(points, found.peaks(len(points))).min(axis=1).max() < within


def circle(n_pulses, degrees, height=7e3, start=0):
    angles = np.radians(start + np.linspace(0, degrees, n_pulses))
    return np.c_[7e3 * np.cos(angles), 7e3 * np.sin(angles), np.full(n_pulses, height)]


@pytest.mark.parametrize("kind", ["spotlight", "bistatic", "volume", "near", "near, not kept"])
def test_operators_are_the_direct_sum_and_have_their_adjoints(kind, monkeypatch):
    monkeypatch.setattr(geometry, "_FEW_PATHS", 0)
    monkeypatch.setattr(near_field, "_AT_ONCE", 2**14)
    monkeypatch.setattr(near_field, "_KEPT", 0 if "not kept" in kind else 2**24)
    rng, is_near = np.random.default_rng(0), kind.startswith("near")
    hertz, out = np.sort(rng.uniform(9.5e9, 9.6e9, 12)), circle(96, 0.5, start=30)
    points = rng.uniform(-20, 20, (3000, 3)) * [1, 1, 0.2 * (kind == "volume")]
    if is_near:
        out = rng.uniform(-30, 30, (96, 3)) + np.array([0, 0, 40])
    back = circle(96, 0.2, 3e3, 80) if kind == "bistatic" else out
    reference = np.linalg.norm(out, axis=1) + np.linalg.norm(back, axis=1)
    (station,) = stations_of(np.ones((12, 96), complex), hertz, out, back, reference, None, speed_of_light)
    operator, image = station.geometry.operator(points), normal(rng, 3000, True)
    assert isinstance(operator, near_field.NearField if is_near else PlaneWaves)
    expected = echoes(hertz, distances(out, points) + distances(back, points) - reference[:, None], image)
    assert nmse(operator @ image, expected.ravel()) < (1e-6 if is_near else 1e-3)
    check_adjoint(operator, kind)


@pytest.mark.parametrize(
    ("face", "thickness"), [(0.5, 0.2), (0.0, 0.3), (0.4, np.inf), (0.0, np.inf), (5.0, 0.2)]
)
def test_rays_through_a_slab_take_fermats_path(face, thickness):
    points = np.random.default_rng(0).uniform([-4, 0.1, -1], [4, 3, 1], (12, 3))
    for (x, y, z), found in zip(
        points, one_way(np.zeros((1, 3)), points, face, thickness, 6.0)[0], strict=True
    ):
        depths = np.diff(np.minimum([0, face, face + thickness, y], y))

        def length(steps, depths=depths, across=(x, z)):
            return np.hypot([*steps, np.hypot(*across) - sum(steps)], depths) @ [1, 6**0.5, 1]

        best = minimize(length, [0.1, 0.1], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-10})
        assert best.fun - 1e-4 < found < best.fun + 1e-6  # the search stops a little short


SAMPLES = noisy(echoes(HERTZ, 2 * distances(RAIL, POINTS), [1, 0.8j]))


@pytest.fixture(scope="module")
def found():
    return cb.sar(thinned(SAMPLES), HERTZ, RAIL, region=ROOM)


def test_missing_samples_are_filled_and_their_error_known(found):
    assert_found(found, POINTS[:, :2], 0.08)
    assert nmse(found.filled, SAMPLES) < 0.02
    assert 0.25 < nmse(found.filled, SAMPLES) / found.expected_nmse < 4
    assert found.image.shape == found.back_projection.shape == tuple(map(len, found.axes))


def test_back_projection_is_the_matched_filter(found):
    pixels = np.stack(np.meshgrid(*found.axes, 0, indexing="ij"), axis=-1).reshape(-1, 3)
    steering = echoes(HERTZ, 2 * distances(RAIL, pixels), np.eye(len(pixels)))
    expected = np.nanmean(steering.conj() * thinned(SAMPLES)[..., None], axis=(0, 1))
    assert nmse(found.back_projection.ravel(), expected) < 1e-6


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_and_the_way_of_marking_gaps_do_not_matter(found, scale):
    other = cb.sar(scale * np.nan_to_num(thinned(SAMPLES)), HERTZ, RAIL, region=ROOM)
    assert nmse(other.image / scale, found.image) < 1e-4


def test_it_draws_saves_and_describes_itself(found, tmp_path):
    axes = found.compare(Figure().subplots(1, 3), zoom=True)
    assert (axes[0].get_xlabel(), axes[0].get_ylabel()) == ("x (m)", "y (m)")
    assert "brightest at (x, y)" in found.summary()
    found.save(tmp_path / "image.mat")
    np.testing.assert_array_equal(cb.load(tmp_path / "image.mat").filled, found.filled)


@pytest.mark.parametrize("thickness", [0.2, np.inf])
def test_a_walls_echo_is_removed_and_its_delay_allowed_for(thickness):
    rail = RAIL + np.outer(np.linspace(-0.05, 0.05, 20), [0, 1, 0])  # not quite parallel to the wall
    scene = noisy(echoes(HERTZ, 2 * one_way(rail, POINTS, 0.5, thickness, 2.0), [1, 0.8j]))
    samples = scene + 20 * echoes(HERTZ, 2 * (0.5 - rail[:, 1:2]) + [0, 0.57], [1, -0.5])
    found = cb.sar(thinned(samples, 0.8), HERTZ, rail, region=ROOM, wall=cb.Wall(0.5, thickness, 2))
    assert_found(found, POINTS[:, :2], 0.08)
    assert np.sum(abs(found.filled - samples) ** 2) < 0.02 * np.sum(abs(scene) ** 2)


def test_stations_and_subapertures_are_tasks():
    receivers = [np.array([-1.0, 0.5, 0.3]), np.array([1.0, 0.0, 0.3])]
    paths = [distances(RAIL, POINTS) + np.linalg.norm(POINTS - each, axis=1) for each in receivers]
    samples = [
        noisy(echoes(HERTZ, each, gains)) for each, gains in zip(paths, ([1, 1j], [-1, 2]), strict=True)
    ]
    found = cb.sar(list(map(thinned, samples)), HERTZ, RAIL, receivers=receivers, region=ROOM, subapertures=2)
    assert found.image.shape[-1] == 4
    assert_found(found, POINTS[:, :2], 0.2)
    assert max(map(nmse, found.filled, samples)) < 0.05


def test_a_volume():
    plane = np.stack(np.meshgrid(np.linspace(-1, 1, 7), 0, np.linspace(-1, 1, 7)), axis=-1).reshape(-1, 3)
    points = POINTS + np.array([[0, 0, 0.2], [0, 0, -0.1]])
    samples = thinned(noisy(echoes(HERTZ, 2 * distances(plane, points), [1, 1j])), 0.25)
    found = cb.sar(samples, HERTZ, plane, region=(*ROOM[:2], (-0.3, 0.3)))
    assert found.axis_names == "xyz"
    assert_found(found, points, 0.12)


def test_autofocus_finds_a_phase_for_each_pulse():
    errors = np.random.default_rng(0).normal(0, 0.8, 20)
    found = cb.sar(SAMPLES * np.exp(1j * errors), HERTZ, RAIL, region=ROOM, autofocus=True)
    left = np.unwrap(found.phase_errors - errors)
    assert np.std(left - np.polynomial.Polynomial.fit(range(20), left, 2)(np.arange(20))) < 0.15


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": SAMPLES.real}, "complex"),
        ({"samples": SAMPLES * np.nan}, "all missing"),
        ({"samples": SAMPLES[:, :10].T}, "transpose the samples"),
        ({"transmitters": RAIL.T}, "transpose it"),
        ({"transmitters": [RAIL, RAIL]}, "2 entries for 1 stations"),
        ({"reference": [1, 2]}, "2 path lengths for 20 pulses"),
        ({"region": ROOM[:2]}, r"region must be \(x, y, z\)"),
        ({"region": ((1, -1), (1, 2), 0)}, "region must be"),
        ({"spacing": 1e-5}, "past the limit"),
        ({"spacing": [1, 2, 3]}, "spacing must be"),
        ({"wall": cb.Wall(-1, 0.2, 6)}, "past the wall"),
        ({"subapertures": 30}, "no measured pulse"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        cb.sar(**{"samples": SAMPLES, "frequencies": HERTZ, "transmitters": RAIL, "region": ROOM} | changes)


def test_the_command_joins_phase_histories(tmp_path, capsys):
    hertz, track, point = np.linspace(9.5e9, 9.7e9, 24), circle(32, 1.0), np.array([[3.0, -5.0, 0]])
    ranges = np.linalg.norm(track, axis=1)
    samples, paths = noisy(echoes(hertz, 2 * (distances(track, point) - ranges[:, None]), [1])), []
    for index, part in enumerate(np.split(np.arange(32), 2)):
        fields = {
            "fp": samples[:, part],
            "freq": hertz,
            "r0": ranges[part],
            **dict(zip("xyz", track[part].T, strict=True)),
        }
        savemat(path := tmp_path / f"look{index}.mat", {"data": fields})
        paths.append(str(path))
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "sar",
                *paths,
                "--keep",
                "0.6",
                "--out",
                str(tmp_path / "image.npz"),
                "--plot",
                str(tmp_path / "image.png"),
            ]
        )
    printed, saved = capsys.readouterr().out, cb.load(tmp_path / "image.npz")
    assert "19 of 32 pulses" in printed
    assert nmse(saved.filled, samples) < 0.02
    peak = np.unravel_index(abs(saved.image).argmax(), saved.image.shape)
    assert [axis[index] for axis, index in zip(saved.axes, peak, strict=True)] == pytest.approx(
        [3, -5], abs=0.7
    )
    with pytest.raises(SystemExit, match="2"):
        main(["sar", paths[0], paths[0]])
    assert "not consecutive" in capsys.readouterr().err
