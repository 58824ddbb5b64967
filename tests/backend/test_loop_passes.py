"""Golden tests of the loop IR's passes. The vectorized loops are also run."""

import ctypes
from textwrap import dedent

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.expand import expand_math
from tenfold.ir.math import MATH, MathFunction
from tenfold.ir.prune import prune
from tenfold.ir.scalars import rounded
from tenfold.ir.text import to_text
from tenfold.ir.vectorize import vectorize
from tenfold.ir.verify import verify
from tenfold.native.emit import Module
from tenfold.native.jit import Library, assemble


def assert_text(b, expected):
    verify(b.function)
    assert to_text(b.function) == dedent(expected).strip()


def native(b):
    library = Library(assemble([b.function]))

    def call(*arguments):
        words = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments]
        ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(words))(library["f"])(*words)

    return call


def test_equal_instructions_are_made_once_and_constants_fold():
    b = CodeBuilder("f", ["int64"])
    (n,) = b.parameters
    b.finish((n * (b.value(2) + 3) + 0) ^ (n * 5 - n * 1))
    assert_text(
        b,
        """
        f(v0: int64)
          v1: int64 = mul v0, 5
          v2: int64 = sub v1, v0
          v3: int64 = xor v1, v2
          return v3
        """,
    )


def test_a_float_times_zero_is_kept_for_the_sake_of_nan():
    b = CodeBuilder("f", ["float64"])
    b.finish(b.parameters[0] * 0.0 + 0.0)
    assert_text(
        b,
        """
        f(v0: float64)
          v1: float64 = mul v0, 0.0
          v2: float64 = add v1, 0.0
          return v2
        """,
    )


def test_loads_merge_only_if_stable():
    b = CodeBuilder("f", ["ptr", "ptr"])
    p, q = b.parameters
    loads = [b.load(at, 0, "int64", stable=at is p) for at in (p, p, q, q)]
    b.finish(loads[0] * loads[1] + loads[2] * loads[3])
    assert_text(
        b,
        """
        f(v0: ptr, v1: ptr)
          v2: int64 = load.stable v0
          v3: int64 = load v1
          v4: int64 = load v1
          v5: int64 = mul v2, v2
          v6: int64 = mul v3, v4
          v7: int64 = add v5, v6
          return v7
        """,
    )


def test_each_instruction_rises_to_the_outermost_loop_that_can_hold_it():
    b = CodeBuilder("f", ["ptr", "int64", "float64"])
    out, n, scale = b.parameters
    with b.loop(0, n) as row, b.loop(0, n) as column:
        b.store(out, row.index * n + column.index, b.sqrt(scale))
    b.finish()
    assert_text(
        b,
        """
        f(v0: ptr, v1: int64, v2: float64)
          v3: float64 = sqrt v2
          loop 0, v1, 1 as (v4: int64)
            v5: int64 = mul v4, v1
            loop 0, v1, 1 as (v6: int64)
              v7: int64 = add v5, v6
              v8: ptr = offset.8 v0, v7
              store v8, v3
          return
        """,
    )


def test_nothing_rises_out_of_a_condition_or_past_a_pin():
    b = CodeBuilder("f", ["ptr", "int64"])
    out, n = b.parameters
    with b.loop(0, 4):
        with b.when(n > 0):
            b.store(out, 0, b.binary("quotient", 100, n))
        b.store(out, 0, b.pin(n) * n)
    b.finish()
    assert_text(
        b,
        """
        f(v0: ptr, v1: int64)
          v2: bool = gt v1, 0
          loop 0, 4, 1 as (v3: int64)
            if v2
              v4: int64 = quotient 100, v1
              store v0, v4
            v5: int64 = pin v1
            v6: int64 = mul v5, v1
            store v0, v6
          return
        """,
    )


def test_pruning_drops_unread_values_and_keeps_effects():
    b = CodeBuilder("f", ["ptr", "float64"])
    out, x = b.parameters
    b.sqrt(x * x)
    with b.loop(0, 8) as loop:
        b.load(out, loop.index, "float64") + x
        b.store(out, 0, x)
    b.call("rand", [], "int32")
    b.finish()
    prune(b.function)
    assert_text(
        b,
        """
        f(v0: ptr, v1: float64)
          loop 0, 8, 1 as (v2: int64)
            store v0, v1
          v3: int32 = call.rand
          return
        """,
    )


def test_math_becomes_calls_of_one_shared_function():
    b = CodeBuilder("f", [("float64", 4)])
    b.math("log", *b.parameters)
    b.finish(b.math("exp", b.math("exp", *b.parameters)))
    expand_math(b.function)
    assert_text(
        b,
        """
        f(v0: float64 x4)
          v1: float64 x4 = call.exp.float64x4 v0
          v2: float64 x4 = call.exp.float64x4 v1
          return v2
        """,
    )
    first, second, _ = b.function.block.body
    assert first.setting is second.setting
    verify(first.setting)
    assert "math" not in {value.op for value in first.setting.block.walk()}


def test_a_sine_and_a_cosine_of_one_value_are_one_call():
    b = CodeBuilder("f", ["float64", "float64"])
    x, y = b.parameters
    b.math("cos", y)  # never read, so the sine of y stays alone
    b.finish(b.math("cos", x) * b.math("sin", y), b.math("sin", x))
    expand_math(b.function)
    assert_text(
        b,
        """
        f(v0: float64, v1: float64)
          v2: float64,float64 = call.sin_cos.float64x1 v0
          v3: float64 = part.1 v2
          v4: float64 = call.sin.float64x1 v1
          v5: float64 = mul v3, v4
          v6: float64 = part.0 v2
          return v5, v6
        """,
    )


def test_several_results_are_numbered_hoisted_and_pruned():
    b = CodeBuilder("f", ["ptr", "float64"])
    out, x = b.parameters
    with b.loop(0, 8) as loop:
        b.math_results("sin_cos", 2, x * x)
        first, again = (b.math_results("sin_cos", 2, x) for _ in range(2))
        b.store(out, loop.index, first[1] + again[1])
    b.finish()
    prune(b.function)
    assert_text(
        b,
        """
        f(v0: ptr, v1: float64)
          v2: float64,float64 = math.sin_cos v1
          v3: float64 = part.1 v2
          v4: float64 = add v3, v3
          loop 0, 8, 1 as (v5: int64)
            v6: ptr = offset.8 v0, v5
            store v6, v4
          return
        """,
    )


def vectorized(body, lanes=4, summed=False, **promises):
    """`f(out, x, indices, n)`, whose loop does `body`. What it returns is summed into `out[0]`."""
    b = CodeBuilder("f", ["ptr", "ptr", "ptr", "int64"], exported=True)
    out, x, indices, n = b.parameters
    with b.loop(0, n, [b.constant(0, "float64")] * summed) as loop:
        term = body(b, out, x, indices, loop.index)
        loop.next(*(total + term for total in loop.carried))
    for total in vectorize(b, lanes, ["add"] * summed, **promises):
        b.store(out, 0, total)
    b.finish()
    prune(b.function)
    return b


def load(b, pointer, index, dtype="float64"):
    return b.load(pointer, index, dtype, stable=True)


def doubled(b, out, x, indices, k):
    b.store(out, k, load(b, x, k) * 2.0)


def total(b, out, x, indices, k):
    return load(b, x, k)


def gathered(b, out, x, indices, k):
    b.store(out, k, load(b, x, load(b, indices, k, "int64")))


def scattered(b, out, x, indices, k):
    b.store(out, load(b, indices, k, "int64"), load(b, x, k), "add")


def accumulated(b, out, x, indices, k):
    b.store(out, k, load(b, x, k), "add")


def updated(b, out, x, indices, k):
    b.store(out, k, b.load(out, k, "float64") + 1.0, "update")


def backwards(b, out, x, indices, k):
    b.store(out, k, load(b, x, 99 - k))


def columns(b, out, x, indices, k):
    b.store(out, k, load(b, x, k * 2) - 3.0 * load(b, x, k * 2 + 1))


def test_a_whole_number_of_vectors_needs_no_tail():
    assert_text(
        vectorized(doubled, fewest=4, whole=True),
        """
        f(v0: ptr, v1: ptr, v2: ptr, v3: int64)
          loop 0, v3, 4 as (v4: int64)
            v5: ptr = offset.8 v1, v4
            v6: float64 x4 = load.stable v5
            v7: float64 x4 = mul v6, 2.0
            v8: ptr = offset.8 v0, v4
            store v8, v7
          return
        """,
    )


def test_a_tail_is_a_last_vector_moved_back_whose_repeated_lanes_do_not_count():
    assert_text(
        vectorized(total, summed=True, fewest=4),
        """
        f(v0: ptr, v1: ptr, v2: ptr, v3: int64)
          v4: int64 = and v3, 3
          v5: bool = eq v4, 0
          v6: int64 = select v5, 1, 2
          v7: int64 x4 = pack 0, 1, 2, 3
          v8: int64 = sub 4, v4
          v9: int64 = add v3, -4
          v10: int64 = sub v3, v4
          v11: float64 x4 = loop 0, v6, 1, 0.0 as (v12: int64, v13: float64 x4)
            v14: bool = eq v12, 1
            v15: int64 = select v14, v8, 0
            v16: int64 x4 = splat v15
            v17: bool x4 = ge v7, v16
            v18: int64 = select v14, v9, 0
            v19: int64 = select v14, v3, v10
            v20: float64 x4 = loop v18, v19, 4, v13 as (v21: int64, v22: float64 x4)
              v23: ptr = offset.8 v1, v21
              v24: float64 x4 = load.stable v23
              v25: float64 x4 = add v22, v24
              yield v25
            v26: float64 x4 = select v17, v20, v13
            yield v26
          v27: float64 x2 = shuffle.(0, 1) v11, v11
          v28: float64 x2 = shuffle.(2, 3) v11, v11
          v29: float64 x2 = add v27, v28
          v30: float64 = lane v29, 0
          v31: float64 = lane v29, 1
          v32: float64 = add v30, v31
          store v0, v32
          return
        """,
    )


def test_only_a_loop_that_may_be_short_has_a_scalar_copy():
    assert_text(
        vectorized(doubled, whole=True),
        """
        f(v0: ptr, v1: ptr, v2: ptr, v3: int64)
          v4: bool = ge v3, 4
          if v4
            loop 0, v3, 4 as (v5: int64)
              v6: ptr = offset.8 v1, v5
              v7: float64 x4 = load.stable v6
              v8: float64 x4 = mul v7, 2.0
              v9: ptr = offset.8 v0, v5
              store v9, v8
          else
            loop 0, v3, 1 as (v10: int64)
              v11: ptr = offset.8 v1, v10
              v12: float64 = load.stable v11
              v13: float64 = mul v12, 2.0
              v14: ptr = offset.8 v0, v10
              store v14, v13
          return
        """,
    )


def test_a_gather_loads_lane_by_lane():
    assert_text(
        vectorized(gathered, 2, fewest=2, whole=True),
        """
        f(v0: ptr, v1: ptr, v2: ptr, v3: int64)
          loop 0, v3, 2 as (v4: int64)
            v5: ptr = offset.8 v2, v4
            v6: int64 = load.stable v5
            v7: ptr = offset.8 v1, v6
            v8: ptr = offset.8 v5, 1
            v9: int64 = load.stable v8
            v10: ptr = offset.8 v1, v9
            v11: float64 = load.stable v7
            v12: float64 = load.stable v10
            v13: float64 x2 = pack v11, v12
            v14: ptr = offset.8 v0, v4
            store v14, v13
          return
        """,
    )


def test_an_accumulating_store_takes_its_lanes_in_turn():
    assert_text(
        vectorized(scattered, 2, fewest=2, whole=True),
        """
        f(v0: ptr, v1: ptr, v2: ptr, v3: int64)
          loop 0, v3, 2 as (v4: int64)
            v5: ptr = offset.8 v2, v4
            v6: ptr = offset.8 v1, v4
            v7: float64 x2 = load.stable v6
            v8: int64 = load.stable v5
            v9: ptr = offset.8 v0, v8
            v10: float64 = lane v7, 0
            v11: ptr = offset.8 v5, 1
            v12: int64 = load.stable v11
            v13: ptr = offset.8 v0, v12
            v14: float64 = lane v7, 1
            v15: float64 = load v9
            v16: float64 = add v15, v10
            store v9, v16
            v17: float64 = load v13
            v18: float64 = add v17, v14
            store v13, v18
          return
        """,
    )


@pytest.mark.parametrize("lanes", [2, 8])
@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (doubled, lambda out, x, i, n: np.put(out, range(n), 2 * x[:n])),
        (total, lambda out, x, i, n: np.put(out, 0, x[:n].sum())),
        (gathered, lambda out, x, i, n: np.put(out, range(n), x[i[:n]])),
        (scattered, lambda out, x, i, n: np.add.at(out, i[:n], x[:n])),
        (accumulated, lambda out, x, i, n: np.add.at(out, np.s_[:n], x[:n])),
        (updated, lambda out, x, i, n: np.add.at(out, np.s_[:n], 1)),
        (backwards, lambda out, x, i, n: np.put(out, range(n), x[::-1][:n])),
        (columns, lambda out, x, i, n: np.put(out, range(n), (x[::2] - 3 * x[1::2])[:n])),
    ],
)
def test_vector_code_does_what_the_scalar_loop_says_at_every_length(body, reference, lanes):
    call, numbers = native(vectorized(body, lanes, body is total)), np.random.default_rng(0)
    x, indices = numbers.integers(1, 99, 100) * 1.0, numbers.integers(0, 5, 100)
    for n in range(3 * lanes + 2):
        found, expected = np.arange(100.0), np.arange(100.0)
        call(found, x, indices, n)
        reference(expected, x, indices, n)
        assert_array_equal(found, expected)


@pytest.mark.parametrize("lanes", [2, 16])
@pytest.mark.parametrize("vector", [True, False])
def test_a_function_with_several_results_runs_on_vectors(vector, lanes, monkeypatch):
    name, results = f"powers_{vector}", ("square", "cube", "fourth")
    body = lambda b, x: (x * x, x * x * x, x * x * x * x)
    monkeypatch.setitem(MATH, name, MathFunction(body, 3, vector, results))

    def mixed(b, out, x, indices, k):
        square, cube, fourth = b.math_results(name, 3, load(b, x, k))
        b.store(out, k, square - 2.0 * cube + 5.0 * fourth)

    call, x = native(vectorized(mixed, lanes)), np.arange(2.0, 39)
    for n in (1, 37):
        found = np.zeros(n)
        call(found, x, x, n)
        assert_array_equal(found, (x**2 - 2 * x**3 + 5 * x**4)[:n])


def test_a_rounded_product_is_not_fused_into_a_sum():
    def difference(b, out, x, indices, k):
        b.contract = True
        first, second = load(b, x, k), load(b, indices, k)
        b.store(out, k, rounded(b, first * first) - rounded(b, second * second))

    found, x = np.ones(9), np.linspace(0.1, 0.9, 9)
    for n in (3, 9):
        native(vectorized(difference))(found, x, x, n)
        assert_array_equal(found[:n], 0)


def test_only_much_code_that_hardly_loops_is_compiled_quickly(monkeypatch):
    monkeypatch.setattr(tuning, "QUICK_CODE", 500)

    def chain(steps, work):
        def body(b, out, x, indices, k):
            y = load(b, x, k)
            for step in range(steps):
                y = y + b.math("sin", y + step) * 0.01
            b.store(out, k, y)

        b = vectorized(body)
        b.function.work = work
        return b

    assert not Module([chain(10, 1000).function]).quick
    assert not Module([chain(100, 10**6).function]).quick
    quick, optimized = chain(100, 1000), chain(100, np.inf)
    assert Module([quick.function]).quick and not Module([optimized.function]).quick
    assert assemble([quick.function]).image != assemble([optimized.function]).image
    x, found = np.linspace(0, 1, 9), np.zeros(9)
    native(quick)(found, x, x, 9)
    for step in range(100):
        x = x + np.sin(x + step) * 0.01
    np.testing.assert_allclose(found, x, rtol=0, atol=1e-14)
