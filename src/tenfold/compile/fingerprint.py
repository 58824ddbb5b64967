"""A graph's identity for the cache, from one walk.

The digest covers all that a pass can tell of the graph: its ops and their settings, its types, the
constants that are no data, and which of its arrays, inner graphs and source lines are one object.
What the lines say, and the data, are left out. Compiled code refers to those by number.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.data.constants import DataSet
from tenfold.data.rulers import Ruled
from tenfold.graph.frozen import Graph
from tenfold.graph.generator import RandomGeneratorType
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Primitive
from tenfold.graph.origin import NOWHERE
from tenfold.graph.types import TensorType


class Fingerprint:
    """What one walk over a user's graph finds. `data` are the arrays for its last inputs, if any.

    Attributes:
        digest: Equal for graphs that compile alike, or None if a user's op or type hides that.
        data: The data, which only the outermost graph can hold.
        cited: A number for each source line and each class of exception.
    """

    def __init__(self, graph: Graph, data: Sequence[np.ndarray] = ()) -> None:
        self.data = DataSet(dict(zip(graph.inputs[len(graph.inputs) - len(data) :], data)))
        self.cited: dict[Any, int] = {NOWHERE: 0}
        self._graphs = [graph]
        self._numbers: dict[int, int] = {}  # of inner graphs, by identity
        self._is_known = True
        text = self._graph(graph)
        self.digest = hashlib.sha256(text.encode()).hexdigest() if self._is_known else None

    def wording(self) -> str:
        """A digest of the user's lines and names, for code that quotes an error's message."""
        names = [x.name for graph in self._graphs for x in graph.clients]
        return hashlib.sha256(repr((list(self.cited), names)).encode()).hexdigest()

    def _graph(self, graph: Graph) -> str:
        names = {x: str(k) for k, x in enumerate(graph.inputs)}
        lines = [repr([self._type(x) for x in graph.inputs])]
        cited, is_outermost = self.cited, graph is self._graphs[0]
        for x in self.data.variables if is_outermost else ():
            axes: Any = x.axes if isinstance(x, Ruled) else ()
            lines.append(f"data {[names.get(n, n) for n in axes]}")

        def mention(x: Variable) -> str:
            if x not in names:
                names[x] = self._constant(x, is_outermost)
                if x.ndim:  # equal scalars are one object or several by chance
                    lines.append(names[x])
                    names[x] = f"c{len(lines)}"
            return names[x]

        for node in graph.nodes:
            line = cited.setdefault(node.origin, len(cited))
            lines.append(f"{line} {self._setting(node.op)} {' '.join(map(mention, node.inputs))}")
            for output in node.outputs:
                names[output] = f"{len(lines)}.{output.index}"
        results = [" ".join(map(mention, roots)) for roots in (graph.outputs, graph.checks)]
        return "\n".join([*lines, *results])

    def _type(self, variable: Variable) -> str:
        self._is_known &= type(variable.type) in (TensorType, RandomGeneratorType)
        return repr(variable.type)

    def _constant(self, constant: Any, is_outermost: bool) -> str:
        array, kind = constant.data, self._type(constant)
        if not isinstance(constant.type, TensorType):
            return kind
        if not array.ndim:
            return f"{kind}={array.tobytes().hex()}"
        known = self.data.admit(constant) if is_outermost else None
        # NumPy folds what is no data, and the order of its sums follows that of the memory.
        return f"{kind}{array.shape}={known or (array.strides, array.tobytes().hex())}"

    def _setting(self, setting: Any) -> str:
        kind = type(setting)
        if Primitive.by_name.get(getattr(setting, "name", "")) is kind:
            return setting.name + (self._setting(setting.settings) if setting.settings else "")  # type: ignore[no-any-return]
        if setting is None or kind in (bool, int, float, str) or isinstance(setting, np.generic):
            return repr(setting)
        if isinstance(setting, tuple):
            return f"({','.join(map(self._setting, setting))})"
        if kind is Graph:
            if id(setting) in self._numbers:
                return f"graph {self._numbers[id(setting)]}"
            self._numbers[id(setting)] = len(self._graphs)
            self._graphs.append(setting)
            return f"{{{self._graph(setting)}}}"
        if isinstance(setting, type) and issubclass(setting, Exception):
            return f"{setting} {self.cited.setdefault(setting, len(self.cited))}"
        self._is_known = False
        return "?"
