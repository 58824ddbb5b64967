"""Which of PyTensor's and PyMC's classes a name means, and what a subclass changes in its base.

Classes are compared by identity. They are listed by name only because releases move them between
modules or drop them. No module is imported for this: one that is not loaded has made no op.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable

from pytensor.graph.utils import MetaType

_HOMES = {
    "pytensor": """compile.builders compile.ops conditional.op gradient ifelse raise_op scan.op
        assumptions.specify scalar.basic scalar.loop scalar.math tensor.basic tensor.blas
        tensor.blockwise tensor.elemwise tensor.extra_ops tensor.fft tensor.math tensor.random.basic
        tensor.random.op tensor.reshape tensor.shape tensor.signal.conv tensor.sort tensor.special
        tensor.subtensor tensor.symbolic tensor.xlogx tensor.nlinalg tensor.slinalg
        tensor.linalg.constructors tensor.linalg.decomposition.cholesky
        tensor.linalg.decomposition.eigen tensor.linalg.decomposition.svd tensor.linalg.inverse
        tensor.linalg.products tensor.linalg.solvers.general tensor.linalg.solvers.psd
        tensor.linalg.solvers.triangular tensor.linalg.summary tensor.type tensor.random.type
        tensor.linalg.decomposition.lu tensor.linalg.decomposition.qr tensor.einsum
        tensor.linalg.decomposition.schur tensor.linalg.solvers.lstsq
        tensor.linalg.solvers.linear_control tensor.linalg.solvers.tridiagonal
        tensor._linalg.solve.linear_control tensor._linalg.solve.tridiagonal
        tensor.optimize xtensor.basic xtensor.type xtensor.random.type""",
    "pymc": """distributions.continuous distributions.discrete distributions.dist_math
        distributions.multivariate logprob.utils math ode.ode variational.minibatch_rv""",
    "pytensor.sparse": "basic linalg math type",
}
# What an op's class may override, and still compute and differentiate as its base does.
_HARMLESS = """make_node filter_inputs clone default_output output_types infer_shape pushforward
    R_op do_constant_folding inplace_on_inputs destroy_map derivative_op_type
    c_code_cache_version c_func_file _props _props_dict _abc_impl _print_name
    _output_type_depends_on_input_value"""


def classes_named(names: Iterable[str]) -> dict[type, str]:
    """The loaded classes of these names. Those of PyMC have the prefix "pymc.".

    Those of "pytensor.sparse" have that one, since they repeat the names of dense ops.
    """
    wanted: dict[str, dict[str, str]] = {package: {} for package in _HOMES}
    for name in names:
        package, _, bare = name.rpartition(".")
        wanted[package or "pytensor"][bare] = name
    found = {}
    for package, homes in _HOMES.items():
        for module in filter(None, (sys.modules.get(f"{package}.{x}") for x in homes.split())):
            space, named = vars(module), wanted[package]
            for bare in sorted(space.keys() & named.keys()):
                if isinstance(space[bare], MetaType):
                    found[space[bare]] = named[bare]
    return found


def changes(kind: type, base: type) -> set[str]:
    """The attributes of `base` that its subclass `kind` overrides, but for harmless ones."""
    added = {name for one in kind.__mro__ if one not in base.__mro__ for name in vars(one)}
    # Differentiation looks for a connection pattern, which no base need have.
    inherited = {name for name in added if hasattr(base, name) or name == "connection_pattern"}
    return {name for name in inherited - {*_HARMLESS.split()} if not name.startswith("__")}
