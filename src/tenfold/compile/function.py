"""`function`, and the callable that it makes."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tenfold import aliases
from tenfold.compile.arguments import MISSING, ArgumentReader
from tenfold.compile.binding import Storage
from tenfold.compile.definition import Definition, Pairs, define
from tenfold.compile.io import In
from tenfold.compile.maker import Maker
from tenfold.compile.mode import Mode, get_mode
from tenfold.compile.profiling import Profile
from tenfold.compile.sparse_boundary import variants_of
from tenfold.configuration import config
from tenfold.graph import serial
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Variable
from tenfold.graph.passes import collection_paused
from tenfold.graph.shared import SharedVariable
from tenfold.native.locks import new_lock
from tenfold.plan.data import Contract, Plan
from tenfold.rewrite import Selection

__all__ = ["Function", "function"]


@collection_paused()
def function(
    inputs: Sequence[Variable | In],
    outputs: Any = None,
    mode: Mode | str | None = None,
    updates: Pairs = None,
    givens: Pairs = None,
    no_default_updates: bool | Sequence[Variable] = False,
    accept_inplace: bool = False,
    name: str | None = None,
    rebuild_strict: bool = True,
    allow_input_downcast: bool | None = None,
    profile: bool | None = None,
    on_unused_input: str | None = None,
    trust_input: bool = False,
) -> Function:
    """A callable that computes `outputs` from `inputs`. It is compiled at its first call.

    Args:
        inputs: The variables that arguments give, each perhaps an `In`.
        outputs: A variable, or a list or dict of them, each perhaps an `Out`. Results come back in
            the same form.
        mode: A `Mode` or its name. The default is `config.mode`.
        updates: Pairs of a shared variable and its value after the call. All read the old state.
        givens: Pairs of a variable and what replaces it.
        no_default_updates: Skip the `default_update` of all shared variables, or of those listed.
        allow_input_downcast: Convert arguments to their inputs' dtypes even at a loss.
        profile: Keep times and sizes in the function's `profile`.
        on_unused_input: "raise", "warn" or "ignore".
        accept_inplace, rebuild_strict, trust_input: Accepted for PyTensor's sake. Arguments are
            always checked, since native code does that in nanoseconds.
    """
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"the inputs are a list of variables, not a {type(inputs).__name__}")
    form: Any = "list"
    if isinstance(outputs, Mapping):
        form, outputs = tuple(outputs), list(outputs.values())
    elif not isinstance(outputs, list | tuple):
        form, outputs = ("none", []) if outputs is None else ("single", [outputs])
    if allow_input_downcast is not None:
        inputs = [
            replace(x, allow_downcast=allow_input_downcast) if x.allow_downcast is None else x
            for x in (x if isinstance(x, In) else In(x) for x in inputs)
        ]
    policy = on_unused_input or config.on_unused_input
    definition = define(inputs, outputs, updates, givens, no_default_updates, policy)
    made = Function(definition, form, get_mode(mode), name, bool(profile))
    made.trust_input = trust_input
    return made


class Function:
    """What `function` returns. Call it with arrays, by position or by the inputs' names.

    Any number of threads may call it. Calls that update shared variables take turns.

    Attributes:
        name: The name that it was given.
        profile: Its `Profile`, if it was asked to keep one.
    """

    # Calling an instance calls whatever this slot holds, which is native code once it can be.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(
        self,
        definition: Definition,
        form: Any,
        mode: Mode,
        name: str | None = None,
        profile: bool = False,
        cells: Sequence[list[Any]] | None = None,
    ) -> None:
        if profile and mode.linker != "native":
            raise ValueError(f"only native code keeps a profile, and the linker is {mode.linker!r}")
        self.name, self.trust_input = name, False
        self.profile: Profile | None = Profile() if profile else None
        self._definition, self._form, self._mode = definition, form, mode
        graph, arguments, count = definition.graph, definition.arguments, len(definition.borrowed)
        others = [x._cell for x in definition.shared] if cells is None else cells
        self._arguments = ArgumentReader(definition, name, others)
        updates = dict(enumerate(definition.updated, count))
        contract = Contract(
            updates,
            frozenset(k for k, argument in enumerate(arguments) if argument.mutable),
            frozenset(k for k, borrowed in enumerate(definition.borrowed) if borrowed),
        )
        storage = Storage(
            dict(enumerate(others, len(arguments))),
            {position: self._arguments.cells[k] for position, k in updates.items()},
            form == "single",
            form == "none",
            frozenset(k for k, argument in enumerate(arguments) if not argument.strict),
        )
        self._settled_mode = mode.settled()
        self._variants = variants_of(
            graph, contract, self._settled_mode, storage, definition.shared, self.profile
        )
        self._exports = [getattr(x.type, "export", None) for x in graph.outputs[:count]]
        self._turn = new_lock() if updates else None
        self._callers: list[None] = []  # an item for each call that holds the turn
        self._adopt_variants()

    def _adopt_variants(self) -> None:
        # Nothing that is called holds this object, so its code and memory go as soon as it does.
        arguments, variants, owner = self._arguments, self._variants, weakref.ref(self)
        form, exports, turn, callers = self._form, self._exports, self._turn, self._callers

        def on_compile() -> None:
            if function := owner():
                function._adopt_variants()

        fastest = variants.chained(
            lambda *given, **keywords: variants.run(arguments.values(given, keywords), on_compile)
        )

        def wrapped(*given: Any, **keywords: Any) -> Any:
            if turn is None:
                results = fastest(*given, **keywords)
            else:
                with turn:
                    callers.append(None)
                    try:
                        results = fastest(*given, **keywords)
                    finally:
                        callers.pop()
            if form == "single":
                return exports[0](results) if exports[0] else results
            if any(exports):
                results = [export(x) if export else x for export, x in zip(exports, results)]
            if form == "list":
                return results
            return None if form == "none" else dict(zip(form, results))

        if any(exports) or isinstance(form, tuple):
            self.__call__ = wrapped
        elif turn is not None:
            self.__call__ = variants.ahead_of(wrapped, callers)
        else:
            self.__call__ = wrapped if form == "none" else fastest

    def inspect(self) -> tuple[Graph, Plan | None]:
        """The rewritten graph and the plan of the latest call. For `dprint` and `explain`."""
        return self._variants.inspect()

    dprint = aliases.dprint

    @cached_property
    def maker(self) -> Maker:
        """What the function was made of, and its graph after rewriting as `maker.fgraph`."""
        return Maker(self._definition, self._mode, self._settled_mode.selection)

    def get_shared(self) -> list[SharedVariable]:
        """The shared variables that the function reads or updates."""
        return list(self._definition.shared)

    def copy(
        self,
        share_memory: bool = False,
        swap: Mapping[SharedVariable, SharedVariable] | None = None,
        delete_updates: bool = False,
        name: str | None = None,
        profile: bool | None = None,
    ) -> Function:
        """Another function over the same graph, and the same shared variables but for `swap`.

        Args:
            share_memory: Accepted for PyTensor's sake. Calls never share scratch memory.
            delete_updates: Leave the updates out.
        """
        definition, swap = self._current(), swap or {}
        for old, new in swap.items():
            if old not in definition.shared:
                raise ValueError(f"{old!r} is not a shared variable of {self._arguments.title}")
            if not isinstance(new, SharedVariable) or not old.type.is_super(new.type):
                raise TypeError(f"only a shared variable of {old.type} can replace {old!r}")
        changes: dict[Variable, Variable] = dict(swap.items())
        outputs = definition.graph.outputs[: len(definition.borrowed) if delete_updates else None]
        inputs = [changes.get(x, x) for x in definition.graph.inputs]
        definition = replace(
            definition,
            graph=Graph(inputs, substitute(outputs, changes)),
            shared=tuple(swap.get(x, x) for x in definition.shared),
            updated=() if delete_updates else definition.updated,
        )
        return Function(definition, self._form, self._mode, name or self.name, bool(profile))

    __copy__ = copy

    def _current(self) -> Definition:
        """The definition, with the defaults as updates have left them."""
        pairs = zip(self._definition.arguments, self._arguments.cells)
        arguments = (
            replace(a, update=None, value=None if cell[0] is MISSING else cell[0])
            for a, cell in pairs
        )
        return replace(self._definition, arguments=tuple(arguments))

    def __reduce__(self) -> Any:
        definition, selection = self._current(), self._mode.selection
        arguments = [
            (a.name, a.value, a.mutable, a.strict, a.allow_downcast) for a in definition.arguments
        ]
        if selection.extra:
            raise TypeError(f"{self!r} cannot be pickled: its mode holds {selection.extra[0].name}")
        guards = {k: x for k, x in vars(self._mode).items() if k.endswith(("_is_error", "_func"))}
        mode = self._mode.linker, sorted(selection.include), sorted(selection.exclude), guards
        wiring = definition.borrowed, definition.updated, self._form
        return serial.stored("function", definition.graph, arguments, wiring, mode, self.name)

    def __repr__(self) -> str:
        return f"<{self._arguments.title} of {self._arguments.listing or 'no arguments'}>"


def _restore(
    graph: Graph, arguments: Any, wiring: Any, stored_mode: Any, name: str | None
) -> Function:
    (borrowed, updated, form), (linker, include, exclude, guards) = wiring, stored_mode
    mode = Mode(linker, Selection(frozenset(include), frozenset(exclude)))
    vars(mode).update(guards)
    inputs = tuple(
        In(x, keyword, value, None, *options)
        for x, (keyword, value, *options) in zip(graph.inputs, arguments)
    )
    shared: Any = graph.inputs[len(inputs) :]
    return Function(Definition(graph, inputs, shared, borrowed, updated), form, mode, name)


serial.RESTORERS["function"] = _restore
