"""A value that is no tensor costs the steps that touch it, and the rest stays native."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_int, c_size_t, c_void_p

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold import function, ifelse
from tenfold.compile import SharedVariable
from tenfold.compile.pointer import c_function
from tenfold.graph import Constant, Op, Type

x, ONES = pt.dvector("x"), np.ones(20)
alive = weakref.WeakSet()


class Box:
    def __init__(self, held):
        self.held = held
        alive.add(self)


class BoxType(Type):
    def filter(self, value, strict=False, allow_downcast=None):
        if not isinstance(value, Box):
            raise TypeError("expected a Box")
        return value


box, fixed_vector = BoxType(), pt.tensor(shape=(20,), dtype="float64").type


class Python(Op):
    def __init__(self, title, itypes, otype, run):
        self.title, self.itypes, self.otypes, self.run = title, itypes, [otype], run

    def __repr__(self):
        return self.title

    def perform(self, node, inputs, output_storage):
        output_storage[0][0] = self.run(*inputs)


pack = Python("pack", [x.type], box, Box)
unpack = Python("unpack", [box], fixed_vector, lambda a: a.held)
add = Python("add", [box, box], box, lambda a, b: Box(a.held + b.held))


@pytest.fixture(params=["FAST_RUN", "DebugMode", "FAST_COMPILE"])
def mode(request):
    return request.param


@pytest.fixture(autouse=True)
def no_boxes_left_from_other_tests():
    alive.clear()


def scan(step, starts, n_steps):
    """The final states, of which some are opaque."""
    parameters = [start.type() for start in starts]
    body = tenfold.graph.frozen.Graph(parameters, step(*parameters))
    loop = tenfold.control.loop.Loop(body, len(starts), 0, False, False)
    return loop(pt.constant(n_steps, dtype="int64"), *starts, return_list=True)


def test_the_rest_of_the_function_is_native():
    f = function([x], pt.exp(unpack(pack(pt.sin(x)))).sum())
    for _ in range(2):
        assert_allclose(f(ONES), 20 * np.exp(np.sin(1)))
        assert not alive
    report = tenfold.explain(f)
    assert report.python_ops == ["pack", "unpack"]
    assert len(report.kernels) == 2 and not report.interpreted


def test_as_argument_result_and_constant(mode):
    a, given, kept = box("a"), Box(ONES), Box(3 * ONES)
    f = function([a, x], [add(a, pack(2 * x)), a, Constant(box, kept), unpack(a) + x], mode)
    for argument in (ONES, [1.0] * 20):
        total, same, constant, tensor = f(given, argument)
        assert same is given and constant is kept
        assert_allclose([total.held, tensor], [3 * ONES, 2 * ONES])
    assert function([a], a, mode)(given) is given
    with pytest.raises(TypeError, match="input 0, a"):
        f(ONES, ONES)


def test_as_shared_state_that_a_failed_call_leaves_alone(mode):
    a, b = (SharedVariable(box, Box(k * ONES)) for k in (1, 2))
    calls, i = tenfold.shared(0), pt.lscalar()
    f = function([i], unpack(a)[i], mode, updates={a: b, b: add(a, b), calls: calls + 1})
    assert [f(0) for _ in range(5)] == [1, 2, 3, 5, 8]
    with pytest.raises(IndexError):
        f(20)
    assert (f(0), calls.get_value()) == (13, 6)


def test_in_a_branch(mode):
    c, doubled = pt.lscalar(), add(pack(x), pack(x))
    f = function([c, x], pt.exp(unpack(ifelse(c, doubled, pack(pt.sin(x))))), mode)
    assert_allclose([f(1, ONES)[0], f(0, ONES)[0]], np.exp([2, np.sin(1)]))
    assert mode == "FAST_COMPILE" or "branch" in [s.kind for s in tenfold.explain(f).steps]


def test_states_outlive_the_step_that_made_them(mode):
    def step(a, b, c, d):
        return b, c, d, add(a, pack(unpack(d) / 2))

    def twice(*states):
        return scan(step, states, 3)

    values = [1, 2, 3, 4]
    finals = scan(twice, [pack(k * x) for k in values], 4)
    for _ in range(12):
        values = [*values[1:], values[0] + values[3] / 2]
    f = function([x], [unpack(final)[0] for final in finals], mode)
    assert_allclose(f(ONES), values)
    assert mode == "FAST_COMPILE" or "loop" in [s.kind for s in tenfold.explain(f).steps]


def test_a_long_loop_holds_few_objects():
    counts = []
    counting = Python("count", [box], box, lambda a: counts.append(len(alive)) or Box(a.held + 1))
    (final,) = scan(lambda a: [counting(a)], [pack(x)], 300)
    assert_allclose(function([x], unpack(final))(ONES), 301)
    assert max(counts) <= 3


def test_scan_reads_one_from_outside(mode):
    outside = pack(x)
    rows = tenfold.scan(
        lambda s: s * unpack(add(outside, pack(s))).mean(),
        outputs_info=[pt.specify_shape(x, 20)],
        n_steps=2,
        return_updates=False,
    )
    assert_allclose(function([x], rows[:, 0], mode)(ONES), [2, 6])


def test_a_failed_call_holds_nothing():
    f = function([x], unpack(pack(x)))
    for _ in range(2):
        with pytest.raises(TypeError, match="wrong output"):
            f(np.ones(3))
    gc.collect()
    assert not alive


def test_an_op_may_call_its_own_function():
    def again(a):
        return Box(f(a.held - 1)) if a.held[0] else a

    first = pack(x)
    f = function([x], unpack(add(Python("again", [box], box, again)(first), first)))
    assert_allclose(f(4 * ONES), 10)


def test_what_follows_from_constants_is_computed_once():
    runs = []
    read = Python("read", [box], x.type, lambda a: runs.append(1) or a.held)
    read.foldable = True
    f = function([x], x * pt.log(read(Constant(box, Box(np.arange(1.0, 21))))))
    for _ in range(3):
        assert_allclose(f(ONES), np.log(np.arange(1, 21)))
    assert len(runs) == 1 and not tenfold.explain(f).python_ops


def test_threads_keep_their_own_objects_from_python_and_from_c():
    position = fixed_vector()
    (final,) = scan(lambda a: [add(a, a)], [pack(position)], 10)
    f, pointer = function([position], unpack(final)), c_function(position, [unpack(final)], True)
    call = CFUNCTYPE(c_int, c_size_t, c_size_t, c_void_p, c_void_p, c_void_p)(pointer.address)

    def both(k):
        given, out = k * ONES, np.empty(20)
        assert call(20, 20, given.ctypes.data, out.ctypes.data, pointer.data) == 0
        return f(given)[0], out[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both, range(200))) == [(1024 * k, 1024 * k) for k in range(200)]
    assert len(alive) <= 4 * 2 * 2  # from C, each thread keeps two from each of the two places
    pointer = None
    gc.collect()
    assert not alive
