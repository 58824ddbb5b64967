"""The one decision of how a node runs. Everything later reads its result."""

from __future__ import annotations

from tenfold.graph.nodes import Apply
from tenfold.graph.types import COMPLEX_DTYPES
from tenfold.plan import data
from tenfold.plan.entries import NO_ENTRY, Registry, Structure
from tenfold.plan.spaces import Spaces


def classify(node: Apply, registry: Registry, spaces: Spaces) -> data.Stage | data.LoneStep | None:
    """The node as a part of a kernel, or as a step of its own, or None if it needs no code."""
    entry = registry.get(type(node.op), NO_ENTRY)
    reads, writes = node.op.operands(node), node.outputs
    if entry.structure is Structure.NO_CODE:
        return None
    if entry.structure is Structure.BRANCH:
        return data.BranchStep([node], reads=reads, writes=writes)
    if entry.structure is Structure.LOOP:
        return data.LoopStep([node], reads=reads, writes=writes)
    for x in node.inputs if entry.routine and entry.routine.gives_complex else node.inputs + writes:
        if x.type.dtype in COMPLEX_DTYPES:
            return _in_python(node, "native code has no complex numbers")
    form, routine = entry.kernel, entry.routine
    if form and (space := form.space(spaces, node)):
        return data.Stage(node, space, form, reads, form.can_fail(node))
    if routine and (routine.dtypes is None or node.inputs[0].dtype in routine.dtypes):
        fallible = routine.can_fail(node)
        return data.RoutineStep([node], routine, reads=reads, writes=writes, fallible=fallible)
    if entry.structure is Structure.JOIN:
        return data.JoinStep([node], reads=reads, writes=writes, fallible=False)
    return _in_python(node, entry.reason)


def _in_python(node: Apply, reason: str) -> data.PythonStep:
    """Python takes even the inputs that native code would need only as lengths."""
    return data.PythonStep([node], reason, reads=node.inputs, writes=node.outputs)
