"""Mistakes in a call of scan are refused at once, with their cause."""

import pytest
from control_checks import scan

import tenfold
import tenfold.tensor as pt
from tenfold.scan import until

x, weight = pt.dvector("x"), tenfold.shared(1.0, "weight")

MISTAKES = {
    "needs n_steps": lambda: scan(lambda s: s, None, 0.0),
    "n_steps is an integer": lambda: scan(lambda s: s, None, 0.0, n_steps=2.5),
    "cannot be negative": lambda: scan(lambda s: s, None, 0.0, n_steps=-1),
    "is a scalar": lambda: scan(lambda v: v, x[0]),
    "starts as int64": lambda: scan(lambda v, s: s + v, x, 0),
    r"makes it float64\[\?\]": lambda: scan(lambda s: s + x, None, 0.0, n_steps=2),
    "returns 2 outputs": lambda: scan(lambda v, s: (s, v), x, 0.0),
    "negative and distinct": lambda: scan(lambda s: s, x, {"initial": x, "taps": [0]}),
    "need 3 initial rows": lambda: scan(lambda s: s, x, {"initial": pt.zeros(2), "taps": [-3]}),
    "needs an initial value": lambda: scan(lambda s: s, x, {"taps": [-1]}),
    "has the keys": lambda: scan(lambda s: s, x, {"first": x}),
    "scalar condition": lambda: scan(lambda v: (v, until(x > v)), x),
    "came among the outputs": lambda: scan(lambda v: (until(v > 0), v), x),
    "only a shared variable": lambda: tenfold.scan(lambda v: {x: x + v}, x),
    "would lose": lambda: scan(lambda v: {weight: weight + v}, x),
    "weight must be passed": lambda: scan(lambda v: v * weight, x, strict=True),
    "truncate_gradient": lambda: scan(lambda v: v, x, truncate_gradient=0),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake(message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISTAKES[message]()
