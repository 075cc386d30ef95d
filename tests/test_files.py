"""Files as people save them, through the readers."""

import os
import zipfile
from pathlib import Path

import h5py
import matio
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import normal
from scipy import sparse

from clusterbcs import files

RNG = np.random.default_rng(0)
A, Y = normal(RNG, (4, 6), True), normal(RNG, (4, 3), True)
TABLE = [[1.5, -2.0, 0.03], [4.0, 0.5, -600.0]]


def table_in(tmp_path, text, **layout):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return files.read(path, files.TextLayout(**layout)).variables["table"]


def problem_in(*paths, matrix=(), measurements=()):
    return files.read_problem(paths, matrix, measurements, files.TextLayout())


def cell(*arrays):
    entries = np.empty((1, len(arrays)), object)
    for index, array in enumerate(arrays):
        entries[0, index] = array
    return entries


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e-2\n4,.5,-600",
        "1.5\t-2\t0.03\n4\t0.5\t-600\n",
        "  1.5   -2  0.03\n  4  0.5 -6E+02\n",
        "1.5; -2; 0.03;\n4; 0.5; -600;\n",
        "1,5;-2;0,03\n4;0,5;-600\n",
        "1,5\t-2\t0,03\n4\t0,5\t-600\n",
        "1,5 -2 0,03\n4 0,5 -600\n",
        '"1,5",-2,"0,03"\n4,"0,5",-600\n',
        "\ufeff1.5,-2,0.03\r\n4,0.5,\N{MINUS SIGN}600\r\n",
        "Run 3, May; east wing\n\nx,y,z\n1.5,-2,0.03\n,,\n\n4,0.5,-600\n\n",
        "# made by us\n% 1,2,3\n1.5,-2,0.03 # first\n// 7,8,9\n4,0.5,-600\n",
        "first,1.5,-2,0.03\nsecond,4,0.5,-600\n",
        "id,x,y,z\n1,1.5,-2,0.03\n2,4,0.5,-600\n",
        ",1.5,-2,0.03\n,4,0.5,-600\n",
        pd.DataFrame(TABLE).to_csv(),
    ],
)
def test_text_dialects_give_the_same_table(tmp_path, text):
    np.testing.assert_array_equal(table_in(tmp_path, text), TABLE)


@pytest.mark.parametrize(
    "text",
    ["1+2i,-0.5i,3", "1+2j -0.5j 3", " (1+2j) (0-0.5j) (3+0j)", "1 + 2i\t0 - 0.5i\t3", "1+2i;0+-0,5i;3"],
)
def test_complex_text(tmp_path, text):
    np.testing.assert_array_equal(table_in(tmp_path, text), [[1 + 2j, -0.5j, 3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.0,2\n3,x\n", "line 2, 'x' is not a number"),
        ("1.0,x\n3,4\n", "line 1, 'x' is not a number"),
        ("1.0,2,3\n\n4,,6\n", "line 3, a value is missing"),
        ("1.0,2,3\n4,5\n", "line 2 has 2 values, but line 1 has 3"),
        ("1.0\n#DIV/0!\n3\n", "line 2"),
        ("1.0\n(2.0)\n", "line 2 has a real number in brackets"),
        ("1,5;2\n1.234;4\n", "line 2, '1.234' is not a number with a decimal comma"),
        ("1,5\n2,25\n", "line 1.*--decimal"),
        ("1,234;5\n2;12,500\n", "line 1.*thousands"),
        ("0,1,2\n0.5,0.6,0.7\n", "--skip-rows 1"),
        ("x,y,z\n1.0,2,\n4,5,\n", "line 2, the value under 'z' is missing"),
        ("only words\n", "no numbers"),
        ("\0\1\2", "not text"),
    ],
)
def test_doubtful_text_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        table_in(tmp_path, text)


def test_a_time_column_is_not_data(tmp_path):
    np.testing.assert_array_equal(table_in(tmp_path, "Time (s),volts\n0.0,1.5\n0.1,-2\n"), [[1.5], [-2]])


def test_options_settle_doubtful_text(tmp_path):
    assert table_in(tmp_path, "1,5\n2,25\n", decimal=",").tolist() == [[1.5], [2.25]]
    assert table_in(tmp_path, "1,5\n2,25\n", decimal=".").tolist() == [[1, 5], [2, 25]]
    assert table_in(tmp_path, "1,5\n-0,25\n").tolist() == [[1.5], [-0.25]]
    assert [len(table_in(tmp_path, "0,1,2\n0.5,6,7\n", skip_rows=n)) for n in (0, 1)] == [2, 1]


def save_mat(path, variables, version):
    if version == "7.3":
        matio.save_to_mat(path, variables, version="v7.3")
    else:
        scipy.io.savemat(
            path, variables, format="4" if version == "4" else "5", do_compression=version == "7"
        )
    return path


@pytest.mark.parametrize("version", ["4", "6", "7", "7.3"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
def test_matlab_values_phase_and_orientation(tmp_path, version, kind):
    tasks = problem_in(save_mat(tmp_path / "p.mat", {"A": kind(A), "y": Y[:, :1].T}, version))
    np.testing.assert_array_equal(sparse.coo_array(tasks.matrices[0]).toarray(), A)
    np.testing.assert_array_equal(tasks.measurements[0], Y[:, 0])


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_cells_in_a_struct_are_tasks(tmp_path, version):
    variables = {"run": {"Phi": cell(A, A[:3].real > 0), "b": cell(Y[:, :1], Y[:3, 1:2]), "note": "east"}}
    tasks = problem_in(save_mat(tmp_path / "p.mat", variables, version))
    np.testing.assert_equal(tasks.matrices, [A, A[:3].real > 0])
    np.testing.assert_equal(tasks.measurements, [Y[:, 0], Y[:3, 1]])


@pytest.mark.parametrize(
    "variables",
    [
        {"Phi": A, "Y": Y},
        {"Y": Y[:, 0], "Phi": A, "truth": np.ones(6), "sigma": 0.1},
        {"b": A, "a": Y[:, 0]},
        {"A": A, "y": Y, "noise": Y},
        {"A": A, "echo": Y},
    ],
)
def test_variables_are_found_where_one_reading_is_left(tmp_path, variables):
    np.savez(tmp_path / "p.npz", **variables)
    tasks = problem_in(tmp_path / "p.npz")
    np.testing.assert_array_equal(tasks.matrices[0], A)
    np.testing.assert_array_equal(tasks.measurements[0].reshape(4, -1)[:, 0], Y[:, 0])


def test_two_readings_are_listed_and_a_name_settles_them(tmp_path):
    np.savez(tmp_path / "p.npz", Phi=A, b=Y[:, 0], c=Y[:, 1])
    with pytest.raises(ValueError, match=r"--measurements.*Phi \(4 x 6 complex\), b \(4 complex\), c"):
        problem_in(tmp_path / "p.npz")
    np.testing.assert_array_equal(problem_in(tmp_path / "p.npz", measurements=["c"]).measurements, [Y[:, 1]])
    with pytest.raises(ValueError, match=r"no numeric variable 'd'.*Phi"):
        problem_in(tmp_path / "p.npz", measurements=["d"])


@pytest.mark.parametrize("axis", [0, -1])
def test_a_stack_of_matrices_is_tasks(tmp_path, axis):
    np.savez(tmp_path / "p.npz", A=np.stack([A, 2 * A], axis), y=np.stack([Y[:, 0], Y[:, 1]], axis))
    tasks = problem_in(tmp_path / "p.npz")
    np.testing.assert_equal((tasks.matrices, tasks.measurements), ([A, 2 * A], [Y[:, 0], Y[:, 1]]))


def test_sparse_npz_with_npy(tmp_path):
    sparse.save_npz(tmp_path / "matrix.npz", sparse.csr_array(A))
    np.save(tmp_path / "measured.npy", Y)
    tasks = problem_in(tmp_path / "matrix.npz", tmp_path / "measured.npy")
    np.testing.assert_equal((tasks.matrices[0].toarray(), tasks.measurements[0]), (A, Y))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(("name", "save"), [("p.npy", np.save), ("p.npz", np.savez)])
def test_pickles_are_never_loaded(tmp_path, name, save):
    save(tmp_path / name, np.array([Trap(tmp_path / "sprung")]))
    with pytest.raises(ValueError, match="pickled"):
        files.read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("kind", ["npy", "npz", "sparse", "mat 6", "mat 7.3"])
def test_a_small_file_that_declares_a_huge_array(tmp_path, kind):
    path, side = tmp_path / f"huge.{kind[:3].replace('spa', 'npz')}", 10**5
    header = {"descr": "<f8", "fortran_order": False, "shape": (side, side)}
    if kind == "npy":
        with path.open("wb") as stream:
            np.lib.format.write_array_header_1_0(stream, header)
    elif kind == "npz":
        with zipfile.ZipFile(path, "w") as archive, archive.open("A.npy", "w") as stream:
            np.lib.format.write_array_header_1_0(stream, header)
    elif kind == "sparse":
        sparse.save_npz(path, sparse.coo_array((side**2, side**2)))
    elif kind == "mat 7.3":
        with h5py.File(save_mat(path, {"s": {"A": A}}, "7.3"), "a") as file:
            file["s"].create_dataset("B", (side, side), float, chunks=True)
    else:
        whole = save_mat(path, {"A": A}, kind[4:]).read_bytes()
        path.write_bytes(whole.replace(np.int32([4, 6]).tobytes(), np.int32([side, side]).tobytes()))
    with pytest.raises(ValueError, match="the limit is 268,435,456 entries"):
        files.read(path)


def test_an_interrupted_save_leaves_the_earlier_file_alone(tmp_path, monkeypatch):
    def interrupted(path, **variables):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    files.write_arrays(tmp_path / "r.npz", {"A": A})
    before = (tmp_path / "r.npz").read_bytes()
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        files.write_arrays(tmp_path / "r.npz", {"A": Y})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"r.npz": before}


@pytest.mark.skipif("CLUSTERBCS_DATA" not in os.environ, reason="needs CLUSTERBCS_DATA")
def test_files_from_matlab_itself_are_read_or_listed():
    folder = Path(os.environ["CLUSTERBCS_DATA"]) / "matfiles"
    paths, refusals = sorted(folder.rglob("*.mat")), []
    for path in paths:
        contents = files.read(path)
        assert contents.variables
        if path.parent.name in ("v4", "v6"):
            for name, value in scipy.io.loadmat(path).items():
                if name in contents.variables and name in contents.groups:
                    assert (contents.variables[name] != value).sum() == 0
        try:
            problem_in(path)
        except ValueError as error:
            refusals.append(str(error))
    assert len(paths) > 40
    assert all("It holds" in refusal for refusal in refusals)
