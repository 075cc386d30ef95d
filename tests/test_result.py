"""Saving, loading, plotting and exporting a result."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from helpers import normal, unit_columns
from matplotlib.figure import Figure

import clusterbcs as cb
from clusterbcs import plots
from clusterbcs.applications.radar import simulate_aircraft


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    A, image = unit_columns(rng, 12, 15, True), np.zeros((3, 5), complex)
    image[1, 1:4] = 1, 2j, -1 - 1j
    y = A @ image.ravel() + 0.01 * normal(rng, 12, True)
    return cb.recover(A, y, structure=cb.Grid((3, 5)), method=cb.Gibbs(keep_draws=True), seed=2**70)


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".NPZ"])
def test_round_trip_keeps_every_field(tmp_path, result, suffix):
    odd = {
        "a b": np.arange(3),
        "a_b": [np.ones((1, 2), bool), 1j, None],
        "é": "=1+1",
        "none": np.empty((0, 2)),
    }
    given = dataclasses.replace(result, details=result.details | odd, std=None)
    given.save(tmp_path / f"r{suffix}")
    loaded = cb.load(str(tmp_path / f"r{suffix}"))
    np.testing.assert_equal(vars(loaded), vars(given))
    assert (loaded.coef.dtype, loaded.noise_variance.shape) == (complex, (1,))
    assert cb.Gibbs(**loaded.options) == cb.Gibbs(keep_draws=True)


def test_saved_results_open_without_the_package(tmp_path, result):
    result.save(tmp_path / "r.npz")
    result.save(tmp_path / "r.mat")
    for saved in (dict(np.load(tmp_path / "r.npz")), scipy.io.loadmat(tmp_path / "r.mat", squeeze_me=True)):
        np.testing.assert_array_equal(saved["coef"], result.coef)
        np.testing.assert_array_equal(saved["image"], result.image)
        assert (saved["format_version"], saved["method"], saved["version"]) == (1, "gibbs", cb.__version__)
        assert json.loads(str(saved["metadata"]))["options"]["chains"] == 4


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_format_1_still_opens(suffix):
    old = cb.load(Path(__file__).parent / "data" / f"format-1{suffix}")
    np.testing.assert_allclose(old.image, [[0, 1, 2j], [0, 0, 0]], atol=0.01)
    assert (old.method, old.seed, old.version, old.options["max_iter"]) == ("gibbs", 7, "0.1.0", 100)


def test_other_files_and_later_formats_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", A=np.eye(2))
    np.savez(tmp_path / "later.npz", format_version=2, metadata="{}")
    with pytest.raises(ValueError, match=r"not a clusterbcs result. It holds A \(2 x 2\)"):
        cb.load(tmp_path / "other.npz")
    with pytest.raises(ValueError, match="format 2"):
        cb.load(tmp_path / "later.npz")


def test_a_grid_is_drawn_in_decibels(result):
    ax = Figure().add_subplot()
    assert result.plot(ax) is ax
    np.testing.assert_allclose(ax.images[0].get_array()[1], [-40, -6, 0, -3, -40], atol=0.3)


def test_a_chain_is_drawn_along_its_atoms(result):
    ax = dataclasses.replace(result, grid_shape=None).plot(Figure().add_subplot())
    np.testing.assert_array_equal(ax.patches[0].get_data().values, abs(result.coef))


@pytest.mark.parametrize("structure", [cb.Chain(), cb.Grid((2, 3)), cb.Grid((1, 2, 3))])
def test_an_empty_result_plots_and_saves(tmp_path, structure):
    empty = cb.recover(np.eye(6), np.zeros((6, 2)), structure=structure)
    plots.save(empty.plot(plots.panels(1)[0]), tmp_path / "empty.png")
    empty.save(tmp_path / "empty.mat")
    assert (tmp_path / "empty.png").read_bytes().startswith(b"\x89PNG")
    np.testing.assert_equal(vars(cb.load(tmp_path / "empty.mat")), vars(empty))


def test_draws_go_to_arviz(result):
    arviz = pytest.importorskip("arviz")
    exported = result.to_arviz()
    np.testing.assert_array_equal(exported["coef_imag"], result.details["draws"].imag)
    summary = arviz.summary(exported, var_names=["coef_real"], coords={"atom": [6, 7, 8]})
    np.testing.assert_allclose(summary["mean"].astype(float), [1, 0, -1], atol=0.05)
    with pytest.raises(ValueError, match="keep_draws"):
        dataclasses.replace(result, details={}).to_arviz()


def test_a_flat_result_is_a_column_in_matlab(tmp_path, result):
    result.save(tmp_path / "r.mat")
    assert scipy.io.loadmat(tmp_path / "r.mat")["coef"].shape == (15, 1)


def each_kind():
    rng, line = np.random.default_rng(0), np.arange(6) / 2
    track = np.c_[np.linspace(-3, 3, 12), np.full(12, -20), np.zeros(12)]
    frequencies = np.linspace(1e9, 1.3e9, 10)
    samples = np.exp(-4j * np.pi * np.outer(frequencies, np.linalg.norm(track, axis=1)) / 299_792_458)
    snapshots = np.exp(2j * line)[:, None] * normal(rng, 20, True) + 0.01 * normal(rng, (6, 20), True)
    return {
        "recover": lambda: cb.recover(np.eye(4), np.arange(4.0)),
        "isar": lambda: cb.isar(simulate_aircraft(2, side=24), missing_pulses=[2, 5]),
        "sar": lambda: cb.sar(samples, frequencies, track, region=((-1, 1), (-1, 1), 0)),
        "doa": lambda: cb.doa(snapshots, line, wavelength=1),
        "no sources": lambda: cb.doa(normal(rng, (6, 20), True), line, wavelength=1),
        "telemetry": lambda: cb.telemetry(np.sin(np.arange(300) / 9), window=64),
    }


@pytest.mark.filterwarnings("ignore::clusterbcs.ConvergenceWarning")
@pytest.mark.parametrize("kind", each_kind())
def test_every_result_saves_loads_prints_and_plots(tmp_path, kind):
    found = each_kind()[kind]()
    for suffix in ("npz", "mat"):
        found.save(tmp_path / f"r.{suffix}")
        loaded = cb.load(tmp_path / f"r.{suffix}")
        assert type(loaded) is type(found)
        np.testing.assert_equal(*(dataclasses.asdict(each) for each in (loaded, found)))
        assert str(loaded) == found.summary()
    loaded.plot(ax := Figure().add_subplot())
    assert ax.has_data()
    loaded.save_picture(tmp_path / "r.png")
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_images_and_sources_of_the_first_release_open_whole(tmp_path, suffix):
    paths = [Path(__file__).parent / "data" / f"format-1-{kind}{suffix}" for kind in ("isar", "doa")]
    image, sources = map(cb.load, paths)
    assert (type(image).__name__, type(sources).__name__) == ("RadarImage", "Sources")
    np.testing.assert_allclose(sources.azimuth, [25], atol=0.1)
    for loaded, path in zip((image, sources), paths, strict=True):
        values = vars(loaded) | {f"grid_{name}": cells for name, cells in sources.axes.items()}
        arrays = {name: each for name, each in np.load(path.with_suffix(".npz")).items() if each.ndim}
        shared = arrays.keys() & values.keys()
        assert len(shared) >= 7
        np.testing.assert_equal(*({name: each[name] for name in shared} for each in (values, arrays)))
        assert str(loaded)
        loaded.save_picture(tmp_path / "r.png")
