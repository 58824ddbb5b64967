"""Random programs over constants that have structure, for the rules on data to find.

Each is a few sums over rows, with their gradients. Its other data have another structure, or the
same, so that a warm cache is met both ways.
"""

import random

import numpy as np
from random_programs_model import Leaf, Program

LEVELS = (3, 17, 60)
COLUMNS = {
    "continuous": lambda numbers, n: numbers.normal(size=n),
    "positive": lambda numbers, n: numbers.uniform(0.5, 2, n),
    "few values": lambda numbers, n: numbers.poisson(1.5, n) / 2,
    "zeros and ones": lambda numbers, n: 1.0 * numbers.integers(2, size=n),
    "clipped": lambda numbers, n: np.maximum(numbers.normal(size=n), -1),
}
MATRICES = {
    "dense": lambda numbers, n: numbers.normal(size=(n, 5)),
    "collinear": lambda numbers, n: numbers.normal(size=(n, 2))[:, [0, 1, 0, 1, 1]],
    "few rows": lambda numbers, n: 1.0 * numbers.integers(2, size=(n, 5)),
    "one-hot": lambda numbers, n: np.eye(5)[numbers.integers(5, size=n)],
    "banded": lambda numbers, n: numbers.random((n, 1)) * np.eye(5)[np.arange(n) * 5 // n],
}
# In the names of leaves: a column c, its like d, indices i and j into the vectors a and b, a
# matrix m that multiplies b, and a scalar s.
PREDICTORS = (
    "{a}[{i}]", "{a}[{i}] + {b}[{j}]", "{a}[{i}] * {c}", "{m} @ {b}", "{s} * {c}", "{s}", "{c} / 2",
    "xp.sum({m} * xp.tanh({b}), axis=1)", "({m} @ xp.stack([{b}, -{b} ** 2], axis=1))[:, 1]",
)  # fmt: skip
TERMS = (
    "({c} - {x}) ** 2", "(({c} - {x}) / xp.exp({s})) ** 2 + {s}", "({c} - {x}) * ({d} + {x})",
    "(({c} - {x}) / (xp.exp({a})[{i}] * (1 + {d} ** 2))) ** 2", "{c} * {x} - xp.exp({x} / 4)",
    "{c} * {x} - abs({d}) * xp.exp({x} / 4)", "xp.where({c} > 0.2, softplus({x}), sigmoid(-{x}))",
    "gammaln({c} ** 2 + xp.exp({s})) - xp.log1p(({d} - {x}) ** 2)", "({c} - {x}) ** 3",
    "xp.where({c} <= -1, erf({x} - {d}), ({c} - {x}) ** 2)", "xp.sin({x}) * {c} * {d}",
    "xp.log((1 + abs({c})) * (2 + xp.sin({x})))", "xp.maximum({x}, {c})",
    "logsumexp({m} * {b}, axis=1) - ({m} * {b})[xp.arange({n}), {j}] + {x}",
)  # fmt: skip
SUMS = (
    "xp.sum({t})", "xp.sum({t})", "xp.sum({t} * abs({c}))", "xp.sum({t} * {c})", "xp.mean({t})",
    "xp.sum({t}[{some}])", "xp.sum({t}[{some}] ** 2) + xp.sum({t}[~{some}])", "xp.sum({t} @ {m})",
    "xp.sum(xp.sin(add_at({a}, {i}, {t} / {n})))",
)  # fmt: skip
OTHERS = ("{t}", "xp.max({t})", "xp.all({t} > -0.3)", "xp.sum({t} > 0.4)", "{m}.T @ {t}")


def generate(seed):
    chooser, numbers = random.Random(seed), np.random.default_rng(seed)
    n, levels = chooser.choice((1000, 1500, 2049)), chooser.choice(LEVELS)
    leaves, steps = {}, {}

    def name():
        return f"v{len(leaves) + len(steps)}"

    def constant(kinds):
        first = chooser.choice(kinds)
        data, other = (make(numbers, n) for make in (first, chooser.choice((first, *kinds))))
        leaves[new := name()] = Leaf("constant", data.shape, (data, data), other)
        return new

    def argument(*shape):
        values = tuple(np.asarray(numbers.normal(size=shape)) for _ in range(2))
        leaves[new := name()] = Leaf("argument", shape, values)
        return new

    columns = [constant([*COLUMNS.values()]) for _ in range(3)]
    index = lambda numbers, n: numbers.integers(-levels, levels, size=n)
    free = {"a": argument(levels), "b": argument(5), "s": argument()}
    fixed = {
        "i": constant([index, lambda numbers, n: np.sort(index(numbers, n))]),
        "j": constant([lambda numbers, n: numbers.integers(5, size=n)]),
        "m": constant([*MATRICES.values()]),
        "some": constant([lambda numbers, n: numbers.random(n) < 0.8]),
    }

    def filled(forms, **given):
        c, d = chooser.sample(columns, 2)
        return chooser.choice(forms).format(c=c, d=d, n=n, **free, **fixed, **given)

    def step(expression):
        steps[new := name()] = expression
        return new

    parts = [filled(PREDICTORS[:5]), *(filled(PREDICTORS) for _ in range(chooser.randrange(3)))]
    x = step(" + ".join(parts))
    terms = [step(filled(TERMS, x=x)) for _ in range(chooser.choice((1, 1, 2)))]
    others = [step(filled(OTHERS, t=terms[0])) for _ in range(chooser.choice((0, 0, 1)))]
    steps["cost"] = " + ".join(filled(SUMS, t=t) for t in terms)
    used = Program(leaves, steps, ("cost",)).pruned().leaves
    wrt = tuple(name for name in free.values() if name in used)
    return Program(leaves, steps, ("cost", *others), wrt=wrt).pruned()
