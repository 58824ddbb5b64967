"""The likelihood that pymc-bart's step method calls from Rust, compiled by Tenfold.

That method, in the package bartrs, names Numba whatever the default mode, and takes a C pointer.
So the class that makes the pointer is exchanged. The package is never imported for this.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from pymc.pytensorf import join_nonshared_inputs, make_shared_replacements
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import graph_inputs

from tenfold.compile.pointer import c_function
from tenfold.graph.passes import collection_paused
from tenfold.graph.types import TensorType, tensor_type
from tenfold.native.closure import ScalarClosure
from tenfold.ops.elementwise import cast
from tenfold.ops.views import reshape
from tenfold.pymc.evaluation import lowered
from tenfold.pymc.log import log
from tenfold.pymc.translate import Translation, frozen
from tenfold.pymc.translate.values import own_type

_MODULE, _CLASS = "bartrs.pgbart", "CompiledPyMCModel"
_INTERFACE = {"get_function_pointer", "update_shared_arrays"}


class TreeLikelihood:
    """The log likelihood of a model, as a function of the flat values of `variables`.

    Its methods have the names by which the step method calls them.

    Attributes:
        shared: A shared variable for each other value variable, which the step method sets.
    """

    @collection_paused()
    def __init__(self, model: Any, variables: Sequence[Any]) -> None:
        point = model.initial_point()
        self.shared = make_shared_replacements(point, variables, model)
        (total,), flat = join_nonshared_inputs(point, [model.datalogp], variables, self.shared)
        (total,) = lowered([total])
        x = tensor_type("float64", (sum(point[v.name].size for v in variables),))("trees")
        self._arrays: dict[Any, np.ndarray] = {
            leaf: np.array(leaf.get_value(borrow=True), leaf.type.dtype, order="C")
            for leaf in graph_inputs([total])
            if isinstance(leaf, SharedVariable) and type(own_type(leaf.type)) is TensorType
        }
        given = {s: tensor_type(s.dtype, a.shape)(s.name) for s, a in self._arrays.items()}
        checks = "minus_infinity" if model.check_bounds else "ignore"
        translation = Translation(given | {flat: cast(x, flat.dtype)}, checks, hidden=frozen)
        result = reshape(cast(translation([total])[0], "float64"), (1,))
        live = dict(zip(given.values(), self._arrays.values()))
        self._function = c_function(x, [result], expand=True, live=live)
        self._closure = ScalarClosure(self._function.executable)

    def get_function_pointer(self) -> int:
        return self._closure.address

    def update_shared_arrays(self) -> None:
        """Called before each step. An error cannot cross Rust, so one from the last is raised."""
        if (error := self._function.last_error()) is not None:
            raise error
        for shared, array in self._arrays.items():
            value = shared.container.storage[0]
            if value.shape != array.shape:
                raise ValueError(
                    f"{shared} had the shape {array.shape} when the step method of the trees was "
                    f"made, and now has {value.shape}"
                )
            array[...] = value


def exchanges() -> list[tuple[Any, str, Any]]:
    """The module, name and new value of that class, if it is loaded and not yet exchanged."""
    module = sys.modules.get(_MODULE)
    theirs = getattr(module, _CLASS, None)
    return [(module, _CLASS, partial(_likelihood, theirs))] if isinstance(theirs, type) else []


def _likelihood(theirs: type, model: Any, variables: Sequence[Any]) -> Any:
    if {name for name in vars(theirs) if name[0] != "_"} == _INTERFACE:
        return TreeLikelihood(model, variables)
    log.warning("Tenfold does not know this release of pymc-bart, so its trees use Numba")
    return theirs(model, variables)
