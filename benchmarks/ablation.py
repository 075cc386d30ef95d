"""What each candidate and safeguard of the default method earns: the same problems with each removed.

python benchmarks/ablation.py [--draws 6] [name ...]
"""

import argparse

import numpy as np
from cases import PROBLEMS, judged
from joblib import Parallel, delayed
from safeguards import SAFEGUARDS, without

import clusterbcs as cb
from clusterbcs.experiments.table import Table


def solved(removed, index, draw):
    problem = list(PROBLEMS.values())[index](np.random.default_rng([2027, index, draw]))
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
