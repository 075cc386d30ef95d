"""The commands, from files to files."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import matio
import numpy as np
import pytest
import rooms
import scipy.io
import soundfile
from helpers import nmse, normal, unit_columns
from scipy import sparse

import clusterbcs as cb
from clusterbcs.applications.radar import simulate_aircraft
from clusterbcs.cli import main

RNG = np.random.default_rng(0)
W = np.where((np.arange(24) >= 8) & (np.arange(24) < 12), 1 + 0.5j, 0)
A, B = unit_columns(RNG, 16, 24, True), unit_columns(RNG, 14, 24, True)
ECHOES = simulate_aircraft(1, side=24)[0]
LINE = np.arange(6) / 2
SNAPSHOTS = np.outer(np.exp(2j * np.pi * LINE * np.sin(np.radians(25))), normal(RNG, 20, True))


@pytest.fixture(autouse=True)
def _in_a_folder_with_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("problem.npz", A=A, y=A @ W)
    np.savetxt("line.csv", LINE)


@pytest.fixture
def run(capsys):
    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        if status:
            assert (printed.out, printed.err.count("\n")) == ("", 1)
        return printed.err if status else printed.out

    return command


def spreadsheet(path, array):
    rows = (";".join(f"{value:.17g}" for value in row) for row in array.reshape(len(array), -1))
    Path(path).write_text(
        "\ufeffTitle\r\n\r\n" + "\r\n".join(rows).replace(".", ",").replace("j", "i"), "utf-8"
    )


WRITERS = {
    "npy": np.save,
    "npz": lambda path, array: np.savez_compressed(path, values=array),
    "4.mat": lambda path, array: scipy.io.savemat(path, {"values": array}, format="4"),
    "7.mat": lambda path, array: scipy.io.savemat(path, {"run": {"values": array, "note": "text"}}),
    "73.mat": lambda path, array: matio.save_to_mat(path, {"values": array}, version="v7.3"),
    "sparse.npz": lambda path, array: sparse.save_npz(path, sparse.csr_array(np.atleast_2d(array))),
    "txt": np.savetxt,
    "csv": spreadsheet,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_through_every_command(run, suffix):
    for name, array in {"A": A, "y": A @ W, "echoes": ECHOES, "data": SNAPSHOTS, "at": LINE}.items():
        WRITERS[suffix](f"{name}.{suffix}", array)
    run(f"recover A.{suffix} y.{suffix} --method sbl --out r.npz")
    assert nmse(cb.load("r.npz").coef, W) < 1e-4
    run(f"isar echoes.{suffix} --method sbl --max-iter 3 --out r.mat")
    exact = np.fft.fftshift(np.fft.fft(ECHOES, norm="ortho"), axes=1)
    np.testing.assert_allclose(cb.load("r.mat").range_doppler, exact, atol=1e-12)
    assert " 25.0 " in run(f"doa data.{suffix} --positions at.{suffix} --wavelength 1")


@pytest.mark.parametrize(
    "inputs",
    [
        "tasks.npz --matrix A1 --matrix A2 --measurements y1 --measurements y2",
        "A1.npy y1.npy A2.npy y2.npy",
        "--matrix A1.npy --measurements y1.npy --matrix A2.npy --measurements y2.npy",
    ],
)
def test_several_tasks_on_a_grid(run, inputs):
    arrays = {"A1": A, "y1": A @ W, "A2": B, "y2": B @ (2 * W)}
    np.savez("tasks.npz", **arrays)
    for name, array in arrays.items():
        np.save(name, array)
    assert "active atoms: 4 of 24" in run(f"recover {inputs} --grid 2x12 --out r.mat --plot r.png")
    assert nmse(cb.load("r.mat").image, np.stack([W, 2 * W], axis=1).reshape(2, 12, 2)) < 1e-4
    assert Path("r.png").stat().st_size


def test_demo_beats_zero_filling(run):
    ours, plain = map(
        float, re.search(r"with its noise: (\S+) dB \(zero filling: (\S+) dB", run("demo")).groups()
    )
    assert ours < plain - 8
    assert Path("demo.png").read_bytes().startswith(b"\x89PNG")


def test_isar_options_reach_the_image(run):
    np.save("echoes.npy", ECHOES)
    options = "--pulses 4:20 --ranges 2:22 --missing-pulses 5,8:11 --oversample 2 --prf 100 --bandwidth 1.5e8"
    assert "12, 12 of 16 pulses" in run(f"isar echoes.npy echoes.npy {options} --out r.npz --plot r.svg")
    saved = np.load("r.npz")
    assert (saved["image"].shape, saved["doppler_axis"][0]) == ((20, 32, 2), -50)
    assert "aliases exactly" in run(f"isar echoes.npy --missing-pulses {','.join(map(str, range(1, 24, 2)))}")


@pytest.mark.parametrize(("subtype", "channels"), [("PCM_16", 3), ("PCM_24", 4), ("PCM_32", 7), ("FLOAT", 4)])
def test_every_kind_of_wav_gives_the_direction(run, subtype, channels):
    ring = 0.05 * np.exp(2j * np.pi * np.arange(channels) / channels)
    np.savetxt("mics.csv", np.c_[ring.real, ring.imag], delimiter=",", header="x,y", comments="")
    lead = (ring * np.exp(-1j * np.radians(130))).real * np.cos(np.radians(30)) / 343
    spectrum = normal(np.random.default_rng(1), (4001, 1), True)
    samples = np.fft.irfft(spectrum * np.exp(2j * np.pi * np.outer(np.arange(4001) * 2, lead)), axis=0)
    soundfile.write("sound.wav", samples / abs(samples).max() / 2, 16000, subtype)
    run("doa sound.wav --positions mics.csv --out r.npz --plot r.png")
    np.testing.assert_allclose(np.load("r.npz")["places"], [[130, 30]], atol=1)
    assert "channels, but line.csv has 6" in run("doa sound.wav --positions line.csv", 2)


COMMANDS = ["recover {}", "isar {}", "doa {} --positions line.csv --wavelength 1", "doa x.wav --positions {}"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("suffix", ["npy", "npz", "4.mat", "7.mat", "73.mat"])
def test_missing_truncated_and_wrong_type_files(run, command, suffix):
    soundfile.write("x.wav", np.zeros((10, 6)), 8000)
    name = f"input.{suffix}"
    line = f"{command.format(name)} --out r.npz"
    assert f"{name} does not exist" in run(line, 2)
    WRITERS[suffix](name, A)
    whole = Path(name).read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", b"\x89PNG\r\n" + bytes(range(256))):
        Path(name).write_bytes(damaged)
        assert name in run(line, 2)
    assert not Path("r.npz").exists()


def test_damaged_wav(run):
    soundfile.write("sound.wav", np.full((4000, 6), 0.1), 16000)
    Path("sound.wav").write_bytes(Path("sound.wav").read_bytes()[:20000])
    assert "cut short" in run("doa sound.wav --positions line.csv", 2)
    Path("sound.wav").write_text("words")
    assert "cannot be read as a recording" in run("doa sound.wav --positions line.csv", 2)


@pytest.mark.parametrize("command", [*COMMANDS[:3], "demo"])
def test_bad_outputs_are_refused_before_anything_is_read(run, command):
    line, before = command.format("problem.npz"), Path("problem.npz").read_bytes()
    assert "folder nowhere does not exist" in run(f"{line} --out nowhere/r.npz", 2)
    assert "must end in .png" in run(f"{line} --plot r.doc", 2)
    if command != "demo":
        assert "is also an input" in run(f"{line} --out ./problem.npz", 2)
    assert Path("problem.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ({"A": A, "y": np.ones(15)}, "", r"\(16, 24\) but y has shape \(15,\)"),
        ({"A": A, "y": np.full(16, np.nan)}, "", "y holds NaN"),
        ({"A": A, "y": A @ W}, "--grid 5x5", "25 atoms"),
        ({"A": A, "y": A @ W}, "--grid big", "--grid takes"),
        ({"A": A, "y": A @ W}, "--method gibs", "did you mean 'gibbs'"),
        ({"a\x1b[2J": A}, "", r"holds a \[2J \(16 x 24 complex\)"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, variables, options, message):
    np.savez("bad.npz", **variables)
    assert re.search(message, run(f"recover bad.npz {options} --out r.npz --plot r.png", 2))
    assert not list(Path().glob("r.*"))


def test_help_imports_nothing_heavy():
    code = "import sys, clusterbcs.cli; print({'numpy', 'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_leaves_no_file():
    screen, terminal = os.openpty()
    # A test runner in the background passes on an ignored SIGINT.
    code = "import signal, clusterbcs.cli as c; signal.signal(2, signal.default_int_handler); c.main()"
    arguments = "recover problem.npz --method gibbs --max-iter 5000000 --out r.npz"
    command = [sys.executable, "-c", code, *arguments.split()]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"gibbs.*[1-9]%", shown):
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    os.close(screen)
    assert sorted(path.name for path in Path().iterdir()) == ["line.csv", "problem.npz"]


def test_a_closed_pipe_does_not_lose_the_result():
    reader, writer = os.pipe()
    os.close(reader)
    code = "import clusterbcs.cli as c; c.main()"
    subprocess.run(
        [sys.executable, "-uc", code, "recover", "problem.npz", "--out", "r.npz"], stdout=writer, check=True
    )
    os.close(writer)
    assert nmse(cb.load("r.npz").coef, W) < 1e-3


def test_channels_pick_the_microphones_and_a_block_gives_tracks(run):
    rng, ring = np.random.default_rng(0), rooms.ARRAYS["4 microphones"]
    heard = rooms.in_the_open([rooms.speech(rng, 32000)], ring, [130]) + 0.03 * normal(rng, (4, 32000))
    soundfile.write("six.wav", 0.05 * np.vstack([normal(rng, 32000), heard, np.zeros(32000)]).T, rooms.RATE)
    np.savetxt("mics.csv", 1000 * ring[:, ::-1], delimiter=",", header="y_mm,x_mm", comments="")
    assert "--channels" in run("doa six.wav --positions mics.csv", 2)
    run("doa six.wav --positions mics.csv --channels 1:5 --block 1 --out r.mat --plot r.png")
    np.testing.assert_allclose(cb.load("r.mat").tracks[..., 0], [[130, 130]], atol=1)
    np.savetxt("mics.csv", 1000 * ring, delimiter=",")
    assert "in metres" in run("doa six.wav --positions mics.csv --channels 1:5", 2)


def test_a_missing_option_is_named(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["doa", "sound.wav"])
    assert stop.value.code == 2
    assert "--positions" in capsys.readouterr().err


def test_telemetry(run):
    seconds = np.arange(600) / 250
    beats = np.exp(-(((seconds[:, None] % 0.6 - [0.2, 0.3]) / 0.03) ** 2))
    np.savetxt("ecg.csv", np.c_[seconds, beats], delimiter=",", header="t,II,V5", comments="")
    assert "600 samples of 2 channel" in run("telemetry ecg.csv --keep 0.4 --out r.npz --plot r.png")
    assert nmse(cb.load("r.npz").signal, beats) < 1e-3
    assert "from 0 to 1" in run("telemetry ecg.csv --channels 2", 2)
