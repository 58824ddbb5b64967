"""PyTensor's longer import paths and second spellings, in one table.

Every entry is resolved at its first use. So a low package can offer a name that lives in a high
one without importing it, and a path that has no file here still imports.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_WALKS = """applys_between explicit_graph_inputs get_var_by_name truncated_graph_inputs
    variable_depends_on vars_between walk"""
_EDITING = f"""FunctionGraph RewriteDatabaseQuery clone clone_replace equal_computations
    graph_replace graph_rewriter node_rewriter rewrite_graph {_WALKS}"""

# In `tenfold.tensor`, each second spelling and the name that it stands for.
SECOND_SPELLINGS = {
    "as_tensor": "as_tensor_variable",
    "bitwise_and": "and_",
    "bitwise_not": "invert",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "conjugate": "conj",
    "dense_dot": "dot",
    "equal": "eq",
    "expit": "sigmoid",
    "extract_diag": "diagonal",
    "get_scalar_constant_value": "get_underlying_scalar_constant_value",
    "greater": "gt",
    "greater_equal": "ge",
    "int_div": "floor_div",
    "less": "lt",
    "less_equal": "le",
    "log1pexp": "softplus",
    "not_equal": "neq",
    "pow": "power",
    "psi": "digamma",
    "second": "fill",
    "sgn": "sign",
    "sqr": "square",
    "tensor_copy": "identity",
}

# For a real package, the names that it borrows from each other module.
BORROWED: dict[str, dict[str, str]] = {
    "tenfold": {
        "compile.function": "function",
        "compile.io": "In Out",
        "compile.jax_backend": "to_jax wrap_jax",
        "compile.mode": "Mode get_mode",
        "compile.sharing": "shared",
        "editing": "clone_replace graph_replace",
        "extend": "wrap_py",
        "printing": "dprint explain picture",
    },
    "tenfold.compile": {
        "compile.debug_modes": "DebugMode MonitorMode NanGuardMode",
        "compile.definition": "MissingInputError UnusedInputError",
        "compile.function": "Function",
        "compile.io": "In Out",
        "compile.mode": "FAST_COMPILE FAST_RUN Mode get_default_mode get_mode",
        "compile.sharing": "shared",
        "control": "OpFromGraph",
        "editing": "optdb",
        "extend": "wrap_py",
        "graph.shared": "SharedVariable",
    },
    "tenfold.graph": {"editing": _EDITING, "control.vectorizing": "vectorize_graph"},
    "tenfold.graph.traversal": {"editing": _WALKS},
    "tenfold.tensor": {
        "gradient": "grad hessian jacobian",
        "tensor.op_classes": "CumOp DimShuffle Dot Sum",
    },
    "tenfold.tensor.math": {"tensor.op_classes": "_dot"},
}

# What `tenfold.<name>` imports when it is first asked for.
_SUBPACKAGES = ("assumptions", "compile", "editing", "extend", "printing", "xtensor")

# Paths that have no file. Each offers the names of another module.
PATHS: dict[str, str] = {
    "assumptions.core": "assumptions",
    "assumptions.specify": "assumptions",
    "compile.builders": "compile",
    "compile.debugmode": "compile",
    "compile.monitormode": "compile",
    "compile.nanguardmode": "compile",
    "compile.ops": "compile",
    "compile.sharedvalue": "compile",
    "conditional": "control",
    "configdefaults": "configuration",
    "graph.basic": "graph",
    "graph.features": "editing",
    "graph.fg": "graph",
    "graph.null_type": "gradient",
    "graph.replace": "graph",
    "graph.rewriting": "editing",
    "graph.rewriting.basic": "editing",
    "graph.rewriting.db": "editing",
    "graph.rewriting.unify": "editing",
    "graph.rewriting.utils": "editing",
    "graph.type": "graph",
    "ifelse": "control",
    "raise_op": "tensor.checks",
    "scalar": "extend.scalar",
    "scalar.basic": "extend.scalar",
    "scan.utils": "scan",
    "sparse.basic": "sparse",
    "sparse.math": "sparse",
    "sparse.type": "sparse",
    "sparse.variable": "sparse",
    "tensor.basic": "tensor",
    "tensor.blockwise": "transform.blockwise",
    "tensor.elemwise": "extend",
    "tensor.exceptions": "tensor.constants",
    "tensor.extra_ops": "tensor",
    "tensor.integrate": "solvers.integrate",
    "tensor.interpolate": "tensor",
    "tensor.math": "tensor",
    "tensor.nlinalg": "tensor.linalg",
    "tensor.optimize": "solvers.optimize",
    "tensor.rewriting": "editing",
    "tensor.rewriting.basic": "editing",
    "tensor.rewriting.blockwise": "editing",
    "tensor.shape": "tensor",
    "tensor.slinalg": "tensor.linalg",
    "tensor.subtensor": "tensor",
    "tensor.type": "tensor",
    "tensor.variable": "tensor",
}


def resolver(package: str) -> Callable[[str], Any]:
    """The `__getattr__` of a package or path: its borrowed names, and the paths beneath it."""
    homes = {
        name: home for home, names in BORROWED.get(package, {}).items() for name in names.split()
    }
    path = package.removeprefix("tenfold.")

    def resolve(name: str) -> Any:
        beneath = f"{package}.{name}"
        if name in homes:
            return getattr(import_module(f"tenfold.{homes[name]}"), name)
        if beneath.removeprefix("tenfold.") in PATHS:
            return sys.modules[beneath]
        if package == "tenfold" and name in _SUBPACKAGES:
            return import_module(beneath)
        if path in PATHS and (name == "__all__" or not name.startswith("_")):
            return getattr(import_module(f"tenfold.{PATHS[path]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return resolve


def dprint(self: Any, **options: Any) -> Any:
    """Print this as `tenfold.dprint` does."""
    return resolver("tenfold")("dprint")(self, **options)


def _register_paths() -> None:
    for path in PATHS:
        name = f"tenfold.{path}"
        module = sys.modules[name] = ModuleType(name, f"Another path to `tenfold.{PATHS[path]}`.")
        vars(module).update(__getattr__=resolver(name), __spec__=ModuleSpec(name, None))


_register_paths()
