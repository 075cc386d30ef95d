"""The default method on random problems over many kinds of operator: its error, and whether it knows it.

python benchmarks/survey.py [--draws 16] [--seed 2027] [--list]
"""

import argparse
import logging
import time

import numpy as np
import operators
from cases import judged
from joblib import Parallel, delayed
from spgl1 import spg_bpdn

from clusterbcs.experiments.metrics import decibels, nmse
from clusterbcs.experiments.table import Table


def beside_spgl1(seed, index, draw):
    case = operators.draw(operators.KINDS[index], np.random.default_rng([seed, index, draw]))
    logging.getLogger("spgl1").setLevel(logging.ERROR)
    scale, is_complex = np.linalg.norm(case.y), np.iscomplexobj(case.y)
    start = time.perf_counter()
    lasso = spg_bpdn(case.A, case.y / scale, case.noise_norm / scale, iscomplex=is_complex, iter_lim=1000)[0]
    seconds = time.perf_counter() - start
    return judged(case) | {"SPGL1": float(decibels(nmse(scale * lasso, case.truth))), "its seconds": seconds}


def summary(kind, table):
    return {
        "operator": kind,
        "problems": len(table),
        "lead over SPGL1, dB": round(float(np.median(table["SPGL1"] - table["error"])), 1),
        "over 1 dB behind": int(np.sum(table["error"] > table["SPGL1"] + 1)),
        "error less claim, dB": round(float(np.median(table["gap"])), 1),
        "6 dB worse": int(np.sum(table["gap"] > 6)),
        "coverage": f"{table['coverage'].mean():.0%}",
        "time over SPGL1's": round(float(np.median(table["seconds"] / table["its seconds"])), 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=16)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--list", action="store_true", help="also list the problems that went wrong")
    arguments = parser.parse_args()
    jobs = np.ndindex(len(operators.KINDS), arguments.draws)
    table = Table(Parallel(-1)(delayed(beside_spgl1)(arguments.seed, *job) for job in jobs))
    kinds = [kind.__name__ for kind in operators.KINDS]
    print(Table([*(summary(kind, table.where(kind=kind)) for kind in kinds), summary("all", table)]))
    if arguments.list:
        print(Table([row for row in table if row["gap"] > 6 or row["error"] > row["SPGL1"] + 1]))
