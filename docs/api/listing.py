"""The entries of the API reference. A page asks for a module's with `.. public:: MODULE`.

Autodoc alone would skip the elementwise ops and the input types, which are instances.
"""

import inspect
import re
from functools import cache
from importlib import import_module
from textwrap import indent

from tenfold import aliases
from tenfold.assumptions import AssumptionKey
from tenfold.graph import Op
from tenfold.sparse import SparseTensorType
from tenfold.tensor import TensorType

# An object is described under its first name in this order. Later names refer to that one.
MODULES = (
    "tenfold",
    "tenfold.compile",
    "tenfold.graph",
    "tenfold.tensor",
    "tenfold.tensor.special",
    "tenfold.tensor.fft",
    "tenfold.tensor.signal",
    "tenfold.tensor.linalg",
    "tenfold.assumptions",
    "tenfold.tensor.optimize",
    "tenfold.tensor.integrate",
    "tenfold.tensor.random",
    "tenfold.tensor.random.op",
    "tenfold.sparse",
    "tenfold.xtensor",
    "tenfold.xtensor.math",
    "tenfold.xtensor.linalg",
    "tenfold.xtensor.signal",
    "tenfold.xtensor.random",
    "tenfold.gradient",
    "tenfold.scan",
    "tenfold.raise_op",
    "tenfold.extend",
    "tenfold.editing",
    "tenfold.scalar",
    "tenfold.printing",
    "tenfold.pymc",
)

# Attributes of public classes that only the compiler uses.
INTERNAL = (
    "args, as_length, batch, compute, core, derived_lengths, expand, export, fixed, infer, inline, "
    "inspect, lengths, node, op, operands, out, outer_lengths, remake, selective_pullback, title, "
    "constant_class, shared_class, variable_class"
)

# A value has no docstring of its own.
VALUES = {
    "tenfold.assumptions.ALL_KEYS": "Every `AssumptionKey`, those made later included.",
    "tenfold.assumptions.IMPLIES": "For a key, the list of those that follow from it.",
    "tenfold.compile.FAST_COMPILE": "The mode that runs on NumPy, after few rewrites.",
    "tenfold.compile.FAST_RUN": "The default mode: every rewrite, and native code.",
    "tenfold.config": "The settings: the one instance of :py:class:`~.configuration.Config`.",
    "tenfold.compile.optdb": "The compiler's rules, as a `RewriteDatabase` to query or add to.",
    "tenfold.sparse.all_dtypes": "The names of the dtypes that a sparse matrix may have.",
    "tenfold.tensor.TensorLike": "For annotations: what `as_tensor_variable` accepts.",
    "tenfold.tensor.mgrid": "Dense grids from slices, as `numpy.mgrid` gives.",
    "tenfold.tensor.newaxis": "None, which adds an axis of length 1 in an index.",
    "tenfold.tensor.ogrid": "Open grids from slices, as `numpy.ogrid` gives.",
}


def public_names(module):
    home = "tenfold." + aliases.PATHS[module[8:]] if module[8:] in aliases.PATHS else module
    names = {*getattr(import_module(home), "__all__", ())}
    names.update(*map(str.split, aliases.BORROWED.get(module, {}).values()))
    found = {name: getattr(import_module(module), name) for name in sorted(names, key=str.lower)}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


@cache
def first_names(last):
    """The name under which each object is described, for the modules up to `last`."""
    first = {}
    for module in MODULES[: MODULES.index(last) + 1]:
        for name, value in public_names(module).items():
            second = module == "tenfold.tensor" and name in aliases.SECOND_SPELLINGS
            if not second:
                first.setdefault(id(value), f"{module}.{name}")
    return first


def description(path, value):
    if path in VALUES:
        return VALUES[path]
    if isinstance(value, TensorType | SparseTensorType):
        return f"The type `{value}`. Call it, with a name or none, to make an input."
    if isinstance(value, AssumptionKey):
        return f"The key of what `assume` calls `{value.name}`."
    if isinstance(value, float):
        return f"The float `{value}`."
    return inspect.getdoc(value)


def entry(module, name, value):
    path = f"{module}.{name}"
    first = first_names(max(module, "tenfold.tensor", key=MODULES.index))[id(value)]
    if first != path:
        return f".. py:data:: {name}\n\n   The same as :py:obj:`{first}`."
    if inspect.isclass(value):
        return f".. autoclass:: {name}\n   :members:\n   :exclude-members: {INTERNAL}"
    if inspect.isfunction(value):
        return f".. autofunction:: {name}"
    heading = f".. py:data:: {name}"
    if isinstance(value, Op) and hasattr(value, "arity"):
        operands = ", ".join("xyzw"[: value.arity]) if value.arity < 3 else "*operands"
        stated = re.search(rf"`{name}\((.*?)\)`", description(path, value))
        heading = f".. py:function:: {name}({stated[1] if stated else operands})"
    return f"{heading}\n\n{indent(description(path, value), '   ')}"


def section(module):
    entries = [entry(module, name, value) for name, value in public_names(module).items()]
    kind = "currentmodule" if module == "tenfold.scan" else "module"  # it is a function too
    return "\n\n".join([f".. py:{kind}:: {module}", *entries, ""])
