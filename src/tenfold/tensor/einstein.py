"""Einstein summation, as a series of diagonals, sums and matrix products."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops import views
from tenfold.ops.reduce import Sum, reduce
from tenfold.tensor.conversion import promoted
from tenfold.tensor.products import contract
from tenfold.tensor.shapes import moveaxis, squeeze

__all__ = ["einsum"]

_ASSUMED_LENGTH = 64  # of an unknown axis, when the order of the products is chosen


class _Term(NamedTuple):
    """An array, and a letter for each of its axes."""

    array: Variable
    letters: str

    def arranged(self, letters: str) -> Variable:
        """The array with its axes in this order, and length 1 for letters that it lacks."""
        order = [self.letters.index(c) if c in self.letters else None for c in letters]
        return views.transpose(self.array, order)

    def summed(self, needed: str) -> _Term:
        axes = [k for k, c in enumerate(self.letters) if c not in needed]
        return _Term(reduce(Sum, self.array, axes), _among(self.letters, needed))


def _among(letters: str, others: str, wanted: bool = True) -> str:
    return "".join(c for c in letters if (c in others) == wanted)


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Variable:
    """The sum of products that `subscripts` describes, such as "ij,jk->ik", as in NumPy.

    `optimize` is a strategy or a path for `opt_einsum`, which orders the products.
    """
    from opt_einsum import contract_path, parser

    arrays = promoted(*operands)
    stand_ins = [np.empty((1,) * x.ndim) for x in arrays]
    inputs, output, _ = parser.parse_einsum_input([subscripts, *stand_ins])
    if len(set(output)) < len(output):
        raise ValueError(f"a letter is repeated in the output of {subscripts!r}")
    terms = [_simple(x, letters) for x, letters in zip(arrays, inputs.split(","))]
    path: Any = [range(len(terms))]
    if len(terms) > 2:
        sizes: dict[str, int] = {}
        for x, letters in terms:
            sizes |= {c: n for c, n in zip(letters, x.type.shape) if n is not None}
        shapes = [tuple(sizes.get(c, _ASSUMED_LENGTH) for c in term.letters) for term in terms]
        present = "".join(term.letters for term in terms)
        equation = ",".join(term.letters for term in terms) + "->" + _among(output, present)
        path, _ = contract_path(equation, *shapes, shapes=True, optimize=optimize or "auto")
    for step in path:
        result, *factors = (terms.pop(k) for k in sorted(step, reverse=True))
        while factors:
            factor = factors.pop()
            needed = output + "".join(term.letters for term in terms + factors)
            result = _product(factor, result, needed)
        terms.append(result)
    return terms[0].summed(output).arranged(output)


def _simple(x: Variable, letters: str) -> _Term:
    """The term with no letter repeated, and without its axes of length 1, which broadcast."""
    if len(letters) != x.ndim:
        raise ValueError(f"the subscripts give {len(letters)} axes to {x!r}, which has {x.ndim}")
    while repeated := next((c for c in letters if letters.count(c) > 1), ""):
        first = letters.index(repeated)
        x = views.Diagonal()(moveaxis(x, (first, letters.index(repeated, first + 1)), (-2, -1)))
        letters = letters.replace(repeated, "", 2) + repeated
    return _Term(squeeze(x), "".join(c for c, n in zip(letters, x.type.shape) if n != 1))


def _product(a: _Term, b: _Term, needed: str) -> _Term:
    a, b = a.summed(needed + b.letters), b.summed(needed + a.letters)
    common = _among(a.letters, b.letters)
    batch, inner = _among(common, needed), _among(common, needed, wanted=False)
    rows, columns = (_among(term.letters, common, wanted=False) for term in (a, b))
    letters = batch + rows + columns
    if inner and (rows or columns):
        left, right = a.arranged(batch + rows + inner), b.arranged(batch + inner + columns)
        return _Term(contract(left, right, len(batch), len(inner)), letters)
    return _Term(a.arranged(letters + inner) * b.arranged(letters + inner), letters + inner).summed(
        letters
    )
