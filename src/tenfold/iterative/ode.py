"""A differential equation as one op, until compiling expands it into its loops.

Its derivative is the same op, told to carry the derivatives of the solution along with it, in just
those operands that are wanted. So a gradient costs one solve with a row for each of their elements.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from tenfold import tuning
from tenfold.control import closure
from tenfold.control.adjoint import graph_pullback
from tenfold.control.batched import item_by_item
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Length, Requirement, product
from tenfold.graph.nodes import Apply, Variable, constant
from tenfold.graph.op import Cotangents, Result
from tenfold.graph.origin import Origin
from tenfold.graph.types import tensor_type
from tenfold.iterative.runge_kutta import Problem, integrated
from tenfold.ops.absorbing import absorbing_mul
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.linalg.common import identity
from tenfold.ops.logic import eq
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.slicing import take_slice
from tenfold.ops.undefined import is_null
from tenfold.ops.views import broadcast_to, reshape, zeros_like
from tenfold.transform.backprop import backpropagate
from tenfold.transform.batching import BATCH_RULES, batch_graph

START, TIMES = 0, 1  # positions among the operands, and of the state and the time in `rhs`


@dataclass(frozen=True, eq=False, repr=False)
class Integrate(Nested):
    """The solution of `dy/dt = rhs(y, t, *parameters)`, given `y0`, the times and the parameters.

    The output's axes are the times, the rows and the states. Row 0 is the solution, and the others
    its derivatives in each element of the operands at the positions `along`.

    Attributes:
        tangent: `rhs` and its change. It takes the inputs of `rhs`, then the change of the state,
            and that of each parameter in `along`. None if no derivative is needed.
        stiff: Whether to take implicit steps. None decides on the way.
    """

    rhs: Graph
    tangent: Graph | None
    along: tuple[int, ...]
    rtol: tuple[float, ...]
    atol: tuple[float, ...]
    mxstep: int
    hmax: float
    stiff: bool | None

    foldable = False
    title = "odeint"

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return (self.rhs,) if self.tangent is None else (self.rhs, self.tangent)

    def with_graphs(self, graphs: Sequence[Graph]) -> Integrate:
        return replace(self, rhs=graphs[0], tangent=graphs[1] if graphs[1:] else None)

    @property
    def problem(self) -> tuple[Any, ...]:
        """All that decides the solution, beside the operands."""
        return self.rhs, self.rtol, self.atol, self.mxstep, self.hmax, self.stiff

    def apply(self, inputs: Sequence[Variable], origin: Origin) -> Apply:
        """The node, of an op whose graphs know the static lengths of these inputs."""
        shapes = [() if k == TIMES else x.type.shape for k, x in enumerate(inputs)]
        shapes += [shapes[k] for k in _moving(self.along)]
        graphs = [g.retyped([*map(closure.fitted_type, g.inputs, shapes)]) for g in self.graphs]
        same = all(new is old for new, old in zip(graphs, self.graphs))
        return Nested.apply(self if same else self.with_graphs(graphs), inputs, origin)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (n,), (count,) = inputs[START].lengths, inputs[TIMES].lengths
        needs.append(Requirement(1, "<=", count, "the times must begin with that of y0"))
        needs.append(Requirement(1, "<=", n, "y0 must have at least one element"))
        for name, values in (("rtol", self.rtol), ("atol", self.atol)):
            if len(values) != 1:
                needs.append(
                    Requirement(len(values), "==", n, name + " has {} entries for {} states")
                )
        return (("float64", [count, self._starts(inputs)[-1], n]),)

    def _starts(self, inputs: Sequence[Variable]) -> list[Length]:
        """The first row of each operand in `along`, and then the number of rows."""
        return list(accumulate((product(inputs[k].lengths) for k in self.along), initial=1))

    def carrying(self, along: Sequence[int]) -> Integrate:
        """The op with these derivatives. Raises `NullTypeGradError` if one does not exist."""
        inputs, (slope,) = self.rhs.inputs, self.rhs.outputs
        moving, seed = [inputs[k] for k in _moving(along)], slope.type()
        changes = [x.type() for x in moving]
        # A pullback is linear in its seed, so its own pullback in that is the change of the slope.
        pulled = backpropagate([slope], [seed], moving)
        (change,) = backpropagate(
            [g for g in pulled if g is not None],
            [dx for g, dx in zip(pulled, changes) if g is not None],
            [seed],
        )
        change = zeros_like(slope) if change is None else change
        outputs = [slope, *closure.rebuilt([change], {seed: zeros_like(slope)})]
        tangent = Graph([*inputs, *changes], outputs, self.rhs.checks)
        return replace(self, tangent=tangent, along=tuple(along))

    def _seeds(self, inputs: Sequence[Variable]) -> dict[int, Variable]:
        """For the state and each parameter in `along`, its derivative in each row but the first."""
        *starts, total = self._starts(inputs)
        rows, firsts = iota(total - 1)[:, None], dict(zip(self.along, starts))
        seeds = {}
        for k in _moving(self.along):
            x = inputs[k]
            own = iota(product(x.lengths)) + length_variable(firsts.get(k, total) - 1)
            seeds[k] = reshape(cast(eq(rows, own), x.dtype), (total - 1, *x.lengths))
        return seeds

    def _initial(self, inputs: Sequence[Variable]) -> Variable:
        first = inputs[START][None]
        return join([first, self._seeds(inputs)[START]]) if self.along else first

    def _slope(self, inputs: Sequence[Variable], state: Variable, time: Variable) -> Variable:
        if not self.along:
            return closure.guarded(*self.rhs.inline([state[0], time, *inputs[2:]]))[0][None]
        changes = self._seeds(inputs) | {START: state[1:]}
        slope, rows = self._changed([state[0], time, *inputs[2:]], [*changes.values()])
        return join([slope[None], rows])

    def _transposed_jacobian(
        self, inputs: Sequence[Variable], y: Variable, t: Variable
    ) -> Variable:
        still = [zeros_like(inputs[k]) for k in _moving(self.along)[1:]]
        return self._changed([y, t, *inputs[2:]], [identity(y.lengths[0], y.dtype), *still])[1]

    def _changed(self, point: Sequence[Variable], changes: Sequence[Variable]) -> list[Variable]:
        """The slope at a point, and its change for each row of the changes."""
        graph = self.tangent
        assert graph is not None
        given = dict(zip(graph.inputs, [*point, *changes], strict=True))
        slope, change, *checks = batch_graph(graph.outputs + graph.checks, given, 1)
        return closure.guarded([slope, broadcast_to(change, changes[0].lengths)], checks)

    def expand(self, *inputs: Any, **_: Any) -> Any:
        tolerances = self.rtol, self.atol
        rtol, atol = (constant(x if x[1:] else x[0], dtype="float64") for x in tolerances)
        initial = self._initial(inputs)
        problem = Problem(
            lambda state, time: self._slope(inputs, state, time),
            lambda y, time: self._transposed_jacobian(inputs, y, time),
            inputs[TIMES],
            rtol,
            atol,
            self.mxstep,
            self.hmax,
            self._is_small(initial),
        )
        return integrated(problem, initial, self.stiff)

    def _is_small(self, state: Variable) -> bool:
        rows, n = state.type.shape
        if rows is None or n is None or self.rhs.nesting:
            return False
        sizes = (product(x.lengths) for node in self.rhs.nodes for x in node.outputs)
        work = rows * (sum(sizes) + 7 * n)  # a stage adds to seven sums, on average
        return isinstance(work, int) and work <= tuning.LARGEST_WRITTEN_STAGE

    def reference(self, *values: Any) -> Any:
        inputs = [x.type() for x in self.rhs.inputs]
        inputs[TIMES] = tensor_type("float64", (None,))()
        pairs = zip(inputs, values)
        inputs = [closure.fitted_type(x, getattr(value, "shape", ()))() for x, value in pairs]
        return interpret(Graph(inputs, [self.expand(*inputs)]), values)

    def selective_pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Any, wanted: Sequence[bool]
    ) -> Cotangents:
        if self.along:
            return graph_pullback(self._flattened(inputs), inputs, cotangents, wanted)
        g, results = cotangents[0], self._undefined(wanted)
        if results:
            return [results.get(k) for k in range(len(inputs))]
        # Moving the first time is the same as moving the start against its slope.
        needed = [wanted[START] or wanted[TIMES], False, *wanted[2:]]
        op = self.carrying([k for k, need in enumerate(needed) if need])
        # Times that were not reached are NaN, which must not spoil a cost that does not read them.
        totals = absorbing_mul(g, op(*inputs)).sum((0, 2))
        starts = op._starts(inputs)
        for k, first, end in zip(op.along, starts, starts[1:]):
            results[k] = reshape(take_slice(totals, [slice(first, end)]), inputs[k].lengths)
        if wanted[TIMES]:
            given = dict(zip(self.rhs.inputs, [outputs[0][:, 0], *inputs[1:]]))
            slopes = broadcast_to(batch_graph(self.rhs.outputs, given, 1)[0], g[:, 0].lengths)
            later = absorbing_mul(g[:, 0], slopes).sum(1)
            results[TIMES] = later[0].inc(-(results[START] * slopes[0]).sum())
        return [results.get(k) for k in range(len(inputs))]

    def _undefined(self, wanted: Sequence[bool]) -> dict[int, Variable]:
        """The marker for each wanted operand, if the slope lacks a derivative that they need."""
        (slope,), inputs = self.rhs.outputs, self.rhs.inputs
        moving = [x for k, x in enumerate(inputs) if k == START or (k != TIMES and wanted[k])]
        nulls = [*filter(is_null, backpropagate([slope], [slope], moving, return_null=True))]
        return {k: null for null in nulls[:1] for k, want in enumerate(wanted) if want}  # type: ignore[misc]

    def _flattened(self, operands: Sequence[Variable]) -> Graph:
        """The same function, as a plain equation over all the rows. Higher derivatives take it."""
        inputs = [x.type() for x in operands]
        initial = self._initial(inputs)
        start = initial.ravel()
        state, time = start.type(), self.rhs.inputs[TIMES].type()
        slope = self._slope(inputs, reshape(state, initial.lengths), time).ravel()
        rhs, captured = closure.close([state, time], [slope])
        plain = replace(self, rhs=rhs, along=(), rtol=(min(self.rtol),), atol=(min(self.atol),))
        rows = plain.carrying(())(start, inputs[TIMES], *captured)
        return Graph(inputs, [reshape(rows, (*inputs[TIMES].lengths, *initial.lengths))])


def _moving(along: Sequence[int]) -> list[int]:
    """The inputs of `rhs` whose changes the tangent takes."""
    return [START, *(k for k in along if k != START)]


BATCH_RULES[Integrate] = item_by_item
