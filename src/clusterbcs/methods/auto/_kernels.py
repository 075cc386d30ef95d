"""The default method's compiled loops, over eight levels at a time.

Numba does not vectorise a loop of eight, so `Lanes` is an eight-float SIMD register as a Numba type.
It shares this file with the kernels because Numba's cache would not notice an edit to another.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ...model.checks import Array
from ...runtime.compiled import kernel

WIDTH = 8
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FAST = ("contract", "arcp", "nsz", "nnan")


class Lanes(types.Type):  # type: ignore[misc]
    """Eight float32 values. Arithmetic works lane by lane, and with plain numbers."""


_LANES = Lanes("clusterbcs.Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _instruction(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """A function for kernels, from LLVM code on vectors. Numbers among its arguments fill all lanes."""

    def typed(typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = []
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True):
                if isinstance(kind, types.Array):  # a contiguous float32 row
                    value = builder.bitcast(
                        context.make_array(kind)(context, builder, value).data, _FLOATS.as_pointer()
                    )
                elif kind != _LANES:
                    number = context.cast(builder, value, kind, types.float32)
                    value = _shuffle(
                        builder, builder.insert_element(_FLOATS(None), number, _index(0)), [0] * WIDTH
                    )
                operands.append(value)
            return emit(builder, *operands)

        return result(arguments), generate

    return intrinsic(typed)


def _index(value: int) -> Any:
    return ir.IntType(32)(value)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTEGERS(order))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _across(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Combine all lanes, leaving the answer in each."""

    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            vector = combine(builder, vector, _shuffle(builder, vector, [j ^ step for j in range(WIDTH)]))
        return vector

    return emit


def _arithmetic(python: Any, name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name)(a, b, flags=_FAST)

    compiled = _instruction(emit)
    overload(python)(lambda a, b: (lambda a, b: compiled((a, b))) if _LANES in (a, b) else None)
    return emit


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(
        context, builder, kind, view, [row, row.type(0)], boundscheck=context.enable_boundscheck
    )
    return builder.bitcast(first, _FLOATS.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing_context: Any, array: Any, row: Any) -> Any:
    """A row of a C-contiguous (n, 8) float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, array, *values), align=4, typ=_FLOATS)

    return _LANES(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, lanes), generate


_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
_total = _instruction(_across(_arithmetic(operator.add, "fadd")))
_largest = _instruction(_across(_larger))
_maximum = _instruction(_larger)
_fill = _instruction(lambda builder, a: a)
_first = _instruction(lambda builder, a: builder.extract_element(a, _index(0)), types.float32)
_truncate = _instruction(lambda builder, a: builder.sitofp(builder.fptosi(a, _INTEGERS), _FLOATS))
_from_bits = _instruction(lambda builder, a: builder.bitcast(builder.fptosi(a, _INTEGERS), _FLOATS))
_exponent = _instruction(
    lambda builder, a: builder.sitofp(
        builder.ashr(builder.bitcast(a, _INTEGERS), _INTEGERS([23] * WIDTH)), _FLOATS
    )
)


@kernel
def _exp(x: Any) -> Any:
    """For x <= 0, to a relative 1e-5; never below 1e-17, which keeps later products out of denormals."""
    x = _maximum((x, -39.0)) * (1 / math.log(2))
    whole = _truncate((x - 0.5,))
    t = (x - whole) * math.log(2)
    series = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    return series * _from_bits(((whole + 127) * 2.0**23,))


@kernel
def _log(x: Any) -> Any:
    """For positive x, to an absolute 1e-5."""
    whole = _exponent((x * math.sqrt(2),)) - 127
    rest = x * _from_bits(((127 - whole) * 2.0**23,))
    t = (rest - 1) / (rest + 1)
    return whole * math.log(2) + t * (2 + t * t * (2 / 3 + t * t * (2 / 5)))


@kernel
def _power(parts: Array, i: int) -> float:
    total = 0.0
    for column in range(parts.shape[1]):
        total += parts[i, column] ** 2
    return total


# Below, complex arrays come as pairs of reals, so that one compilation serves both kinds. `n` counts a task's
# columns. What depends on the cavity's variance alone is kept for as long as that stays the same.


@kernel
def add_level_scores(
    start: int, stop: int, r: Array, n: int, v: Array, levels: Array, first: bool, scores: Array
) -> None:
    """Add one task's log N(r; 0, v + level), less its constant, to the (M, 8) `scores`."""
    half = 0.5 * r.shape[1] / n
    level, last = _load(levels, 0), -1.0
    norm = precision = level
    for i in range(start, stop):
        if v[i] != last:
            last = v[i]
            norm, precision = _log(level + last) * (half * n), half / (level + last)
        _store(scores, i, (_fill((0.0,)) if first else _load(scores, i)) - norm - precision * _power(r, i))


@kernel
def exponentiate(start: int, stop: int, scores: Array, table: Array) -> float:
    """Turn scores into likelihoods with a peak of one, in place. Returns the sum of the peak scores.

    A level with no weight in `table` cannot be the peak, whatever finite score it holds.
    """
    removed, unused = 0.0, _maximum((1 - _load(table, WIDTH) * 1e30, 0.0)) * 1e30
    for i in range(start, stop):
        score = _load(scores, i) - unused
        peak = _largest((score,))
        _store(scores, i, _exp(score - peak))
        removed += _first((peak,))
    return removed


@kernel
def fill_rows(array: Array, row: Array) -> None:
    """Set every row of an (n, 8) array to the one of `row`. NumPy is slow over so short an axis."""
    for i in range(len(array)):
        _store(array, i, _load(row, 0))


@kernel
def reverse_edges(starts: Array, neighbours: Array) -> tuple[Array, int]:
    """Where (j, i) is, for each entry (i, j) of a sorted symmetric adjacency; and max |i - j|."""
    reverse, cursor, reach = np.empty(len(neighbours), np.int32), starts.copy(), 0
    for i in range(len(starts) - 1):
        for edge in range(starts[i], starts[i + 1]):
            reverse[edge] = cursor[neighbours[edge]]
            cursor[neighbours[edge]] += 1
            reach = max(reach, neighbours[edge] - i)
    return reverse, reach


@kernel
def sweep(
    start: int,
    stop: int,
    step: int,
    starts: Array,
    reverse: Array,
    max_degree: int,
    table: Array,
    likelihoods: Array,
    cavities: Array,
    beliefs: Array,
    with_counts: bool,
    with_evidence: bool,
) -> tuple[Array, float]:
    """One pass of belief propagation over the atoms in order; forward then backward is exact on a chain.

    `table` is the coupling of neighbours' levels, with the levels' own weights as its last row.
    `cavities[e]`, for the edge e from atom i to a neighbour, is that neighbour's belief without i.

    Returns counts and Bethe's log partition function, each if asked. `counts[:9]` times the coupling
    sums the joint beliefs of neighbours, and in its last row sums the beliefs; `counts[9:]` is the same
    for what the neighbours predict before the atom's own likelihood is seen.
    """
    messages = np.empty((max_degree, WIDTH), np.float32)
    counts = np.zeros((2 * WIDTH + 2, WIDTH), np.float32)
    log_z = 0.0
    for i in range(start, stop, step):
        begin, degree = np.uintp(starts[i]), np.uintp(starts[i + 1] - starts[i])
        prior = _load(table, WIDTH)
        for n in range(degree):
            low = high = _fill((0.0,))
            for j in range(WIDTH // 2):
                low = low + _load(table, j) * cavities[begin + n, j]
                high = high + _load(table, j + WIDTH // 2) * cavities[begin + n, j + WIDTH // 2]
            _store(messages, n, low + high)
            if n > 0 and n % 4 == 0:  # before the product leaves the range of float32
                total = _total((prior,))
                prior = _maximum((prior / total, 1e-15))
                log_z += math.log(_first((total,))) if with_evidence else 0.0
            prior = prior * (low + high)
        joint = prior * _load(likelihoods, i)
        norm = 1 / _total((joint,))
        belief = _maximum((joint * norm, 1e-15))
        _store(beliefs, i, belief)
        if with_counts:
            prior = prior / _total((prior,))
            _store(counts, WIDTH, _load(counts, WIDTH) + belief)
            _store(counts, 2 * WIDTH + 1, _load(counts, 2 * WIDTH + 1) + prior)
        for n in range(degree):
            edge = begin + n
            inverse = 1 / _load(messages, n)
            total = _total((joint * inverse,))
            _store(cavities, reverse[edge], _maximum((joint * inverse / total, 1e-15)))
            if (np.intp(edge) - reverse[edge]) * step > 0:  # once an edge, from the end visited last
                if with_evidence:
                    log_z += math.log(_first((total * norm,)))
                if with_counts:
                    seen, predicted = belief * inverse, prior * inverse
                    for j in range(WIDTH):
                        _store(counts, j, _load(counts, j) + seen * cavities[edge, j])
                        row = WIDTH + 1 + j
                        _store(counts, row, _load(counts, row) + predicted * cavities[edge, j])
        if with_evidence:
            log_z -= math.log(_first((norm,)))
    return counts, log_z


@kernel
def level_moments(
    start: int,
    stop: int,
    r: Array,
    n: int,
    v: Array,
    levels: Array,
    beliefs: Array,
    mean: Array,
    variance: Array,
) -> Array:
    """Fill in one task's posterior mean, and its variance averaged over the columns.

    Returns, for each level, the sums of the posterior mean's power and of its degrees of freedom.
    """
    level, last = _load(levels, 0), -1.0
    gain = energy = freedom = _fill((0.0,))
    for i in range(start, stop):
        if v[i] != last:
            last = v[i]
            gain = level / (level + last)
        weighted, power = _load(beliefs, i) * gain, _power(r, i) / n
        average = _total((weighted,))
        spread = _first((_total((_load(beliefs, i) * (gain - average) * (gain - average),)),))
        shrink = min(_first((average,)), 1.0)
        for column in range(r.shape[1]):
            mean[i, column] = shrink * r[i, column]
        variance[i] = shrink * last + spread * power
        energy, freedom = energy + weighted * gain * power, freedom + weighted
    sums = np.empty((2, WIDTH), np.float32)
    _store(sums, 0, energy * n)
    _store(sums, 1, freedom * n)
    return sums
