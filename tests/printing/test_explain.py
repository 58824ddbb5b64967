"""What `explain` says of kernels, buffers, copies and refused fusions."""

import json

import numpy as np
import pytest
from tenfold.tensor.rewriting.basic import register_canonicalize

import tenfold
import tenfold.tensor as pt
from tenfold.compile import build as building
from tenfold.graph import Apply, Op, node_rewriter
from tenfold.rewrite.registry import RULES

ONES = np.ones(100)


class Doubled(Op):
    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, output_storage):
        output_storage[0][0] = 2 * inputs[0]


@pytest.fixture
def x():
    return pt.dvector("x")


def explained(inputs, outputs, *values, **options):
    f = tenfold.function(inputs, outputs, **options)
    f(*values)
    return tenfold.explain(f)


def reasons(report):
    return [reason for step in report.steps for reason in step.refusals.values()]


def test_a_kernel_lists_its_ops_and_the_users_lines(x):
    inner = pt.tanh(x)
    total = pt.exp(inner).sum()
    report = explained([x], total, ONES)
    (kernel,) = report.kernels
    assert (kernel.ops, kernel.loops, kernel.reads) == (["tanh", "exp", "sum"], ["100"], ["x"])
    assert [line.text for line in kernel.sources] == [
        "inner = pt.tanh(x)",
        "total = pt.exp(inner).sum()",
    ]
    assert kernel.writes == report.results
    assert not (kernel.copies or kernel.reuses or kernel.refusals or report.python_ops)
    assert "1. kernel over 100" in str(report)
    assert f"test_explain.py:{kernel.sources[0].line}: inner = pt.tanh(x)" in str(report)


def test_before_a_call_it_shows_symbolic_lengths(x):
    report = tenfold.explain(tenfold.function([x], pt.exp(x)))
    assert report.kernels[0].loops == ["x.shape[0]"]


def test_an_update_reuses_its_own_buffer():
    state = tenfold.shared(ONES, name="state")
    (kernel,) = explained([], [], updates={state: state * 2}).kernels
    assert list(kernel.reuses.values()) == ["state"]


def test_a_copy_has_its_reason(x):
    report = explained([x], pt.set_subtensor(x[:50], 0), ONES)
    (reason,) = [reason for step in report.steps for reason in step.copies.values()]
    assert "is an input" in reason
    assert reason in str(report)
    mutable = explained([tenfold.In(x, mutable=True)], pt.set_subtensor(x[:50], 0), ONES.copy())
    assert not any(step.copies for step in mutable.steps)


def test_parts_computed_straight_into_a_join_are_no_copies(x):
    report = explained([x], pt.concatenate([pt.exp(x), pt.sin(x)]), ONES)
    assert not any(step.copies or step.reuses for step in report.steps)
    report = explained([x], pt.concatenate([pt.exp(x), x]), ONES)
    assert sum(len(step.copies) for step in report.steps) == 1


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: x - pt.exp(x).sum(), "sum is complete only when its loop ends"),
        (lambda x: pt.exp(Doubled()(x)), "Doubled runs in Python"),
        (lambda x: (e := pt.gammaln(x)) - e[::-1], "reads other elements than gammaln"),
        (lambda x: pt.diff(pt.gammaln(x)), "their loops differ"),
    ],
)
def test_a_refused_fusion_has_its_reason(x, build, expected):
    assert any(expected in reason for reason in reasons(explained([x], build(x), ONES)))


def test_with_fusion_off_that_is_the_reason(x):
    mode = tenfold.get_mode("FAST_RUN").excluding("fusion")
    (reason,) = reasons(explained([x], pt.exp(pt.sin(x)), ONES, mode=mode))
    assert reason.startswith("fusion is off")


@pytest.mark.parametrize("length", [100, None])
def test_python_calls_are_named_inside_loops_too(length):
    x = pt.tensor("x", shape=(length,), dtype="float64")
    steps = tenfold.scan(Doubled(), outputs_info=[x], n_steps=5, return_updates=False)
    report = explained([x], steps, ONES)
    assert "Doubled" in report.python_ops
    assert "1 Python call," in str(report)


def test_the_interpreter_runs_everything_in_python(x):
    report = explained([x], pt.sin(x), ONES, mode="FAST_COMPILE")
    assert report.python_ops == ["sin"]
    assert str(report).startswith("interpreted")
    assert not explained([x], pt.sin(x), ONES).interpreted


def test_a_pytensor_function_in_our_mode_is_looked_through():
    pytensor = pytest.importorskip("pytensor")
    pytest.importorskip("tenfold.pymc")
    x = pytensor.tensor.dvector("x")
    f = pytensor.function([x], pytensor.tensor.sin(x), mode="TENFOLD")
    f(ONES)
    assert tenfold.explain(f).kernels[0].ops == ["sin"]
    assert tenfold.dprint(f, file="str").startswith("sin [id A]")


def test_it_is_plain_data(x):
    steps = tenfold.scan(pt.tanh, outputs_info=[x], n_steps=5, return_updates=False)
    data = json.loads(json.dumps(explained([x], steps, ONES).as_dict()))
    (loop,) = [step for step in data["steps"] if step["kind"] == "loop"]
    assert "tanh" in loop["inner"][0]["steps"][0]["ops"]


def test_names_stay_text_and_distinct():
    a, b, c = pt.dvector("<b>\n"), pt.dvector("<b>\n"), pt.dvector("v0")
    report = explained([a, b, c], a * b + c, ONES, ONES, ONES)
    assert len({*report.inputs, *report.results}) == 4
    assert "<b>\\n" in str(report)
    assert "<b>" not in report._repr_html_()


def test_only_functions_can_be_explained(x):
    with pytest.raises(TypeError, match="compiled function"):
        tenfold.explain(x)


@pytest.mark.parametrize("called", [False, True])
def test_every_kind_of_step_can_be_told_and_printed(x, called):
    generator = tenfold.shared(np.random.default_rng(0), name="generator")
    following, draws = pt.random.normal(x, rng=generator).owner.outputs
    outputs = [
        tenfold.ifelse(x[0] > 0, pt.exp(x).sum(), pt.sin(x).max()),
        x[x > 0].sum(),
        pt.inc_subtensor(x[np.arange(50)], np.linspace(0, 1, 50)),
        pt.concatenate([x, draws]),
        pt.linalg.cholesky(pt.diag(x) + 1),
        x,
        pt.constant(2.0),
    ]
    f = tenfold.function([x], outputs, updates={generator: following})
    if called:
        f(ONES)
    report = tenfold.explain(f)
    assert {"kernel", "routine", "branch", "join"} <= {step.kind for step in report.steps}
    assert {"   then", "   else"} <= set(str(report).splitlines())
    assert all(name in report.types for step in report.steps for name in step.reads + step.writes)
    assert "generator" in tenfold.dprint(f, file="str", print_type=True, print_shape=True)


def test_a_hit_in_the_cache_is_explained_as_it_was_compiled(x, monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path))
    counts = pt.constant(np.arange(100) ** 2)
    output = pt.switch(counts >= 0, pt.sin(x), pt.cos(x)) * counts
    cold, warm, stale = (tenfold.function([x], output) for _ in range(3))
    for f in (cold, warm, stale):
        f(ONES)

    @register_canonicalize
    @node_rewriter([pt.sin])
    def added_since(fgraph, node):
        return [pt.tanh(node.inputs[0])]

    try:
        with tenfold.config.change_flags(floatX="float32"):
            reports = [tenfold.explain(f) for f in (cold, warm)]
    finally:
        del RULES["added_since"]
    assert reports[0] == reports[1] and reports[0].kernels[0].ops == ["sin", "mul"]
    monkeypatch.setattr(building, "settle", None)
    with pytest.raises(RuntimeError, match="has changed"):
        tenfold.explain(stale)


def test_debug_mode_shows_the_plan_that_it_checks(x):
    assert explained([x], pt.sin(x), ONES, mode="DebugMode").kernels[0].ops == ["sin"]


def test_it_shows_the_variant_that_the_latest_call_took(x):
    f = tenfold.function([x], pt.exp(x))
    for argument, loop in [(ONES, "100"), (ONES[1:], "x.shape[0]"), (ONES, "100")]:
        for given in (argument, argument.tolist(), argument):
            f(given)
            assert tenfold.explain(f).kernels[0].loops == [loop]
