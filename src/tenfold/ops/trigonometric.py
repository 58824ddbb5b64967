"""The circular and hyperbolic functions, and their inverses."""

from __future__ import annotations

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import sqrt
from tenfold.ops.elementwise import Floating, Partials
from tenfold.ops.exponential import RealFunction


class Sin(Floating):
    max_ulp = 4
    reference = np.sin

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (cos(x),)


class Cos(Floating):
    max_ulp = 4
    reference = np.cos

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-sin(x),)


class Tan(Floating):
    max_ulp = 4
    reference = np.tan

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 + out * out,)


class Arcsin(Floating):
    max_ulp = 4
    reference = np.arcsin

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / sqrt((1 - x) * (1 + x)),)  # 1 - x * x would cancel near the ends


class Arccos(Floating):
    max_ulp = 4
    reference = np.arccos

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-1 / sqrt((1 - x) * (1 + x)),)


class Arctan(Floating):
    max_ulp = 4
    reference = np.arctan

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / (1 + x * x),)


class Arctan2(RealFunction):
    """The angle of the point (x, y). The operands are y, then x."""

    arity = 2
    max_ulp = 4
    reference = np.arctan2

    def partials(self, y: Variable, x: Variable, out: Variable) -> Partials:
        radius_squared = x * x + y * y
        return x / radius_squared, -y / radius_squared


class Sinh(Floating):
    max_ulp = 4
    reference = np.sinh

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (cosh(x),)


class Cosh(Floating):
    max_ulp = 4
    reference = np.cosh

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (sinh(x),)


class Arcsinh(Floating):
    max_ulp = 4
    reference = np.arcsinh

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / sqrt(1 + x * x),)


class Arccosh(Floating):
    max_ulp = 4
    reference = np.arccosh

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / (sqrt(x - 1) * sqrt(x + 1)),)


class Arctanh(Floating):
    max_ulp = 4
    reference = np.arctanh

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / ((1 - x) * (1 + x)),)


sin, cos, tan = Sin(), Cos(), Tan()
arcsin, arccos, arctan, arctan2 = Arcsin(), Arccos(), Arctan(), Arctan2()
sinh, cosh = Sinh(), Cosh()
arcsinh, arccosh, arctanh = Arcsinh(), Arccosh(), Arctanh()
