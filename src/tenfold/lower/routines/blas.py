"""Matrix products through BLAS, which reads transposed and sliced matrices where they lie."""

from __future__ import annotations

from tenfold import tuning
from tenfold.graph.nodes import Apply
from tenfold.ir.core import Value
from tenfold.lower.chunks import parts
from tenfold.lower.effort import item_work
from tenfold.lower.interface import Failure
from tenfold.lower.routines import narrow
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.scope import zero_bytes
from tenfold.plan.memory import width

_LONGEST = 2**31 - 1
_PART_MULTIPLE = 8  # rows or columns, so that threads seldom write to one cache line
_TOO_LONG = f"BLAS takes lengths up to {_LONGEST}, not {{}}"


def can_fail(node: Apply) -> bool:
    return not all(type(n) is int and n <= _LONGEST for x in node.inputs for n in x.lengths)


def is_threaded(node: Apply) -> bool:
    if narrow.short_axis(node) is not None:
        return False
    work = item_work(node)
    return not isinstance(work, int) or work >= tuning.BLAS_THREADED_WORK


def multiply(call: RoutineCall) -> None:
    """One item of `Matmul` or `MatmulAdd`. Fortran sees a matrix by rows as its transpose."""
    b, scope, node = call.b, call.scope, call.node
    (x, y, *added), (out,) = call.inputs, call.outputs
    left, right = map(call.plan.layouts.for_blas, node.inputs[:2])
    assert left and right, "the plan copies any other matrix"
    (m, k), n = x.shape, y.shape[1]
    left_lead, right_lead = (b.greater(scope.length(matrix.lead), 1) for matrix in (left, right))
    failure = Failure(ValueError, "dot", _TOO_LONG, node.origin)
    for length in dict.fromkeys((m, k, n, left_lead, right_lead)):
        scope.fail(length > _LONGEST, failure, length)
    if added:
        call.copy(added[0], out)
    elif k.op != "constant" or not k.setting:
        with b.when(k.eq(0)):  # with nothing to add up, gemv leaves its output alone
            zero_bytes(out.pointer, out.size * width(out.dtype))
    if narrow.short_axis(node) is not None:
        narrow.multiply(call, [(left.by_rows, left_lead), (right.by_rows, right_lead)])
        return
    alpha = added[1].pointer if added else call.by_address(1.0)
    beta = call.by_address(1.0 if added else 0.0)
    rows, columns = node.out.lengths[-2:]
    if columns != 1 and rows != 1:  # the transpose of the product is the product in C order
        letters = "TN"[right.by_rows], "TN"[left.by_rows]
        operands = [y.pointer, right_lead, x.pointer, left_lead, beta, out.pointer, b.greater(n, 1)]
        if scope.lowering.divides_blas and is_threaded(node):
            _divided(call, letters, [n, m, k, alpha, *operands])
        else:
            call.fortran("blas", "gemm", *letters, n, m, k, alpha, *operands)
        return
    if columns == 1:
        matrix, lead, vector, size = x.pointer, left_lead, y.pointer, m
        transposed, stride = left.by_rows, right_lead if right.by_rows else 1
    else:
        matrix, lead, vector, size = y.pointer, right_lead, x.pointer, n
        transposed, stride = not right.by_rows, 1 if left.by_rows else left_lead
    operands = [*map(call.by_address, (matrix, lead, vector, stride, beta, out.pointer, 1))]
    shape = (k, size) if transposed else (size, k)
    call.fortran("blas", "gemv", "NT"[transposed], *shape, alpha, *operands)


def _divided(call: RoutineCall, letters: tuple[str, str], arguments: list[Value]) -> None:
    """`gemm`, with the longer side of its result dealt out to the threads of the team."""
    b, dtype, (rows, columns, inner) = call.b, call.outputs[0].dtype, arguments[:3]
    side = b.greater(rows, columns)
    enough = b.binary("quotient", rows * columns * inner, tuning.BLAS_PART_PRODUCTS)
    count = b.lesser(enough, b.binary("quotient", side, _PART_MULTIPLE))
    count = b.greater(b.lesser(count, call.scope.team_size()), 1)
    with parts(call.scope, side, count, _PART_MULTIPLE) as part:
        m, n, k, alpha, x, x_lead, y, y_lead, beta, out, lead = map(part.scope.taken, arguments)
        b, by_rows, size = part.scope.b, m > n, part.stop - part.start
        row, column = b.select(by_rows, part.start, 0), b.select(by_rows, 0, part.start)
        x = b.offset(x, row if letters[0] == "N" else row * x_lead, dtype)
        y = b.offset(y, column * y_lead if letters[1] == "N" else column, dtype)
        shape = b.select(by_rows, size, m), b.select(by_rows, n, size), k
        operands = x, x_lead, y, y_lead, beta, b.offset(out, row + column * lead, dtype), lead
        call.within(part.scope).fortran("blas", "gemm", *letters, *shape, alpha, *operands)
