"""Markers speak to differentiation, which is over by the time that a graph is rewritten."""

from __future__ import annotations

from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.markers import Anchored, Marker, Rederived
from tenfold.ops.sparse_parts import Part
from tenfold.rewrite.registry import Results, canonicalize, node_of, rewrite, stabilize


@rewrite(Marker, Anchored, Rederived, stage=canonicalize)
def remove_marker(subject: Variable | Apply) -> Results:
    node = node_of(subject)
    return node.inputs[: len(node.outputs)]


@rewrite(Part, stage=(canonicalize, stabilize))
def part_at_hand(value: Variable) -> Variable | None:
    """A part of a sparse matrix is the tensor that the matrix was made of."""
    return value._0 if len(value.args) == 2 else None
