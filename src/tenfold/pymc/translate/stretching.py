"""NumPy's broadcasting, along axes that may turn out to have length 1 only when a function runs.

PyTensor forbids that to elementwise ops, but indices, written values and the parameters of draws
go straight to NumPy. Each doubtful axis costs a gather, which goes once its lengths are known.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tenfold.graph.lengths import Length, Lengths, larger, smaller
from tenfold.graph.nodes import Variable
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.slicing import along
from tenfold.ops.views import specify_shape
from tenfold.tensor.indexing import index


def common_lengths(shapes: Iterable[Lengths]) -> Lengths:
    """What the shapes broadcast to, if they do."""
    common: list[Length] = []
    for shape in shapes:
        common = [1] * (len(shape) - len(common)) + common
        for axis, n in enumerate(shape, len(common) - len(shape)):
            common[axis] = _common(common[axis], n)
    return tuple(common)


def _common(a: Length, b: Length) -> Length:
    if a == b or b == 1 or (isinstance(a, int) and a != 1):
        return a
    if a == 1 or isinstance(b, int):
        return b
    return larger(a, b) * smaller(smaller(a, b), 1)


def stretched(x: Variable, lengths: Sequence[Length], core: int = 0) -> Variable:
    """`x`, in which each axis before the last `core` has its length in `lengths`, or a static 1."""
    for axis, want in zip(reversed(range(x.ndim - core)), reversed(lengths)):
        have = x.lengths[axis]
        if not isinstance(have, int) and have != want:
            step = smaller(larger(have - 1, 1 - have), 1)  # 0 where the axis has length 1, else 1
            fitting = [*x.lengths[:axis], 1 + (want - 1) * step, *x.lengths[axis + 1 :]]
            x = index(specify_shape(x, fitting), along(axis, iota(want) * length_variable(step)))
    return x


def stretched_together(arrays: Sequence[Variable], cores: Sequence[int] = ()) -> list[Variable]:
    """The arrays, ready to broadcast against each other in all but their last `cores` axes."""
    pairs = list(zip(arrays, cores or [0] * len(arrays)))
    lengths = common_lengths(x.lengths[: x.ndim - core] for x, core in pairs)
    return [stretched(x, lengths, core) for x, core in pairs]
