"""Matrix equations and functions of matrices.

A small real equation expands into one linear system, and a larger one into steps on Schur forms.
Equal nodes merge, so the gradient's equation, which has the transposes, shares the factorization.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.graph.lengths import Length, at_most, broadcast, product
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.arithmetic import maximum, rint
from tenfold.ops.core import matmul
from tenfold.ops.exponential import exp2, log2
from tenfold.ops.join import join
from tenfold.ops.linalg.common import (
    as_column,
    as_row,
    as_scale,
    chain,
    diagonal,
    grid,
    identity,
    lapack,
)
from tenfold.ops.linalg.general import Inverse, Solve
from tenfold.ops.linalg.orthogonal import Qr
from tenfold.ops.linalg.schur import Balance, RealQz, Schur
from tenfold.ops.linalg.spectral import Iterative
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import All, Sum
from tenfold.ops.slicing import take_slice
from tenfold.ops.softmax import Peak
from tenfold.ops.views import (
    Transpose,
    broadcast_to,
    expand_dims,
    filled,
    reshape,
    specify_shape,
    swap_last,
    zeros_like,
)


def _oriented(a: Variable) -> tuple[Variable, bool]:
    """`a`, or what it is the transpose of; and which."""
    swap = Transpose((*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))
    return (a.args[0], True) if a.op == swap and a.args[0].ndim == a.ndim else (a, False)


def _turned(a: Variable, transposed: bool) -> Variable:
    return swap_last(a) if transposed else a


def _kron(a: Variable, b: Variable) -> Variable:
    """The matrix that takes the elements of `x`, by rows, to those of `a @ x @ b.T`."""
    pairs = expand_dims(a, [a.ndim - 1, a.ndim + 1]) * expand_dims(b, [b.ndim - 2, b.ndim])
    size = product(pairs.lengths[-2:])
    return reshape(pairs, [*pairs.lengths[:-4], size, size])


def _has_few_unknowns(q: Variable) -> bool:
    return at_most(product(q.lengths[-2:]), tuning.MOST_DIRECT_UNKNOWNS)


def _solved_directly(system: Variable, transposed: bool, *operands: Variable) -> Variable:
    """For the right-hand side that is the last of the equation's `operands`."""
    q = operands[-1]
    x = Solve(transposed)(system, reshape(q, [*q.lengths[:-2], system.lengths[-1], 1]))
    x = reshape(x, [*x.lengths[:-2], *q.lengths[-2:]])
    for y in operands:
        x = switch(as_scale(All((y.ndim - 2, y.ndim - 1))(abs(y) < np.inf)), x, np.nan)
    result: Variable = x
    return result


def _largest(x: Variable) -> Variable:
    return as_scale(Peak((x.ndim - 2, x.ndim - 1))(abs(x)))


def _part(x: Variable, rows: tuple[Length, Length], columns: tuple[Length, Length]) -> Variable:
    """The block with this start and length along each of the last two axes."""
    key = [slice(None)] * (x.ndim - 2) + [slice(start, start + n) for start, n in (rows, columns)]
    return specify_shape(take_slice(x, key), [*x.lengths[:-2], rows[1], columns[1]])


def _blocks(*rows: Sequence[Variable]) -> Variable:
    batch = broadcast([x.lengths[:-2] for row in rows for x in row], [])
    whole = lambda x: broadcast_to(x, [*batch, *x.lengths[-2:]])
    return join([join([*map(whole, row)], len(batch) + 1) for row in rows], len(batch))


class Sylvester(Iterative):
    """The `x` for which `a @ x + x @ b == q`."""

    signature = "(m,m),(n,n),(m,n)->(m,n)"

    def solution(self, a: Any, b: Any, q: Any) -> Any:
        from scipy.linalg import solve_sylvester

        return solve_sylvester(a, b, q)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        back = self(swap_last(inputs[0]), swap_last(inputs[1]), cotangents[0])
        return -matmul(back, swap_last(outputs[0])), -matmul(swap_last(outputs[0]), back), back

    def expand(self, a: Variable, b: Variable, q: Variable) -> Any:
        if a.dtype[0] == "c":
            return None
        (left, odd), (right, other) = _oriented(a), _oriented(b)
        if _has_few_unknowns(q):
            rows, columns = (identity(n, q.dtype) for n in q.lengths[-2:])
            system = _kron(left, columns) + _kron(rows, _turned(right, odd == other))
            return _solved_directly(system, odd, left, right, q)
        (s, u), (t, v) = Schur(None)(left), Schur(None)(right)
        y = TriangularSylvester(odd, other)(s, t, chain(swap_last(u), q, v))
        return chain(u, y, swap_last(v))


@dataclass(frozen=True, eq=False, repr=False)
class TriangularSylvester(Iterative):
    """The same for real `a` and `b` in Schur form, each perhaps transposed.

    It has no derivative: it arises only once derivatives have been taken.
    """

    left_transposed: bool
    right_transposed: bool

    signature = "(m,m),(n,n),(m,n)->(m,n)"

    def solution(self, a: Any, b: Any, q: Any) -> Any:
        x, scale, _ = lapack("trsyl", q)(a, b, q, *("NT"[odd] for odd in self.settings))
        return x / scale


class DiscreteLyapunov(Iterative):
    """The `x` for which `a @ x @ a.H + q == x`."""

    signature = "(m,m),(m,m)->(m,m)"

    def solution(self, a: Any, q: Any) -> Any:
        from scipy.linalg import solve_discrete_lyapunov

        return solve_discrete_lyapunov(a, q)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        a, x = inputs[0], outputs[0]
        back = self(swap_last(a), cotangents[0])
        return chain(back, a, swap_last(x)) + chain(swap_last(back), a, x), back

    def expand(self, a: Variable, q: Variable) -> Any:
        if a.dtype[0] == "c":
            return None
        a, odd = _oriented(a)
        if _has_few_unknowns(q):
            pairs = _kron(a, a)
            return _solved_directly(identity(pairs.lengths[-1], a.dtype) - pairs, odd, a, q)
        # The Cayley transform of `a` turns this into a continuous equation.
        ones = identity(a.lengths[-1], a.dtype)
        inverse = Inverse()(a + ones)
        cayley, inverse = (_turned(x, odd) for x in (matmul(inverse, a - ones), inverse))
        return Sylvester()(cayley, swap_last(cayley), -2 * chain(inverse, q, swap_last(inverse)))


class DiscreteRiccati(Iterative):
    """The stabilizing solution of the discrete algebraic Riccati equation in `a, b, q, r`."""

    signature = "(m,m),(m,n),(m,m),(n,n)->(m,m)"

    def solution(self, a: Any, b: Any, q: Any, r: Any) -> Any:
        from scipy.linalg import solve_discrete_are

        return solve_discrete_are(a, b, (q + q.conj().T) / 2, (r + r.conj().T) / 2)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (a, b, _, r), (x,), (g,) = inputs, outputs, cotangents
        weighted = matmul(swap_last(b), x)
        gain = Solve()((r + swap_last(r)) / 2 + matmul(weighted, b), matmul(weighted, a))
        closed_loop = a - matmul(b, gain)
        back = DiscreteLyapunov()(closed_loop, (g + swap_last(g)) / 2)
        in_a = 2 * chain(x, closed_loop, back)
        return in_a, -matmul(in_a, swap_last(gain)), back, chain(gain, back, swap_last(gain))

    def expand(self, a: Variable, b: Variable, q: Variable, r: Variable) -> Any:
        """From the stable subspace of a pencil in the state, the costate and the control."""
        if a.dtype[0] == "c":
            return None
        (m, n), dtype = b.lengths[-2:], a.dtype
        q, r, ones = (q + swap_last(q)) / 2, (r + swap_last(r)) / 2, identity(m, dtype)
        # The units of the controls are free, so take those in which each costs about 1.
        costs = as_row(abs(diagonal(r)) + abs(Sum((max(b.ndim, q.ndim) - 2,))(b * matmul(q, b))))
        steps = exp2(-rint(log2(switch(costs > 0, costs, 1)) / 2))
        b, r = b * steps, r * steps * swap_last(steps)
        zeros = lambda *lengths: filled(lengths, 0, dtype)
        now = _blocks([a, zeros(m, m), b], [-q, ones, zeros(m, n)], [zeros(n, m), zeros(n, m), r])
        later = _blocks(
            [ones, zeros(m, m + n)],
            [zeros(m, m), swap_last(a), zeros(m, n)],
            [zeros(n, m), -swap_last(b), zeros(n, n)],
        )
        units = _symplectic_units(abs(now) + abs(later), m, n)
        now, later = (x * (units / swap_last(units)) for x in (now, later))

        rows, first = (0, 2 * m + n), (0, m)
        turn = Qr("full", False)(_part(now, rows, (2 * m, n)))[0]
        without_control = swap_last(_part(turn, rows, (n, 2 * m)))
        pencil = [matmul(without_control, _part(x, rows, (0, 2 * m))) for x in (now, later)]
        basis = RealQz("iuc")(*pencil)[-1]
        state, costate = _part(basis, first, first), _part(basis, (m, m), first)
        x = Solve(True)(state, swap_last(costate))

        # Without a solution, the subspace is not the graph of a symmetric matrix.
        pairing, epsilon = matmul(swap_last(state), costate), float(np.finfo(dtype).eps)
        slack = maximum(0.1 * _largest(pairing), 512 * epsilon)
        found = (_largest(pairing - swap_last(pairing)) <= slack) & (_largest(x) * epsilon < 1)
        own = _part(units, (0, 1), first)
        return switch(found, (x + swap_last(x)) / (2 * own * swap_last(own)), np.nan)


def _symplectic_units(sizes: Variable, m: Length, n: Length) -> Variable:
    """A row of powers of two that balance the pencil: the costate's are one over the state's."""
    powers = as_row(log2(Balance()(switch(eq(*grid(*sizes.lengths[-2:])), 0, sizes))))
    state, costate, control = (_part(powers, (0, 1), part) for part in [(0, m), (m, m), (2 * m, n)])
    level = as_column(Peak((powers.ndim - 1,))(state + costate)) / 2
    half = rint((state - costate) / 2)
    result: Variable = exp2(join([half, -half, rint(control - level)], powers.ndim - 1))
    return result


class Expm(Iterative):
    signature = "(m,m)->(m,m)"

    def solution(self, a: Any) -> Any:
        from scipy.linalg import expm

        return expm(a)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        # The derivative along g is a corner of the exponential of [[a.T, g], [0, a.T]].
        a, size = swap_last(inputs[0]), inputs[0].lengths[-1]
        whole = self(_blocks([a, cotangents[0]], [zeros_like(a), a]))
        return (_part(whole, (0, size), (size, size)),)


class Sqrtm(Iterative):
    """The principal square root. It is NaN for a real matrix whose root is not real."""

    signature = "(m,m)->(m,m)"

    def solution(self, a: Any) -> Any:
        from scipy.linalg import sqrtm

        root = sqrtm(a)
        if a.dtype.kind == "c" or root.dtype.kind != "c":
            return root
        rounding = np.sqrt(np.finfo(a.dtype).eps) * abs(root).max()
        return root.real if abs(root.imag).max() <= rounding else np.nan

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        return (Sylvester()(swap_last(outputs[0]), swap_last(outputs[0]), cotangents[0]),)
