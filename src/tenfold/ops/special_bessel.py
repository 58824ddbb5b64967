"""Bessel functions of real order and argument. None has a derivative in its order."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import absolute, sign
from tenfold.ops.elementwise import Partials, cast
from tenfold.ops.exponential import exp
from tenfold.ops.special_base import Special


class J0(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-j1(x),)


class J1(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (0.5 * (j0(x) - jv(2, x)),)


class Jv(Special):
    arity = 2

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, 0.5 * (jv(v - 1, x) - jv(v + 1, x))


class I0(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (i1(x),)


class I1(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (0.5 * (i0(x) + iv(2, x)),)


class Ive(Special):
    """iv(v, x) * exp(-abs(x))."""

    arity = 2

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, 0.5 * (ive(v - 1, x) + ive(v + 1, x)) - sign(x) * out


class Kve(Special):
    """kv(v, x) * exp(x)."""

    arity = 2

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, out - 0.5 * (kve(v - 1, x) + kve(v + 1, x))


j0, j1, jv, i0, i1, ive, kve = J0(), J1(), Jv(), I0(), I1(), Ive(), Kve()


# These are products, so that a rule can take their logarithm without overflow.
def iv(v: Any, x: Any) -> Variable:
    """The modified Bessel function of the first kind, of real order `v`."""
    scaled: Variable = ive(v, x)
    return scaled * exp(absolute(cast(x, scaled.dtype)))


def kv(v: Any, x: Any) -> Variable:
    """The modified Bessel function of the second kind, of real order `v`."""
    scaled: Variable = kve(v, x)
    return scaled * exp(-cast(x, scaled.dtype))


def kn(n: Any, x: Any) -> Variable:
    """The modified Bessel function of the second kind, of integer order `n`."""
    return kv(n, x)
