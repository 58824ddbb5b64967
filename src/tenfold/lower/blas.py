"""Matrix products through BLAS, which reads transposed and sliced matrices where they lie."""

from __future__ import annotations

from typing import Any, NamedTuple

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Apply, Variable
from tenfold.ir.core import BITS, Value
from tenfold.ir.frame import Site
from tenfold.lower.routines.registry import Call
from tenfold.lower.scope import Scope
from tenfold.plan.data import Plan

_LONGEST = 2**31 - 1


class _Matrix(NamedTuple):
    """As Fortran sees it, which is transposed if its rows are contiguous."""

    by_rows: bool
    lead: Length


def _matrix(plan: Plan, variable: Variable) -> _Matrix:
    (m, n), (down, across) = variable.lengths[-2:], plan.layouts[variable].strides[-2:]
    if (n == 1 or across == 1) and (
        m == 1 or down == n or (type(down) is int is type(n) and down > n)
    ):
        return _Matrix(True, n if m == 1 else down)
    return _Matrix(False, m if n == 1 else across)


def multiply(scope: Scope, plan: Plan, node: Apply, call: Call) -> None:
    """One item of `Matmul` or `MatmulAdd`."""
    b, (x, y, *added), (out,) = call.b, call.inputs, call.outputs
    left, right = (_matrix(plan, variable) for variable in node.inputs[:2])
    (m, k), n = x.shape, y.shape[1]
    left_lead, right_lead = (b.greater(scope.length(matrix.lead), 1) for matrix in (left, right))
    site = Site(ValueError, "dot", f"BLAS takes lengths up to {_LONGEST}, not {{}}", node.origin)
    for length in dict.fromkeys((m, k, n, left_lead, right_lead)):
        scope.fail(length > _LONGEST, site, length)
    if added:
        call.copy(added[0], out)
    elif (
        k.op != "constant" or not k.setting
    ):  # with nothing to add up, gemv leaves its output alone
        with b.when(k.eq(0)):
            b.call(
                "memset",
                [
                    out.pointer,
                    b.constant(0, "int32"),
                    out.size * (BITS[out.dtype] // 8),
                ],
                "ptr",
            )
    alpha = added[1].pointer if added else b.cell(b.constant(1, out.dtype))
    beta = b.cell(b.constant(bool(added), out.dtype))

    def integer(value: Any) -> Value:
        return b.cell(b.cast(b.value(value), "int32"))

    def flag(transposed: bool) -> Value:
        return b.cell(b.constant(ord("T" if transposed else "N"), "uint8"))

    prefix = "blas.d" if out.dtype == "float64" else "blas.s"
    rows, columns = node.out.lengths[-2:]
    if columns == 1 or rows == 1:
        if columns == 1:
            matrix, lead, vector, size = x.pointer, left_lead, y.pointer, m
            transposed, stride = left.by_rows, right_lead if right.by_rows else 1
        else:
            matrix, lead, vector, size = y.pointer, right_lead, x.pointer, n
            transposed, stride = not right.by_rows, 1 if left.by_rows else left_lead
        shape = (k, size) if transposed else (size, k)
        operands = [matrix, integer(lead), vector, integer(stride), beta, out.pointer, integer(1)]
        b.call(prefix + "gemv", [flag(transposed), *map(integer, shape), alpha, *operands])
    else:  # Fortran computes the transpose of the product, which is the product in C order
        head = [flag(not right.by_rows), flag(not left.by_rows), *map(integer, (n, m, k)), alpha]
        operands = [y.pointer, integer(right_lead), x.pointer, integer(left_lead)]
        b.call(prefix + "gemm", [*head, *operands, beta, out.pointer, integer(b.greater(n, 1))])
