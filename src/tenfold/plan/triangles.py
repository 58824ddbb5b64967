"""What a kernel over a square can leave out above the diagonal.

A Cholesky factor reads only the lower triangle of its matrix, and its pullback is zero in the upper
one. So a covariance, and the sums that its gradient takes, need half their turns, with no proof of
symmetry. Two passes find that: forward for the values that are known above the diagonal, and
backward for those that are read there. A known zero hides an infinity that it multiplies, as a mask
does. The cost is linear, and one look at each step of a plan that has no such kernel.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenfold import tuning
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Rounded, Sub, TrueDiv
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast
from tenfold.ops.linalg.triangular import Cholesky, CholeskyInverse, SolveHalf, SolveTriangular
from tenfold.ops.logic import And, Comparison, Or, Switch
from tenfold.ops.reduce import Any_, Sum
from tenfold.plan.data import Above, KernelStep, Plan, RoutineStep, Stage, Step
from tenfold.plan.ops import Copy
from tenfold.plan.roles import SQUARE
from tenfold.rewrite.matrix_structure import ABOVE, BELOW, mask, unswapped
from tenfold.rewrite.patterns import number

_ZERO_IF_ANY_IS, _ZERO_IF_ALL_ARE = (Mul, And), (Add, Sub, Or, Neg, Cast, Copy, Rounded)


def mark_triangles(plan: Plan, sources: Mapping[Variable, Variable]) -> None:
    """Set `above` on the kernels that gain by it. `sources` has how each input of data is made."""
    squares = [step for step in plan.steps if isinstance(step, KernelStep) and _is_square(step)]
    if not squares:
        return
    known: dict[Variable, Any] = {}
    for square in squares:
        for stage in square.stages:
            _learn(stage, known, sources)
    root = plan.layouts.root
    wanted = set(map(root, plan.graph.outputs))  # the arrays that are read above the diagonal
    for step in reversed(plan.steps):
        reads = step.reads[1:] if _reads_lower_triangle(step, plan) else step.reads
        if isinstance(step, KernelStep) and _is_square(step):
            step.above, reads = _above(step, plan, known, wanted)
        wanted.update(map(root, reads))


def _is_square(step: KernelStep) -> bool:
    if len(step.domain) != 2 or step.domain[0] != step.domain[1]:
        return False
    return not isinstance(step.domain[0], int) or step.domain[0] >= tuning.SMALLEST_TRIANGLE


def _reads_lower_triangle(step: Step, plan: Plan) -> bool:
    if not isinstance(step, RoutineStep):
        return False
    op, matrix = step.node.op, step.node.inputs[0]
    is_lower = type(op) in (Cholesky, CholeskyInverse, SolveHalf)
    is_lower |= type(op) is SolveTriangular and op.lower
    return is_lower and plan.layouts.root(matrix) is matrix


def _operands(stage: Stage, known: Mapping[Variable, Any]) -> list[Any]:
    """The value of each above the diagonal, or None."""
    pairs = zip(stage.reads, stage.space.operands)
    return [known.get(x) if roles == SQUARE else number(x) for x, roles in pairs]


def _learn(stage: Stage, known: dict[Variable, Any], sources: Mapping[Variable, Variable]) -> None:
    for x, roles in zip(stage.reads, stage.space.operands):
        if roles == SQUARE and x.fixed and x not in known:
            turned = unswapped(x)
            base = x if turned is None else turned
            if (values := mask(sources.get(base, base))) is not None:
                known[x] = values[ABOVE if turned is None else BELOW].item()
    if list(stage.space.results or ()) != [SQUARE]:
        return
    result, kind, operands = stage.node.out, type(stage.node.op), _operands(stage, known)
    if kind is Switch:
        condition, chosen, other = operands
        value = chosen if condition or (condition is None and chosen == other) else other
        if value is not None and (condition is not None or chosen == other):
            known[result] = value
    elif isinstance(stage.node.op, Comparison) and (values := mask(result)) is not None:
        known[result] = values[ABOVE].item()
    elif kind in _ZERO_IF_ALL_ARE and all(value == 0 for value in operands):
        known[result] = 0
    elif kind in _ZERO_IF_ANY_IS or kind is TrueDiv:
        factors = stage.reads[:1] if kind is TrueDiv else stage.reads
        if any(x in known and value == 0 for x, value in zip(factors, operands)):
            known[result] = 0


def _adds_nothing(stage: Stage, known: Mapping[Variable, Any]) -> bool:
    if stage.space.reduced is None or type(stage.node.op) not in (Sum, Any_, Matmul):
        return False
    pairs = zip(stage.reads, stage.space.operands)
    return any(roles == SQUARE and known.get(x) == 0 for x, roles in pairs)


def _above(
    step: KernelStep, plan: Plan, known: dict[Variable, Any], wanted: set[Variable]
) -> tuple[Above | None, Sequence[Variable]]:
    """What the kernel does above the diagonal, and the values of which it reads that part."""
    if step.fallible or any(stage.space.changes_base for stage in step.stages):
        return None, step.reads
    root, stored, needed = plan.layouts.root, set(step.writes), set()
    writes: set[Variable] = set()
    for stage in reversed(step.stages):
        outputs, is_square = stage.node.outputs, list(stage.space.results or ()) == [SQUARE]
        if not (outputs[0] not in wanted if is_square else _adds_nothing(stage, known)):
            writes.update(x for x in outputs if x in stored)
        if outputs[0] in known or not any(x in writes or x in needed for x in outputs):
            continue
        values, skipped = _operands(stage, known), None
        if type(stage.node.op) is Switch and values[0] is not None:
            skipped = 2 if values[0] else 1
        for position, (x, value) in enumerate(zip(stage.reads, values)):
            if value is None and position != skipped:
                needed.add(root(x))
    if writes == stored:
        return None, step.reads
    # The turns below the diagonal may read any element of an array that lies across the square.
    across = (x.value for x in step.loads if x.roles != SQUARE or root(x.value) is not x.value)
    return Above(frozenset(writes), known), [*needed, *across]
