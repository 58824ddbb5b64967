"""A short run of the random programs, and proof that their checks can fail."""

import numpy as np
import pytest
import random_programs
from random_programs_model import TENFOLD, Leaf, Program

import tenfold.tensor as pt


@pytest.mark.parametrize("start", range(0, 100, 10))
def test_programs_agree_with_numpy(start):
    reports = [random_programs.report(seed) for seed in range(start, start + 10)]
    assert not any(reports), "\n".join(filter(None, reports))


def test_a_slightly_wrong_op_is_found_and_shrunk_to_its_step(monkeypatch):
    monkeypatch.setattr(TENFOLD, "erf", lambda x: pt.erf(x) * (1 + 1e-9))
    leaves = {"v0": Leaf("argument", (None,), (np.linspace(0, 1, 5), np.linspace(1, 2, 9)))}
    steps = {"v1": "xp.sin(v0)", "v2": "erf(v1)", "v3": "v2 + v0", "v4": "-v0"}
    program = Program(leaves, steps, ("v3", "v4"))
    error = random_programs.fault(program, mode="FAST_COMPILE")
    assert isinstance(error, random_programs.Mismatch)
    small, _ = random_programs.shrink(program, error, mode="FAST_COMPILE")
    assert (small.steps, small.n_calls) == ({"v2": "erf(v1)"}, 1)
