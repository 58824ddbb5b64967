"""Every primitive runs on JAX, or is refused for a stated reason."""

import numpy as np
import pytest
from every_primitive import PRIMITIVES
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.compile.jax_backend.refusals import REFUSALS
from tenfold.graph.op import Primitive
from tenfold.lower.registry import REGISTRY
from tenfold.ops.gather import Compress, TruePositions
from tenfold.ops.linalg.orthogonal import Qr
from tenfold.ops.picking import Earliest, Shuffled
from tenfold.ops.sorting import OrderRows, SearchEach, Sort
from tenfold.ops.sparse import SortedPattern
from tenfold.tensor.checks import Assert
from tenfold.transform.blockwise import Blockwise

pytest.importorskip("tenfold.compile.jax_backend.calls")
LOWERINGS = pytest.importorskip("tenfold.compile.jax_backend.tracing").LOWERINGS


def on_jax(op):
    if op is Assert:
        return "makes a check_and_raise"
    if op.name in LOWERINGS:
        return "lowered"
    if op.name in REFUSALS:
        return f"refused, as {REFUSALS[op.name]}"
    # One that native code knows by itself does not always expand.
    return "expands" if op.expand is not Primitive.expand and op not in REGISTRY else None


@pytest.mark.parametrize("op", PRIMITIVES, ids=lambda op: f"{op.name}: {on_jax(op)}")
def test_each_primitive_has_a_lowering_or_a_reason(op):
    assert on_jax(op), f"{op.__name__} needs an `expand`, or a line in compile/jax_backend"


def test_the_tables_name_only_primitives():
    assert {*LOWERINGS, *REFUSALS} <= set(Primitive.by_name)


def both(function, *values):
    """Pairs of a result on JAX and the reference's."""
    inputs = [pt.tensor(dtype=x.dtype.name, shape=x.shape) for x in values]
    outputs = function(*inputs)
    results = (tenfold.function(inputs, outputs, mode)(*values) for mode in ("JAX", "FAST_COMPILE"))
    return zip(*results, strict=True)


def test_ordering():
    def outputs(x, n):
        mask = pt.arange(x.size) % 3 > 0
        return [
            Sort()(x),
            OrderRows()(n),
            SearchEach("right")(pt.sort(x), x),
            Earliest()(x, n[0]),
            Shuffled()(n.T),
            Compress()(x.ravel(), mask, pt.constant(8, dtype="int64")),
            TruePositions()(x > 1, pt.constant(5, dtype="int64")),
            *SortedPattern()(n[:, 0], n[:, 1], *pt.constant([10, 6], dtype="int64")),
        ]

    x = np.array([[3, np.nan, 0, 3, -1, 1], [2, np.inf, -np.inf, 0, 5, 0]])
    for result, want in both(outputs, x, np.array([[4, 9], [0, 9], [4, 2], [4, 9], [1, 0]])):
        assert_array_equal(result, want, strict=True)


def test_transforms_and_factorizations():
    def outputs(x, a):
        spectrum, factors = pt.fft.rfft(x), pt.linalg.tridiagonal_lu_factor(a[:4])
        return [
            spectrum,
            pt.fft.irfft(spectrum**2),
            *pt.linalg.lstsq(a, a[:, 0] ** 2, -1)[::3],
            *Qr("raw", True)(a),
            *factors,
            pt.linalg.tridiagonal_lu_solve(factors, a.T, b_ndim=2, transposed=True),
            Blockwise(Sort(), "(n)->(n)")(x),
        ]

    rng = np.random.default_rng(0)
    for result, want in both(outputs, rng.normal(size=(2, 3, 4)), rng.normal(size=(6, 4))):
        assert_allclose(result, want, 1e-10, 1e-12, strict=True)


def test_a_refusal_gives_the_op_the_reason_and_the_line():
    a = pt.dmatrix()
    with pytest.raises(NotImplementedError, match=r"qz: .* no QZ .*test_jax_registry"):
        tenfold.function([a], pt.linalg.qz(a, a.T), mode="JAX")(np.eye(2))
    with pytest.raises(NotImplementedError, match=r"depends on the data.*test_jax_registry"):
        tenfold.function([a], a[a > 0], mode="JAX")(np.eye(2))
