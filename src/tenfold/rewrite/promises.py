"""Rules that use what `assume` states, beyond those of `linalg` on zeros and on positive matrices.

None belongs to `stabilize`, which runs before differentiation: `inv(q)` has the value of `q.T` at
an orthogonal matrix, but not its derivative.
"""

from __future__ import annotations

from tenfold.graph.lengths import at_most
from tenfold.graph.nodes import Variable
from tenfold.ops.core import Matmul, matmul
from tenfold.ops.linalg.common import as_scale, diagonal, grid, identity, triangle
from tenfold.ops.linalg.general import (
    Cofactors,
    Det,
    DetSign,
    Inverse,
    LogAbsDet,
    Solve,
    SolveSymmetric,
    product_of_pivots,
)
from tenfold.ops.linalg.triangular import CholeskyInverse, cholesky, solve_factored
from tenfold.ops.logic import eq, switch
from tenfold.ops.markers import Stated
from tenfold.ops.views import Transpose, filled, swap_last
from tenfold.rewrite.matrix_facts import follows, is_square
from tenfold.rewrite.matrix_structure import ABOVE, BELOW, are_transposes, occupied, unswapped
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize


@rewrite(Transpose, stage=canonicalize)
def symmetric_matrix_is_its_transpose(value: Variable) -> Variable | None:
    a = value._0
    if type(a.op) is not Stated or unswapped(value) is None:
        return None
    return a if is_square(a) and follows("symmetric", a) else None


@rewrite(Solve, Inverse, LogAbsDet, Cofactors, stage=canonicalize)
def orthogonal_matrix_needs_no_factors(value: Variable) -> Variable | None:
    q = value._0
    if not follows("orthogonal", q):
        return None
    if isinstance(value, Solve):
        return matmul(q if value.op.transposed else swap_last(q), value._1)
    if isinstance(value, Cofactors):
        return as_scale(DetSign()(q)) * q
    return swap_last(q) if isinstance(value, Inverse) else filled(value.lengths, 0, value.dtype)


@rewrite(Matmul, stage=canonicalize)
def orthogonal_matrix_times_its_transpose(value: Variable) -> Variable | None:
    """Of a matrix that is not square, only the smaller product is the identity."""
    a, b = value.args
    if not (are_transposes(a, b) and follows("orthogonal", a) and at_most(*a.lengths[-2:])):
        return None
    return identity(a.lengths[-2], value.dtype)


def _has_statements(clients: Clients) -> bool:
    if Stated not in clients.notes:
        clients.notes[Stated] = any(type(x.op) is Stated for x in clients)
    return bool(clients.notes[Stated])


@rewrite(Inverse, Det, DetSign, LogAbsDet, Cofactors, stage=specialize, readers=True)
def stated_zeros_become_a_mask(value: Variable, clients: Clients) -> Variable | None:
    """The sweep that expands these ops drops statements, and the rules on zeros can read a mask."""
    a = value._0
    if not _has_statements(clients) or {BELOW, ABOVE} <= (regions := occupied(a)):
        return None
    if regions.isdisjoint((BELOW, ABOVE)):
        return value.op(switch(eq(*grid(*a.lengths[-2:])), a, 0))
    return value.op(triangle(a, BELOW in regions))


@rewrite(Cofactors, SolveSymmetric, stage=specialize, readers=True)
def stated_positive_matrix_shares_its_factor(value: Variable, clients: Clients) -> Variable | None:
    """As `positive_matrix_has_one_factor` does for the other ops."""
    if not _has_statements(clients) or not follows("positive_definite", value._0):
        return None
    factor = cholesky(value._0)
    if isinstance(value, SolveSymmetric):
        return solve_factored(factor, value._1)
    root = as_scale(product_of_pivots(diagonal(factor)))
    result: Variable = root * root * CholeskyInverse()(factor)
    return result
