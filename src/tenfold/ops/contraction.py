"""Sums of products over named axes, as a series of matrix products whose order is free."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Length, Requirement, product, same
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.graph.types import tensor_type
from tenfold.ops.core import matmul
from tenfold.ops.reduce import OverAxes, Sum, reduce
from tenfold.ops.views import reshape, specify_shape, transpose


def contract(a: Variable, b: Variable, batch: int, summed: int) -> Variable:
    """The product of axes (batch, rows, summed) and (batch, summed, columns), each a group."""
    split = a.ndim - summed
    rows, inner, columns = a.lengths[batch:split], a.lengths[split:], b.lengths[batch + summed :]
    if summed > 1:  # equal products of lengths would hide unequal lengths
        b = specify_shape(b, [*b.lengths[:batch], *inner, *columns])
    result = matmul(
        _as_matrices(a, batch, rows, inner),
        _as_matrices(b, batch, b.lengths[batch : batch + summed], columns),
    )
    return reshape(result, [*result.lengths[:batch], *rows, *columns])


def _as_matrices(x: Variable, batch: int, rows: Sequence[Any], columns: Sequence[Any]) -> Variable:
    return reshape(x, [*x.lengths[:batch], product(rows), product(columns)])


class Lettered(NamedTuple):
    """An array, and a different letter for each of its axes."""

    array: Variable
    letters: str

    def arranged(self, letters: str) -> Variable:
        """The array with its axes in this order, and length 1 for letters that it lacks."""
        order = [self.letters.index(c) if c in self.letters else None for c in letters]
        return transpose(self.array, order)

    def reduced(self, needed: str, fold: type[OverAxes] = Sum) -> Lettered:
        axes = [k for k, c in enumerate(self.letters) if c not in needed]
        return Lettered(reduce(fold, self.array, axes), _among(self.letters, needed))

    def squeezed(self) -> Lettered:
        """Without the axes of length 1, which broadcast."""
        kept = "".join(c for c, n in zip(self.letters, self.array.lengths) if n != 1)
        return Lettered(self.arranged(kept), kept)


def _among(letters: str, others: str, wanted: bool = True) -> str:
    return "".join(c for c in letters if (c in others) == wanted)


def _product(a: Lettered, b: Lettered, needed: str) -> Lettered:
    a, b = a.reduced(needed + b.letters), b.reduced(needed + a.letters)
    common = _among(a.letters, b.letters)
    batch, inner = _among(common, needed), _among(common, needed, wanted=False)
    rows, columns = (_among(term.letters, common, wanted=False) for term in (a, b))
    letters = batch + rows + columns
    if inner and (rows or columns):
        left, right = a.arranged(batch + rows + inner), b.arranged(batch + inner + columns)
        return Lettered(contract(left, right, len(batch), len(inner)), letters)
    terms = a.arranged(letters + inner) * b.arranged(letters + inner)
    return Lettered(terms, letters + inner).reduced(letters)


def in_pairs(given: Sequence[Lettered], output: str, optimize: Any = "auto") -> Variable:
    """The sum of products, in the order that `opt_einsum` finds for the lengths known now."""
    from opt_einsum import contract_path

    terms, path = list(given), [range(len(given))]
    if len(terms) > 2:
        sizes: dict[str, int] = {}
        for x, letters in terms:
            sizes |= {c: max(n, 1) for c, n in zip(letters, x.type.shape) if n is not None}
        guess = tuning.UNKNOWN_LENGTH_IN_EINSUM
        shapes = [tuple(sizes.get(c, guess) for c in term.letters) for term in terms]
        present = "".join(term.letters for term in terms)
        equation = ",".join(term.letters for term in terms) + "->" + _among(output, present)
        path, _ = contract_path(equation, *shapes, shapes=True, optimize=optimize)
    for step in path:
        result, *factors = (terms.pop(k) for k in sorted(step, reverse=True))
        while factors:
            factor = factors.pop()
            needed = output + "".join(term.letters for term in terms + factors)
            result = _product(factor, result, needed)
        terms.append(result)
    return terms[0].reduced(output).arranged(output)


def contraction(given: Sequence[Lettered], output: str) -> Variable:
    """The same, with the order left open while a length is. Absent letters have length 1."""
    if len(given) < 3 or all(None not in term.array.type.shape for term in given):
        return in_pairs(given, output)
    present = "".join(term.letters for term in given)
    shared = output + "".join(c for c in present if present.count(c) > 1)
    arrays, letters = zip(*(term.reduced(shared) for term in given))
    op = Contraction(letters, _among(output, present))
    return Lettered(op(*arrays), op.output).arranged(output)


@dataclass(frozen=True, eq=False, repr=False)
class Contraction(Primitive):
    """`einsum` of operands of one dtype, with these `letters` for their axes.

    Nothing broadcasts, and each letter is in two operands or more, or in the `output`. So the
    cotangent of an operand is a contraction too, which gets an order of its own.
    """

    letters: tuple[str, ...]
    output: str

    title = "einsum"

    def terms(self, inputs: Sequence[Variable]) -> list[Lettered]:
        return [*map(Lettered, inputs, self.letters)]

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        named: dict[str, Length] = {}
        for x, letters in self.terms(inputs):
            for letter, length in zip(letters, x.lengths, strict=True):
                named[letter] = same(named.get(letter, length), length, needs)
        return ((inputs[0].dtype, [named[letter] for letter in self.output]),)

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        operands = [tensor_type(x.dtype.name, x.shape)() for x in inputs]
        return interpret(Graph(operands, [self.expand(*operands)]), inputs)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        terms, g = self.terms(inputs), Lettered(cotangents[0], self.output)
        return [
            contraction([*terms[:k], g, *terms[k + 1 :]], letters)
            for k, letters in enumerate(self.letters)
        ]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        last = max(map(ord, "z" + "".join(self.letters)))
        new, terms = "".join(chr(last + 1 + k) for k in range(depth)), []
        for x, letters in self.terms(inputs):
            kept = "".join(c for c, n in zip(new, x.lengths[: x.ndim - len(letters)]) if n != 1)
            whole = Lettered(x, new[: x.ndim - len(letters)] + letters)
            terms.append(Lettered(whole.arranged(kept + letters), kept + letters))
        return contraction(terms, new + self.output)

    def expand(self, *inputs: Variable) -> Any:
        return in_pairs(self.terms(inputs), self.output)
