"""Why a primitive that has neither a lowering nor an expansion does not run on JAX."""

from __future__ import annotations

_NO_QZ = "JAX has no QZ decomposition, which qz, ordqz and solve_discrete_are need"
_NATIVE = "it is made for native code alone"
_SPECIAL = """j0 j1 jv iv log_ive_dv kve kv log_kve log_kve_dv log_kve_dx betainc_da betainc_db
    betaincinv hyp2f1_da hyp2f1_dc log_betainc_da log_betainc_db log_betaincc_da log_betaincc_db
    erfcinv ndtri_exp gammaincinv gammainccinv"""

REFUSALS = {
    **dict.fromkeys(("qz", "real_qz", "balance"), _NO_QZ),
    **dict.fromkeys(("copy", "matmul_add", "derived"), _NATIVE),
    **dict.fromkeys(("sliced_product", "grouped_product", "run_product"), _NATIVE),
    **dict.fromkeys(
        ("assemble", "part"),
        "a sparse matrix enters or leaves a loop or a branch; pass its csm_data instead",
    ),
    "unique": "the number of distinct items depends on the data",
    **dict.fromkeys(("draw", "draw_where", "count_quantile", "truncated_quantile"), "it draws"),
    **dict.fromkeys(_SPECIAL.split(), "JAX lacks this function"),
}
