"""What each candidate and safeguard of the default method earns: the same problems with each removed.

python benchmarks/ablation.py [--draws 6] [name ...]
"""

import argparse

import numpy as np
import operators
from joblib import Parallel, delayed
from safeguards import SAFEGUARDS, without
from survey import judged

import clusterbcs as cb
from clusterbcs.experiments.signals import clustered_support, standard_normal
from clusterbcs.experiments.table import Table

VALUES = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "positive": lambda rng, shape: rng.exponential(size=shape),
    "four values": lambda rng, shape: rng.choice([-3.0, -1.0, 1.0, 3.0], shape),
    "repeats": lambda rng, shape: rng.standard_normal((shape[0], 1)) * np.ones(shape),
}


def case(kind, A, truth, rng, snr_db, structure=None):
    clean = A @ truth
    noise = clean.std() * 10 ** (-snr_db / 20) * standard_normal(rng, clean.shape, np.iscomplexobj(clean))
    return operators.Case(kind, A, clean + noise, truth, np.linalg.norm(noise), structure, "")


def few_measurements(values, rows, clusters, columns):
    """Near the fewest that can find 30 such values among 200."""

    def draw(rng):
        truth = VALUES[values](rng, (200, columns)) * clustered_support(rng, 200, 30, clusters)[:, None]
        return case(values, rng.standard_normal((rng.integers(*rows), 200)), truth, rng, 45)

    return draw


def decaying(rng):
    truth = rng.standard_normal(256) * np.exp(-np.arange(256) / rng.uniform(15, 40))
    return case("decaying", rng.standard_normal((90, 256)), truth, rng, 50)


def square(rng):
    return case("square", rng.standard_normal((60, 60)), rng.standard_normal(60), rng, 35)


def noisy_scene(rng):
    truth = operators.sparse_signal(rng, 64, 300, True, True)
    mask, axes = rng.random((64, 64)) < 0.5, rng.choice([1, None])
    return case("noisy scene", cb.PartialFourier(mask, axes), truth, rng, 5, cb.Grid((64, 64)))


PROBLEMS = [
    *(lambda rng, kind=kind: operators.draw(kind, rng, sides=(16, 32)) for kind in operators.KINDS),
    *(few_measurements(values, (28, 44), 2, 1) for values in VALUES if values != "repeats"),
    *(few_measurements(values, (26, 36), 2, 2) for values in VALUES),
    few_measurements("signs", (66, 78), 30, 1),
    *(decaying, square, noisy_scene),
]


def solved(removed, index, draw):
    problem = PROBLEMS[index](np.random.default_rng([2027, index, draw]))
    with without(removed) as method:
        return judged(problem, method)


def compared(removed, table, whole):
    loss = table["error"] - whole["error"]
    return {
        "removed": removed,
        "mean loss, dB": round(float(loss.mean()), 2),
        "3 dB worse": int(np.sum(loss > 3)),
        "3 dB better": int(np.sum(loss < -3)),
        "6 dB worse than claimed": int(np.sum(table["gap"] > 6)),
        "coverage": f"{table['coverage'].mean():.1%}",
        "time": round(float(table["seconds"].sum() / whole["seconds"].sum()), 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("names", nargs="*", default=[*cb.Auto.PRIORS[1:], *SAFEGUARDS])
    arguments = parser.parse_args()
    jobs = list(np.ndindex(len(PROBLEMS), arguments.draws))
    with Parallel(-1) as spread:
        spread(delayed(solved)("nothing", index, 0) for index in range(len(PROBLEMS)))  # loads the kernels
        names = ["nothing", *arguments.names]
        tables = {name: Table(spread(delayed(solved)(name, *job) for job in jobs)) for name in names}
    print(f"{len(jobs)} problems")
    print(Table([compared(name, table, tables["nothing"]) for name, table in tables.items()]))
