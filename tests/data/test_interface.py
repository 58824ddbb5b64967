"""What every rule on data relies on: its turn, derived arrays, findings, and the ways to say no."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.data import ask, derive, note
from tenfold.ops.reduce import Max
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.registry import RULES

CALLS = []


def extremes(values):
    CALLS.append(values.size)
    return values.min(keepdims=True), values.max(keepdims=True)


def is_positive(values):
    return bool((values > 0).all())


def joined(low, high):
    return np.concatenate([low, high])


@pytest.fixture(autouse=True)
def rule():
    @data_rule(Max)
    def largest_at_an_end(value, clients):
        values = next((x for x in value._0.args if x.fixed and x.type.shape == (300,)), None)
        if values is None:
            return None
        low, high = derive(extremes, [values], 2 * [("float64", (1,))])
        if not ask(is_positive, low):
            return None
        note(lambda x: f"the least is {x[0]:.0f}", low)
        (ends,) = derive(joined, [low, high], [("float64", (2,))])
        return value._0.op(*(ends if x is values else x for x in value._0.args)).max()

    yield
    del RULES["largest_at_an_end"]


def largest(least, mode=None):
    scale = pt.dscalar("scale")
    f = tenfold.function(
        [scale], (scale * pt.sqrt(np.arange(least, least + 300.0) ** 2)).max(), mode
    )
    assert_allclose([f(2), f(-2)], [2 * (least + 299), -2 * least])
    return f


def test_a_derived_array_is_made_once_and_a_finding_is_of_these_data():
    for least in (3, 7):  # the second finds the first's code
        CALLS.clear()
        f = largest(least)
        assert CALLS == [300]
        told = tenfold.explain(f)
        assert told.findings == [f"the least is {least}"] and not told.python_ops
        assert f"data     the least is {least}" in str(told)
    assert tenfold.explain(largest(3, "DebugMode")).findings


def test_the_rules_can_be_turned_off():
    for name in ("data", "largest_at_an_end"):
        assert not tenfold.explain(
            largest(3, tenfold.get_mode("FAST_RUN").excluding(name))
        ).findings
    with tenfold.config.change_flags(data_rules=False):
        f = largest(3)
    assert not tenfold.explain(f).findings
    with pytest.raises(ValueError, match="data_rules must be one of"):
        tenfold.config.data_rules = "no"
