"""The ops of `pytensor.sparse`, those in its gradients too, by the functions of ours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tenfold.sparse as ts
import tenfold.tensor as tt
from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import gather
from tenfold.ops.shape import length_variable
from tenfold.ops.sparse import decompress, sampled_product
from tenfold.ops.sparse_parts import without_parts
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import is_opaque
from tenfold.sparse.arithmetic import compared, remove_zeros
from tenfold.sparse.arranging import index, positions, selection, stacked
from tenfold.sparse.compressed import Compressed, from_dense, from_places, product
from tenfold.sparse.creation import compressed, parts


def sparse_op(names: str, **traits: Any) -> Callable[[Any], Any]:
    return translates(
        " ".join(f"pytensor.sparse.{name}" for name in names.split()), sparse=True, **traits
    )


def _format(site: Site) -> str:
    format: str = site.node.outputs[0].type.format
    return format


def _plain(names: str, function: Callable[..., Any], ignores: str = "") -> None:
    """Enter an op that has no settings. PyTensor 2 and 3 name some differently."""
    sparse_op(names, ignores=ignores)(lambda site, *inputs: function(*inputs))


_plain("Transpose", ts.transpose)
_plain("ColScaleCSC", ts.col_scale)
_plain("RowScaleCSC", ts.row_scale)
_plain("Diag", ts.diag)
_plain("EnsureSortedIndices", ts.ensure_sorted_indices)
_plain("Remove0", ts.remove0)
_plain("AddSparseSparse AddSS AddSparseDense AddSD", ts.add)
_plain("MultiplySparseSparse MultiplySparseDense MultiplySparseDenseVector", ts.multiply)
_plain("SparseSparseMultiply SparseDenseMultiply SparseDenseVectorMultiply", ts.multiply)
_plain("Dot", ts.dot)
_plain("StructuredDot", ts.structured_dot)
_plain("TrueDot", ts.true_dot, ignores="grad_preserves_dense")
_plain("SamplingDot", ts.sampling_dot)
_plain("Usmm", lambda alpha, x, y, z: alpha * ts.dot(x, y) + z)
_plain("GetItemList GetItem2Lists GetItemScalar", lambda x, *key: index(x, key))

_COMPARISONS = {
    "Equal": tt.eq, "NotEqual": tt.neq, "LessThan": tt.lt, "GreaterThan": tt.gt,
    "LessEqual": tt.le, "GreaterEqual": tt.ge,
}  # fmt: skip
for _name, _op in _COMPARISONS.items():
    _names = " ".join(_name + sides for sides in ("SparseSparse", "SparseDense", "SS", "SD"))
    _plain(_names, lambda x, y, op=_op: compared(op, x, y))


@sparse_op("CSM", ignores="kmap")  # which must be None
def assembled(site: Site, *arrays: Variable, format: str) -> Variable:
    data, indices, indptr, shape = arrays
    return compressed(format, data, indices, indptr, site.translation.entries(shape, 2))


@sparse_op("CSMProperties", ignores="kmap")
def properties(site: Site, x: Variable) -> list[Variable]:
    lengths = without_parts([length_variable(n) for n in parts(x).shape], [x])
    return [*ts.csm_properties(x)[:3], site.translation.vector(lengths, "int32")]


@sparse_op("Cast")
def converted(site: Site, x: Variable, *, out_type: str) -> Variable:
    return ts.cast(x, out_type)


@sparse_op("DenseFromSparse", ignores="structured")  # kept as `sparse_grad`
def dense(site: Site, x: Variable, *, sparse_grad: bool) -> Variable:
    a = parts(x)
    return a.dense() if sparse_grad else a.beside(a.dense(), lambda zeros: zeros)


@sparse_op("SparseFromDense")
def nonzeros(site: Site, x: Variable, *, format: str) -> Variable:
    return from_dense(format, x).variable()


@sparse_op("SpSum", ignores="sparse_grad")  # kept as `structured`
def summed(site: Site, x: Variable, *, axis: int | None, structured: bool) -> Variable:
    return ts.sp_sum(x, axis, structured)


@sparse_op("HStack")
def side_by_side(site: Site, *blocks: Variable, format: str) -> Variable:
    return ts.hstack(blocks, format, site.dtype)


@sparse_op("VStack")
def one_above_another(site: Site, *blocks: Variable, format: str) -> Variable:
    return ts.vstack(blocks, format, site.dtype)


@sparse_op("SparseBlockDiagonal", ignores="n_inputs")
def block_diagonal(site: Site, *blocks: Variable, format: str) -> Variable:
    return stacked([parts(ts.csr_from_dense(x)) for x in blocks], [0, 1], format, site.dtype)


@sparse_op("GetItem2d")
def sliced(site: Site, x: Variable, *bounds: Variable) -> Variable:
    given = [None if is_opaque(bound) else bound for bound in bounds]
    return index(x, (slice(*given[:3]), slice(*given[3:])))


@sparse_op("AddSparseSparseData AddSSData")
def added_values(site: Site, x: Variable, y: Variable) -> Variable:
    a, b = (parts(side).as_stored().structured() for side in (x, y))
    return a._replace(values=a.values + b.values).variable()


@sparse_op("StructuredAddSparseDenseVector StructuredAddSV")
def added_to_nonzeros(site: Site, x: Variable, y: Variable) -> Variable:
    a = parts(ts.ensure_sorted_indices(x))
    terms = gather(tt.specify_shape(y, [length_variable(a.shape[1])]), a.places()[1:])
    return remove_zeros(a._replace(values=a.values + tt.switch(tt.neq(a.values, 0), terms, 0)))


@sparse_op("CSMGrad", ignores="kmap")
def gradient_on_pattern(site: Site, *arrays: Variable) -> Variable:
    """The format is not stated, so both matrices are taken by rows, and as wide as may be."""
    values, indices, indptr, shape, *gradient = arrays
    width = tt.maximum(*site.translation.entries(shape, 2))
    lengths = indptr.lengths[0] - 1, cast(width, "int64").as_length
    rows, columns = Compressed("csr", values, indices, indptr, lengths).places()
    return Compressed("csr", *gradient[:3], lengths).at(rows, columns)  # type: ignore[call-arg, arg-type]


def _gradient_in_values(step: int) -> Callable[..., Variable]:
    def gradient(indices: Variable, indptr: Variable, b: Variable, g: Variable) -> Variable:
        places = decompress(indptr, indices.lengths[0]), cast(indices, "int64")
        rows, columns = places[::step]
        if isinstance(b, SparseVariable) and isinstance(g, SparseVariable):
            return product(parts(g), parts(b).T, "csr").at(rows, columns)
        left, right = tt.conversion.promoted(*map(ts.dense_from_sparse, (g, b)))
        return sampled_product(rows, columns, left, right)

    return gradient


_plain("StructuredDotGradCSR", _gradient_in_values(1))
_plain("StructuredDotGradCSC", _gradient_in_values(-1))


@sparse_op("GetItemListGrad")
def gradient_of_rows(site: Site, x: Variable, rows: Variable, g: Variable) -> Variable:
    chooser = selection(rows, parts(x).shape[0], g.dtype)
    return remove_zeros(product(chooser.T, parts(g), _format(site)))


@sparse_op("GetItem2ListsGrad")
def gradient_of_entries(site: Site, x: Variable, *others: Variable) -> Variable:
    shape = parts(x).shape
    rows, columns = map(positions, others[:2], shape)
    return remove_zeros(from_places(_format(site), others[2], rows, columns, shape))
