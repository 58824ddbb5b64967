"""Real Schur forms through LAPACK, and what is computed from them.

Such a form is upper triangular, but for a 2 by 2 block for each pair of complex eigenvalues. Its
diagonal has their real part twice, and the other two elements have opposite signs.
"""

from __future__ import annotations

import numpy as np

from tenfold.ir.core import Value
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.routines.workspace import BLOCK, BLOCK_FACTOR, Strided, Workspace


def _room(work: Workspace) -> tuple[Strided, Value]:
    return work.room((2 * BLOCK + 8) * work.inputs[0].rows + BLOCK_FACTOR)


def _unread(work: Workspace, count: int) -> list[Value]:
    """Arguments for callbacks that are not called, and for results that nothing reads."""
    return [work.b.stack("float64", 2) for _ in range(count)]


def _modulus(work: Workspace, x: Value, y: Value) -> Value:
    b = work.b
    size = b.greater(abs(x), abs(y))
    return b.select(y.eq(0), size, size * b.sqrt((x / size) * (x / size) + (y / size) * (y / size)))


def _factored(work: Workspace) -> tuple[Strided, Strided, Strided, Strided]:
    """The form, its basis, and the two parts of the eigenvalues."""
    form, n = work.copy(work.inputs[0]), work.inputs[0].rows
    basis, x, y = work.matrix(n, n), work.vector(n), work.vector(n)
    select, count, flags = _unread(work, 3)
    work.lapack("gees", "V", "N", select, n, form, count, x, y, basis, *_room(work), flags)
    return form, basis, x, y


def schur(call: RoutineCall) -> None:
    work, sort = Workspace(call), call.op.sort
    form, basis, x, y = _factored(work)
    if sort:
        first, n = work.vector(form.rows, work.integer), form.rows

        def is_first(i: Value, _: Value) -> Value:
            if sort in ("lhp", "rhp"):
                return x.get(i) < 0 if sort == "lhp" else x.get(i) >= 0
            size = _modulus(work, x.get(i), y.get(i))
            return size <= 1 if sort == "iuc" else size > 1

        with work.b.when(work.is_sound()):
            first.fill(is_first)
        room = *work.room(n + 1), *work.room(1, work.integer)
        work.lapack("trsen", "N", "V", first, n, form, basis, x, y, *_unread(work, 3), *room)
    work.deliver(form, basis)


def eig(call: RoutineCall) -> None:
    work = Workspace(call, "float64")  # as in NumPy
    b, a, n = work.b, work.copy(work.inputs[0]), work.inputs[0].rows
    x, y, v = work.vector(n), work.vector(n), work.matrix(n, n)
    work.lapack("geev", "N", "V", n, a, x, y, work.matrix(1, 1), v, *_room(work))

    # The two columns of a pair hold the real and the imaginary part of the first one's vector.
    def real_part(i: Value, j: Value) -> Value:
        return v.get(i, j - b.cast(y.get(j) < 0, "int64"))

    def imaginary_part(i: Value, j: Value) -> Value:
        height = y.get(j)
        part = v.get(i, j + b.cast(height > 0, "int64"))
        return b.select(height > 0, part, b.select(height < 0, -part, 0))

    with work.results() as outputs:
        for output, element in zip(outputs, (x.get, y.get, real_part, imaginary_part)):
            output.fill(element)


def qz(call: RoutineCall) -> None:
    work, sort = Workspace(call), call.op.sort
    b, (s, t), n = work.b, map(work.copy, work.inputs), work.inputs[0].rows
    x, y, beta = ratios = [work.vector(n) for _ in range(3)]
    bases, first = (work.matrix(n, n), work.matrix(n, n)), work.vector(n, work.integer)
    room, (select, count, flags) = _room(work), _unread(work, 3)
    work.lapack("gges", "V", "V", "N", select, n, s, t, count, *ratios, *bases, *room, flags)

    def is_first(i: Value, _: Value) -> Value:
        if sort in ("lhp", "rhp"):
            real = b.select(beta.get(i).eq(0), 0, x.get(i) / beta.get(i))
            return real < 0 if sort == "lhp" else real > 0
        size = _modulus(work, x.get(i), y.get(i))
        return size < abs(beta.get(i)) if sort == "iuc" else size > abs(beta.get(i))

    with b.when(work.is_sound()):
        first.fill(is_first if sort else lambda i, _: 1)
    rest = *_unread(work, 4), *room, *work.room(1, work.integer)
    work.lapack("tgsen", 0, 1, 1, first, n, s, t, *ratios, *bases, *rest)
    work.deliver(s, t, *ratios, *bases)


def balance(call: RoutineCall) -> None:
    work = Workspace(call)
    a, scales = work.copy(work.inputs[0]), work.vector(work.inputs[0].rows)
    work.lapack("gebal", "S", a.rows, a, *_unread(work, 2), scales)
    work.deliver(scales)


def _solve_in_place(work: Workspace, letters: str, a: Strided, c: Strided, x: Strided) -> Value:
    """`a @ x + x @ c` becomes what `x` was. Gives whether the equation was singular, or nearly.

    LAPACK then moves the eigenvalues apart, and solves that equation.
    """
    b = work.b
    cell = b.cell(b.constant(1, work.dtype))
    status = work.lapack("trsyl", *letters, 1, x.rows, x.columns, a, c, x, cell, tolerant=True)
    scale = b.load(cell, 0, work.dtype)
    with b.when(scale.ne(1)):
        x.fill(lambda i, j: x.get(i, j) / scale)
    return status > 0


def sylvester(call: RoutineCall) -> None:
    work = Workspace(call)
    a, c, x = map(work.copy, work.inputs)
    _solve_in_place(work, "".join("NT"[odd] for odd in call.op.settings), a, c, x)
    work.deliver(x)


def _largest(work: Workspace, x: Strided) -> Value:
    b = work.b
    with b.loop(0, x.columns, [b.constant(0, x.dtype)]) as j:
        with b.loop(0, x.rows, j.carried) as i:
            i.next(b.greater(abs(x.get(i.index, j.index)), i.carried[0]))
        j.next(*i.results)
    return j.results[0]


def sqrtm(call: RoutineCall) -> None:
    """The root of the Schur form, in its place: a block of the diagonal, then those above it."""
    work = Workspace(call)
    b, (root, basis, x, y), epsilon = work.b, _factored(work), float(np.finfo(work.dtype).eps)
    n, half = root.rows, work.matrix(root.rows, root.rows)
    result, size = work.matrix(n, n), _largest(work, root)
    with b.loop(0, b.select(work.is_sound(), n, 0)) as column:
        j = column.index
        real, height = x.get(j), y.get(j)
        with b.when(height >= 0):  # the second of a pair is done with the first
            width = 1 + b.cast(height > 0, "int64")
            block, above = root.block(j, j, width, width), root.block(0, j, j, width)
            # An eigenvalue that is negative by rounding alone counts as positive.
            work.require((height > 0) | (real >= -epsilon * b.cast(n, work.dtype) * size))
            larger = b.sqrt(0.5 * abs(real) + 0.5 * _modulus(work, real, height))
            own = b.select((height > 0) & (real < 0), 0.5 * height / larger, larger)
            block.fill(lambda r, c: b.select(r.eq(c), own, block.get(r, c) / (2 * own)))
            with b.when(_solve_in_place(work, "NN", root.block(0, 0, j, j), block, above)):
                work.require(_largest(work, above) <= b.sqrt(size / epsilon))
    with b.when(work.is_sound()):
        work.fortran("blas", "gemm", "N", "N", n, n, n, 1.0, basis, root, 0.0, half)
        work.fortran("blas", "gemm", "N", "T", n, n, n, 1.0, half, basis, 0.0, result)
    work.deliver(result)
