"""What the noise model makes of the final residual, in the caller's rows and units."""

from dataclasses import replace

import numpy as np

from ....model.checks import Array
from ....model.faults import Faults
from ....model.krylov import energy
from ....model.problem import Task
from ..parts import CALLING, WORTH
from .clipping import find_rails
from .faulty import FaultyNoise, Part
from .symptoms import colour_gain

_ROUNDS = 8  # of learning


def found_faults(task: Task, coef: Array, noise: float, parts: frozenset[Part]) -> Faults:
    """`parts` are those that any task needed, perhaps after a rotation, so this one may have none of them."""
    if not parts or task.rows is None:
        return Faults.none(task.y.shape[1])
    signal, constant, spread = task.sensing.forward(coef), task.constant, np.zeros((len(task.y), 1))
    has_offset, rails = "offset" in parts, find_rails(task.y) if "clipping" in parts else None
    offset = has_offset * np.median(((task.y - signal) / constant).view(float), axis=0).view(task.y.dtype)
    known, misses = replace(task, noise_variance=noise), task.y - signal - constant * offset
    model = FaultyNoise(known, parts - {"offset"}, rails, misses, spread, noise)
    for _ in range(_ROUNDS):
        model.move(task.y - signal - constant * offset, spread, 1.0)
        along = constant * model.weighted.weights
        left = (model.cleaned - signal - constant * offset) * model.weighted.weights
        offset += has_offset * (along.conj().T @ left)[0] / energy(along)
    offset *= abs(offset) ** 2 * energy(along) > 2 * CALLING * noise
    is_clipped = rails.sides if rails else np.zeros(task.y.shape)
    marks = model.law.beliefs[:, 0] < 0.5, is_clipped
    outliers, clipped = (task.rows[each.reshape(len(task.y), -1).any(axis=1)] for each in marks)
    is_coloured = "colour" in parts and colour_gain(left) > WORTH + 2 * CALLING / left.size
    correlation = (np.vdot(left[:-1], left[1:]) / energy(left)).item() if is_coloured else 0.0
    return Faults(outliers, clipped, offset * task.y_scale, correlation)
