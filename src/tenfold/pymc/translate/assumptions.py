"""What a user, or PyMC, has promised about a matrix: by a tag, or through `assume`.

A promise becomes a marker that the rules on matrices read. It never changes the matrix itself.
Promises that no rule has a use for, such as symmetry, are dropped.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.ops.markers import Assumed
from tenfold.rewrite.matrix_structure import ABOVE, BELOW, occupied

_EMPTY = {"lower_triangular": {ABOVE}, "upper_triangular": {BELOW}, "diagonal": {ABOVE, BELOW}}
_POSITIVE = frozenset({"positive_definite", "psd"})
TAGS = ("lower_triangular", "upper_triangular", "psd")


def assumed(x: Variable, facts: Collection[str]) -> Variable:
    """`x`, marked with those of the named facts that its expression does not show already."""
    if x.dtype[0] != "f" or x.ndim < 2:
        return x
    empty = {region for fact in facts for region in _EMPTY.get(fact, ())}
    positive = not _POSITIVE.isdisjoint(facts)
    if not positive and empty.isdisjoint(occupied(x)):
        return x
    marked: Variable = Assumed(ABOVE in empty, BELOW in empty, positive)(x)
    return marked


def with_tags(x: Variable, foreign: Any) -> Variable:
    """`x`, with what the tags of PyTensor's variable promise."""
    if x.ndim < 2 or isinstance(x, SparseVariable):
        return x
    facts = [name for name in TAGS if vars(foreign.tag).get(name) is True]
    return assumed(x, facts) if facts else x
