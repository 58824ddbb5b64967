"""Real functions of complex numbers that were put together from real ones, such as eigenvalues.

Native code has no complex numbers, so these rules keep such a graph, and its gradient, native.
"""

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Abs, maximum, sqrt
from tenfold.ops.complex import Complex, Imag
from tenfold.ops.elementwise import Cast, cast
from tenfold.ops.gather import Gather
from tenfold.ops.logic import eq, isinf, switch
from tenfold.ops.views import View, broadcast_to
from tenfold.rewrite.matrix_structure import DEPTH
from tenfold.rewrite.registry import canonicalize, rewrite, stabilize


def _parts(z: Variable, depth: int = DEPTH) -> list[Variable] | None:
    if type(z.op) is Complex:
        return [broadcast_to(part, z.lengths) for part in z.args]
    if depth and isinstance(z, View | Gather) and (inner := _parts(z._0, depth - 1)):
        return [z.op(part, *z.args[1:]) for part in inner]
    return None


@rewrite(Cast, Imag, Abs, stage=(canonicalize, stabilize))
def real_function_of_parts(value: Variable) -> Variable | None:
    if value._0.dtype[0] != "c" or value.dtype[0] != "f" or not (parts := _parts(value._0)):
        return None
    if not isinstance(value, Abs):
        return cast(parts[isinstance(value, Imag)], value.dtype)
    x, y = parts
    size = maximum(abs(x), abs(y))  # dividing by it keeps the squares in range
    root = size * sqrt((x / size) ** 2 + (y / size) ** 2)
    result: Variable = switch(eq(size, 0) | isinf(size), size, root)
    return result
