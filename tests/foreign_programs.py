"""Random graphs of PyTensor's own, run in the mode TENFOLD and in PyTensor's Python mode.

    python tests/foreign_programs.py START COUNT

A program is a seeded sequence of steps over earlier values. A step that PyTensor refuses, or that
gives what no comparison can judge, is left out, so the reference always has an answer. Each program
is called on two sets of inputs, and its gradient is taken both by PyTensor and by us.
"""

import sys
import warnings
from contextlib import suppress
from copy import copy

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.testing import assert_allclose
from pymc_checks import UNREWRITTEN, InPython, translated
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.scan.utils import until
from pytensor.tensor import fft
from pytensor.tensor.signal import convolve1d

import tenfold
import tenfold.pymc

DTYPES = ["float64"] * 7 + [
    "float32",
    "int64",
    "int64",
    "int32",
    "int8",
    "uint8",
    "bool",
    "complex128",
]
REFUSALS = TypeError, ValueError, IndexError, NotImplementedError, AssertionError, ArithmeticError
SMOOTH = "neg exp expm1 sqr sin cos tanh arctan sigmoid softplus erf erfc arcsinh cosh"
OF_POSITIVE = "log log1p log2 sqrt reciprocal gammaln psi erfcx i0"
BINARY = "add sub mul add sub mul logaddexp second"
la = pt.linalg


def evaluate(outputs, values):
    """Add the values of `outputs` to `values`, node by node, with nothing compiled."""
    for node in toposort(outputs, blockers=list(values)):
        given = {x: x.data if isinstance(x, Constant) else values[x] for x in node.inputs}
        cells = {x: [copy(value)] for x, value in given.items()}  # a scan writes into its inputs
        cells |= {y: [None] for y in node.outputs}
        node.op.make_thunk(node, cells, {x: [True] for x in cells}, [], impl="py")()
        for y in node.outputs:
            value = cells[y][0]
            values[y] = np.asarray(value, y.dtype) if isinstance(y.type, pt.TensorType) else value


class Program:
    """`pool` holds all variables so far, and `runs` their values on each set of inputs."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.inputs, self.runs, self.steps = [], [{}, {}], []
        self.exact = set()  # values that both sides compute to the last bit, so steps may be taken
        sizes = [int(n) for n in self.random.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 9], 3)]
        self.lengths = [sizes, [n + self.pick([0, 0, 1]) * (n > 1) for n in sizes]]
        for dtype in ["float64", *(self.pick(DTYPES) for _ in range(3))]:
            self.new_input(dtype, self.random.integers(3, size=self.pick([0, 1, 1, 2, 2, 2, 3])))
        self.pool = list(self.inputs)
        for _ in range(40):
            if len(self.steps) < 8:
                self.try_step(self.pick(STEPS))

    def pick(self, options):
        options = options.split() if isinstance(options, str) else options
        return options[self.random.integers(len(options))]

    def new_input(self, dtype, axes):
        shapes = [[lengths[k] for k in axes] for lengths in self.lengths]
        static = [a if a == b and self.pick([0, 1]) else None for a, b in zip(*shapes)]
        x = pt.tensor(f"x{len(self.inputs)}", dtype=dtype, shape=static)
        for run, shape in zip(self.runs, shapes):
            real, imaginary = self.random.normal(size=(2, *shape))
            whole = self.random.integers(0 if dtype[0] in "ub" else -2, 3, shape)
            run[x] = np.asarray({"f": real, "c": real + 1j * imaginary}.get(dtype[0], whole), dtype)
        self.inputs.append(x)
        self.exact.add(x)

    def any(self, rank=0, kinds="fiubc", exact=False):
        """An earlier value, most often a recent one."""
        fit = [x for x in self.pool if x.ndim >= rank and x.dtype[0] in kinds]
        fit = [x for x in fit if x in self.exact or not exact]
        if not fit:
            raise ValueError("nothing fits")
        return self.pick(fit + fit[-2:] * 2)

    def axis(self, x):
        return int(self.random.integers(-x.ndim, x.ndim))

    def axes(self, x):
        return self.pick([None, tuple(k for k in range(x.ndim) if self.pick([0, 1]))])

    def number(self, low, high):
        """An integer, which may be known only at the call."""
        n = int(self.random.integers(low, high))
        return self.pick([n, n, n + self.any(1).shape[0] % 2, n + pt.any(self.condition())])

    def condition(self):
        return self.any(0, "fiub", exact=True) > self.pick([0, 0.5, -1])

    def positions(self, x, axis):
        return self.any(0, "iu", exact=True).astype("int64") % x.shape[axis] - self.pick([0, 1])

    def key(self, x):
        def entry(axis):
            ends = [self.pick([None, self.number(-3, 4)]) for _ in range(2)]
            return self.pick(
                [
                    lambda: slice(*ends, self.pick([None, None, -1, 2, -2, self.number(1, 3)])),
                    lambda: slice(None),
                    lambda: self.number(-2, 1),
                    lambda: self.positions(x, axis),
                    lambda: pt.arange(x.shape[axis]) % 2 > 0,
                ]
            )()

        key = [entry(axis) for axis in range(self.random.integers(1, x.ndim + 1))]
        return tuple(key[:1] + [None] * self.pick([0, 0, 0, 1]) + key[1:])

    def try_step(self, step):
        runs = [dict(run) for run in self.runs]
        try:
            results = step(self)
            results = list(results) if isinstance(results, list | tuple) else [results]
            for run in runs:
                evaluate(results, run)
        except REFUSALS:
            return
        values = [run[y] for run in runs for y in results]
        tame = all(v.size < 3000 and v.ndim < 5 and (abs(v * 1.0) < 1e4).all() for v in values)
        declared = all(y.type.is_valid_value(run[y]) for run in runs for y in results)
        if tame and declared and all(y.dtype != "float16" for y in results):
            self.runs = runs
            self.pool += results
            self.steps.append(step.__name__)
            self.exact.update(y for y in results if y.dtype[0] in "iub")


def unary(p):
    if p.pick([0, 1]):
        return getattr(pt, p.pick(SMOOTH))(p.any())
    return getattr(pt, p.pick(OF_POSITIVE))(p.any(0, "fiub") ** 2 + 0.5)


def binary(p):
    a, b = p.any(), p.pick([p.any(), p.any(), 2, 0.75])
    if p.pick([0, 0, 1]):
        return p.pick([lambda: a / (abs(b) ** 2 + 1), lambda: (abs(a) ** 2 + 0.5) ** pt.tanh(b)])()
    return getattr(pt, p.pick(BINARY))(a, b)


def stepwise(p):
    a, b = (p.any(0, "fiub", exact=True) for _ in range(2))
    if p.pick([0, 1]):
        return getattr(pt, p.pick("floor ceil sign abs round trunc invert"))(a)
    return getattr(pt, p.pick("lt ge eq neq and_ or_ xor"))(a, b)


def whole_numbers(p):
    a, b = (p.any(0, "iub") for _ in range(2))
    return p.pick(
        [lambda: a // (b * b + 1), lambda: a % -3, lambda: pt.maximum(a, b), lambda: a**2]
    )()


def chosen(p):
    return p.pick([pt.switch(p.condition(), p.any(), p.any()), pt.clip(p.any(0, "f"), -0.37, 0.61)])


def converted(p):
    if p.pick([0, 1]):
        return p.any(0, "fiub", exact=True).astype(p.pick("int64 int32 bool float64"))
    return p.pick([lambda z: z.real, lambda z: z.imag, pt.conj, abs])(p.any(0, "c"))


def reduced(p):
    x, name = p.any(), p.pick("sum sum prod mean var logsumexp")
    wide = name in ("sum", "prod") and x.dtype[0] == "f" and p.pick([0, 1])
    options = {"acc_dtype": "float64", "dtype": p.pick("float32 float64")} if wide else {}
    return getattr(pt, name)(x, axis=p.axes(x), keepdims=p.pick([False, True]), **options)


def ordered(p):
    x = p.any(1, "fiub", exact=True)
    if p.pick([0, 1]):
        return getattr(pt, p.pick("max min argmax argmin all any"))(x, axis=p.axes(x))
    return p.pick([pt.sort, pt.argsort])(x, axis=p.axis(x), kind="stable")


def running(p):
    x = p.any(1)
    return p.pick([pt.cumsum, pt.cumprod, pt.special.softmax, pt.special.log_softmax])(x, p.axis(x))


def rearranged(p):
    x = p.any(1)
    return p.pick(
        [
            lambda: x.dimshuffle(*p.random.permutation(x.ndim).tolist()),
            lambda: pt.expand_dims(x, p.axis(x)),
            lambda: x.reshape((x.shape[-1], -1)),
            lambda: pt.roll(x, p.number(-2, 3), p.axis(x)),
            lambda: pt.repeat(x, p.number(0, 3), p.axis(x)),
            lambda: pt.repeat(x, abs(p.any(1, "i")), p.axis(x)),
            lambda: pt.alloc(x, p.number(0, 3), *x.shape),
            lambda: pt.diagonal(x, p.pick([-1, 0, 1]), p.axis(x), p.axis(x)),
            lambda: pt.tril(x, p.pick([-1, 0, 1])),
            lambda: pt.diag(x, p.pick([0, 1])),
            lambda: pt.concatenate([x, p.any(1), x], p.axis(x)),
            lambda: pt.stack([x, p.any(1)], p.axis(x)),
            lambda: pt.split(x, [1, x.shape[-1] - 1], n_splits=2, axis=-1),
            lambda: pt.pad(x, 1, p.pick("constant edge wrap")),
            lambda: pt.arange(p.number(-2, 2), x.shape[0], p.pick([1, 2, -1, 0.5])),
            lambda: pt.eye(x.shape[0], x.shape[-1], p.number(-1, 2)),
            lambda: x.shape * p.number(0, 3),
        ]
    )()


def read(p):
    x = p.any(1)
    return p.pick([lambda: x[p.key(x)]] * 4 + [lambda: pt.choose(p.positions(x, 0), x, "wrap")])()


def written(p):
    x = p.any(1)
    part = x[p.key(x)]
    y = p.pick([p.any(), p.any().sum(), part * 2, part[..., :1]]).astype(x.dtype)
    return p.pick([pt.set_subtensor, pt.inc_subtensor])(part, y)


def multiplied(p):
    a, b = p.any(1), p.any(1)
    mode = p.pick("full valid same")
    return p.pick([pt.dot, pt.matmul, pt.outer, lambda a, b: convolve1d(a, b, mode)])(a, b)


def factored(p):
    x, lower = p.any(2, "f").astype("float64"), p.pick([False, True])
    a = x @ x.mT + pt.eye(x.shape[-2])
    triangle = la.cholesky(a, lower=lower)
    return p.pick(
        [
            lambda: triangle,
            lambda: la.solve(a, x, assume_a=p.pick("gen sym pos"), lower=lower),
            lambda: la.solve_triangular(triangle, x[..., 0], lower=lower, b_ndim=1),
            lambda: la.cho_solve((triangle, lower), x),
            lambda: la.inv(a),
            lambda: pt.log(la.det(a)),
            lambda: la.svd(a, compute_uv=False).sum(),
            lambda: la.expm(-a),
            lambda: la.block_diag(a, x),
        ]
    )()


def in_python(p):
    return InPython()(fft.rfft(p.any(1, "f").astype("float64").ravel()[None]))


def body(p, x):
    return getattr(pt, p.pick("sin tanh arctan"))(x) * p.any(0, "f").mean()


def wrapped(p):
    x = p.any(0, "f")
    a, b = x.type(), x.type()
    op = OpFromGraph([a, b], [pt.sin(a) * b, (a * a).sum() + b.sum()])
    return op(x, body(p, x).astype(x.dtype))


def mapped(p):
    def item(v, s):
        return p.pick([lambda: v[::-1].cumsum() * s, lambda: v[0].set(s), lambda: v * (v @ v)])()

    return pt.vectorize(item, "(n),()->(n)")(p.any(1, "f").astype("float64"), p.any(0, "f"))


def branched(p):
    x = p.any(0, "f").astype("float64")
    return pytensor.ifelse(
        p.condition().any(), body(p, x), p.pick([x * x, x[::2] if x.ndim else x])
    )


def looped(p):
    xs = p.any(1, "f").astype("float64")
    depth, stops = p.pick([1, 1, 2]), p.pick([False, False, True])
    first = pt.tanh(xs.sum(0))
    start = {"initial": pt.stack([first, -first]), "taps": [-2, -1]} if depth == 2 else first

    def step(count, x, *past):
        outputs = [body(p, past[0]) + x * past[-1], (x * past[0]).sum()]
        return (outputs, until(count > 0)) if stops else outputs

    states, sums = pytensor.scan(
        step,
        [pt.arange(xs.shape[0]), xs],
        [start, None],
        go_backwards=p.pick([False, True]),
        return_updates=False,
    )
    return p.pick([states, states[-1], states[1:]]), sums


STEPS = [unary, binary, binary, stepwise, whole_numbers, chosen, converted, reduced, ordered]
STEPS += [running, rearranged, rearranged, read, read, written, written, multiplied, factored]
STEPS += [in_python, wrapped, mapped, branched, looped]


def check(seed):
    """Run one program. Give its steps, and whether it had a gradient to compare."""
    flags = pytensor.config.change_flags(mode=UNREWRITTEN, cxx="", on_opt_error="raise")
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), flags:
        program = Program(seed)
        inputs, outputs = program.inputs, program.pool[len(program.inputs) :]
        dtypes = {x.dtype for x in program.runs[0] if isinstance(x.type, pt.TensorType)}
        tolerance = 2e-3 if dtypes & {"float32", "complex64"} else 1e-7
        cost = sum((pt.sin(y).sum() for y in outputs if y.dtype[0] == "f"), pt.sin(inputs[0]).sum())
        slopes = _reference_gradient(program, cost)
        options = {"on_unused_input": "ignore"}
        compiled = pytensor.function(inputs, outputs + slopes, mode="TENFOLD", **options)
        checks = [(compiled, outputs + slopes)]
        if slopes:
            graph = translated(inputs, [cost])
            ours = tenfold.grad(graph.outputs[0], graph.inputs[0])
            checks.append((tenfold.function(graph.inputs, [ours], **options), slopes))
        for run in program.runs:
            for function, wanted in checks:
                results = function(*(run[x] for x in inputs))
                for k, (y, result) in enumerate(zip(wanted, results, strict=True)):
                    note = f"seed {seed}, output {k} of {len(wanted)} ({y}), steps {program.steps}"
                    assert (result.dtype, result.shape) == (y.dtype, run[y].shape), note
                    scale = 1 + abs(run[y] * 1.0).max(initial=0)
                    assert_allclose(result, run[y], tolerance, tolerance * scale, err_msg=note)
    return program.steps, bool(slopes)


def _reference_gradient(program, cost):
    """PyTensor's gradient in the first input, in a list, if it has a finite one that is true."""
    with suppress(*REFUSALS, NullTypeGradError):
        slope = pytensor.grad(cost, program.inputs[0])
        for run in program.runs:
            evaluate([slope], run)
        if all(_is_true(program, cost, slope, run) for run in program.runs):
            return [slope]
    return []


def _is_true(program, cost, slope, run):
    """By a central difference. PyTensor's is wrong where, for one, a position is written twice."""
    x, step = program.inputs[0], 1e-3
    direction, ends = np.random.default_rng(0).normal(size=run[x].shape), []
    for sign in (1, -1):
        moved = {y: run[y] for y in program.inputs}
        moved[x] = np.asarray(run[x] + sign * step * direction)
        evaluate([cost], moved)
        ends.append(moved[cost])
    along = (run[slope] * direction).sum()
    fits = run[slope].shape == run[x].shape and np.isfinite(run[slope]).all()
    return fits and np.isclose((ends[0] - ends[1]) / (2 * step), along, 2e-3, 2e-3)


def main(start, count):
    faults = with_gradients = 0
    for seed in range(start, start + count):
        try:
            with_gradients += check(seed)[1]
        except Exception as error:  # each is reported, and counts in the exit status
            faults += 1
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:400]}")
        if (seed + 1) % 50 == 0:
            print(f"reached seed {seed}", flush=True)
    print(f"{count} programs, {with_gradients} with gradients, {faults} faults")
    return faults


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])) > 0)
