"""`scan`: from a user's step function to a `Loop`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tenfold.control import closure
from tenfold.control.loop import Loop
from tenfold.gradient import zero_grad
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.lengths import larger, smaller
from tenfold.graph.named import Named, named_like, plain
from tenfold.graph.nodes import Variable
from tenfold.graph.shared import SharedVariable, serials
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.traversal import graph_inputs
from tenfold.graph.types import tensor_type
from tenfold.ops.elementwise import cast, is_inexact
from tenfold.ops.join import join
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import specify_shape
from tenfold.scan.step import Returned, as_value, parse_step
from tenfold.scan.taps import History, as_list, history, tapped_sequences


def scan(
    fn: Callable[..., Any],
    sequences: Any = None,
    outputs_info: Any = None,
    non_sequences: Any = None,
    n_steps: Any = None,
    truncate_gradient: int = -1,
    go_backwards: bool = False,
    mode: Any = None,
    name: str | None = None,
    profile: Any = False,
    allow_gc: bool | None = None,
    strict: bool = False,
    return_list: bool = False,
    return_updates: bool = True,
) -> Any:
    """Repeat `fn`, and stack what it returns at each step.

    Args:
        fn: Called once, with a row for each tap of each sequence, an earlier value for each tap
            of each recurrent output, and the non-sequences. It returns its outputs, then
            optionally a dict of updates to shared variables, then optionally `until(condition)`.
        sequences: Arrays to read row by row, each perhaps as `dict(input=x, taps=[-1, 0])`.
        outputs_info: For each output its initial value, or `dict(initial=x, taps=[-2, -1])` with
            the earlier values as rows, oldest first, or None if it is not fed back.
        non_sequences: Values passed whole to every step. `fn` may also simply refer to them.
        n_steps: The number of steps, which may be 0. By default, as many as the sequences allow.
        truncate_gradient: Differentiate through this many last steps only, or through all if -1.
        go_backwards: Read the sequences from their ends. Outputs come in the order of the steps.
        name: A name for the outputs.
        strict: Refuse shared variables that are neither updated nor among `non_sequences`.
        return_list: Return a list even for one output.
        return_updates: Return the updates too.
        mode, profile, allow_gc: Accepted, and without effect.

    Returns:
        The outputs, and with `return_updates` a dict of each updated variable's final value. A
        generator among the outputs is given in its final state only.
    """
    rows = [view for entry in as_list(sequences) for view in tapped_sequences(entry, go_backwards)]
    starts, others = as_list(outputs_info), as_list(non_sequences)
    histories = [history(plain(entry)) for entry in starts]
    constants = [as_value(plain(value)) for value in others]
    steps = step_count(n_steps, rows)
    items = [tensor_type(x.dtype, x.type.shape[1:])(x.name and f"{x.name}[t]") for x in rows]
    earlier = [
        named_like(start, past.delays.values.get(tap))
        for start, past in zip(starts, histories)
        if past
        for tap in past.taps
    ]
    whole = [x if isinstance(x, Named) else value for x, value in zip(others, constants)]

    started = next(serials)
    step = parse_step(fn(*items, *earlier, *whole), starts)
    if step.updates and not return_updates:
        raise ValueError(
            f"the step updates {list(step.updates)}, which return_updates=False would lose; "
            "carry them in outputs_info, or take the updates"
        )
    histories = histories or [None] * len(step.outputs)
    if len(histories) != len(step.outputs):
        raise ValueError(
            f"the step returns {len(step.outputs)} outputs, but outputs_info has {len(histories)}; "
            "give None there for each output that is not fed back"
        )
    defaults = _add_default_updates(step, constants, started)
    if strict:
        _refuse_stray_shared(step, constants)

    op, initial, captured = _loop(step, histories, items, constants)
    results = _run(op, steps, initial, rows, captured, truncate_gradient)
    finals, traces = map(iter, op.split_results(results))
    outputs: list[Variable] = []
    for past in histories:
        last = [next(finals) for _ in past.delays.states] if past else []
        output = last[-1] if past and not past.traced else next(traces)
        if op.until and not (past and not past.traced):
            output = take_slice(output, [slice(None, results[-1])])
        if name is not None:
            output.name = name if len(histories) == 1 else f"{name}_{len(outputs)}"
        outputs.append(
            named_like(starts[len(outputs)], output) if past and not past.traced else output
        )
    updates = dict(zip(step.updates, finals))
    for variable in defaults:
        variable.default_update = updates[variable]
    result = outputs[0] if len(outputs) == 1 and not return_list else outputs or None
    return (result, updates) if return_updates else result


def step_count(n_steps: Any, sequences: Sequence[Variable]) -> Variable:
    if n_steps is None:
        if not sequences:
            raise ValueError("scan needs n_steps, or a sequence to take the number of steps from")
        return length_variable(reduce(smaller, [sequence.lengths[0] for sequence in sequences]))
    if not isinstance(n_steps, Variable | int | np.integer | np.ndarray):
        raise TypeError(f"n_steps is an integer, not {n_steps!r}")
    return length_variable(n_steps)


def _leaves(step: Returned, constants: Sequence[Variable]) -> list[SharedVariable]:
    roots = [*step.outputs, *map(as_value, step.updates.values()), *as_list(step.stop)]
    return [leaf for leaf in graph_inputs(roots, constants) if isinstance(leaf, SharedVariable)]


def _add_default_updates(
    step: Returned, constants: Sequence[Variable], started: int
) -> list[SharedVariable]:
    """Update at each step the shared variables that the step itself made, such as generators."""
    added: list[SharedVariable] = []
    while found := [
        leaf
        for leaf in _leaves(step, constants)
        if leaf.serial > started and leaf.default_update is not None and leaf not in step.updates
    ]:
        step.updates.update({leaf: leaf.default_update for leaf in found})
        added += found
    return added


def _refuse_stray_shared(step: Returned, constants: Sequence[Variable]) -> None:
    for leaf in _leaves(step, constants):
        if leaf not in step.updates and leaf not in constants:
            raise ValueError(f"with strict=True, {leaf!r} must be passed in non_sequences")


def _loop(
    step: Returned,
    histories: Sequence[History | None],
    items: Sequence[Variable],
    constants: Sequence[Variable],
) -> tuple[Loop, list[Variable], list[Variable]]:
    """The op, its initial states and its invariants."""
    initial, states, new_states, emitted = [], [], [], []
    for position, (past, output) in enumerate(zip(histories, step.outputs)):
        if past is not None:
            output = _conformed(output, past.delays.states[-1], f"output {position}")
            initial += past.delays.initial
            states += past.delays.states
            new_states += past.delays.advanced(output)
        elif output.dtype == "object" or isinstance(output, SparseVariable):
            raise TypeError(f"scan cannot stack output {position}, which is a {output.type}")
        if past is None or past.traced:
            emitted.append(output)
    stand_ins = {variable: variable.type(variable.name) for variable in step.updates}
    initial += stand_ins
    states += stand_ins.values()
    new_states += [_conformed(new, x, f"the update of {x!r}") for x, new in step.updates.items()]
    outputs = [*new_states, *emitted, *as_list(step.stop)]
    if stand_ins:  # a non-sequence made from an updated variable keeps the value from before
        outputs = substitute(outputs, {x: x for x in constants if x.owner} | stand_ins)
    body, captured = closure.close([*states, *items], outputs)
    return Loop(body, len(states), len(items), False, step.stop is not None), initial, captured


def _conformed(new: Any, state: Variable, role: str) -> Variable:
    """A state's next value, in the state's dtype if that loses nothing."""
    weak = type(new) in (bool, int) or (type(new) is float and is_inexact(state.dtype))
    value = cast(new, state.dtype) if weak else as_value(new)
    if value.ndim != state.ndim or not np.can_cast(value.dtype, state.dtype):
        raise TypeError(
            f"scan: {role} starts as {state.type}, but a step makes it {value.type}; "
            "give the initial value the dtype and the axes of the result"
        )
    return value if value.dtype == state.dtype else cast(value, state.dtype)


def _run(
    op: Loop,
    steps: Variable,
    initial: Sequence[Variable],
    sequences: Sequence[Variable],
    invariants: Sequence[Variable],
    truncate: int,
) -> list[Variable]:
    """The loop's outputs. Truncation splits it in two, and the first part has no derivative."""
    op = _shape_checked(op, [steps, *initial, *sequences, *invariants])
    if not op.body.outputs:
        return []
    if truncate == -1:
        return list(op(steps, *initial, *sequences, *invariants, return_list=True))
    if op.until or truncate < 1:
        raise ValueError("truncate_gradient is -1, or a positive count for a loop without until")
    early = larger(steps.as_length - truncate, 0)
    first = op(length_variable(early), *initial, *sequences, *invariants, return_list=True)
    middle, head = op.split_results([zero_grad(x) if is_inexact(x.dtype) else x for x in first])
    rest = [take_slice(sequence, [slice(early, None)]) for sequence in sequences]
    late = length_variable(steps.as_length - early)
    finals, tail = op.split_results(op(late, *middle, *rest, *invariants, return_list=True))
    return [*finals, *(join(parts) for parts in zip(head, tail))]


def _shape_checked(op: Loop, inputs: Sequence[Variable]) -> Loop:
    """The loop, checking at each step the states whose new lengths depend on data."""
    facts, outputs = op.facts(inputs, []), list(op.body.outputs)
    for k, state in enumerate(op.body.inputs[: op.n_states]):
        if closure.is_plain(state) and None in closure.outer_lengths(outputs[k], facts):
            outputs[k] = specify_shape(outputs[k], state.lengths)
    return op.with_graphs([Graph(op.body.inputs, outputs)])
