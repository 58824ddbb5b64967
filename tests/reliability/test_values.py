"""Extreme values, arguments as people hold them, and names."""

import os
import pickle
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from isolation import each, isolated
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import In, function, shared

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def division_and_shifts(dtype):
    info, bits = np.iinfo(dtype), np.iinfo(dtype).bits
    edges = [
        n
        for n in (info.min, -bits, -1, 0, 1, 7, bits - 1, bits, bits + 1, info.max)
        if n >= info.min
    ]
    p, q = np.array([*product(edges, edges)], dtype).T
    x, y = pt.vector(dtype=dtype), pt.vector(dtype=dtype)

    def model(x, y):
        fixed = [np.array(n).astype(dtype) for n in (0, -1, bits)]
        divided = [r for d in (y, *fixed) for r in (x // d, x % d, x << d, x >> d)]
        return [*divided, -x, abs(x), x * y]

    for result, expected in zip(function([x, y], model(x, y))(p, q), model(p, q), strict=True):
        assert_array_equal(result, expected, strict=True)


def casts():
    """C leaves these to the CPU. Tenfold gives what x86-64 does, on every CPU and in every lane."""
    x, value = pt.dvector(), np.tile([np.nan, np.inf, -np.inf, 1e300, -1e300, 3.9, -0.9], 9)
    results = function([x], [x.astype(dtype) for dtype in (*INTEGERS, "bool", "float32")])(value)
    for dtype, result in zip(INTEGERS, results):
        assert_array_equal(result, np.tile(result[:7], 9))
        assert result[5:7].tolist() == [3, 0]
        if dtype in ("int32", "int64"):
            assert (result[:5] == np.iinfo(dtype).min).all()
    assert results[-2].all()
    assert_array_equal(results[-1], value.astype("float32"))


def empty_reductions():
    x, names = pt.dmatrix(), ("sum", "prod", "all", "any")
    f = function(
        [x], [getattr(x, name)(axis) for name in names for axis in (None, 0, 1)] + [x.mean()]
    )
    for shape in ((0, 3), (3, 0), (0, 0)):
        value = np.ones(shape)
        expected = [getattr(value, name)(axis) for name in names for axis in (None, 0, 1)] + [
            np.nan
        ]
        for result, wanted in zip(f(value), expected, strict=True):
            assert_array_equal(result, wanted, strict=True)
    for name in ("max", "argmin"):
        f = function([x], getattr(x, name)(0))
        for shape in ((0, 3), (0, 5)):
            with pytest.raises(ValueError):
                f(np.ones(shape))
        assert f(np.ones((3, 0))).shape == (0,)


def impossible_sizes():
    m, n = pt.lscalars("m", "n")
    block = pt.ones((m, n))
    table = pt.exp(pt.arange(m)[:, None] + pt.arange(n))
    for output in (block, table, table.cumsum(1).max()):
        f = function([m, n], output)
        for sizes in (
            (2**20, 2**20),
            (2**32, 2**32),
            (2**61, 1),
            (2**63 - 1, 2**63 - 1),
            (2**40, 2**24),
        ):
            with pytest.raises((MemoryError, ValueError)):
                f(*sizes)
        assert np.isfinite(f(2, 3)).all()
    with pytest.raises(ValueError):
        function([m, n], block)(-2, -3)
    x = pt.dvector()
    with pytest.raises(ValueError):  # the product wraps round to 0
        function([x, m, n], x.reshape((m, n)).shape)(np.ones(0), 2**32, 2**32)
    for length in (2**20, 2**32):
        with pytest.raises((MemoryError, ValueError)):
            table = pt.exp(x[0] * pt.arange(length)[:, None] + pt.arange(length))
            function([x], table.cumsum(1)[-1, -1])([1.0])


def negative_integer_powers():
    x, y = pt.lvector(), pt.lvector()
    f = function([x, y], x**y)
    assert_array_equal(
        f([3, -2, 0], [2**62 + 1, 63, 0]), np.array([3, -2, 0]) ** [2**62 + 1, 63, 0]
    )
    with pytest.raises(ValueError):
        f([2, 0, 1], [1, -1, 1])


@isolated
def test_extreme_values():
    np.seterr(all="ignore")
    integers = [
        partial(division_and_shifts, dtype) for dtype in ("int8", "int32", "int64", "uint64")
    ]
    each(*integers, casts, empty_reductions, impossible_sizes, negative_integer_powers)


@isolated(gigabytes=6)
def test_arrays_past_two_to_the_31_elements():
    n = 2**31 + 1029
    value = np.zeros(n, "int8")  # its pages are never written, but for a few
    value[[5, 2**31 + 3, n - 1]] = 1, 7, 2
    x, i = pt.bvector("x"), pt.lvector("i")
    rows = x[:-1].reshape((4, -1))
    f = function(
        [x, i], [x.max(), x[i], x[-3:], x[::-1][1025], rows[3, -1025], x[:: 2**20][-1], x.shape[0]]
    )
    results = f(value, np.array([2**31 + 3, -1, 5, 5 - n], "int64"))
    assert [r.tolist() for r in results] == [7, [7, 2, 1, 1], [0, 0, 2], 7, 7, 0, n]
    write = function(
        [In(x, mutable=True), i], x[i].inc(np.int8(1))[2**31 + 100 : 2**31 + 200].set(np.int8(9))
    )
    result = write(value, np.array([2**31 + 3, -1], "int64"))
    assert result[[3, 2**31 + 3, 2**31 + 150, n - 1]].tolist() == [0, 8, 9, 3]


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, "uint8")[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def layouts():
    import pandas as pd

    clean = np.tile(np.arange(1.0, 14), (11, 1))
    varied = clean + np.arange(11)[:, None] ** 2
    forms = [
        varied.tolist(),
        tuple(map(tuple, varied)),
        pd.DataFrame(varied, index=range(11, 0, -1)),
        pd.DataFrame(varied).astype({0: "int32", 1: "Float64"}),
        np.asfortranarray(varied),
        varied[::-1, ::-1].copy()[::-1, ::-1],
        np.repeat(varied, 2, axis=1)[:, ::2],
        np.broadcast_to(clean[0], clean.shape),
        np.frombuffer(varied.tobytes()).reshape(varied.shape),
        unaligned(varied),
        varied.astype(varied.dtype.newbyteorder()),
        varied.astype("int16"),
        varied.view(np.matrix),
        memoryview(varied),
    ]

    def model(xp, m, s):
        return [m * s, xp.sqrt(m).sum(0), m @ m.T, m.ravel()[::5], m.cumsum(1)]

    m, s = pt.dmatrix("m"), pt.dscalar("s")
    scalars = [2, 2.0, np.float32(2), np.int64(2), np.array(2, ">f8"), unaligned(np.array(2.0))]
    for order in (1, -1):
        f = function([m, s], model(pt, m, s))
        for k, form in enumerate([varied, *forms][::order]):
            before = np.array(form, "float64")
            for result, expected in zip(f(form, scalars[k % 6]), model(np, before, 2)):
                assert type(result) is np.ndarray
                assert_allclose(result, expected, rtol=1e-13)
            assert_array_equal(np.array(form, "float64"), before)
    v = pt.lvector("v")
    f = function([v], v[0] - v)
    for form in (pd.Series([1, 2, 3], index=[2, 1, 0]), range(1, 4), np.arange(1, 4, dtype="q")):
        assert f(form).tolist() == [0, -1, -2]
    flags = pt.vector(dtype="bool")
    assert function([flags], flags.sum())(np.arange(100, dtype="uint8").view(bool)) == 99


def aliases():
    x, y, state = pt.dvector("x"), pt.dvector("y"), shared(np.arange(101.0))
    value = np.arange(101.0)
    assert_array_equal(
        function([x, y], x[1:].inc(y[:-1]))(value, value)[1:], value[1:] + value[:-1]
    )
    f = function([x], [], updates={state: 2 * state + x[::-1]})
    for view in (lambda a: a, lambda a: a[:], lambda a: a[::-1]) * 2:
        before = state.get_value()
        f(view(state.get_value(borrow=True)))
        assert_array_equal(state.get_value(), 2 * before + view(before)[::-1])
    twin = shared(np.zeros(101))
    both = function([], [], updates={state: state + 1, twin: twin * 2})
    for _ in range(2):
        state.set_value(np.ones(101))
        twin.set_value(state.get_value(borrow=True), borrow=True)
        both()
        assert_array_equal([state.get_value(), twin.get_value()], np.full((2, 101), 2))
    for odd in (value[::-1], unaligned(value), np.broadcast_to(1.0, 101)):
        before = odd.copy()
        state.set_value(odd, borrow=True)
        both()
        assert_array_equal(state.get_value(), before + 1)


def refusals():
    import pandas as pd

    counts = pt.lvector("counts")
    f = function([counts], counts + 1)
    f(np.arange(2))
    masked, missing = np.ma.masked_equal(np.arange(2), 1), pd.Series([1, None], dtype="Int64")
    for bad in (masked, missing, [1.5, 2], [np.nan, 1], [2**70, 1], np.array([2**63, 1], "uint64")):
        with pytest.raises(TypeError, match="counts"):
            f(bad)
    heights = pt.dvector("heights")
    with pytest.raises(TypeError, match="heights"):
        function([heights], heights + 1)(np.array([2**53 + 1]))


@isolated
def test_arguments_as_people_hold_them():
    each(layouts, aliases, refusals)


@isolated
def test_names_stay_text(tmp_path):
    os.environ["TENFOLD_CACHE_DIR"] = tmp_path
    seen = set()
    for name in ("plain", "a\"b'c\\", "one\n}\ndefine void @x() {", "σ²🙂", "{0} %s {", "\0", ""):
        x, y, state = pt.dvector(name), pt.dvector(name), shared(1.0, name)
        total = x + 2 * y
        total.name = name
        f = function([x, y], total * state, name=name, updates={state: state + 1})
        assert f([1, 2], [3, 4]).tolist() == [7, 10]
        assert pickle.loads(pickle.dumps(f))([1, 2], [3, 4]).tolist() == [14, 20]
        assert pickle.loads(pickle.dumps(total)).name == name
        assert len(set(tenfold.explain(f).inputs)) == 3
        with pytest.raises(ValueError, match="add"):
            f([1, 2], [3, 4, 5])
        with pytest.raises(TypeError, match="input 1"):
            f([1, 2], "text")
        seen.add(frozenset((path.name, path.read_bytes()) for path in Path(tmp_path).iterdir()))
    assert len(seen) == 1
