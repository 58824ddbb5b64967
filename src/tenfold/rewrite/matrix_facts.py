"""What follows from `assume` for a real matrix: that it is symmetric, positive or orthogonal.

Each answer starts from a statement, so it is False in a graph that has none. A search looks a fixed
number of nodes deep. The zeros of a matrix are in `matrix_structure`.
"""

# mypy: disable-error-code="has-type"

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub, TrueDiv
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast
from tenfold.ops.exponential import Exp
from tenfold.ops.linalg.general import Inverse
from tenfold.ops.markers import Stated
from tenfold.ops.slicing import WHOLE, Slice
from tenfold.ops.views import Broadcast, Reshape, SpecifyShape, Transpose
from tenfold.rewrite.matrix_structure import DEPTH, ON, is_scale, occupied, unswapped
from tenfold.rewrite.patterns import nonnegative, number

BATCH_VIEWS = (Broadcast, Reshape, Slice, SpecifyShape, Transpose)


def same_matrices(x: Variable) -> Variable | None:
    """The operand of a view that only picks, repeats or rearranges whole matrices."""
    if type(x.op) not in BATCH_VIEWS or min(x.ndim, x._0.ndim) < 2:
        return None
    match x:
        case Transpose(a):
            is_whole = x.op.order[-2:] == (a.ndim - 2, a.ndim - 1)
        case Slice():
            is_whole = x.op.spec[-2:] == (WHOLE, WHOLE)
        case _:
            is_whole = type(x.op) is SpecifyShape or x.lengths[-2:] == x._0.lengths[-2:]
    return x._0 if is_whole else None


def is_square(x: Variable) -> bool:
    return x.lengths[-1] == x.lengths[-2]


def follows(fact: str, x: Variable, depth: int = DEPTH) -> bool:
    """Whether `x` is known to be "symmetric", "positive_definite" or "orthogonal"."""
    if not depth or x.owner is None or x.ndim < 2 or x.dtype[0] == "c":
        return False

    def holds(a: Variable) -> bool:
        return a.lengths[-2:].count(1) == x.lengths[-2:].count(1) and follows(fact, a, depth - 1)

    for inner in (same_matrices(x), unswapped(x)):
        if inner is not None:
            return holds(inner)
    match fact, x:
        case _, Stated(a):
            return x.op.says(fact) or holds(a)
        case _, Inverse(a):
            return holds(a)
        case _, Cast(a):
            return x.dtype[0] == "f" and holds(a)
        case "symmetric" | "orthogonal", Neg(a):
            return holds(a)
        case "orthogonal", Matmul(a, b):
            return is_square(a) and is_square(b) and holds(a) and holds(b)
        case "symmetric", Add(a, b) | Sub(a, b) | Mul(a, b) | TrueDiv(a, b):
            pairs = (a, b), (b, a)
            return any(holds(p) and (is_scale(q) or _is_diagonal(q) or holds(q)) for p, q in pairs)
        case "positive_definite", Add(a, b):
            pairs = (a, b), (b, a)
            return any(holds(p) and (holds(q) or _is_ridge(q)) for p, q in pairs)
        case "positive_definite", Mul(a, b):
            return (_is_positive_scale(a) and holds(b)) or (_is_positive_scale(b) and holds(a))
        case "positive_definite", TrueDiv(a, b):
            return _is_positive_scale(b) and holds(a)
    return False


def _is_diagonal(x: Variable) -> bool:
    return x.ndim > 1 and occupied(x) <= {ON}


def _is_ridge(x: Variable) -> bool:
    return _is_diagonal(x) and nonnegative(x)


def _is_positive_scale(x: Variable) -> bool:
    if not is_scale(x):
        return False
    while type(x.op) is Transpose:
        x = x._0
    return type(x.op) is Exp or (number(x) or 0) > 0
