"""Each kind of bad plan, made by damaging a good one, is rejected."""

import numpy as np
import pytest

import tenfold
import tenfold.tensor as pt
from tenfold.plan import planner
from tenfold.plan.checker import BadPlan, check_plan
from tenfold.plan.data import KernelStep, LearnStep, RequireStep

x = pt.tensor("x", shape=(100,))


def plan_of(outputs, inputs=(x,), **options):
    """A good plan, with a step and a buffer for each value."""
    mode = tenfold.get_mode("FAST_RUN").excluding("fusion", "inplace")
    return tenfold.function(list(inputs), outputs, mode, **options).inspect()[1]


def value_of(plan, name):
    (found,) = (v for step in plan.steps for v in step.writes if v.op.name == name)
    return found


def move(plan, name, onto):
    """Store a value in another's buffer, which is kept alive for it."""
    check_plan(plan)
    target = plan.homes[value_of(plan, onto) if isinstance(onto, str) else onto]
    own = plan.homes[value_of(plan, name)]
    target.last = max(target.last, own.last)
    plan.homes[value_of(plan, name)] = target


def assert_rejected(plan, words):
    with pytest.raises(BadPlan, match=words):
        check_plan(plan)


def test_a_safe_overwrite_is_accepted():
    plan = plan_of(pt.sin(pt.exp(x)).sum())
    move(plan, "sin", "exp")
    assert check_plan(plan) is None


def test_a_read_after_an_overwrite():
    first = pt.exp(x)
    plan = plan_of(pt.sin(first) * first)
    move(plan, "sin", "exp")
    assert_rejected(plan, "holds another value.*test_checker.py")


def test_an_overwritten_view():
    first = pt.exp(x)
    plan = plan_of(pt.sin(first)[1:] * first[::-1][1:])
    move(plan, "sin", "exp")
    assert_rejected(plan, "holds another value")


@pytest.mark.parametrize(
    "read",
    [lambda z: z[::-1], lambda z: z[pt.arange(100) // 2], lambda z: z.reshape((10, 10)).T],
    ids=["reversed", "gathered", "transposed"],
)
def test_a_write_over_what_its_own_kernel_reads_elsewhere(read):
    plan = tenfold.function([x], pt.sin(read(x.cumsum()))).inspect()[1]
    move(plan, plan.steps[-1].writes[0].op.name, plan.steps[0].writes[0])
    assert_rejected(plan, "its own step reads")


def test_two_writers():
    plan = tenfold.function([x], [pt.sin(x), pt.exp(x)]).inspect()[1]
    move(plan, "sin", "exp")
    assert_rejected(plan, "two writers")


def test_a_protected_argument():
    plan = plan_of(pt.exp(x).sum())
    move(plan, "exp", plan.graph.inputs[0])
    assert_rejected(plan, "protected")


def test_a_shared_value_that_is_not_updated():
    plan = plan_of(pt.exp(tenfold.shared(np.ones(100), shape=(100,))).sum(), inputs=())
    move(plan, "exp", plan.graph.inputs[0])
    assert_rejected(plan, "protected")


@pytest.mark.parametrize("shift", [0, 8, 792])
def test_overlapping_arena_slots(shift):
    plan = plan_of((pt.exp(x) * pt.sin(x)).sum())
    plan.homes[value_of(plan, "sin")].offset = plan.homes[value_of(plan, "exp")].offset + shift
    plan.arena += 4096
    assert_rejected(plan, "overlap")


def test_a_slot_beyond_the_arena():
    plan = plan_of(pt.exp(x).sum())
    plan.arena = 792
    assert_rejected(plan, "arena")


def test_a_read_of_a_freed_buffer():
    plan = plan_of(pt.exp(x).sum())
    plan.homes[value_of(plan, "exp")].last -= 1
    assert_rejected(plan, "freed")


def test_a_read_before_the_write():
    plan = plan_of(pt.exp(x).sum())
    plan.steps.reverse()
    assert_rejected(plan, "holds another value")


@pytest.mark.parametrize(("commit", "words"), [(None, "before the commit"), (0, "can fail after")])
def test_a_write_to_state_while_the_call_can_fail(commit, words):
    state, i = tenfold.shared(np.ones(100), shape=(100,)), pt.tensor(dtype="int64", shape=(500,))
    new = pt.exp(state)
    plan = plan_of(new[i + new.argmax()], inputs=[i], updates={state: new})
    move(plan, "exp", plan.graph.inputs[1])
    plan.commit = plan.commit if commit is None else commit
    assert_rejected(plan, words)


def test_a_result_that_is_an_argument():
    plan = tenfold.function([x], tenfold.Out(x, borrow=True)).inspect()[1]
    plan.contract = plan.contract._replace(borrowed=frozenset())
    assert_rejected(plan, "aliases an input")


def good_plan(inputs, outputs):
    plan = tenfold.function(inputs, outputs).inspect()[1]
    check_plan(plan)
    return plan


def first_step(plan, kind):
    return next(step for step in plan.steps if isinstance(step, kind))


def fuse_last_two(plan):
    later = plan.steps.pop()
    earlier = plan.steps[-1]
    earlier.stages += later.stages
    earlier.nodes += later.nodes
    earlier.writes = [*earlier.writes, *later.writes]


def test_a_sound_fusion_is_accepted():
    plan = plan_of(pt.sin(pt.exp(x)[None]))
    plan.homes[value_of(plan, "sin")].first = 0
    fuse_last_two(plan)
    assert check_plan(plan) is None


def test_stages_out_of_order():
    plan = good_plan([x], pt.sin(pt.exp(x)))
    plan.steps[0].stages.reverse()
    assert_rejected(plan, "holds another value")


def test_a_stage_that_runs_twice():
    plan = good_plan([x], pt.sin(pt.exp(x)))
    plan.steps[0].stages.append(plan.steps[0].stages[0])
    assert_rejected(plan, "computed twice")


square, index = pt.tensor(shape=(100, 100)), np.arange(100) // 2


@pytest.mark.parametrize(
    "output",
    [
        pt.exp(x)[::-1] * pt.exp(x),
        pt.exp(square + x).T * pt.exp(square + x),
        pt.exp(x)[index] * pt.exp(x),
        square * pt.exp(square).sum(0),
    ],
    ids=["reversed", "transposed", "gathered", "reduced"],
)
def test_a_stage_that_reads_what_another_turn_makes(output):
    plan = tenfold.function([x, square], output, on_unused_input="ignore").inspect()[1]
    fuse_last_two(plan)
    assert_rejected(plan, "elements of .* that it has not made")


def test_a_stage_with_other_loops_than_its_kernel():
    plan = good_plan([x], [pt.exp(x), pt.sin(x[:50])])
    fuse_last_two(plan)
    assert_rejected(plan, "other loops")


@pytest.mark.parametrize("late", [False, True])
def test_lengths_that_are_not_tested_first(late):
    a, b = pt.dvector(), pt.dvector()
    plan = good_plan([a, b], a + b)
    test = first_step(plan, RequireStep)
    plan.steps = [step for step in plan.steps if step is not test] + [test] * late
    assert_rejected(plan, "before the test of its lengths")


def test_a_view_that_is_read_before_its_bounds_are_tested():
    a = pt.dvector()
    plan = good_plan([a], pt.exp(a[5]))
    plan.steps.remove(first_step(plan, RequireStep))
    assert_rejected(plan, "before the test of its lengths")


def test_a_length_that_is_used_before_it_is_learned():
    plan = good_plan([x], pt.exp(x[: x.argmax()]))
    plan.steps.remove(first_step(plan, LearnStep))
    assert_rejected(plan, "before it is known")


def test_a_check_that_never_runs():
    plan = good_plan([x], tenfold.raise_op.Assert()(pt.exp(x), x[0] > 0))
    first_step(plan, KernelStep).stages.clear()
    assert_rejected(plan, "never computed")


def test_every_compile_is_checked(monkeypatch):
    place_buffers = planner.place_buffers

    def careless(plan, *options):
        place_buffers(plan, *options)
        plan.homes[plan.steps[0].writes[0]] = plan.homes[plan.graph.inputs[0]]

    monkeypatch.setattr(planner, "place_buffers", careless)
    value = np.zeros(100)
    with pytest.raises(BadPlan):
        tenfold.function([x], x + 0.8125)(value)
    assert not value.any()
