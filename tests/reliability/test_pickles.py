"""Pickles. Running this file stores a sample of the present format, if there is none yet."""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from isolation import each, isolated
from numpy.testing import assert_allclose

from tenfold import function, shared
from tenfold.graph import serial

STORED = Path(__file__).parent / "stored"
# The sample cites this name, and no path of the machine that made it.
SAMPLE = compile(
    """
import numpy as np
import tenfold
import tenfold.tensor as pt
from tenfold import In, function, shared

x, rate = pt.dvector("x"), pt.dscalar("rate")
weights, rng = shared(np.array([1.0, -2.0, 0.5]), "weights"), pt.random.shared_rng(seed=7)
levels = tenfold.scan(lambda item, last: rate * last + item, x, pt.zeros(()), return_updates=False)
cost = (pt.tanh(levels[-3:]) * weights).sum() + tenfold.ifelse(rate > 0, x[[0, 0]].sum(), x.max())
after, noise = rng.normal(size=3)
updates = {weights: weights - 0.1 * tenfold.grad(cost, weights) + noise, rng: after}
step = function([x, In(rate, value=0.5)], {"cost": cost}, updates=updates, name="step")
""",
    "sample.py",
    "exec",
)


def sample():
    names = {}
    exec(SAMPLE, names)
    return {key: names[key] for key in ("x", "rate", "weights", "rng", "cost", "step")}


def check_sample(found):
    value, weights, numbers = [0.1, 0.2, 0.3, 0.4], np.array([1, -2, 0.5]), np.random.default_rng(7)
    squashed = np.tanh([0.25, 0.425, 0.6125])
    for _ in range(2):
        assert_allclose(found["step"](x=value)["cost"], squashed @ weights + 0.2)
        weights = weights - 0.1 * squashed + numbers.normal(size=3)
    assert_allclose(found["weights"].get_value(), weights)
    assert found["rng"].get_value().random() == numbers.random()
    cost = found["cost"].eval({found["x"]: value, found["rate"]: 0.5})
    assert_allclose(cost, squashed @ weights + 0.2)
    assert (found["step"].name, found["weights"].name) == ("step", "weights")


def every_version_opens():
    for version in range(1, serial.VERSION + 1):
        check_sample(pickle.loads((STORED / f"format_{version}.pickle").read_bytes()))


def a_copy_is_whole_and_apart():
    original = sample()
    check_sample(pickle.loads(pickle.dumps(original)))
    check_sample(copy.deepcopy(original))
    check_sample(original)


def no_machine_code_or_class_of_ours_is_stored():
    found = sample()
    before = pickle.dumps(found, protocol=2)
    check_sample(found)
    after = pickle.dumps(found, protocol=2)
    assert abs(len(after) - len(before)) < 500 and b"\x7fELF" not in after
    named = {name for op, name, _ in pickletools.genops(after) if op.name == "GLOBAL"}
    assert {name for name in named if "tenfold" in name} == {"tenfold.graph.serial restore"}


def a_newer_version_is_refused():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(serial, "VERSION", serial.VERSION + 1)
        stored = [pickle.dumps(item) for item in sample().values()]
    for item in stored:
        with pytest.raises(ValueError, match=f"format {serial.VERSION + 1}.*newer Tenfold"):
            pickle.loads(item)


def a_deep_graph_and_a_default_update():
    count = total = shared(0)
    for _ in range(3000):
        total = total + 1
    count.default_update = count + 2
    f = function([], pickle.loads(pickle.dumps(total)), mode="FAST_COMPILE")
    assert [f(), f(), count.get_value()] == [3000, 3002, 0]


@isolated
def test_pickles():
    each(
        every_version_opens,
        a_copy_is_whole_and_apart,
        no_machine_code_or_class_of_ours_is_stored,
        a_newer_version_is_refused,
        a_deep_graph_and_a_default_update,
    )


if __name__ == "__main__":
    with (STORED / f"format_{serial.VERSION}.pickle").open("xb") as file:
        pickle.dump(sample(), file, protocol=4)
