"""A random program as text, and its two meanings: NumPy's and Tenfold's."""

import re
import warnings
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np
import scipy.special

import tenfold
import tenfold.tensor as pt


@dataclass(frozen=True)
class Leaf:
    """An argument, a shared variable or a constant, with its value in each call.

    A constant may have `other` data, with which the program is compiled a second time.
    """

    role: str
    shape: tuple
    values: tuple
    other: np.ndarray | None = None

    def declared(self):
        if self.role == "constant":
            return pt.constant(self.values[0])
        if self.role == "shared":
            return tenfold.shared(self.values[0], shape=self.shape)
        return pt.tensor(dtype=self.values[0].dtype, shape=self.shape)


@dataclass(frozen=True)
class Program:
    """`steps` maps names to expressions. `wrt` asks for the gradient of the step `cost`.

    The steps in `exact` are exact from the leaves on, so no rounding excuses an error in them.
    """

    leaves: dict
    steps: dict
    outputs: tuple = ()
    updates: dict = field(default_factory=dict)
    wrt: tuple = ()
    exact: frozenset = frozenset()

    @property
    def n_calls(self):
        return len(next(iter(self.leaves.values())).values)

    def named(self, role):
        return [name for name, leaf in self.leaves.items() if leaf.role == role]

    def on_other_data(self):
        """The same program over its constants' other data, or None if they have none."""
        others = {
            name: Leaf("constant", leaf.shape, (leaf.other,) * self.n_calls)
            for name, leaf in self.leaves.items()
            if leaf.other is not None
        }
        return replace(self, leaves=self.leaves | others) if others else None

    def pruned(self):
        """The program without what no result needs."""
        needed = {*self.outputs, *self.updates, *self.updates.values(), *self.wrt}
        needed |= {"cost"} if self.wrt else set()
        for name, expression in reversed(self.steps.items()):
            if name in needed:
                needed.update(mentioned(expression))
        leaves, steps = (
            {k: v for k, v in d.items() if k in needed} for d in (self.leaves, self.steps)
        )
        return replace(self, leaves=leaves, steps=steps)

    def __str__(self):
        lines = []
        for name, leaf in self.leaves.items():
            shapes = " then ".join(str(value.shape) for value in leaf.values)
            lines.append(f"{name}: {leaf.role} {leaf.values[0].dtype}{list(leaf.shape)}, {shapes}")
            if all(value.size <= 8 for value in leaf.values):
                lines[-1] += f" = {[value.tolist() for value in leaf.values]}"
            if leaf.other is not None:
                lines[-1] += ", and other data"
        lines += [f"{name} = {expression}" for name, expression in self.steps.items()]
        results = [*self.outputs, *(f"grad(cost, {name})" for name in self.wrt)]
        return "\n".join([*lines, f"return {', '.join(results)}; updates {self.updates}"])


def mentioned(expression):
    return re.findall(r"\bv\d+\b", expression)


def evaluate(expression, library, values):
    return eval(expression, {**vars(library), **values})


def _set_at(x, key, y):
    result = np.array(x)
    result[key] = y
    return result


def _add_at(x, key, y):
    result = np.array(x)
    # `np.add.at` reads past the end of a `y` that it has to broadcast itself.
    np.add.at(result, key, np.broadcast_to(y, result[key].shape))
    return result


def _numpy_loop(step, rows, state, backwards=False, stop=None):
    trace = [state]
    for row in rows[::-1] if backwards else rows:
        trace.append(step(row, trace[-1]))
        if stop and stop(trace[-1]):
            break
    return np.array(trace)[1:]


def _tenfold_loop(step, rows, state, backwards=False, stop=None):
    def fn(row, state):
        new = step(row, state)
        return (new, tenfold.scan.until(stop(new))) if stop else new

    return tenfold.scan(fn, rows, state, go_backwards=backwards, return_updates=False)


def _numpy_taps(step, rows, state):
    trace = [state, -state]
    for row in rows:
        trace.append(step(row, trace[-2], trace[-1]))
    return np.array(trace)[2:]


def _tenfold_taps(step, rows, state):
    earlier = {"initial": pt.stack([state, -state]), "taps": [-2, -1]}
    return tenfold.scan(step, rows, earlier, return_updates=False)


def _packed(body, *operands, times=1):
    """`body` as one op, applied to its own result in place of the first operand `times` times."""
    result, *rest = map(pt.as_tensor_variable, operands)
    parameters = [x.type() for x in (result, *rest)]
    op = tenfold.OpFromGraph(parameters, [body(*parameters)], on_unused_input="ignore")
    for _ in range(times):
        result = op(result, *rest)
    return result


def _numpy_triangular(a, b, lower):
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


NUMPY = SimpleNamespace(
    xp=np,
    at=np.s_,
    set_at=_set_at,
    add_at=_add_at,
    sigmoid=scipy.special.expit,
    softplus=lambda x: np.logaddexp(0, x),
    erf=scipy.special.erf,
    gammaln=scipy.special.gammaln,
    logsumexp=scipy.special.logsumexp,
    softmax=scipy.special.softmax,
    equal=np.equal,
    loop=_numpy_loop,
    taps=_numpy_taps,
    each=lambda step, rows: np.array([step(row) for row in rows]),
    ifelse=lambda condition, a, b: a if condition else b,
    lazily=lambda condition, a, b: a() if condition else b(),
    packed=lambda body, *operands: body(*operands),
    packed_twice=lambda body, first, *rest: body(body(first, *rest), *rest),
    cholesky=np.linalg.cholesky,
    solve=np.linalg.solve,
    triangular=_numpy_triangular,
    logdet=lambda a: np.linalg.slogdet(a)[1],
)

TENFOLD = SimpleNamespace(
    xp=pt,
    at=np.s_,
    set_at=lambda x, key, y: pt.set_subtensor(x[key], y),
    add_at=lambda x, key, y: pt.inc_subtensor(x[key], y),
    sigmoid=pt.sigmoid,
    softplus=pt.softplus,
    erf=pt.erf,
    gammaln=pt.gammaln,
    logsumexp=pt.logsumexp,
    softmax=pt.special.softmax,
    equal=pt.eq,
    loop=_tenfold_loop,
    taps=_tenfold_taps,
    each=lambda step, rows: tenfold.map(step, rows, return_updates=False),
    ifelse=tenfold.ifelse,
    lazily=lambda condition, a, b: tenfold.ifelse(condition, a(), b()),
    packed=_packed,
    packed_twice=lambda body, *operands: _packed(body, *operands, times=2),
    cholesky=pt.linalg.cholesky,
    solve=pt.linalg.solve,
    triangular=lambda a, b, lower: pt.linalg.solve_triangular(a, b, lower=lower),
    logdet=lambda a: pt.linalg.slogdet(a)[1],
)


def run_numpy(program, leaves, disturb=lambda value: value):
    """Every value of the program, each passed through `disturb` as it is made.

    Exact steps read their operands as they were before that.
    """
    pure = dict(leaves)
    values = {name: disturb(value) for name, value in leaves.items()}
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for name, expression in program.steps.items():
            operands = pure if name in program.exact else values
            pure[name] = np.asarray(evaluate(expression, NUMPY, operands))
            values[name] = disturb(pure[name])
    return values


def build(program):
    """Every variable of the program."""
    variables = {name: leaf.declared() for name, leaf in program.leaves.items()}
    for name, expression in program.steps.items():
        variables[name] = evaluate(expression, TENFOLD, variables)
    return variables
