"""Writes of little parts, in the form that the planner can do in place."""

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Mul
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import Switch
from tenfold.ops.parts import as_write
from tenfold.ops.slicing import SetSlice
from tenfold.ops.views import Transpose
from tenfold.rewrite.patterns import is_real, number, size
from tenfold.rewrite.registry import canonicalize, rewrite

_WRITES = (Scatter, SetSlice)


@rewrite(SetSlice, Transpose, Switch, stage=canonicalize)
def write_directly(value: Variable) -> Variable | None:
    """A write through views, or under a scalar condition, is one write to the array itself."""
    kind = type(value.op)
    if kind is Switch:
        if type(value._1.op) not in _WRITES and type(value._2.op) not in _WRITES:
            return None
    elif type(value.args[kind is SetSlice].op) not in (Scatter, Transpose):
        return None
    write = as_write(value)
    if write is None or write.part.whole.fixed or not write.part.is_little:
        return None
    return None if kind is SetSlice and write.part.spec else write.built()


@rewrite(Mul, stage=canonicalize)
def scale_before_scatter(value: Variable) -> Variable | None:
    """A scalar factor of a few rows among zeros is applied to those, as in a step of descent."""
    for x, scale in (value.args, value.args[::-1]):
        if type(x.op) is Scatter and not scale.ndim and is_real(x) and number(x._0) == 0:
            write = as_write(x)
            if write and write.part.is_little and size(x._1) <= size(x) and x.dtype == value.dtype:
                return write._replace(value=write.value * scale).built()
    return None
