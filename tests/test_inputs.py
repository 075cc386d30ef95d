"""Files and operators as users really have them."""

import os
import signal
import struct
from io import BytesIO

import h5py
import joblib
import numpy as np
import pandas as pd
import pylops
import pytest
import scipy
import soundfile
from helpers import nmse, normal, unit_columns
from scipy import sparse
from scipy.io import savemat

import clusterbcs as cb
from clusterbcs import files
from clusterbcs.methods.auto.field import Wiring
from clusterbcs.model.sensing import as_sensing

PLACES = np.array([[0.0254, -0.0508, 0], [0.0762, 0.127, 0.0254], [-0.254, 0.0254, 0], [0.1016, 0, 0.0508]])
X, Y, Z = PLACES.T
NOTES = ["by the door, left", "", "loose", ""]


def positions_in(path, n_sensors=None, sensors_in=None):
    return files.read_positions(path, files.TextLayout(), None, n_sensors, sensors_in)


def only_table(path):
    (table,) = files.read(path).variables.values()
    return table


SAVERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "indexed.csv": lambda table, path: table.to_csv(path),
    "german.csv": lambda table, path: table.to_csv(
        path, index=False, sep=";", decimal=",", encoding="cp1252"
    ),
    "unicode.txt": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.xlsx": lambda table, path: table.to_excel(path, index=False, startrow=1, startcol=1),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(
    "columns",
    [
        {"z": Z, "x": X, "y": Y},
        {"y_mm": 1e3 * Y, "x_mm": 1e3 * X, "z_mm": 1e3 * Z},
        {"X (cm)": 100 * X, "Y [in]": Y / 0.0254, "Z / µm": 1e6 * Z},
        {"ch": [1, 2, 3, 4], "posX": X, "posY": Y, "posZ": Z, "gain": [1, 2, 1, 2]},
        {"mic_id": [3, 2, 1, 0], "x": X[::-1], "y": Y[::-1], "z": Z[::-1]},
        {"name": list("abcd"), "x": X, "y": Y, "z": Z, "note": NOTES},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_positions_are_taken_by_name_and_unit(tmp_path, name, columns):
    SAVERS[name](pd.DataFrame(columns), tmp_path / name)
    np.testing.assert_allclose(positions_in(tmp_path / name), PLACES, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "y,x\n2.0,1\n4,3.5\n",
        "Bench 2\ny (mm) x (mm)\n2000 1000\n4000 3500\n",
        "x,y\ncm,cm\n100.0,200\n350,400\n",
        "# made on the bench\n# y_mm x_mm\n2000 1000\n4000 3500\n",
        "y,x (cm)\n200.0,100\n400,350\n",
        "id,ch,Northing,Easting\n1,2,4,3.5\n2,1,2,1\n",
        "y,2.0,4\nx,1,3.5\n",
        '<MicArray><pos Name="P1" x="\t1" y="2" z="0"/><pos Name="P2" x="3.5" y="4" z="0"/></MicArray>',
    ],
)
def test_other_ways_to_name_coordinates(tmp_path, text):
    (path := tmp_path / ("mics.xml" if "<" in text else "mics.txt")).write_text(text)
    np.testing.assert_allclose(positions_in(path), [[1, 2, 0], [3.5, 4, 0]])


@pytest.mark.parametrize(
    "variables",
    [
        {"y": Y, "x": X, "z_m": Z},
        {"mics": {"ymm": 1e3 * Y, "xmm": 1e3 * X, "zmm": 1e3 * Z}},
        {"mic": np.rec.fromarrays([Z, Y, X], names="z,y,x")},
        {"pos_cm": 100 * PLACES},
    ],
)
def test_coordinates_as_variables(tmp_path, variables):
    savemat(tmp_path / "mics.mat", variables)
    np.testing.assert_allclose(positions_in(tmp_path / "mics.mat"), PLACES)


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "mics.xlsx") as book:
        pd.DataFrame({"note": ["taped to the lid"]}).to_excel(book, sheet_name="about", index=False)
        pd.DataFrame(1e3 * PLACES, columns=["x (mm)", "y (mm)", "z (mm)"]).to_excel(book, sheet_name="mics")
    np.testing.assert_allclose(positions_in(tmp_path / "mics.xlsx"), PLACES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x (cubits),y (cubits)\n1.5,2\n3,4\n", r"unit of 'x \(cubits\)'"),
        ("radius (m),azimuth (deg)\n0.1,0\n0.1,120\n0.1,240\n", "angles"),
        ("1,0.1,0\n2,0,0.1\n3,-0.1,0\n4,0,-0.1\n", "may be a counter"),
    ],
)
def test_doubtful_positions_are_refused(tmp_path, text, message):
    (tmp_path / "mics.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        positions_in(tmp_path / "mics.csv")


@pytest.mark.parametrize("header", ["x (g),y (g),z (g)", "V,I,R", "V,I,Q", "d,e,f", "#ECG", "計測 結果"])
def test_other_headers_leave_the_columns_alone(tmp_path, header):
    (tmp_path / "y.csv").write_text(f"{header}\n1.5,2,3\n4,5,6\n", "shift_jis")
    np.testing.assert_array_equal(only_table(tmp_path / "y.csv"), [[1.5, 2, 3], [4, 5, 6]])


def test_three_sensors_in_columns_are_not_guessed(tmp_path):
    level = PLACES[:3] * [1, 1, 0]
    np.save(path := tmp_path / "mics.npy", level.T)
    with pytest.raises(ValueError, match=r"row for each sensor.*column for each"):
        positions_in(path, 3)
    np.testing.assert_array_equal(positions_in(path, 3, "columns"), level)
    np.save(path, level)
    np.testing.assert_array_equal(positions_in(path, 3), level)
    np.save(path, level[:, :2].T)
    np.testing.assert_array_equal(positions_in(path, 3), level[:, :2])


W = np.array([1.5 + 2j, -0.5 + 0.25j, 3 - 1j])


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"I": W.real, "Q": W.imag}, W),
        ({"Imag": W.imag, "Real": W.real}, W),
        ({"f (Hz)": [1.5, 2.5, 3.5], "y_re": W.real, "y_im": W.imag}, W),
        ({"I1": W.real, "Q1": W.imag, "I2": W.imag, "Q2": W.real}, np.c_[W, 1j * W.conj()]),
        ({"magnitude": abs(W), "phase (deg)": np.angle(W, deg=True)}, W),
        ({"I": W.real, "time": [0, 0.5, 1], "Q": W.imag, "state": ["ok", "ok", "moved"]}, W),
        ({"t": [0, 0.5, 1], "y": W.real}, W.real),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_measurements_are_taken_by_name(tmp_path, name, columns, expected):
    SAVERS[name](pd.DataFrame(columns), tmp_path / name)
    np.testing.assert_allclose(only_table(tmp_path / name), expected.reshape(3, -1))


@pytest.mark.parametrize(
    "names", [("y_re", "y_im"), ("I", "Q"), ("yr", "yi"), ("yReal", "yImag"), ("a", "b")]
)
def test_parts_in_two_variables_are_joined(tmp_path, names):
    savemat(path := tmp_path / "p.mat", {"A": np.ones((3, 5)), names[0]: W.real, names[1]: W.imag})
    tasks = files.read_problem([path], [], ["a+b"] * (names[0] == "a"), files.TextLayout())
    np.testing.assert_array_equal(tasks.measurements, [W])


@pytest.mark.parametrize(
    "text", ["n/a\n1.5\n2\n", "y\nN/A\n1.5\n", "NA,NA\n1.5,2\n", "-\n1.5\n", "null,1.5\n2.5,3\n"]
)
def test_a_missing_first_value_is_named(tmp_path, text):
    (tmp_path / "y.csv").write_text(text)
    with pytest.raises(ValueError, match=r"line [12], '(n/a|N/A|NA|-|null)' is not a number"):
        files.read(tmp_path / "y.csv")


@pytest.mark.parametrize("units", ["-,-,-", "s,volts,volts", "[ms],[a.u.],[a.u.]"])
def test_a_line_of_units_leaves_the_names(tmp_path, units):
    (tmp_path / "y.csv").write_text(f"time,I,Q\n{units}\n0.1,1.5,2\n0.2,3,4\n")
    np.testing.assert_array_equal(only_table(tmp_path / "y.csv"), [[1.5 + 2j], [3 + 4j]])


def test_hdf5(tmp_path):
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file["run/A"] = np.arange(15.0).reshape(3, 5)
        file["run/y"] = np.rec.fromarrays([W.real, W.imag], names="real,imag")
    tasks = files.read_problem([tmp_path / "p.h5"], [], [], files.TextLayout())
    np.testing.assert_equal(tasks[:2], ([np.arange(15.0).reshape(3, 5)], [W]))


@pytest.mark.parametrize("name", ["text.mat", "text.txt", "hdf5.mat", "hdf5.h5"])
def test_octaves_own_formats_say_how_to_save(tmp_path, name):
    if name.startswith("text"):
        blocks = (f"# name: {each}\n# type: matrix\n# rows: 1\n# columns: 2\n 1.5 2\n\n" for each in "Ay")
        (tmp_path / name).write_text("# Created by Octave 9.2.0\n" + "".join(blocks))
    else:
        with h5py.File(tmp_path / name, "w") as file:
            file["A/value"] = np.eye(2)
            file["A"].attrs["OCTAVE_NEW_FORMAT"] = 1
    with pytest.raises(ValueError, match="save -v7"):
        files.read(tmp_path / name)


SOUND = np.random.default_rng(0).integers(-9999, 9999, (70_000, 3)) / 2**15


def encoded(kind):
    soundfile.write(stream := BytesIO(), SOUND, 8000, "PCM_16", format=kind)
    return bytearray(stream.getvalue())


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, "FLAC"])
def test_a_recording_that_was_written_to_a_pipe_is_read_whole(tmp_path, length):
    if length == "FLAC":
        data = encoded("FLAC")
        data[22:26] = bytes(4)
    else:
        data = encoded("WAV")
        data[4:8] = data[40:44] = struct.pack("<I", length)
    (tmp_path / "sound").write_bytes(data)
    np.testing.assert_array_equal(files.read_recording(tmp_path / "sound")[0], SOUND.T)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "FLAC"])
def test_a_truncated_recording_is_refused(tmp_path, kind):
    (tmp_path / "sound").write_bytes(encoded(kind)[:-3000])
    with pytest.raises(ValueError, match="cut short"):
        files.read_recording(tmp_path / "sound")


def frames(count):
    rng = np.random.default_rng(0)
    A, w = unit_columns(rng, 20, 40), np.zeros((count, 40))
    w[:, 5:9] = normal(rng, (count, 4))
    return A, w


class Fatal:
    """Measurements that kill whichever worker reads them."""

    def __array__(self, dtype=None, copy=None):
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_loses_only_its_item():
    A, w = frames(6)
    ys = [*w @ A.T]
    ys[4] = Fatal()
    with pytest.warns(RuntimeWarning, match=r"1 of 6 items \(4\).*killed"):
        results = cb.recover_many(A, ys, n_jobs=2)
    assert nmse(np.delete([result.coef for result in results], 4, axis=0), np.delete(w, 4, axis=0)) < 1e-4


def test_joblibs_multiprocessing_backend():
    A, w = frames(4)
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        assert nmse([result.coef for result in cb.recover_many(A, w @ A.T)], w) < 1e-4


@pytest.mark.parametrize(
    "operator",
    [
        cb.PartialFourier(np.arange(8) % 3 > 0),
        cb.AlongAxis(np.eye(3, 4) + 1j, (2, 4), 1),
        cb.Wavelets(8, "haar"),
    ],
)
def test_products_with_stacks(operator):
    rng, matrix = np.random.default_rng(0), operator @ np.eye(operator.shape[1])
    x, y = normal(rng, (2, matrix.shape[1], 3), True), normal(rng, (2, len(matrix), 3), True)
    is_batched = np.lib.NumpyVersion(scipy.__version__) >= "1.18.0"  # before, SciPy passed no stacks
    np.testing.assert_allclose(
        (operator.matmat if is_batched else operator._matmat)(x), matrix @ x, atol=1e-12
    )
    back = (operator.rmatvec if is_batched else operator._rmatvec)(y[..., 0])
    np.testing.assert_allclose(back, y[..., 0] @ matrix.conj(), atol=1e-12)


@pytest.mark.parametrize("noise_variance", [None, 1e-4, np.full(20, 1e-4)])
@pytest.mark.parametrize("kind", ["real FFT", "toreal"])
def test_a_real_unknown_through_a_complex_operator(kind, noise_variance):
    rng, w = np.random.default_rng(0), np.zeros(128)
    w[40:50] = normal(rng, 10)
    if kind == "toreal":
        A = pylops.MatrixMult(unit_columns(rng, 20, 128, True), dtype=complex).toreal(forw=False)
    else:
        kept = pylops.Restriction(65, 1 + rng.permutation(63)[:20], dtype=complex)
        A = kept @ pylops.signalprocessing.FFT(128, real=True)
    result = cb.recover(A, A @ w + 0.01 * normal(rng, 20, True), noise_variance=noise_variance)
    assert result.coef.dtype == float
    assert nmse(result.coef, w) < 0.01
    assert 0.3e-4 < result.noise_variance[0] < 3e-4


def test_a_huge_radius_is_refused():
    with pytest.raises(ValueError, match="lower the radius"):
        cb.Chain(radius=5000).neighbours(100_000)


@pytest.mark.parametrize(
    ("adjacency", "is_loopy"),
    [
        (cb.Chain().neighbours(20), False),
        (cb.Chain(wrap=True).neighbours(20), True),
        (sparse.block_diag([cb.Grid((3, 3)).neighbours(9), np.zeros((50, 50))]), True),
        (np.eye(20)[np.arange(20) // 2], False),
    ],
    ids=["chain", "ring", "grid among isolated atoms", "tree"],
)
def test_loops_are_counted(adjacency, is_loopy):
    assert Wiring(cb.Graph(adjacency).adjacency).is_loopy == is_loopy


def test_two_functions_of_one_name_each_get_their_own_value():
    sensing = as_sensing(np.eye(2))
    assert [sensing.once(lambda _: 1), sensing.once(lambda _: 2)] == [1, 2]
