"""Derivatives of determinants and spectra, where the usual formula divides by zero."""

from __future__ import annotations

import numpy as np

from tenfold.control.branch import Branch
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.ops.linalg.general import Cofactors
from tenfold.ops.linalg.spectral import Recomposed
from tenfold.ops.reduce import All, reduce
from tenfold.ops.undefined import is_null
from tenfold.ops.views import Broadcast, broadcast_to, specify_shape, zeros_like
from tenfold.rewrite.patterns import number
from tenfold.rewrite.registry import canonicalize, rewrite, specialize, stabilize
from tenfold.transform.backprop import backpropagate


@rewrite(Cofactors, stage=specialize)
def singular_values_only_if_singular(value: Variable) -> Variable:
    """Regular matrices are spared the singular values."""
    a, (usual, sound) = value._0, value.op.usual(value._0)
    inputs = [a.type(), usual.type()]
    careful = specify_shape(value.op.expand(inputs[0]), inputs[1].lengths)
    branch = Branch(Graph(inputs, inputs[1:]), Graph(inputs, [careful]))
    result: Variable = branch(reduce(All, sound), a, usual)
    return result


@rewrite(Recomposed, stage=canonicalize)
def recomposed_is_a_product(value: Variable) -> Variable:
    """Differentiation is over, and the rules on products should see this one."""
    result: Variable = value.op.expand(*value.args)
    return result


@rewrite(Recomposed, stage=stabilize)
def limits_at_tied_values(value: Variable) -> Variable | None:
    """Before a second derivative is taken, work out how the weights depend on the values."""
    a, values, weights, bends = value.args
    given = number(bends._0 if type(bends.op) is Broadcast else bends)
    if given is None or not np.isnan(given) or a.dtype[0] != "f":
        return None
    probe = broadcast_to(value.op.probe(values), weights.lengths)
    bends_found, elsewhere = backpropagate([weights], [probe], [values, a], return_null=True)
    # Weights that vary with `a` alone may have come through another copy of the values.
    if is_null(bends_found) or (bends_found is None and elsewhere is not None):
        return None
    result: Variable = value.op(
        a, values, weights, zeros_like(values) if bends_found is None else bends_found
    )
    return result
