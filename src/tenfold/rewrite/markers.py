"""Markers speak to differentiation, which is over by the time that a graph is rewritten."""

from __future__ import annotations

from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.markers import Anchored, Marker, Rederived
from tenfold.rewrite.registry import Results, canonicalize, node_of, rewrite


@rewrite(Marker, Anchored, Rederived, stage=canonicalize)
def remove_marker(subject: Variable | Apply) -> Results:
    node = node_of(subject)
    return node.inputs[: len(node.outputs)]
