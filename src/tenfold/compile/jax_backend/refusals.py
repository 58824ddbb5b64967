"""Why a primitive that has neither a lowering nor an expansion does not run on JAX."""

from __future__ import annotations

_NO_QZ = "JAX has no QZ decomposition, which qz, ordqz and solve_discrete_are need"
_NATIVE = "it is made for native code alone"

REFUSALS = {
    **dict.fromkeys(("qz", "real_qz", "balance"), _NO_QZ),
    **dict.fromkeys(("copy", "matmul_add", "derived"), _NATIVE),
    **dict.fromkeys(("sliced_product", "grouped_product", "run_product"), _NATIVE),
    **dict.fromkeys(
        ("assemble", "part"),
        "a sparse matrix enters or leaves a loop or a branch; pass its csm_data instead",
    ),
    "unique": "the number of distinct items depends on the data",
}
