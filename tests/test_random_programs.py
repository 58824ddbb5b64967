"""A short run of the random programs, and proof that their checks can fail."""

import os
from pathlib import Path

import numpy as np
import pytest
import random_programs
from random_programs_model import TENFOLD, Leaf, Program

import tenfold.tensor as pt


@pytest.mark.parametrize("start", range(0, 100, 10))
def test_programs_agree_with_numpy(start):
    reports = [random_programs.report(seed) for seed in range(start, start + 10)]
    assert not any(reports), "\n".join(filter(None, reports))


@pytest.mark.parametrize("seed", range(-6, 0))
def test_programs_over_structured_data_agree_with_the_rules_on_and_off(seed):
    assert random_programs.report(seed) is None


def test_a_slightly_wrong_op_is_found_and_shrunk_to_its_step(monkeypatch):
    monkeypatch.setattr(TENFOLD, "erf", lambda x: pt.erf(x) * (1 + 1e-9))
    leaves = {"v0": Leaf("argument", (None,), (np.linspace(0, 1, 5), np.linspace(1, 2, 9)))}
    steps = {"v1": "xp.sin(v0)", "v2": "erf(v1)", "v3": "v2 + v0", "v4": "-v0"}
    program = Program(leaves, steps, ("v3", "v4"))
    error = random_programs.fault(program, mode="FAST_COMPILE")
    assert isinstance(error, random_programs.Mismatch)
    small, _ = random_programs.shrink(program, error, mode="FAST_COMPILE")
    assert (small.steps, small.n_calls) == ({"v2": "erf(v1)"}, 1)


def test_a_quotient_that_is_one_rounding_off_is_found_only_where_it_is_exact(monkeypatch):
    monkeypatch.setattr(TENFOLD, "packed", lambda body, x: x * (1 / 49))
    leaves = {"v0": Leaf("argument", (None,), (49 * np.arange(5.0),))}
    steps = {"v1": "packed(lambda a: a / 49, v0)", "v2": "xp.floor(v1)"}
    assert random_programs.fault(Program(leaves, steps, ("v2",)), mode="FAST_COMPILE") is None
    exact = Program(leaves, steps, ("v2",), exact=frozenset(["v0", *steps]))
    assert isinstance(random_programs.fault(exact, mode="FAST_COMPILE"), random_programs.Mismatch)


def test_a_last_bit_that_depends_on_the_cache_is_found(monkeypatch):
    def erf(x):
        is_warm = any(Path(os.environ["TENFOLD_CACHE_DIR"]).iterdir())
        return pt.erf(x) * (1 + is_warm * 2.0**-52)

    data = np.linspace(0, 1, 20)
    leaves = {"v0": Leaf("argument", (20,), (data,)), "v1": Leaf("constant", (20,), (data,), -data)}
    program = Program(leaves, {"v2": "erf(v0 + 2 * v1)"}, ("v2",))
    assert random_programs.fault(program) is None
    monkeypatch.setattr(TENFOLD, "erf", erf)
    assert "warm cache" in str(random_programs.fault(program))
