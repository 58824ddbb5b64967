"""The tool that runs PyTensor's manual and tests, on a checkout made up here."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from isolation import needs_posix

pytestmark = [needs_posix, pytest.mark.skipif(not find_spec("pymc"), reason="needs PyMC")]

PAGE = """
.. testcode::
   :hide:

   import os, time, urllib.request
   import pytensor.tensor as pt
   ours = pt.__name__.startswith("tenfold")

>>> pt.arange(3.0).sum().eval(mode="FAST_COMPILE")
>>> now = time.time()
>>> print(now + 1)
>>> 2.0 if ours else 1.0
>>> pt.absent_from_both
>>> from pytensor.link.c.op import COp
>>> try:
...     urllib.request.urlopen("data:,nothing")
... except OSError as error:
...     assert "not used" in str(error)
... else:
...     assert not ours
>>> ours and os.kill(os.getpid(), 9)
"""
TESTS = """
import os
import numpy as np
import pytensor
import pytensor.tensor as pt

def one():
    return pt.ones(()).eval()

ours = "Tenfold" in str(pytensor.config.mode)

def test_crash(): ours and one() and os.kill(os.getpid(), 9)
def test_good(): assert one() == 1
def test_wrong(): np.testing.assert_allclose(one() + ours, 1)
def test_bad_anywhere(): assert one() == 2
def test_compiles_nothing(): assert pt.ones(()).ndim == 0
"""


def run(what, checkout, files):
    for name, text in {"pytensor/__init__.py": "", **files}.items():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(text, encoding="utf-8")
    tool = Path(__file__).parents[1] / "tools" / "outside"
    done = subprocess.run([sys.executable, tool, what, checkout], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return " ".join(done.stdout.split())


def test_the_manual_is_reported_by_cause(tmp_path):
    cells = [{"cell_type": "code", "source": ["%magic\n", "import pytensor\n", "x = 1.5"]}]
    files = {"doc/tutorial/a.rst": PAGE, "doc/gallery/b.ipynb": json.dumps({"cells": cells})}
    report = run("manual", tmp_path, files)
    assert "1 WRONG VALUE tutorial/a.rst: 2.0 if ours" in report
    assert "1 CRASH tutorial/a.rst: ours and os.kill" in report
    assert "1 ModuleNotFoundError: No module named 'tenfold.link'" in report
    assert "tutorial 7 of 10" in report and "gallery 2 of 2" in report


def test_the_tests_are_reported_by_cause(tmp_path):
    report = run("tests", tmp_path, {"tests/test_a.py": TESTS})
    assert "1 CRASH tests/test_a.py::test_crash" in report
    assert "1 WRONG VALUE tests/test_a.py::test_wrong" in report
    assert "all 1 of 3" in report and "1 fail on PyTensor too" in report
