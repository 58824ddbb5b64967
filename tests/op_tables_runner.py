"""What a row of the op tables is, and the checks that any mode can be put through.

A row's arguments are written as text, such as "n,3 positive": the lengths, then the domain of the
values. The length `n` is unknown to the graph and takes many values; "-" is a scalar.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt

LENGTHS = (0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33)
FLOATS = ("float64", "float32")
INTEGERS = ("int64", "int8", "uint32")
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")
COMPLEX = ("complex128", "complex64")

# Intervals, sampled in the dtype under test.
INTERVALS = {
    "real": (-3, 3),
    "positive": (1, 4),
    "unit": (0.1, 0.9),
    "signed_unit": (-0.8, 0.8),
    "negative": (-4, -0.2),
    "above_one": (1.2, 4),
}
# Domains with a dtype of their own, or with values at which there is no derivative.
DISCRETE = {
    "index": lambda rng, shape, dtype: rng.integers(-3, 3, shape),
    "position": lambda rng, shape, dtype: rng.integers(0, 3, shape),
    "count": lambda rng, shape, dtype: rng.integers(1, 4, shape),
    "mask": lambda rng, shape, dtype: rng.random(shape) < 0.5,
    "halves": lambda rng, shape, dtype: (rng.integers(-6, 7, shape) / 2).astype(dtype),
    "wild": lambda rng, shape, dtype: rng.choice(
        [np.nan, np.inf, -np.inf, 0, 1.5, -2], shape
    ).astype(dtype),
}


@dataclass
class Row:
    """`build(*variables)` must give what `reference(*arrays)` gives, for `least` <= n.

    `order` is the highest derivative to check. `exact_dtype` is False where the reference's dtype
    is not ours by design.
    """

    name: str
    arguments: tuple[str, ...]
    build: Callable
    reference: Callable
    dtypes: tuple[str, ...] = NUMBERS
    least: int = 0
    order: int = 2
    exact_dtype: bool = True

    def __repr__(self):
        return self.name

    def specs(self):
        for text in self.arguments:
            lengths, domain = (*text.split(), "real")[:2]
            yield [k if k == "n" else int(k) for k in lengths.split(",") if k != "-"], domain

    def values(self, dtype, n):
        rng = np.random.default_rng(n)
        return [
            np.asarray(sample(rng, [n if k == "n" else k for k in shape], domain, dtype))
            for shape, domain in self.specs()
        ]

    def variables(self, dtype, n=None):
        return [
            pt.tensor(dtype=value.dtype, shape=[n if k == "n" else k for k in shape])
            for (shape, _), value in zip(self.specs(), self.values(dtype, 1))
        ]

    def expected(self, values):
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, about empty means
            return [np.asarray(one) for one in listed(self.reference(*values))]


def row(name, arguments, call=None, reference=None, like=np, **settings):
    """The row for `tensor.<name>`. `call(f, *arguments)` says how to use it, and its namesake in
    `like` too unless there is a `reference`. Arguments are parted by semicolons."""
    call = call or (lambda f, *given: f(*given))
    if reference is None:
        theirs = like if callable(like) else getattr(like, name.split(".")[-1])
        reference = lambda *given: call(theirs, *given)
    build = lambda *given: call(attrgetter(name)(pt), *given)
    return Row(name, split(arguments), build, reference, **settings)


def floats(name, arguments, call=None, reference=None, **settings):
    """A row for floating dtypes alone."""
    return row(name, arguments, call, reference, dtypes=FLOATS, **settings)


def expression(name, arguments, function, reference=None, **settings):
    """The row for operators and methods, which read the same on variables and on arrays."""
    return Row(name, split(arguments), function, reference or function, **settings)


def split(arguments):
    return tuple(part for part in arguments.split(";") if part)


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def joined(lists):
    return [item for items in lists for item in items]


def sample(rng, shape, domain, dtype):
    if domain in DISCRETE:
        return DISCRETE[domain](rng, shape, dtype)
    low, high = INTERVALS[domain]
    if dtype == "bool":
        return rng.random(shape) < 0.6
    if "int" in dtype:
        return rng.integers(max(low, 0) if dtype[0] == "u" else low, high + 1, shape).astype(dtype)
    values = rng.uniform(low, high, shape)
    return np.asarray(
        values + 1j * rng.uniform(low, high, shape) if dtype[0] == "c" else values, dtype
    )


def laid_out(value, layout):
    """An equal array in C order, in Fortran order, or with gaps and negative strides."""
    if layout != "strided" or not value.ndim:
        return np.array(value, order="F" if layout == "F" else "C")
    view = np.zeros([2 * n for n in value.shape], value.dtype)[
        (slice(None, None, -2),) * value.ndim
    ]
    view[...] = value
    return view


def check_values(rows, dtype, mode, lengths=LENGTHS, layouts=("C",), static=None):
    """Compile `rows` into one function, and compare it with their references at each length.

    With `static`, the graph knows that `n` is that.
    """
    inputs = [one.variables(dtype, static) for one in rows]
    outputs = [listed(one.build(*variables)) for one, variables in zip(rows, inputs)]
    function = tenfold.function(
        joined(inputs), joined(outputs), mode=mode, on_unused_input="ignore"
    )
    for turn, n in enumerate(lengths):
        layout = layouts[turn % len(layouts)]
        values = [one.values(dtype, max(n, one.least)) for one in rows]
        given = [laid_out(value, layout) for value in joined(values)]
        results = iter(function(*given))
        for one, arrays, variables in zip(rows, values, outputs):
            note = f"{one.name}{one.arguments} of {dtype}, n={n}, layout {layout}"
            for variable, expected in zip(variables, one.expected(arrays), strict=True):
                compare(one, variable, np.asarray(next(results)), expected, dtype, note)
        for array, original in zip(given, joined(values)):
            assert_array_equal(array, original, "an argument was changed")


def compare(one, variable, result, expected, dtype, note):
    assert result.shape == expected.shape, note
    assert result.dtype == variable.dtype, note
    assert all(a in (None, b) for a, b in zip(variable.type.shape, result.shape, strict=True)), note
    if one.exact_dtype:
        assert result.dtype == ("float32" if expected.dtype == "float16" else expected.dtype), note
    dtypes = {dtype, result.dtype.name, expected.dtype.name}
    tolerance = (
        3e-3 if "float16" in dtypes else 2e-4 if dtypes & {"float32", "complex64"} else 1e-10
    )
    if result.dtype.kind in "fc":
        assert_allclose(result, expected, rtol=tolerance, atol=tolerance / 10, err_msg=note)
    else:
        assert_array_equal(result, expected, note)


def slope(function, step=1e-4):
    """The derivative at 0, by a five-point stencil."""
    near, far = function(step) - function(-step), function(2 * step) - function(-2 * step)
    return (8 * near - far) / (12 * step)


class Derivatives:
    """A random weighted sum of a row's outputs, with its derivatives along random directions."""

    def __init__(self, one, n, order):
        rng = np.random.default_rng(1)
        self.row, self.values, self.inputs = one, one.values("float64", n), one.variables("float64")
        self.moves = [domain in INTERVALS for _, domain in one.specs()]
        self.directions = [[rng.uniform(-1, 1, v.shape) for v in self.values] for _ in range(2)]
        self.weights = [
            rng.uniform(0.5, 2, e.shape) * (e.dtype.kind == "f") for e in one.expected(self.values)
        ]
        outputs = listed(one.build(*self.inputs))
        cost = sum((y * w).sum() for y, w in zip(outputs, self.weights) if y.dtype[0] == "f")
        self.outputs = []
        for direction in self.directions[: min(order, one.order)]:
            pairs = [(x, d) for x, d, moves in zip(self.inputs, direction, self.moves) if moves]
            gradients = tenfold.grad(cost, [x for x, _ in pairs], disconnected_inputs="ignore")
            cost = sum((gradient * d).sum() for gradient, (_, d) in zip(gradients, pairs))
            self.outputs.append(cost)

    def moved(self, which, step):
        triples = zip(self.values, self.directions[which], self.moves)
        return [value + step * d if moves else value for value, d, moves in triples]

    def reference_cost(self, step):
        return sum(
            (y * w).sum() for y, w in zip(self.row.expected(self.moved(0, step)), self.weights)
        )


def is_differentiable(one):
    if not one.order or "float64" not in one.dtypes:
        return False
    moves = any(domain in INTERVALS for _, domain in one.specs())
    return moves and any(y.dtype.kind == "f" for y in one.expected(one.values("float64", 5)))


def check_derivatives(rows, mode, order=2, n=5):
    """First derivatives against differences of the references, and second against the first's."""
    cases = [Derivatives(one, n, order) for one in rows]
    inputs = [x for case in cases for x in case.inputs]
    outputs = {(case, k): y for case in cases for k, y in enumerate(case.outputs)}
    function = tenfold.function(inputs, list(outputs.values()), mode=mode, on_unused_input="ignore")
    at = lambda step: np.array(function(*(v for case in cases for v in case.moved(1, step))))
    results, slopes = dict(zip(outputs, at(0))), dict(zip(outputs, slope(at)))
    for case, k in outputs:
        expected = slopes[case, 0] if k else slope(case.reference_cost)
        note = f"derivative {k + 1} of {case.row.name}{case.row.arguments}"
        assert np.isfinite(expected), note
        assert_allclose(results[case, k], expected, rtol=1e-6, atol=1e-7, err_msg=note)


def check_batched(one, mode, n=4):
    """The row under `vectorize_graph`, with its first argument alone batched and then all."""
    values, items = one.values("float64", n), one.variables("float64")
    outputs = listed(one.build(*items))
    moving = [k for k, (_, domain) in enumerate(one.specs()) if domain in INTERVALS]
    for chosen in {tuple(moving[:1]), tuple(moving)}:
        other = [v * 1.01 if k in chosen else v for k, v in enumerate(values)]
        stacks = {items[k]: pt.tensor(shape=(None, *items[k].type.shape)) for k in chosen}
        batched = tenfold.graph.vectorize_graph(outputs, stacks)
        inputs = [stacks.get(x, x) for x in items]
        given = [
            np.stack(pair) if k in chosen else pair[0] for k, pair in enumerate(zip(values, other))
        ]
        results = tenfold.function(inputs, batched, mode=mode, on_unused_input="ignore")(*given)
        for result, *pair in zip(results, one.expected(values), one.expected(other), strict=True):
            expected = np.stack(pair)  # a result that is the same for both need not be batched
            assert_allclose(
                np.broadcast_to(result, expected.shape), expected, rtol=1e-9, atol=1e-11
            )
