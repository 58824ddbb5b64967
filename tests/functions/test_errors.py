"""Bad input names the variable, the op and the user's line, and leaves the function usable."""

import inspect
import re
import runpy

import numpy as np
import pytest
from tenfold.raise_op import Assert

import tenfold.tensor as pt
from tenfold import In, function, shared
from tenfold.compile.definition import MissingInputError, UnusedInputError


def message(kind, call, *arguments, **keywords):
    with pytest.raises(kind) as caught:
        call(*arguments, **keywords)
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


def cites(text, file, line):
    return re.search(rf"{re.escape(file)}\D+{line}\b", text)


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.ones((3, 2), "int32"), ["1 ax", "got 2", "(3, 2)"]),
        (7, ["1 ax", "got 0"]),
        (np.array([0.5, 1, 2]), ["int32", "float64"]),
        (np.array([1, 2, 2**40]), ["int32", "int64"]),
        (np.ones(3, complex), ["int32", "complex128"]),
        (np.ones(4, "int32"), ["(3,)", "(4,)"]),
        ("abc", ["numbers", "str"]),
        (None, ["numbers", "None"]),
        (np.ma.masked_equal(np.arange(3, dtype="int32"), 1), ["mask"]),
        ([[1], [2, 3]], ["shape"]),
    ],
)
def test_a_bad_argument_is_named_with_what_was_expected_and_what_came(value, words, warm):
    scale, counts = pt.dscalar("scale"), pt.tensor("counts", dtype="int32", shape=(3,))
    f = function([scale, counts], scale * counts, name="weigh")
    if warm:
        f(np.array(1.0), np.ones(3, "int32"))
    text = message(TypeError, f, np.array(1.0), value)
    assert all(word in text for word in ["counts", "weigh", *words]), text
    assert f(2, [1, 2, 3]).tolist() == [2, 4, 6]


def test_a_symbolic_argument_is_refused_by_name():
    x = pt.dvector("heights")
    assert "heights" in message(TypeError, function([x], 2 * x), pt.dvector("other"))


def test_wrong_counts_and_keywords():
    x, y = pt.dscalars("width", "height")
    f = function([x, y], x * y)
    assert f(2, 3) == 6
    assert re.search("2 arguments.*none for.*height", message(TypeError, f, 1))
    assert re.search("2 arguments.*width, height.*got 3", message(TypeError, f, 1, 2, 3))
    assert re.search("'depth'.*width, height", message(TypeError, f, 1, depth=2))
    assert "two values for 'width'" in message(TypeError, f, 1, width=2)
    twin = pt.dscalar("width")
    assert "several inputs named" in message(TypeError, function([x, twin], x + twin), width=1)


MISFITS = {
    "add": lambda m, v: m + v,
    "dot": lambda m, v: pt.dot(m, v),
    "reshape": lambda m, v: m.reshape((v.shape[0], 3)),
    "concatenate|join": lambda m, v: pt.concatenate([m, v[None]]),
    "set_subtensor|set_slice": lambda m, v: pt.set_subtensor(m[0], v),
    "sub": lambda m, v: (m - v).shape,
    "mul": lambda m, v: 0 * (m * v),
}


@pytest.mark.parametrize("name", MISFITS)
@pytest.mark.parametrize("earlier", [(), (3,)])
def test_lengths_that_do_not_fit_name_the_op_and_the_line(mode, name, earlier):
    m, v, calls = pt.dmatrix("m"), pt.dvector("v"), shared(0)
    f = function([m, v], MISFITS[name](m, v), mode, updates={calls: calls + 1})
    for n in earlier:
        f(np.ones((n, n)), np.ones(n))
    text = message(ValueError, f, np.ones((5, 5)), np.ones(7))
    assert re.search(name, text), text
    assert cites(text, "test_errors.py", MISFITS[name].__code__.co_firstlineno), text
    assert re.search(r"\b(7|21)\b", text), text
    assert calls.get_value() == len(earlier)
    f(np.ones((3, 3)), np.ones(3))
    assert calls.get_value() == len(earlier) + 1


LOOKUPS = [
    lambda x, i: x[i],
    lambda x, i: pt.exp(x[i]).sum(),
    lambda x, i: x[i[-1]],
    lambda x, i: pt.inc_subtensor(x[i], 1),
    lambda x, i: pt.set_subtensor(x[i], 1),
    lambda x, i: pt.set_subtensor(x[i[-1]], 1),
]


@pytest.mark.parametrize("lookup", LOOKUPS)
@pytest.mark.parametrize("count", [2, 37])
def test_an_index_out_of_range_is_an_index_error_with_the_line(lookup, count):
    x, i = pt.dvector("x"), pt.lvector("i")
    f = function([x, i], lookup(x, i))
    for outside in (20, -21, 2**62, -(2**63), 2**63 - 1):
        text = message(IndexError, f, np.ones(20), [0] * (count - 1) + [outside])
        assert str(outside) in text and "20" in text, text
        assert cites(text, "test_errors.py", lookup.__code__.co_firstlineno), text
    assert np.isfinite(f(np.ones(20), [19] * (count - 1) + [-20])).all()


def test_a_failed_assertion_has_its_own_words_and_the_line(mode):
    x = pt.dscalar("x")
    checked, line = Assert("x {must} be 100% positive")(x, x > 0), inspect.currentframe().f_lineno
    f = function([x], pt.log(checked), mode)
    text = message(AssertionError, f, -1)
    assert "x {must} be 100% positive" in text and cites(text, "test_errors.py", line), text
    assert f(1) == 0


SCRIPT = """import tenfold, tenfold.tensor as pt
x, y, i = pt.dvector(), pt.dvector(), pt.lvector()
z = x + y
f = tenfold.function([x, y, i], z[i])
"""


def test_a_cache_hit_cites_the_script_that_is_running(compiles, tmp_path):
    for name, padding in (("first.py", 0), ("second.py", 40)):
        (tmp_path / name).write_text("\n" * padding + SCRIPT)
        f = runpy.run_path(str(tmp_path / name))["f"]
        assert cites(message(IndexError, f, [1, 2], [1, 2], [5]), name, padding + 4)
        assert cites(message(ValueError, f, [1, 2], [1, 2, 3], [0]), name, padding + 3)
        assert len(compiles) == 2


def test_a_cache_hit_tells_apart_lines_that_the_first_script_had_as_one(compiles, tmp_path):
    joined = SCRIPT.replace("z = x + y\n", "z = x + y; ")
    for name, text, lines in (("joined.py", joined, (3, 3)), ("apart.py", SCRIPT, (3, 4))):
        (tmp_path / name).write_text(text)
        f = runpy.run_path(str(tmp_path / name))["f"]
        assert cites(message(IndexError, f, [1, 2], [1, 2], [5]), name, lines[1])
        assert cites(message(ValueError, f, [1, 2], [1, 2, 3], [0]), name, lines[0])


def test_bad_definitions_name_the_variable():
    x, y, state = pt.dvector("left"), pt.dvector("right"), shared(np.zeros(2), "state")
    assert "right" in message(MissingInputError, function, [x], x + y)
    assert "right" in message(UnusedInputError, function, [x, y], x)
    with pytest.warns(UserWarning, match="right"):
        function([x, y], x, on_unused_input="warn")
    assert "left" in message(ValueError, function, [x, x], x)
    assert "list" in message(TypeError, function, x, x)
    assert "state" in message(TypeError, function, [state], state)
    assert "left" in message(TypeError, function, [x], x, updates={x: x + 1})
    assert "state" in message(ValueError, function, [x], x, updates=[(state, x), (state, -x)])
    for wrong in (x.sum(), x.astype("float32")):
        text = message(TypeError, function, [x], x, updates={state: wrong})
        assert all(word in text for word in ("state", "float64[?]", str(wrong.type))), text
    assert "right" in message(TypeError, function, [x], y, givens={y: x.sum()})
    assert "left" in message(TypeError, function, [In(x, value=1.0)], x)
    assert "FAST_RUN" in message(ValueError, function, [x], x, mode="quick")


def test_a_bad_shared_value_is_named_and_not_stored():
    state = shared(np.zeros(2, "int32"), "state", shape=(2,))
    for bad in (np.zeros(3, "int32"), np.zeros((2, 2), "int32"), [0.5, 1], "ab", [[1], [1, 2]]):
        assert "state" in message(TypeError, state.set_value, bad)
    assert state.get_value().tolist() == [0, 0]
