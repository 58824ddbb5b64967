"""How each op runs, by its exact class. An op with no entry runs in Python, as a step of its own.

A primitive that always expands into others needs none. `plan/entries.py` says what an entry holds,
and `plan/classify.py` how it is read.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

from tenfold import tuning
from tenfold.control.branch import Branch, Fail
from tenfold.control.loop import Loop
from tenfold.data.derived import Derived
from tenfold.graph.op import Op, Primitive
from tenfold.graph.types import FLOAT_DTYPES, INTEGER_DTYPES
from tenfold.ir import scalars
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math import MATH
from tenfold.lower import formulas, series, tiles  # noqa: F401  (two define math functions)
from tenfold.lower.routines import (
    banded,
    bases,
    blas,
    complexes,
    expm,
    fft,
    lapack,
    masks,
    ordering,
    picking,
    random,
    schur_forms,
    searching,
    sequential,
    sparse,
    sparse_layouts,
)
from tenfold.ops import accumulate, arithmetic, fourier, gather, logic, reduce, shape, sorting
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.complex import Complex, Imag
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast
from tenfold.ops.exponential import Pow
from tenfold.ops.join import Join
from tenfold.ops.linalg import (
    equations,
    general,
    orthogonal,
    schur,
    spectral,
    triangular,
    tridiagonal,
)
from tenfold.ops.picking import Earliest, Shuffled
from tenfold.ops.quantiles import CountQuantile, TruncatedQuantile
from tenfold.ops.random import Draw, DrawWhere
from tenfold.ops.slicing import SetSlice
from tenfold.ops.softmax import Peak
from tenfold.ops.sparse import Decompress, SampledProduct, SortedPattern, SparseProduct
from tenfold.ops.sparse_layouts import GroupedProduct, RunProduct, SlicedProduct
from tenfold.ops.sparse_parts import Assemble, Part
from tenfold.plan.entries import Entry, KernelForm, Routine, Structure
from tenfold.plan.layout import VIEWS
from tenfold.plan.legalize import Legalizer
from tenfold.plan.ops import Copy, MatmulAdd
from tenfold.plan.spaces import Spaces
from tenfold.transform.blockwise import Blockwise


def elementwise(emit: Any, legalize: Any = None, **form: Any) -> Entry:
    return Entry(KernelForm(Spaces.elementwise, emit, **form), legalize=legalize)


def instruction(function: Callable[..., Value], **options: Any) -> Entry:
    """An elementwise op that is `function(builder, *scalars)`."""
    return elementwise(partial(tiles.mapped, function), **options)


def math_function(name: str) -> Entry:
    """A function of `ir.math`. With several results, the op is a `Primitive` of as many outputs."""
    return elementwise(partial(tiles.math, name), work=1 + MATH[name].cost)


def reduction(fold: str, legalize: Any = None) -> Entry:
    return Entry(KernelForm(Spaces.reduction, tiles.reduction, fold=fold), legalize=legalize)


def running(advance: tiles.Advance) -> Entry:
    form = KernelForm(Spaces.along_short_axis, partial(tiles.running, advance))
    return Entry(form, Routine(partial(sequential.running, advance)))


def on_matrices(
    emit: Any,
    unrolled: bool = False,
    dtypes: Any = FLOAT_DTYPES,
    threaded: Any = lapack.is_threaded,
) -> Entry:
    """A routine for each item, or the op's method `unrolled` in a kernel, for small static ones."""
    form = KernelForm(Spaces.small_items, tiles.by_item) if unrolled else None
    return Entry(form, Routine(emit, dtypes, threaded=threaded))


def never(node: Any) -> bool:
    return False


def in_python(reason: str, *ops: type[Op]) -> dict[type[Op], Entry]:
    return dict.fromkeys(ops, Entry(reason=reason))


def _binary(op: str) -> Entry:
    return instruction(lambda b, x, y: b.binary(op, x, y))


def _rounding(op: str) -> Entry:
    return instruction(lambda b, x: b.unary(op, x) if x.dtype[0] == "f" else x)


def _indexing(rule: Any, emit: Any, first_index: int) -> Entry:
    checked = partial(Legalizer.checked_indices, first=first_index)
    return Entry(KernelForm(rule, emit, work=1 + tuning.MEMORY_WORK), legalize=checked)


_SMALL_ITEMS = KernelForm(Spaces.small_items, tiles.by_item)
_THIN_PRODUCT = KernelForm(Spaces.matmul, tiles.matmul)
_PRODUCT = Routine(
    blas.multiply, FLOAT_DTYPES, blas.can_fail, strided=2, threaded=blas.is_threaded, divisible=True
)

REGISTRY: dict[type[Op], Entry] = {
    # A math function, or a call to C or SciPy, is entered in `ir.math` under its primitive's name.
    **{Primitive.by_name[name]: math_function(name) for name in MATH if name in Primitive.by_name},
    **{op: math_function(op.name) for op in (CountQuantile, TruncatedQuantile)},
    Pow: elementwise(tiles.power, can_fail=tiles.power_can_fail, work=1 + MATH["pow"].cost),
    # Instructions.
    arithmetic.Add: instruction(scalars.add, legalize=Legalizer.added_product),
    arithmetic.Sub: instruction(lambda b, x, y: x - y, legalize=Legalizer.added_product),
    arithmetic.Mul: instruction(scalars.multiply),
    arithmetic.TrueDiv: instruction(lambda b, x, y: x / y, work=tuning.DIVISION_WORK),
    arithmetic.Sqrt: instruction(CodeBuilder.sqrt, work=tuning.DIVISION_WORK),
    arithmetic.FloorDiv: instruction(scalars.floor_div),
    arithmetic.Mod: instruction(scalars.mod),
    arithmetic.Neg: instruction(lambda b, x: -x),
    arithmetic.Abs: instruction(lambda b, x: abs(x)),
    arithmetic.Square: instruction(lambda b, x: x * x),
    arithmetic.Sign: instruction(scalars.sign),
    arithmetic.Rounded: instruction(scalars.rounded),
    arithmetic.Maximum: instruction(scalars.maximum),
    arithmetic.Minimum: instruction(scalars.minimum),
    arithmetic.Floor: _rounding("floor"),
    arithmetic.Ceil: _rounding("ceil"),
    arithmetic.Trunc: _rounding("trunc"),
    arithmetic.Rint: _rounding("rint"),
    logic.Lt: _binary("lt"),
    logic.Le: _binary("le"),
    logic.Gt: _binary("gt"),
    logic.Ge: _binary("ge"),
    logic.Eq: _binary("eq"),
    logic.Neq: _binary("ne"),
    logic.And: _binary("and"),
    logic.Or: _binary("or"),
    logic.Xor: _binary("xor"),
    logic.Invert: instruction(lambda b, x: ~x),
    logic.LeftShift: instruction(scalars.left_shift),
    logic.RightShift: instruction(scalars.right_shift),
    logic.Isnan: instruction(lambda b, x: x.ne(x)),
    logic.Isinf: instruction(lambda b, x: abs(x).eq(inf) if x.dtype[0] == "f" else x.ne(x)),
    logic.Switch: instruction(CodeBuilder.select),
    Copy: instruction(lambda b, x: x),
    # Other parts of kernels.
    Cast: elementwise(tiles.cast),
    CheckAndRaise: elementwise(tiles.check, Legalizer.check, can_fail=lambda node: True),
    shape.Range: elementwise(tiles.counting),
    shape.AxisLength: elementwise(tiles.axis_length),
    gather.Position: elementwise(tiles.position, can_fail=lambda node: True),
    gather.Gather: _indexing(Spaces.gather, tiles.gather, first_index=1),
    gather.Scatter: _indexing(Spaces.scatter, tiles.scatter, first_index=2),
    SetSlice: Entry(KernelForm(Spaces.set_slice, tiles.set_slice)),
    reduce.Sum: reduction("add", legalize=Legalizer.sum_in_double),
    reduce.All: reduction("and"),
    reduce.Any_: reduction("or"),
    reduce.Max: reduction("maximum"),
    reduce.Min: reduction("minimum"),
    accumulate.Prod: reduction("mul"),
    Peak: reduction("peak"),
    # Routines and library calls. Small nodes of most join kernels instead.
    accumulate.Cumsum: running(lambda last, _, term: scalars.combined("add", last, term)),
    accumulate.Cumprod: running(lambda last, _, term: scalars.combined("mul", last, term)),
    accumulate.Recurrence: running(lambda last, factor, term: factor * last + term),
    gather.TruePositions: Entry(routine=Routine(masks.true_positions, can_fail=never)),
    gather.Compress: Entry(routine=Routine(masks.compress, can_fail=never)),
    sorting.Sort: Entry(_SMALL_ITEMS, Routine(ordering.sort, can_fail=never)),
    sorting.Argsort: Entry(_SMALL_ITEMS, Routine(ordering.argsort)),
    sorting.OrderRows: Entry(routine=Routine(ordering.order_rows)),
    sorting.SearchEach: Entry(routine=Routine(searching.search, can_fail=never)),
    fourier.Fourier1d: Entry(routine=Routine(fft.transform)),
    reduce.ArgExtreme: Entry(routine=Routine(sequential.arg_extreme)),
    Draw: Entry(routine=Routine(random.draw)),
    DrawWhere: Entry(routine=Routine(random.draw)),
    Shuffled: Entry(routine=Routine(picking.shuffled, ("int64",))),
    Earliest: Entry(routine=Routine(picking.earliest, ("float64",), can_fail=never)),
    Matmul: Entry(_THIN_PRODUCT, _PRODUCT, legalize=Legalizer.outer_product),
    MatmulAdd: Entry(routine=_PRODUCT),
    triangular.Cholesky: on_matrices(lapack.cholesky, True, threaded=lapack.is_too_large),
    triangular.CholeskyInverse: on_matrices(
        lapack.cholesky_inverse, True, threaded=lapack.is_too_large
    ),
    triangular.SolveHalf: on_matrices(lapack.solve_half, True, threaded=lambda node: False),
    triangular.SolveTriangular: on_matrices(
        lapack.solve_triangular, True, threaded=lapack.calls_trsm
    ),
    general.Lu: on_matrices(lapack.lu, unrolled=True),
    general.Exchange: on_matrices(lapack.exchange, unrolled=True, dtypes=None),
    spectral.Eigh: on_matrices(bases.eigh),
    spectral.Svd: on_matrices(bases.svd),
    orthogonal.Qr: on_matrices(bases.qr)._replace(kernel=KernelForm(bases.small_qr, tiles.by_item)),
    orthogonal.LeastSquares: on_matrices(bases.least_squares),
    schur.Schur: on_matrices(schur_forms.schur),
    schur.RealEig: on_matrices(schur_forms.eig),
    schur.RealQz: on_matrices(schur_forms.qz),
    Complex: Entry(
        routine=Routine(complexes.interleave, gives_complex=True),
        legalize=complexes.with_whole_parts,
    ),
    schur.Balance: on_matrices(schur_forms.balance),
    equations.TriangularSylvester: on_matrices(schur_forms.sylvester),
    equations.Sqrtm: on_matrices(schur_forms.sqrtm),
    equations.Expm: on_matrices(expm.expm),
    tridiagonal.TridiagonalLu: Entry(routine=Routine(banded.factor, FLOAT_DTYPES)),
    tridiagonal.TridiagonalLuSolve: Entry(routine=Routine(banded.solve_factored, FLOAT_DTYPES)),
    tridiagonal.SolveTridiagonal: Entry(routine=Routine(banded.solve, FLOAT_DTYPES)),
    # Sparse matrices.
    Decompress: Entry(routine=Routine(sparse.decompress)),
    SortedPattern: Entry(routine=Routine(sparse.sorted_pattern)),
    SparseProduct: Entry(routine=Routine(sparse.product, FLOAT_DTYPES + INTEGER_DTYPES)),
    SampledProduct: Entry(routine=Routine(sparse.sampled_product, FLOAT_DTYPES + INTEGER_DTYPES)),
    SlicedProduct: Entry(routine=Routine(sparse_layouts.sliced_product, can_fail=never)),
    RunProduct: Entry(routine=Routine(sparse_layouts.run_product, can_fail=never)),
    GroupedProduct: Entry(routine=Routine(sparse_layouts.grouped_product, can_fail=never)),
    **in_python("a loop, a branch or a Python op takes or gives a sparse matrix", Assemble, Part),
    # The shape of a plan.
    **dict.fromkeys(VIEWS, Entry(structure=Structure.NO_CODE)),
    shape.Require: Entry(structure=Structure.NO_CODE, legalize=Legalizer.requirement),
    Join: Entry(KernelForm(Spaces.along_short_axis, tiles.join), structure=Structure.JOIN),
    Loop: Entry(structure=Structure.LOOP),
    Branch: Entry(structure=Structure.BRANCH),
    # Python.
    **in_python("it only raises an error", Fail),
    **in_python("it belongs to the set-up program", Derived),
    **in_python("it repeats an op that is written in Python", Blockwise),
    **in_python("it works on complex numbers", Imag, schur.Eig, schur.Qz),
}
