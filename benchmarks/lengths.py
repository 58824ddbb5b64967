"""Time a function's variant for symbolic lengths against its variant for one static length.

A function compiles for the lengths of its first call, and a length that then changes becomes
symbolic. So two calls with other lengths leave the symbolic variant to serve the timed call.
"""

import tempfile
from functools import partial

import numpy as np
from checks import Finding
from processes import run_function
from timing import agree, seconds_per_call

MOST_RATIO = 1.3
SIZES = (1_000, 10_000, 1_000_000)  # elements in the argument

# Each program, and the axes of its argument after the first.
PROGRAMS = {
    "arithmetic": (lambda pt, x: [x * x + 2 * x - 1], ()),
    "transcendental": (lambda pt, x: [pt.tanh(x) * pt.exp(-x * x)], ()),
    "value and gradient": (lambda pt, x: with_gradient(pt.softplus(x - x.mean()).sum(), x), ()),
    "stencil": (lambda pt, x: [x[2:] - 2 * x[1:-1] + x[:-2]], ()),
    "rows of 10": (lambda pt, x: [pt.logsumexp(x, axis=1)], (10,)),
}


def with_gradient(cost, x):
    import tenfold

    return [cost, tenfold.grad(cost, x)]


def work(name):
    """For each size: the static time, the symbolic time, and whether the results agree."""
    import tenfold
    import tenfold.tensor as pt

    program, row = PROGRAMS[name]
    rng = np.random.default_rng(0)
    x = pt.tensor(dtype="float64", shape=(None,) * (1 + len(row)))
    symbolic = tenfold.function([x], program(pt, x), trust_input=True)
    for length in (300, 301):
        symbolic(rng.normal(size=(length, *row)))
    rows = []
    for size in SIZES:
        argument = rng.normal(size=size).reshape(-1, *row)
        static = tenfold.function([x], program(pt, x), trust_input=True)
        same = agree(symbolic(argument), static(argument))
        calls = partial(static, argument), partial(symbolic, argument)
        rows.append([*seconds_per_call(*calls, batch=0.02), same])
    return rows


def symbolic_lengths(limit):
    for name in PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            rows = run_function(work, (name,), folder, limit)
        for size, (static, symbolic, same) in zip(SIZES, rows):
            ratio = symbolic / static
            figures = (
                f"static {static * 1e6:.2f} us, symbolic {symbolic * 1e6:.2f} us: "
                f"{ratio:.2f}x; at most {MOST_RATIO}x{'' if same else '; RESULTS DIFFER'}"
            )
            yield Finding(f"{name}, {size:,}", figures, same and ratio <= MOST_RATIO)
