"""All the primitives that a graph can hold, for the tests of the back ends' tables."""

import importlib
import pkgutil

from tenfold.graph.op import Primitive
from tenfold.lower.registry import REGISTRY

for package in ("ops", "control", "transform", "tensor", "iterative", "rewrite", "data"):
    path = importlib.import_module(f"tenfold.{package}").__path__
    for module in pkgutil.walk_packages(path, f"tenfold.{package}."):
        importlib.import_module(module.name)

_OURS = {op for op in Primitive.by_name.values() if op.__module__.startswith("tenfold.")}
_BASES = {base for op in _OURS for base in op.__bases__}
PRIMITIVES = sorted((_OURS - _BASES) | (_OURS & set(REGISTRY)), key=lambda op: op.name)
