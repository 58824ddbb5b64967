"""PyTensor's import paths lead to the same objects as ours."""

import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import tenfold
import tenfold.tensor as pt
from tenfold import aliases


def test_every_entry_of_the_tables_resolves():
    for package, homes in aliases.BORROWED.items():
        for home, names in homes.items():
            for name in names.split():
                borrowed = getattr(import_module(package), name)
                assert borrowed is getattr(import_module(f"tenfold.{home}"), name)
    for path, home in aliases.PATHS.items():
        module = import_module(f"tenfold.{home}")
        name = next(name for name in vars(module) if not name.startswith("_"))
        assert getattr(import_module(f"tenfold.{path}"), name) is getattr(module, name)
    for second, first in aliases.SECOND_SPELLINGS.items():
        assert getattr(pt, second) is getattr(pt, first)


def test_an_unknown_name_is_an_attribute_error():
    for module in (tenfold, pt, tenfold.graph.basic):
        with pytest.raises(AttributeError, match="no_such_name"):
            _ = module.no_such_name


def test_long_paths_work_as_a_script_s_first_import():
    script = """
from tenfold.graph.rewriting.basic import node_rewriter
from tenfold.graph.basic import Variable
from tenfold.tensor.variable import TensorVariable
from tenfold.tensor.shape import specify_shape
from tenfold.tensor.interpolate import interp, interpolate1d
from tenfold.tensor.optimize import *
from tenfold.scan import until
from tenfold.ifelse import ifelse
import tenfold.raise_op
import tenfold.tensor as pt
assert TensorVariable is Variable and tenfold.ifelse is ifelse and pt.grad is tenfold.grad
assert callable(tenfold.scan) and callable(pt.shape) and callable(tenfold.function)
assert tenfold.compile.Function and tenfold.graph.op.Op
assert root_scalar is pt.optimize.root_scalar and interp is pt.interp
assert tenfold.scalar and tenfold.raise_op.Assert
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_assert_raises_its_message():
    x = pt.dscalar()
    f = tenfold.function([x], tenfold.raise_op.Assert("x must be positive")(2 * x, x > 0))
    assert f(2.0) == 4
    with pytest.raises(AssertionError, match="x must be positive"):
        f(-1.0)


def test_older_names_of_derivatives_take_their_older_keywords():
    x, v = pt.dvector(), np.array([1.0, 10.0])
    y = x[::-1] * x[0]
    outputs = [tenfold.Lop(y, x, eval_points=v), tenfold.gradient.Rop(y, x, eval_points=v)]
    results = tenfold.function([x], outputs, "FAST_COMPILE")([2.0, 3.0])
    assert [result.tolist() for result in results] == [[43, 2], [23, 4]]


def test_the_version_is_one_that_pip_reads():
    assert re.fullmatch(r"\d+\.\d+\.\d+\S*", tenfold.__version__)
