"""The NumPy-like surface: symbolic arrays, and the functions that build graphs of them."""

# ruff: noqa: F401, F403, F405

from numpy import e, euler_gamma, inf, nan, newaxis, pi

from tenfold import aliases
from tenfold.graph.nodes import Constant as TensorConstant
from tenfold.graph.nodes import Variable as TensorVariable
from tenfold.graph.types import TensorType
from tenfold.ops.arithmetic import absolute as abs
from tenfold.ops.arithmetic import add, ceil, floor, floor_div, maximum, minimum, mod, mul, neg, sign, sqrt, square, sub, true_div, trunc
from tenfold.ops.exponential import exp, exp2, expm1, log, log2, log10, log1mexp, log1p, power, sigmoid, softplus, tanh
from tenfold.ops.logic import and_, eq, ge, gt, invert, isinf, isnan, le, lt, neq, or_, switch, xor
from tenfold.ops.special import *
from tenfold.ops.trigonometric import arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, cos, cosh, sin, sinh, tan
from tenfold.tensor import inputs, operators, special
from tenfold.tensor.diagonals import *
from tenfold.tensor.conversion import *
from tenfold.tensor.creation import *
from tenfold.tensor.indexing import *
from tenfold.tensor.inputs import tensor
from tenfold.tensor.joining import *
from tenfold.tensor.pointwise import *
from tenfold.tensor.products import *
from tenfold.tensor.reductions import *
from tenfold.tensor.shapes import *

globals().update(inputs.CONSTRUCTORS)
as_tensor, where, pow, sqr = as_tensor_variable, switch, power, square
operators.bind(globals())
__getattr__ = aliases.resolver(__name__)
