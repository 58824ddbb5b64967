"""What a user, or PyMC, has promised about a matrix: by a tag, or through `assume`.

A promise becomes a marker that the rules on matrices read. It never changes the matrix itself.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.ops.markers import Assumed, Stated
from tenfold.rewrite.matrix_structure import ABOVE, BELOW, occupied, ruled_out

TAGS = ("lower_triangular", "upper_triangular", "psd")
_BEYOND_ZEROS = frozenset({"symmetric", "positive_definite", "orthogonal", "permutation"})


def stated(x: Variable, facts: Collection[str]) -> Variable:
    """`x` with the named facts, unless rules would learn nothing from them."""
    if x.ndim < 2 or isinstance(x, SparseVariable):
        return x
    if _BEYOND_ZEROS.isdisjoint(facts) and ruled_out(facts).isdisjoint(occupied(x)):
        return x
    marked: Variable = Stated(tuple((name, True) for name in sorted(facts)))(x)
    return marked


def with_tags(x: Variable, foreign: Any) -> Variable:
    """`x`, with what the tags of PyTensor's variable promise and its expression does not show."""
    if x.ndim < 2 or isinstance(x, SparseVariable):
        return x
    facts = [name for name in TAGS if vars(foreign.tag).get(name) is True]
    if not facts or x.dtype[0] != "f":
        return x
    empty, positive = ruled_out(facts), "psd" in facts
    if not positive and empty.isdisjoint(occupied(x)):
        return x
    marked: Variable = Assumed(ABOVE in empty, BELOW in empty, positive)(x)
    return marked
