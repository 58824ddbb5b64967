"""What the cache holds changes nothing but the time to compile."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tenfold.raise_op import CheckAndRaise

import tenfold
import tenfold.tensor as pt
from tenfold import function, ifelse
from tenfold.compile import cache
from tenfold.data import ask
from tenfold.graph import Constant
from tenfold.native import jit
from tenfold.ops.reduce import Max
from tenfold.rewrite.registry import RULES, canonicalize, rewrite

s, x = pt.dscalar("s"), pt.dvector("x")
WEIGHTS = np.linspace(1, 2, 200)


@pytest.fixture(autouse=True)
def entries(monkeypatch, tmp_path):
    """Counts the entries of a cache that starts empty."""
    function([s], s + 1)(0)  # loads the code that all functions share
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(list(cache.folder().glob("*.entry")))


@pytest.fixture
def no_more_compiles(monkeypatch):
    return lambda: monkeypatch.setattr(jit.llvm.TargetMachine, "emit_object", None)


def with_entry(array, value):
    return np.where(np.arange(len(array)) == 3, value, array)


def guarded_lookup(position):
    """Whether the table's entries are positive is asked only if the positions are in range."""
    where = pt.constant(with_entry(np.arange(30) ** 2 % 40, abs(position)))
    found = pt.constant(with_entry(np.arange(1.0, 41), -5.0 if position < 0 else 4.0))[where]
    return function([s], ifelse(pt.all(where < 40), pt.switch(found > 0, s * found, s).sum(), -s))


@pytest.mark.parametrize("order", [(3, -3, 99), (99, -3, 3), (-3, 99, 3)])
def test_each_path_through_the_questions_keeps_its_code(order, entries, no_more_compiles):
    rest = 2 * (np.delete(np.arange(30) ** 2 % 40, 3) + 1).sum()
    expected = {3: rest + 8, -3: rest + 2, 99: -2}
    assert [guarded_lookup(k)(2.0) for k in order] == [expected[k] for k in order]
    assert entries() == 3
    no_more_compiles()
    assert {k: guarded_lookup(k)(2.0) for k in expected} == expected
    assert guarded_lookup(77)(2.0) == -2


def weighted(weight):
    w = pt.constant(with_entry(WEIGHTS, weight))
    return function([x, s], pt.switch(w > 0, x * s, x) * s * w)(np.sin(WEIGHTS), 0.3)


def test_a_mixed_answer_serves_no_other_data(entries):
    cold = weighted(1.5)
    cache.trim(0)
    weighted(-1.5)
    assert_array_equal(weighted(1.5), cold)
    assert entries() == 2


def test_an_answer_that_raised_serves_no_other_data(entries):
    def picked(position):
        found = pt.constant(WEIGHTS)[with_entry(np.arange(30) ** 2 % 40, position)]
        # Only the question ever indexes, since the other condition settles the result.
        return function([s], pt.switch((found > 0) & (pt.constant(WEIGHTS[:30]) < 0), 0, s).sum())

    assert [picked(position)(2.0) for position in (999, 5, 888, 6)] == [60] * 4
    assert entries() == 2


def test_any_entry_may_be_evicted():
    expected = {k: guarded_lookup(k)(2.0) for k in (3, 99, -3)}
    for entry in sorted(cache.folder().glob("*.entry")):
        entry.unlink()
        assert {k: guarded_lookup(k)(2.0) for k in reversed(expected)} == expected


def place_of_largest(array):
    return int(array.argmax())


def test_a_rule_may_ask_its_own_question(entries, no_more_compiles):
    def largest(position):
        scaled = pt.constant(with_entry(WEIGHTS, position)) * pt.exp(s)
        return function([s], scaled.max())

    assert_allclose(largest(9.0)(0), 9)  # this code must not serve once there is a further rule

    @rewrite(Max, stage=canonicalize)
    def largest_of_scaled_data(value):
        data = [factor for factor in value._0.args if factor.fixed]
        place = ask(place_of_largest, *data) if data else None
        return None if place is None else value._0[place]

    try:
        assert_allclose([largest(value)(0) for value in (9.0, 0.5)], [9, 2])
        assert entries() == 3
        no_more_compiles()
        assert_allclose([largest(value)(0) for value in (0.25, 7.0)], [2, 7])
    finally:
        del RULES["largest_of_scaled_data"]
    assert ask(place_of_largest, pt.constant(WEIGHTS)) is None


def run_as(script, source):
    """The message of the IndexError that `f(*arguments)` raises, both defined by the source."""
    scope = {"pt": pt, "tenfold": tenfold, "x": x, "s": s}
    exec(compile(source, script, "exec"), scope)
    with pytest.raises(IndexError) as caught:
        scope["f"](np.ones(3), 1.0)
    return " ".join([str(caught.value), *getattr(caught.value, "__notes__", [])])


@pytest.mark.parametrize(
    "output",
    [
        "x[pt.cast(s, 'int64') + 5]",
        "tenfold.ifelse(s > 0, x[5], x[0])",
        "tenfold.scan(lambda a: tenfold.ifelse(a > 0, x[5], s), x, return_updates=False)",
        "s * pt.constant([1.5, 2, 3, 4, 5])[[k * k for k in range(20)]]",
    ],
)
def test_errors_cite_the_script_that_runs(output):
    for script, line in [("earlier.py", 1), ("later.py", 1), ("later.py", 3), ("earlier.py", 1)]:
        source = (
            "\n" * (line - 1) + f"f = tenfold.function([x, s], {output}, on_unused_input='ignore')"
        )
        message = run_as(script, source)
        assert f"{script}, line {line}" in message
        assert message.count(".py") == message.count(f"{script}, line {line}")


def test_one_inner_graph_used_twice_is_not_two_equal_ones():
    source = """def make():
    a = pt.dvector()
    return tenfold.OpFromGraph([a], [pt.exp(a) * 2 + 1])
first = make()
total = first(x) + {}(x * s)
f = tenfold.function([x, s], total[pt.cast(s, 'int64') + 5])"""
    for second in ["make()", "first"] * 2:
        assert "script.py, line 6" in run_as("script.py", source.format(second))


def test_a_check_raises_the_class_that_is_defined_now(entries):
    for _ in range(2):

        class Refused(Exception):
            pass

        with pytest.raises(Refused):
            function([s], CheckAndRaise(Refused, "negative")(s, s > 0))(-1)
    assert entries() == 1


def test_a_constant_of_an_open_type_counts_with_its_shape():
    for shape in [(2, 2), (4, 1), (20, 3), (30, 2)]:
        value = np.arange(float(np.prod(shape))).reshape(shape)
        assert_array_equal(function([s], s * Constant(pt.dmatrix().type, value))(2), 2 * value)


def test_names_and_tags_stay_out_of_the_cache():
    z = pt.zvector("private name")
    early = pt.log(pt.constant(WEIGHTS))
    early.name, early.tag.note = "private name", lambda: "cannot be pickled"
    assert_allclose(function([z], pt.exp(z) * early)(np.zeros(200)), np.log(WEIGHTS))
    (entry,) = cache.folder().glob("*.entry")
    assert b"private" not in entry.read_bytes()
