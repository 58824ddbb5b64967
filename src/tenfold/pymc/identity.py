"""A model's identity, from one walk over its own graph, before PyMC has built anything from it.

The walk describes every object that it meets, and says so if it meets one that it cannot. Nothing
is remembered from one walk to the next, since models and their arrays change in place. It costs a
few microseconds for each node, and a hash of the data.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr
from pytensor.compile import Function
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import fg
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape
from pytensor.tensor.subtensor import Subtensor

from tenfold.compile import cache
from tenfold.configuration import config
from tenfold.pymc.libraries import (
    is_library_class,
    is_library_function,
    is_library_ufunc,
    package_of,
    surroundings,
)
from tenfold.pymc.translate.assumptions import TAGS

_GRAPH = getattr(fg, "AbstractFunctionGraph", fg.FunctionGraph)  # PyTensor 2 has no frozen ones
_PLAIN = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})
# What an op works out and keeps, or reads only when PyTensor compiles it.
_INCIDENTAL = frozenset(
    """_lop_op_cache _rop_op_cache _frozen_lop _frozen_rop _fn _py_perform_fn _c_code _name _hash
    _hash_inner_graph _cmodule_key _connection_pattern _fgraph_hash prepare_node_called profile
    _lop_op _rop_op _lop_op_is_cached _rop_op_is_cached _lop_op_stypes_l _rop_op_stypes_l
    """.split()  # noqa: SIM905
)


@dataclass
class Datum:
    """An array that the model reads.

    Attributes:
        name: Its own, or else that of the first of the model's variables to read it.
        shared: The shared variable whose value it is, if any.
        is_prior: Whether a free variable reads it, whose shape or initial value may then follow
            from it; or an inner graph does, from which it cannot be taken out.
    """

    array: np.ndarray
    name: str
    shared: Any
    is_prior: bool

    @cached_property
    def digest(self) -> str:
        """Of its dtype, shape and elements, however those lie in memory."""
        elements = hashlib.sha256(self.array.ravel().view("uint8").data).hexdigest()
        return f"{self.array.dtype.str} {self.array.shape} {elements}"


class ModelKey:
    """What a model is at this moment. It is the same in every process, wherever its lines lie.

    Args:
        extras: Whatever else the key is to cover: options, PyTensor's variables, arrays.

    Attributes:
        structure: A digest of all but the values of `data`, and the lengths of the shared ones.
        data: Every array, and every shared value but a generator, in an order set by `structure`.
        unknown: The first thing that the walk could only name, such as a user's function. The
            digests then miss what it does, so no code may be found by them.
        nodes: PyTensor's, in an order that `structure` sets.
    """

    def __init__(self, model: Any, *extras: Any) -> None:
        self.data: list[Datum] = []
        self.nodes: list[Any] = []
        self.unknown: str | None = None
        self._lines: list[str] = []
        self._variables: dict[Any, str] = {}
        self._objects: dict[int, tuple[str, Any]] = {}  # each is held, so that its id stays its own
        self._roots: list[Any] = []
        self._reader, self._is_prior = "an option", True
        self._note(extras, model.check_bounds)
        self._note(*(getattr(f, "__func__", f) for f in (model.logp, model.replace_rvs_by_values)))
        for role in ("free_RVs", "observed_RVs", "potentials", "deterministics"):
            self._is_prior = role == "free_RVs"
            for x in getattr(model, role):
                self._reader, value = x.name, model.rvs_to_values.get(x)
                transform = model.rvs_to_transforms.get(x)
                self._note(role, x.name, x, value, transform, model.rvs_to_initial_values.get(x))
                self._note(self._is_prior and value.name)
            if self._is_prior:
                self._spare_columns()
        self.structure = _digest("\n".join(self._lines))
        del self._lines, self._variables, self._objects, self._roots

    @cached_property
    def digest(self) -> str:
        """Of the structure and all the data."""
        return _digest(repr([self.structure, *(datum.digest for datum in self.data)]))

    def for_cache(self, *parts: object) -> str | None:
        """A name over `structure`, `parts`, the libraries and the settings. None if none is sound.

        `parts` has to cover what is used of the data: `digest` covers all.
        """
        state = None if self.unknown else surroundings()
        if state is None:
            return None
        return cache.key("model", self.structure, parts, state, config.floatX)

    def _spare_columns(self) -> None:
        """A matrix is no part of a prior that only counts its columns, as `shape=X.shape[1]`."""
        read = set(self._roots)
        for node in self.nodes[::-1]:  # so each shape's readers come before it
            if not _counts_columns(node) and (type(node.op) is not Shape or node.out in read):
                read.update(node.inputs)
        for datum in self.data:
            rows, *others = datum.array.shape or (0,)
            if datum.shared is not None and datum.shared not in read and rows not in others:
                datum.is_prior = False

    def _note(self, *items: Any) -> None:
        self._lines.append(" ".join(map(self._text, items)))

    def _numbered(self, text: str) -> str:
        self._lines.append(text)
        return f"#{len(self._lines)}"

    def _graph(self, root: Any) -> str:
        names, pending = self._variables, [root]
        self._roots.append(root)
        while pending:
            variable = pending[-1]
            node = variable.owner
            if variable in names:
                pending.pop()
            elif node is None:
                names[variable] = self._leaf(variable)
            elif missing := [x for x in node.inputs if x not in names]:
                pending += missing[::-1]
            else:
                self.nodes.append(node)
                inputs = " ".join([names[x] for x in node.inputs])
                results = " ".join(map(self._declared, node.outputs))
                name = self._numbered(f"{self._text(node.op)}({inputs}) {results}")
                names.update((y, f"{name}.{k}") for k, y in enumerate(node.outputs))
        return names[root]

    def _declared(self, variable: Any) -> str:
        kind, notes = variable.type, vars(variable.tag)
        layout = getattr(kind, "dtype", ""), getattr(kind, "shape", ""), getattr(kind, "dims", "")
        promises = [tag for tag in TAGS if notes.get(tag) is True]
        return f"{self._text(type(kind))}{layout}{getattr(kind, 'format', '')}{promises}"

    def _leaf(self, variable: Any) -> str:
        declared = self._declared(variable)
        if isinstance(variable, Constant):
            value = self._value(variable.data, variable.name, None)
            return f"{declared}={value}"  # equal constants are one object or several by chance
        if isinstance(variable, SharedVariable):
            value = variable.get_value(borrow=True, return_internal_type=True)
            if not isinstance(value, np.random.Generator):
                declared += f" shared {self._value(value, variable.name, variable)}"
        return self._numbered(declared)

    def _value(self, value: Any, name: str | None, shared: Any) -> str:
        if not isinstance(value, np.ndarray | np.generic):
            return self._text(value)
        array = np.asarray(value)
        if array.dtype.hasobject or np.ma.isMaskedArray(value):
            return self._unknown(f"an array of {name or self._reader}")
        if not array.ndim and shared is None:
            return f"{array.dtype.str}:{array.tobytes().hex()}"
        self.data.append(Datum(array, name or self._reader, shared, self._is_prior))
        return f"data {len(self.data)}"

    def _text(self, item: Any) -> str:
        kind = type(item)
        if kind in _PLAIN:
            return repr(item)
        if id(item) in self._objects:
            return self._objects[id(item)][0]
        if isinstance(item, Variable):
            return self._graph(item)
        if isinstance(item, tuple | list):
            return f"({','.join(map(self._text, item))})"
        if isinstance(item, Mapping):
            return f"{{{','.join(map(self._text, item.items()))}}}"
        if isinstance(item, np.ndarray | np.generic):
            return self._value(item, None, None)
        self._objects[id(item)] = f"enclosing {len(self._objects)}", item
        text = self._described(item)
        if "#" in text:  # it cites lines, whose numbers hold in the present graph alone
            del self._objects[id(item)]
            return text
        text = _digest(text) if len(text) > 200 else text
        self._objects[id(item)] = text, item
        return text

    def _described(self, item: Any) -> str:
        kind = type(item)
        if isinstance(item, type):
            title = f"{item.__module__}.{item.__qualname__}"
            return title if is_library_class(item) else self._unknown(title)
        if kind is FunctionType:
            if not is_library_function(item):
                return self._unknown(item.__qualname__)
            enclosed = [cell.cell_contents for cell in item.__closure__ or ()]
            title = f"{item.__module__}.{item.__code__.co_qualname}:{item.__code__.co_firstlineno}"
            return title + self._text((enclosed, item.__defaults__, item.__kwdefaults__))
        if kind is BuiltinFunctionType or (kind is np.ufunc and not is_library_ufunc(item)):
            return self._unknown(item.__name__)
        if kind in (np.ufunc, range) or isinstance(item, np.dtype | Enum):
            return repr(item)
        if isinstance(item, set | frozenset):
            return repr(sorted(map(self._text, item)))
        if isinstance(item, Mode):  # of an inner graph, which PyTensor never compiles here
            return "mode"
        return f"{kind.__qualname__}{self._text(self._contents(item))}"

    def _contents(self, item: Any) -> Any:
        kind = type(item)
        if kind is slice:
            return item.start, item.stop, item.step
        if kind is partial:
            return item.func, item.args, item.keywords
        if kind is MethodType:
            return item.__func__, item.__self__
        if scipy.sparse.issparse(item) and item.format in ("csr", "csc"):
            return item.shape, item.data, item.indices, item.indptr
        if isinstance(item, pd.Series | pd.DataFrame | pd.Index | xr.DataArray):
            return np.asarray(item), getattr(item, "dims", None)
        if package_of(kind) not in ("pymc", "pytensor"):
            # The properties of a user's op tell something of it, if not all.
            known = [getattr(item, name) for name in getattr(item, "__props__", ())]
            inner = item.fgraph if isinstance(item, HasInnerGraph) else None
            return self._unknown(kind.__qualname__), known, inner
        if isinstance(item, _GRAPH):
            return self._inner(item)
        is_plain = package_of(kind) == "pytensor" and hasattr(item, "__props__")
        if is_plain and not isinstance(item, HasInnerGraph | RandomVariable):
            return kind, [getattr(item, name) for name in item.__props__]
        if not hasattr(item, "__dict__") or kind is Function:  # which has state
            return self._unknown(kind.__qualname__)
        return kind, sorted(pair for pair in vars(item).items() if pair[0] not in _INCIDENTAL)

    def _inner(self, graph: Any) -> str:
        """It has lines of its own, since equal inner graphs are one object or several by chance."""
        outer = self._lines, self._variables, self._is_prior
        self._lines, self._variables, self._is_prior = [], {}, True
        self._note(list(graph.inputs), list(graph.outputs))
        text = _digest("\n".join(self._lines))
        self._lines, self._variables, self._is_prior = outer
        return text

    def _unknown(self, title: str) -> str:
        self.unknown = self.unknown or title
        return f"?{title}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _counts_columns(node: Any) -> bool:
    """Whether it takes one entry of a shape, and not the first."""
    if type(node.op) is not Subtensor or len(node.inputs) != 2 or node.out.ndim:
        return False
    shape, index = node.inputs
    is_shape = shape.owner and type(shape.owner.op) is Shape
    return bool(is_shape and isinstance(index, Constant) and index.data % shape.type.shape[0])
