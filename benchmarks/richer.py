"""What the richer priors and noise models earn, how often clean problems get one, and their picture.

python benchmarks/richer.py
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import PROBLEMS, case, few_measurements, judged
from faults import FAULTS
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from safeguards import without

import clusterbcs as cb
from clusterbcs import plots
from clusterbcs.experiments.signals import clustered_support
from clusterbcs.experiments.table import Table

DRAWS = 20


def spoilt(fault):
    def draw(rng):
        truth = rng.standard_normal(256) * clustered_support(rng, 256, 35, 3)
        drawn = case(fault, rng.standard_normal((100, 256)), truth, rng, 30)
        return replace(drawn, y=FAULTS[fault](rng, drawn.y)) if fault else drawn

    return draw


def views(rng):
    scene = rng.standard_normal((256, 1)) * clustered_support(rng, 256, 30, 2)[:, None]
    return case("views", rng.standard_normal((40, 256)), scene * rng.normal(1, 0.1, (256, 4)), rng, 30)


# Each problem, and the parts whose removal leaves the plain model.
SIGNALS = {
    "four views, one matrix": (views, ["components of alike snapshots"]),
    "three views, own matrices": (PROBLEMS["own_matrices"], ["related"]),
    "smooth clusters": (PROBLEMS["smooth_values"], ["correlated", "correlated levels"]),
    "decaying tones": (PROBLEMS["decaying_tones"], ["a line shape"]),
}
NOISES = {fault: (spoilt(fault), ["noise models", "rails"]) for fault in FAULTS}


def row(name, make, parts):
    cases = [make(np.random.default_rng([2027, draw])) for draw in range(DRAWS)]
    with without(*parts) as plain:
        tables = {"plain": Table([judged(each, plain) for each in cases])}
    tables["default"] = Table([judged(each) for each in cases])
    medians = {
        f"{key} {column}": np.median(table[column])
        for key, table in tables.items()
        for column in ("error", "claim")
    }
    return {"problem": name} | {key: round(float(value), 1) for key, value in medians.items()}


def is_richer(draw):
    rng = np.random.default_rng([2027, draw])
    drawn = few_measurements("gaussian", (50, 110), 3, 1 + draw % 2)(rng)
    result = cb.recover(drawn.A, drawn.y)
    return (
        any(result.faults) or result.details["line_shape"] or result.details["prior"].startswith("correlated")
    )


def picture():
    shown = SIGNALS | {fault: NOISES[fault] for fault in ("outliers", "offset", "clipping", "drift")}
    axes = Figure((10, 9), layout="constrained").subplots(4, 2).T.ravel()
    for ax, (name, (make, parts)) in zip(axes, shown.items(), strict=True):
        drawn = make(np.random.default_rng([2027, 2]))
        with without(*parts) as method:
            plain = cb.recover(drawn.A, drawn.y, method=method)
        truth, *found = (
            each.reshape(len(each), -1)[:, 0].real
            for each in (drawn.truth, plain.coef, cb.recover(drawn.A, drawn.y).coef)
        )
        ax.fill_between(range(len(truth)), truth, color="0.8", linewidth=0, label="signal")
        for values, colour, label in zip(
            found, ("C3", "C0"), ("plain model's error", "default's error"), strict=True
        ):
            ax.plot(values - truth, colour, linewidth=0.8, label=label)
        ax.set(title=name, yticks=[0])
    axes[0].legend(frameon=False)
    plots.save(axes[0], Path(__file__).parents[1] / "docs/images/richer.png")


if __name__ == "__main__":
    problems = SIGNALS | {"no fault": (spoilt(None), ["noise models", "rails"])} | NOISES
    with Parallel(-1) as spread:
        print(Table(spread(delayed(row)(name, *problem) for name, problem in problems.items())))
        print(f"a richer model on clean problems: {np.mean(spread(map(delayed(is_richer), range(400)))):.1%}")
    picture()
