"""The l1 variance update: minimise sum(b / gamma + z gamma) + weight |D x|_1, x = gamma or its log.

The atoms above any level form a minimum cut, whose unary costs are the slopes at that level. So take a
set of atoms, find the best level for it as one flat piece, and cut there. Either nothing is cut off and
the piece is flat, or it falls into two problems of the same kind, which pull on each other with a fixed
force of `weight` an edge. The result is exact.
"""

import math

import numpy as np

from ...model.checks import Array
from ...runtime.compiled import kernel

_ROUNDING = 1e-11  # of the forces on an atom: a smaller imbalance cuts nothing


@kernel
def _flat_level(b: float, z: float, force: float, on_log: bool) -> float:
    """The gamma at which a piece's slope balances the force from outside it."""
    if not on_log:
        return math.sqrt(b / max(z + force, 1e-15 * z))
    root = math.sqrt(force * force + 4 * b * z)
    return 2 * b / (root + force) if force > 0 else (root - force) / (2 * z)


@kernel
def cut_chain(b: Array, z: Array, weight: float, on_log: bool, gamma: Array) -> None:
    """Fill `gamma` on a chain, where a cut takes one pass each way."""
    n = len(gamma)
    force, message = np.zeros(n), np.empty(n)
    pending = np.empty((n, 2), np.int64)
    pending[0, 0], pending[0, 1], count = 0, n, 1
    while count:
        count -= 1
        start, stop = pending[count, 0], pending[count, 1]
        total_b = total_z = total_force = 0.0
        for i in range(start, stop):
            total_b, total_z, total_force = total_b + b[i], total_z + z[i], total_force + force[i]
        level = _flat_level(total_b, total_z, total_force, on_log)
        unit = 1.0 if on_log else 1 / level
        carried = 0.0
        for i in range(start, stop):  # what it costs atoms up to i that i lies above the level
            message[i] = carried + unit * (z[i] * level - b[i] / level) + force[i]
            carried = min(max(message[i], -weight), weight)
            gamma[i] = level
        above, end, limit = message[stop - 1] < 0, stop, weight * (1 + _ROUNDING)
        for i in range(stop - 2, start - 1, -1):
            if message[i] > limit if above else message[i] < -limit:
                above = not above
                pull = weight if above else -weight
                force[i] += pull
                force[i + 1] -= pull
                pending[count, 0], pending[count, 1] = i + 1, end
                count, end = count + 1, i + 1
        if end < stop:
            pending[count, 0], pending[count, 1] = start, end
            count += 1


@kernel
def cut_graph(
    b: Array,
    z: Array,
    weight: float,
    on_log: bool,
    tolerance: float,
    starts: Array,
    neighbours: Array,
    opposite: Array,
    flow: Array,
    order: Array,
    piece: Array,
    pending: Array,
    count: int,
    gamma: Array,
) -> int:
    """Work towards `gamma` on any graph for a fraction of a second; return how many pieces are pending.

    A piece is a range of `order`, and `piece` holds the start of each atom's range. `flow` is the force
    along each edge. Any start within +-weight will do, and the last update's flow is a good one.
    An imbalance below `tolerance` times the weight is left alone.
    """
    n = len(gamma)
    excess, distance, queue = np.empty(n), np.empty(n, np.int64), np.empty(n, np.int64)
    budget = 5_000_000 + 10 * n
    while count and budget > 0:
        start, stop = pending[count - 1, 0], pending[count - 1, 1]
        total_b = total_z = total_force = 0.0
        for k in range(start, stop):
            i = order[k]
            total_b, total_z = total_b + b[i], total_z + z[i]
            for edge in range(starts[i], starts[i + 1]):
                if piece[neighbours[edge]] != start:
                    total_force += flow[edge]
        level = _flat_level(total_b, total_z, total_force, on_log)
        unit = 1.0 if on_log else 1 / level
        slack = _ROUNDING * (weight + unit * total_z * level) + tolerance * weight
        for k in range(start, stop):
            i = order[k]
            gamma[i], excess[i] = level, unit * (b[i] / level - z[i] * level)
            for edge in range(starts[i], starts[i + 1]):
                excess[i] -= flow[edge]

        # Maximum flow: find each atom's distance from a deficit, then sweep the excess down that slope.
        reached, pushed = 0, True
        while pushed and budget > 0:
            budget -= stop - start
            reached = head = 0
            for k in range(start, stop):
                i = order[k]
                distance[i] = -1
                if excess[i] < -slack:
                    distance[i], queue[reached] = 0, i
                    reached += 1
            while head < reached:
                i = queue[head]
                head += 1
                for edge in range(starts[i], starts[i + 1]):
                    j = neighbours[edge]
                    if piece[j] == start and distance[j] < 0 and flow[edge] > -weight:
                        distance[j], queue[reached] = distance[i] + 1, j
                        reached += 1
            pushed = False
            for k in range(reached - 1, -1, -1):
                i = queue[k]
                for edge in range(starts[i], starts[i + 1]):
                    if excess[i] <= tolerance * weight:
                        break
                    j = neighbours[edge]
                    if piece[j] == start and 0 <= distance[j] < distance[i] and flow[edge] < weight:
                        room = weight - flow[edge]
                        amount = min(excess[i], room)
                        flow[edge] = weight if amount == room else min(flow[edge] + amount, weight)
                        flow[opposite[edge]] = -flow[edge]
                        excess[i] -= amount
                        excess[j] += amount
                        pushed = True
        if pushed:  # out of time; the flow keeps the work done
            break
        count -= 1
        if 0 < reached < stop - start:  # the atoms that reach a deficit lie below the level
            middle = start + reached
            for k in range(start, stop):
                if distance[order[k]] < 0:
                    queue[reached], piece[order[k]] = order[k], middle
                    reached += 1
            for k in range(start, stop):
                order[k] = queue[k - start]
            pending[count, 1], pending[count + 1, 0], pending[count + 1, 1] = middle, middle, stop
            count += 2
    return count
