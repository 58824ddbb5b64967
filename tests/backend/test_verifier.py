"""Code that breaks an invariant of the loop IR never reaches LLVM."""

import pytest

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.verify import BadCode, verify
from tenfold.native.emit import Module


def escapes_its_loop(b, p, n, x):
    with b.loop(0, n) as loop:
        inner = b.load(p, loop.index, "float64")
    b.store(p, 0, inner)


def crosses_to_the_other_side(b, p, n, x):
    with b.when(n > 0) as branch:
        inner = b.load(p, 0, "float64")
        branch.otherwise()
        b.store(p, 0, inner)


def is_used_before_it_is_made(b, p, n, x):
    b.store(p, 0, b.sqrt(x))
    b.block.body.reverse()


def mixes_dtypes(b, p, n, x):
    b.store(p, 0, b.pure("add", (x, n), "float64", 1))


def mixes_lanes(b, p, n, x):
    b.store(p, 0, b.pure("add", (x, b.splat(x, 4)), "float64", 4))


def compares_unlike_values(b, p, n, x):
    b.store(p, 0, b.pure("lt", (x, n), "bool", 1))


def selects_by_a_number(b, p, n, x):
    b.store(p, 0, b.select(n, x, 1.0))


def branches_on_a_vector(b, p, n, x):
    with b.when(b.splat(n > 0, 4)):
        b.store(p, 0, x)


def stores_to_a_number(b, p, n, x):
    b.store(n, 0, x)


def indexes_by_a_float(b, p, n, x):
    b.store(p, x, x)


def loops_up_to_a_float(b, p, n, x):
    with b.loop(0, x):
        b.store(p, 0, x)


def carries_another_dtype(b, p, n, x):
    with b.loop(0, n, [x]) as loop:
        loop.next(loop.index)


def gives_on_one_side_only(b, p, n, x):
    with b.when(n > 0) as branch:
        branch.give(x)


def calls_with_wrong_arguments(b, p, n, x):
    callee = CodeBuilder("callee", ["int64"])
    callee.finish()
    b.call(callee.function, [x])


def adds_several_results_at_once(b, p, n, x):
    whole = b.math_results("sin_cos", 2, x)[0].args[0]
    b.store(p, 0, b.pure("part", (whole + whole,), "float64", 1, 0))


def takes_a_part_that_is_not_there(b, p, n, x):
    whole = b.math_results("sin_cos", 2, x)[0].args[0]
    b.store(p, 0, b.pure("part", (whole,), "float64", 1, 2))


def returns_two_types(b, p, n, x):
    with b.when(n > 0):
        b.finish(x)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (escapes_its_loop, "not defined"),
        (crosses_to_the_other_side, "not defined"),
        (is_used_before_it_is_made, "not defined"),
        (mixes_dtypes, "add has"),
        (mixes_lanes, "add has"),
        (compares_unlike_values, "lt has"),
        (selects_by_a_number, "select has"),
        (branches_on_a_vector, "if has"),
        (stores_to_a_number, "store has"),
        (indexes_by_a_float, "offset has"),
        (loops_up_to_a_float, "loop has"),
        (carries_another_dtype, "loop has"),
        (gives_on_one_side_only, "if has"),
        (calls_with_wrong_arguments, "call has"),
        (adds_several_results_at_once, "add has"),
        (takes_a_part_that_is_not_there, "part has"),
        (returns_two_types, "return has"),
    ],
)
def test_bad_code_is_refused(build, words):
    b = CodeBuilder("broken", ["ptr", "int64", "float64"], exported=True)
    build(b, *b.parameters)
    b.finish(b.parameters[1])
    with pytest.raises(BadCode, match=f"broken.*{words}"):
        verify(b.function)
    with pytest.raises(BadCode):
        Module([b.function])


def test_a_wrong_count_of_results_is_refused():
    b = CodeBuilder("broken", ["float64"], exported=True)
    b.finish(b.math_results("sin_cos", 3, *b.parameters)[0])
    with pytest.raises(BadCode, match="call has"):
        Module([b.function])
