"""A graph's identity for the cache: its structure, with its data counted by type alone."""

from __future__ import annotations

import hashlib
import sys
from typing import Any

import numpy as np

from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.op import Primitive
from tenfold.graph.origin import Origin
from tenfold.graph.types import TensorType

_LONGEST_LITERAL_RANGE = 4096


def is_uniform(array: np.ndarray[Any, Any]) -> bool:
    first = array.flat[0]
    if first != array.flat[-1] or first != array.flat[array.size // 2]:
        return False
    return bool((array == first).all()) and (first != 0 or not np.signbit(array.real * 1.0).any())


def is_data(array: Any) -> bool:
    """Whether a constant is someone's data, and not a part of the program that rules should see."""
    if not isinstance(array, np.ndarray) or array.size < 5:
        return False
    if array.dtype.kind in "iu" and array.ndim == 1 and array.size <= _LONGEST_LITERAL_RANGE:
        steps = np.diff(array)
        if (steps == steps[0]).all():
            return False
    return array.size > 16 or (array.dtype.kind == "f" and not np.isin(array, (0, 1, -1)).all())


def _same_bits(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> bool:
    bits = f"u{a.itemsize}" if a.itemsize <= 8 else f"V{a.itemsize}"
    return np.array_equal(a.view(bits), b.view(bits))


class Fingerprint:
    """What one walk over a user's graph finds.

    Attributes:
        digest: Equal for graphs that compile to the same code, or None if that cannot be told.
        data: The distinct data, in order.
        stand_ins: For each constant that holds data, its number in `data`.
        uniform: The large constants whose elements are all the same.
        origins: The line of each node, those of inner graphs included.
    """

    def __init__(self, graph: Graph) -> None:
        self.data: list[np.ndarray[Any, Any]] = []
        self.stand_ins: dict[Constant, int] = {}
        self.uniform: list[Constant] = []
        self.origins: list[Origin] = []
        self._alike: dict[tuple[Any, ...], list[int]] = {}
        self._ops: dict[Any, str] = {}
        self._opaque = False
        text = self._graph(graph, outermost=True)
        self.digest = None if self._opaque else hashlib.sha256(text.encode()).hexdigest()

    def _graph(self, graph: Graph, outermost: bool = False) -> str:
        names: dict[Variable, str] = {x: str(k) for k, x in enumerate(graph.inputs)}
        lines = [repr([self._type(x) for x in graph.inputs])]

        def mention(variables: Any) -> str:
            for x in variables:
                if x not in names:
                    names[x] = self._constant(x, outermost)
            return " ".join([names[x] for x in variables])

        for node in graph.nodes:
            self.origins.append(node.origin)
            lines.append(f"{self._setting(node.op)} {mention(node.inputs)}")
            for output in node.outputs:
                names[output] = str(len(names))
        return "\n".join([*lines, mention(graph.outputs), mention(graph.checks)])

    def _type(self, variable: Variable) -> str:
        self._opaque |= not isinstance(variable.type, TensorType)
        return repr(variable.type)

    def _constant(self, constant: Constant, outermost: bool) -> str:
        array, kind = constant.data, self._type(constant)
        if not isinstance(array, np.ndarray):
            return kind
        if array.size > 16 and is_uniform(array):
            self.uniform += [constant] * outermost
            return f"{kind}*{array.flat[0].tobytes().hex()}"
        if not outermost or not is_data(array):
            return f"{kind}={array.tobytes().hex()}"
        numbers = self._alike.setdefault((kind, array.flat[:: 1 + array.size // 8].tobytes()), [])
        number = next((k for k in numbers if _same_bits(self.data[k], array)), None)
        if number is None:
            number = len(self.data)
            numbers.append(number)
            self.data.append(array)
        self.stand_ins[constant] = number
        return f"{kind}#{number}"

    def _setting(self, setting: Any) -> str:
        kind = type(setting)
        if setting is None or kind in (bool, int, float, str):
            return repr(setting)
        if Primitive.by_name.get(getattr(setting, "name", "")) is kind:
            if not setting.settings:
                return str(setting.name)
            if id(setting) not in self._ops:
                self._ops[id(setting)] = setting.name + self._setting(setting.settings)
            return self._ops[id(setting)]
        if isinstance(setting, tuple):
            return f"({','.join(map(self._setting, setting))})"
        if kind is Graph:
            return f"{{{self._graph(setting)}}}"
        if isinstance(setting, np.generic):
            return repr(setting)
        if isinstance(setting, type) and issubclass(setting, Exception):
            module = sys.modules.get(setting.__module__)
            self._opaque |= getattr(module, setting.__qualname__, None) is not setting
            return f"{setting.__module__}.{setting.__qualname__}"
        self._opaque = True
        return "?"
