"""Every primitive has an entry or a reason, and a class with its entry is all that an op needs."""

import numpy as np
import pytest
from every_primitive import PRIMITIVES
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.graph.op import Primitive
from tenfold.lower.registry import REGISTRY, instruction, math_function, on_matrices
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import CoreOp
from tenfold.ops.elementwise import Floating
from tenfold.ops.exponential import Exp
from tenfold.plan.data import KernelStep, PythonStep, RoutineStep
from tenfold.plan.entries import Entry
from tenfold.tensor.checks import Assert


def how_it_runs(op):
    entry = REGISTRY.get(op)
    if op is Assert:
        return "makes a check_and_raise"
    if entry is None:
        return "expands" if op.expand is not Primitive.expand else None
    ways = [way for way in ("kernel", "routine", "structure") if getattr(entry, way)]
    stated = entry.reason != Entry().reason
    return " or ".join(ways) or (f"Python, as {entry.reason}" if stated else None)


@pytest.mark.parametrize("op", PRIMITIVES, ids=lambda op: f"{op.name}: {how_it_runs(op)}")
def test_each_primitive_has_an_entry_or_a_reason(op):
    assert how_it_runs(op), f"{op.__name__} needs an `expand`, or a line in lower/registry.py"


@pytest.fixture(autouse=True)
def passing_classes(monkeypatch):
    """The ops that a test defines leave no name behind, and no entry in the cache."""
    monkeypatch.setattr(Primitive, "by_name", dict(Primitive.by_name))
    with tenfold.config.change_flags(optimizer_verbose=True):  # so that every pass runs
        yield


def steps(function, kind):
    return [step for step in function.inspect()[1].steps if isinstance(step, kind)]


def test_an_instruction_fuses_once_it_is_entered(monkeypatch):
    class Copysign(Floating):
        arity = 2
        reference = np.copysign

        def partials(self, x, y, out):
            return self(1, x) * self(1, y), None

    x, value = pt.dvector(), np.linspace(-3, 3, 50)
    total, expected = Copysign()(x + 1, x).sum(), np.copysign(value + 1, value).sum()
    before = tenfold.function([x], total)
    assert_allclose(before(value), expected)
    assert [step.reason for step in steps(before, PythonStep)] == ["it has no native code"]

    monkeypatch.setitem(REGISTRY, Copysign, instruction(lambda b, x, y: b.copysign(x, y)))
    after = tenfold.function([x], total)
    assert_allclose(after(value), expected)
    assert [type(step) for step in after.inspect()[1].steps] == [KernelStep]
    slope = tenfold.function([x], tenfold.grad(total, x))(value)
    assert_array_equal(slope, np.sign((value + 1) * value))


@pytest.mark.parametrize("shape", [(), (3,), (100,), (100, 2)])
def test_a_math_function_with_two_results(monkeypatch, shape):
    class SineAndCosine(Primitive):
        def infer(self, inputs, needs):
            return 2 * [(inputs[0].dtype, inputs[0].lengths)]

        def reference(self, x):
            return np.sin(x), np.cos(x)

    monkeypatch.setitem(REGISTRY, SineAndCosine, math_function("sin_cos"))
    x, value = pt.tensor(shape=shape), np.random.default_rng(0).normal(size=shape)
    sine, cosine = SineAndCosine()(x)
    f = tenfold.function([x], [sine, 2 * cosine])
    assert_allclose(f(value), [np.sin(value), 2 * np.cos(value)], rtol=1e-14)
    assert [type(step) for step in f.inspect()[1].steps] == [KernelStep]


def test_a_library_call_gets_its_batch_and_contiguous_operands(monkeypatch):
    class TwiceReversed(CoreOp):
        signature = "(n)->(n)"

        def reference(self, x):
            return 2 * x[..., ::-1]

    def emit(call):
        (x,), (out,) = call.inputs, call.outputs
        call.fortran("blas", "copy", x.size, x.pointer, -1, out.pointer, 1)
        call.fortran("blas", "scal", x.size, 2.0, out.pointer, 1)

    monkeypatch.setitem(REGISTRY, TwiceReversed, on_matrices(emit))
    for dtype, kind in [("float64", RoutineStep), ("float32", RoutineStep), ("int64", PythonStep)]:
        x, value = pt.matrix(dtype=dtype), np.arange(60, dtype=dtype).reshape(20, 3)
        f = tenfold.function([x], TwiceReversed()(x.T))
        assert_array_equal(f(value), 2 * value.T[:, ::-1])
        assert len(steps(f, kind)) == 1


def test_a_subclass_does_not_take_its_parents_code():
    class Doubled(Exp):
        def reference(self, x):
            return 2 * np.exp(x)

    class Lenient(CheckAndRaise):
        def reference(self, value, *conditions):
            return value if all(conditions) else -value

    x, value = pt.dvector(), np.arange(20.0)
    f = tenfold.function([x], [Doubled()(x), Lenient(ValueError)(x, x[0] > 5)])
    assert_allclose(f(value), [2 * np.exp(value), -value])
