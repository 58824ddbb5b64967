"""A batch of short loops that stop apart, run as one loop over whole arrays.

An item that has stopped keeps its states, so its result does not depend on the others. The batch
takes as many steps as its slowest item, but each is vector code in which no item waits for its own
last result.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenfold import tuning
from tenfold.control import closure
from tenfold.control.loop import Loop
from tenfold.graph.lengths import Lengths
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.logic import eq, switch
from tenfold.ops.views import broadcast_to, filled


def suits_lockstep(node: Apply) -> bool:
    """Whether this is a short loop that stops early, and only does arithmetic on scalar states.

    A stopped item's step is computed in vain, so it must not raise, as one on integers may.
    """
    op, limit = node.op, node.inputs[0].as_length if type(node.op) is Loop else None
    if not (isinstance(limit, int) and op.until and limit <= tuning.MOST_STEPS_IN_LOCKSTEP):
        return False
    body = op.body
    if op.n_sequences or body.checks or len(body.outputs) > op.n_states + 1:
        return False
    values = [*body.inputs, *(x for inner in body.nodes for x in (*inner.inputs, *inner.outputs))]
    return all(closure.is_plain(x) and not x.ndim for x in values) and all(
        isinstance(inner.op, Elementwise)
        and not inner.op.opaque
        and inner.outputs[0].dtype[0] in "fb"
        for inner in body.nodes
    )


def in_lockstep(op: Loop, inputs: Sequence[Variable], batch: Lengths) -> list[Variable]:
    """The outputs of a loop that suits this, given operands that are scalars or batches of them."""
    limit, *operands = inputs
    starts = [broadcast_to(x, batch) for x in operands[: op.n_states]]
    starts += [filled(batch, 0, "int64"), literal(1, "int64")]
    *states, last_step, step = parameters = [x.type() for x in starts]  # last_step is 0 till then
    *updates, stop = op.body.inline([*states, *operands[op.n_states :]])[0]
    running = eq(last_step, 0)
    kept = [switch(running, new, old) for new, old in zip(updates, states)]
    last_step = switch(running & stop, step, last_step)
    body, captured = closure.close(parameters, [*kept, last_step, step + 1, (last_step > 0).all()])
    loop = Loop(body, len(starts), 0, False, True)
    *finals, last_step, _, _ = loop(limit, *starts, *captured, return_list=True)
    return [*finals, switch(last_step > 0, last_step, limit)]
