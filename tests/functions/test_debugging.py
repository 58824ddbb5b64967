"""DebugMode, NanGuardMode and the profile."""

import inspect
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tenfold.tensor.rewriting.basic import register_canonicalize

import tenfold
import tenfold.tensor as pt
from tenfold import function, shared
from tenfold.compile.debug_modes import DebugMode, NanGuardMode
from tenfold.graph import node_rewriter
from tenfold.lower.registry import REGISTRY, instruction
from tenfold.rewrite.registry import RULES


def this_line():
    return inspect.currentframe().f_back.f_lineno


def test_debug_mode_passes_a_right_program():
    m, i, b = pt.dmatrix("m"), pt.lvector("i"), shared(np.linspace(-1, 1, 4))
    cost = pt.log(1 + pt.exp(m @ b))[i].sum() + pt.concatenate([m[0], m[1:, 0]]).cumsum().max()
    updates = {b: b - 0.01 * tenfold.grad(cost, b)}
    checked = function([m, i], cost, DebugMode(), updates=updates)
    for rows in (30, 41):
        value, picks = np.random.default_rng(rows).normal(size=(rows, 4)), np.arange(25) % 7
        expected = np.logaddexp(0, value @ b.get_value())[picks].sum()
        expected += np.concatenate([value[0], value[1:, 0]]).cumsum().max()
        assert_allclose(checked(value, picks), expected)


def test_debug_mode_passes_a_loop_and_a_rule_that_mends_rounding():
    x = pt.dvector("x")
    trace = tenfold.scan(lambda a, s: s / 2 + a, x, pt.zeros(()), return_updates=False)
    f = function(
        [x], [trace, pt.log(1 + pt.exp(1000 * x)), pt.log(1 - pt.sigmoid(33 * x))], "DebugMode"
    )
    assert_allclose(f([1.0, 2.0]), [[1, 2.5], [1000, 2000], [-33, -66]])


def test_debug_mode_names_a_wrong_rule():
    x = pt.dvector("x")
    waves, line = pt.sin(x), this_line()

    @register_canonicalize
    @node_rewriter([pt.sin])
    def small_angles(fgraph, node):
        return [node.inputs[0]]

    try:
        with pytest.raises(AssertionError, match=rf"small_angles.*test_debugging.py\D+{line}\b"):
            function([x], waves + 1, DebugMode())([0.5, 1.0])
        spared = function([x], waves + 1, DebugMode().excluding("small_angles"))
        assert_allclose(spared([0.5, 1.0]), np.sin([0.5, 1.0]) + 1)
    finally:
        del RULES["small_angles"]


def test_debug_mode_names_a_wrong_kernel(monkeypatch):
    x = pt.dvector("x")
    root, line = pt.sqrt(x), this_line()
    f = function([x], root.cumsum() + 1, "DebugMode")
    monkeypatch.setitem(REGISTRY, type(root.op), instruction(lambda b, x: b.sqrt(x) * 1.01))
    with pytest.raises(AssertionError, match=rf"kernel.*sqrt.*test_debugging.py\D+{line}\b"):
        f(np.arange(50.0))


def test_nan_guard_names_the_line_where_the_first_nan_arose():
    x, calls = pt.dvector("x"), shared(0)
    shifted = x - 2
    logs, line = pt.log(shifted), this_line()
    for mode in ("NanGuardMode", NanGuardMode()):
        f = function([x], pt.tanh(logs).sum(), mode, updates={calls: calls + 1})
        with pytest.raises(AssertionError, match=rf"(?s)log.*NaN.*test_debugging.py\D+{line}\b"):
            f([3.0, 1.0])
        with pytest.raises(AssertionError, match=r"input x.*NaN"):
            f([3.0, np.nan])
        assert f([3.0, 3.0]) == 0
    assert calls.get_value() == 2


def test_nan_guard_names_the_line_inside_a_loop():
    def step(item, total):
        return total + pt.sqrt(item)

    x = pt.dvector("x")
    f = function([x], tenfold.scan(step, x, pt.zeros(()), return_updates=False), NanGuardMode())
    line = step.__code__.co_firstlineno + 1
    with pytest.raises(AssertionError, match=rf"test_debugging.py\D+{line}\b"):
        f([1.0, -1.0])


def test_nan_guard_options():
    x = pt.dscalar("x")
    with pytest.raises(AssertionError, match="infinity"):
        function([x], pt.exp(x), NanGuardMode())(1000)
    with pytest.raises(AssertionError, match="1e10"):
        function([x], pt.exp(x), NanGuardMode())(100)
    lenient = NanGuardMode(inf_is_error=False, big_is_error=False)
    assert function([x], pt.exp(x), lenient)(1000) == np.inf


def test_a_profile_adds_up_each_step_with_its_lines():
    x, value = pt.dvector("x"), np.linspace(0, 1, 10_000)
    waves, line = pt.tanh(x).cumsum(), this_line()
    f = function([x], waves, profile=True)
    assert_allclose(f(value), np.tanh(value).cumsum())
    first = sum(step.seconds for step in f.profile.steps)
    f(value)
    assert 0 < first < sum(step.seconds for step in f.profile.steps)
    (kernel,) = (step for step in f.profile.steps if "tanh" in step.ops)
    assert any(str(line) in place for place in kernel.lines)
    assert {"rewrite", "plan", "emit"} <= f.profile.compile_seconds.keys()
    assert value.nbytes <= f.profile.peak_bytes < 2.1 * value.nbytes
    f.profile.summary(text := io.StringIO())
    assert "tanh" in text.getvalue()
    assert function([x], waves).profile is None
