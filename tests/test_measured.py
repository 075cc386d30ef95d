"""A few of the manual's figures on measured radar and ECG data. Those of arrays are in test_directions.py."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from helpers import nmse
from telemetry import read_format_212

import clusterbcs as cb

DATA = Path(os.environ.get("CLUSTERBCS_DATA", ""))
pytestmark = pytest.mark.skipif("CLUSTERBCS_DATA" not in os.environ, reason="needs CLUSTERBCS_DATA")


def test_the_yak_42_from_half_its_pulses():
    echoes, errors, claims = scipy.io.loadmat(DATA / "radar/Yak42.mat")["y"][97:161, 128:192], [], []
    for draw in range(4):
        image = cb.isar(echoes, missing_pulses=np.random.default_rng(draw).permutation(64)[:32])
        errors.append(nmse(image.filled, echoes))
        claims.append(image.expected_nmse)
    assert np.mean(errors) < 10**-1.4
    assert 1 / 2 < np.mean(errors) / np.mean(claims) < 2


@pytest.mark.parametrize(("name", "most"), [("100.dat", 10.5), ("FOETAL_ECG.dat", 16)])
def test_an_ecg_from_three_tenths_of_its_numbers(name, most):
    path = DATA / "physio" / name
    received = cb.telemetry(
        read_format_212(path, 10_240) if name == "100.dat" else np.loadtxt(path)[:, 1:], 0.3
    )
    assert received.prd.mean() < most
    assert received.expected_prd.mean() == pytest.approx(received.prd.mean(), rel=0.3)
