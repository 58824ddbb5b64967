"""Einstein summation, as a series of diagonals, sums and matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops import views
from tenfold.ops.contraction import Lettered, contraction, in_pairs
from tenfold.tensor.conversion import promoted
from tenfold.tensor.shapes import moveaxis

__all__ = ["einsum"]


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Variable:
    """The sum of products that `subscripts` describes, such as "ij,jk->ik", as in NumPy.

    The order of the products is chosen for the lengths of the call. With `optimize`, a strategy or
    a path for `opt_einsum`, it is chosen at once.
    """
    from opt_einsum import parser

    arrays = promoted(*operands)
    stand_ins = [np.empty((1,) * x.ndim) for x in arrays]
    inputs, output, _ = parser.parse_einsum_input([subscripts, *stand_ins])
    if len(set(output)) < len(output):
        raise ValueError(f"a letter is repeated in the output of {subscripts!r}")
    terms = [_simple(x, letters) for x, letters in zip(arrays, inputs.split(","))]
    # Sums of narrow integers widen, so there the order decides the dtype.
    if optimize or arrays[0].dtype[0] not in "fc":
        return in_pairs(terms, output, optimize or "auto")
    return contraction(terms, output)


def _simple(x: Variable, letters: str) -> Lettered:
    """The term with no letter repeated, and without its axes of length 1, which broadcast."""
    if len(letters) != x.ndim:
        raise ValueError(f"the subscripts give {len(letters)} axes to {x!r}, which has {x.ndim}")
    while repeated := next((c for c in letters if letters.count(c) > 1), ""):
        first = letters.index(repeated)
        x = views.Diagonal()(moveaxis(x, (first, letters.index(repeated, first + 1)), (-2, -1)))
        letters = letters.replace(repeated, "", 2) + repeated
    return Lettered(x, letters).squeezed()
