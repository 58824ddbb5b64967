"""Markers speak to differentiation, which is over by the time that a graph is rewritten."""

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.ops.markers import Anchored, Marker
from tenfold.rewrite.registry import canonicalize, rewrite


@rewrite(Marker, Anchored, stage=canonicalize)
def remove_marker(value: Variable) -> Variable:
    return value.args[0]
