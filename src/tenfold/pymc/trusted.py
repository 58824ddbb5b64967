"""PyTensor's `Function`, with no Python between a trusted call and native code.

PyTensor's own call costs more than the whole log density of a small model. Under `trust_input`,
as PyMC's step methods set it, all that it does is to store the arguments. So they go straight to
the boundary, which checks them, and leaves to PyTensor's call whatever it cannot take as it is.
"""

from __future__ import annotations

import copyreg
from collections.abc import Callable
from functools import partial, wraps
from itertools import takewhile
from operator import attrgetter
from typing import Any

from pytensor.compile import Function, FunctionMaker

from tenfold.pymc.rebinding import replaced


class TrustedFunction(Function):
    # Calling an instance calls whatever this slot holds.
    __slots__ = ("__call__", "_is_trusted")

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if cells := getattr(self.vm, "takes_arguments", None):
            cells.on_compile = self._choose_route
        self._choose_route()

    def _trust(self, is_trusted: bool) -> None:
        self._is_trusted = is_trusted
        if hasattr(self, "__call__"):  # noqa: B004  (PyTensor sets this before it is ready)
            self._choose_route()

    trust_input = property(attrgetter("_is_trusted"), _trust)

    def _choose_route(self) -> None:
        maker, usual = self.maker, partial(Function.__call__, self)
        cells = getattr(self.vm, "takes_arguments", None)
        has_more_to_do = (
            maker.profile
            or maker.return_none
            or getattr(maker, "output_keys", None) is not None
            or any(x.update is not None for x in maker.inputs)
        )
        route: Callable[..., Any] = usual
        if cells and self._is_trusted and not has_more_to_do:
            # An input with a value has a cell that others may read.
            count = len([*takewhile(lambda x: x.value is None, maker.inputs)])
            if maker.unpack_single:
                listed = cells.taking(count, lambda *given, **named: [usual(*given, **named)])
                route = lambda *given, **named: listed(*given, **named)[0]
            else:
                route = cells.taking(count, usual)
        self.__call__ = route  # type: ignore[method-assign]


copyreg.pickle(TrustedFunction, copyreg.dispatch_table[Function])


def trust_functions_of(linker: type) -> None:
    """Have PyTensor make a `TrustedFunction` wherever it would make a plain one by this linker.

    A mode could name a maker of its own, but PyMC takes only the linker and the rewrites from it.
    """
    create = FunctionMaker.create

    @wraps(create)
    def create_trusted(maker: Any, *arguments: Any, **named: Any) -> Any:
        # PyTensor 3's name for it, or else 2's.
        name = "function_class" if hasattr(maker, "function_class") else "function_builder"
        if type(maker.linker) is not linker or getattr(maker, name) is not Function:
            return create(maker, *arguments, **named)
        with replaced(maker, name, TrustedFunction):  # not for good, or pickles would name it
            return create(maker, *arguments, **named)

    FunctionMaker.create = create_trusted  # type: ignore[method-assign, assignment]
