"""The table of linear algebra functions, each beside its NumPy or SciPy equivalent."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg as sl

from tenfold.tensor import linalg as tl


def operand(kind, n, seed=0, batch=()):
    """Well-conditioned data. Capital letters are matrices, and "v" is a vector."""
    shape = {"v": (n,), "B": (n, 2), "T": (n + 2, n), "W": (n, n + 2)}.get(kind, (n, n))
    rng = np.random.default_rng([seed, n])
    x = rng.normal(size=batch + shape)
    if kind == "P":  # positive definite
        return x @ x.swapaxes(-1, -2) / n + np.eye(n)
    if kind == "D":  # dominated by its diagonal
        return x / (2 * n) + np.eye(n)
    if kind == "G":  # general, and in need of pivoting
        return (x / np.sqrt(n) + 3 * np.eye(n))[..., rng.permutation(n), :]
    if kind == "S":  # stable
        return x / (2 + 2 * np.sqrt(n))
    return x


def mirror(a, lower=True):
    a = a if lower else a.T
    return np.tril(a) + np.tril(a, -1).T


def symmetric(a):
    return (a + a.mT) / 2


def reassembled(u, s, vt):
    return (u * s[..., None, :] ** 2) @ vt, u * u, vt * vt


def band(a):
    return np.tril(np.triu(a, -1), 1)


class Case(NamedTuple):
    kinds: str
    ours: Any
    theirs: Any
    smooth: bool = True


def solve_as(assume_a, **keywords):
    return lambda a, b: tl.solve(a, b, assume_a=assume_a, **keywords)


def squared_vectors(pair):
    return pair[0], pair[1] ** 2


# These have native code.
NATIVE = {
    "cholesky": Case("D", tl.cholesky, lambda a: np.linalg.cholesky(mirror(a))),
    "cholesky_upper": Case("D", lambda a: tl.cholesky(a, lower=False), sl.cholesky),
    "solve": Case("GB", tl.solve, np.linalg.solve),
    "solve_vector": Case("Gv", solve_as("gen", b_ndim=1), np.linalg.solve),
    "solve_transposed": Case("GB", solve_as("gen", transposed=True), lambda a, b: sl.solve(a.T, b)),
    "solve_positive": Case("PB", lambda a, b: tl.solve(symmetric(a), b, assume_a="pos"), sl.solve),
    "solve_symmetric": Case("PB", lambda a, b: tl.solve(symmetric(a), b, assume_a="sym"), sl.solve),
    "solve_diagonal": Case("DB", solve_as("diagonal"), lambda a, b: b / np.diag(a)[:, None]),
    "solve_tridiagonal": Case("DB", solve_as("tridiagonal"), lambda a, b: sl.solve(band(a), b)),
    "solve_upper": Case("DB", solve_as("upper triangular"), sl.solve_triangular),
    "cho_solve": Case(
        "DB", lambda c, b: tl.cho_solve((c, True), b), lambda c, b: sl.cho_solve((c, True), b)
    ),
    "cho_solve_upper": Case(
        "DB", lambda c, b: tl.cho_solve((c, False), b), lambda c, b: sl.cho_solve((c, False), b)
    ),
    "inv": Case("G", tl.inv, np.linalg.inv),
    "det": Case("G", tl.det, np.linalg.det),
    "slogdet": Case("G", tl.slogdet, np.linalg.slogdet),
    "lu": Case("G", tl.lu, sl.lu),
    "lu_permuted": Case(
        "G", lambda a: tl.lu(a, permute_l=True), lambda a: sl.lu(a, permute_l=True)
    ),
    "lu_indices": Case("G", lambda a: tl.lu(a, p_indices=True), lambda a: sl.lu(a, p_indices=True)),
    "lu_factor": Case("G", tl.lu_factor, sl.lu_factor),
    "lu_solve": Case("GB", lambda a, b: tl.lu_solve(tl.lu_factor(a), b), sl.solve),
    "lu_solve_transposed": Case(
        "GB", lambda a, b: tl.lu_solve(tl.lu_factor(a), b, True), lambda a, b: sl.solve(a.T, b)
    ),
    "eigh": Case("M", lambda a: squared_vectors(tl.eigh(a)), lambda a: squared_vectors(sl.eigh(a))),
    "eigvalsh": Case(
        "M", lambda a: tl.eigvalsh(a, lower=False), lambda a: sl.eigvalsh(a, lower=False)
    ),
    "eigh_pair": Case(
        "MD",
        lambda a, b: squared_vectors(tl.eigh(a, b)),
        lambda a, b: squared_vectors(sl.eigh(a, b)),
    ),
    "eigvalsh_pair": Case("MD", tl.eigvalsh, sl.eigvalsh),
    "lyapunov": Case("SM", tl.solve_discrete_lyapunov, sl.solve_discrete_lyapunov),
    "block_diag": Case("BT", tl.block_diag, sl.block_diag),
    "matrix_power": Case(
        "S", lambda a: tl.matrix_power(a, 5), lambda a: np.linalg.matrix_power(a, 5)
    ),
    "trace": Case("M", tl.trace, np.trace),
}
for lower, trans, unit, kind in [
    (1, 0, 0, "v"),
    (1, 1, 0, "B"),
    (0, 0, 1, "B"),
    (0, 1, 1, "v"),
    (1, 0, 1, "B"),
]:
    how = {"lower": lower, "trans": trans, "unit_diagonal": unit}
    NATIVE[f"triangular_{lower}{trans}{unit}{kind}"] = Case(
        "D" + kind,
        lambda a, b, how=how, kind=kind: tl.solve_triangular(a, b, **how, b_ndim=1 + (kind == "B")),
        lambda a, b, how=how: sl.solve_triangular(a, b, **how),
    )

CASES = NATIVE | {
    "pinv_tall": Case("T", tl.pinv, np.linalg.pinv),
    "pinv_wide": Case("W", tl.pinv, np.linalg.pinv),
    "negative_power": Case(
        "G", lambda a: tl.matrix_power(a, -2), lambda a: np.linalg.matrix_power(a, -2)
    ),
    "zeroth_power": Case("G", lambda a: tl.matrix_power(a, 0), lambda a: np.eye(len(a)), False),
    "singular_values": Case("T", lambda a: tl.svd(a, compute_uv=False), sl.svdvals),
    "svd_full": Case("T", tl.svd, np.linalg.svd, False),
    "qr_full": Case("W", tl.qr, sl.qr),
    "qr_r": Case("T", lambda a: tl.qr(a, "r"), lambda a: sl.qr(a, mode="r")),
    "qr_pivoting": Case(
        "T", lambda a: tl.qr(a, pivoting=True), lambda a: sl.qr(a, pivoting=True), False
    ),
    "qr_raw": Case("T", lambda a: tl.qr(a, "raw")[:2], lambda a: sl.qr(a, mode="raw")[0], False),
    "eig": Case("M", tl.eig, np.linalg.eig, False),
    "expm": Case("S", tl.expm, sl.expm),
    "sqrtm": Case("D", tl.sqrtm, lambda a: sl.sqrtm(a).real),
    "schur": Case(
        "M", lambda a: tl.schur(a, sort="lhp"), lambda a: sl.schur(a, sort="lhp")[:2], False
    ),
    "schur_complex": Case(
        "M", lambda a: tl.schur(a, "complex"), lambda a: sl.schur(a, "complex"), False
    ),
    "qz": Case("MG", tl.qz, sl.qz, False),
    "ordqz": Case("MG", lambda a, b: tl.ordqz(a, b, "lhp"), sl.ordqz, False),
    "sylvester": Case("DPM", tl.solve_sylvester, sl.solve_sylvester),
    "continuous_lyapunov": Case("DM", tl.solve_continuous_lyapunov, sl.solve_continuous_lyapunov),
    "riccati": Case("SDPP", tl.solve_discrete_are, sl.solve_discrete_are),
    "tridiagonal": Case(
        "GB",
        lambda a, b: tl.tridiagonal_lu_solve(tl.tridiagonal_lu_factor(a), b, b_ndim=2),
        lambda a, b: sl.solve(band(a), b),
        False,
    ),
}
for kind in "TW":
    CASES[f"svd_{kind}"] = Case(
        kind,
        lambda a: reassembled(*tl.svd(a, False)),
        lambda a: reassembled(*np.linalg.svd(a, False)),
    )
    CASES[f"qr_{kind}"] = Case(
        kind, lambda a: tl.qr(a, "economic"), lambda a: sl.qr(a, mode="economic")
    )
for order in (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
    CASES[f"norm_{order}"] = Case(
        "T", lambda a, o=order: tl.norm(a, o), lambda a, o=order: np.linalg.norm(a, o)
    )
for order in (None, 0, 1, 3, -1.5, np.inf, -np.inf):
    CASES[f"vector_norm_{order}"] = Case(
        "T",
        lambda a, o=order: tl.norm(a, o, -2, True),
        lambda a, o=order: np.linalg.norm(a, o, -2, True),
        order != 0,
    )

# These take no batch axes.
SINGLE = {
    "kron": Case("BT", tl.kron, np.kron),
    "kron_vector": Case("vT", tl.kron, np.kron),
    "matrix_dot": Case("TMv", tl.matrix_dot, lambda a, b, c: a @ b @ c),
    "lstsq": Case(
        "GB",
        lambda a, b: tl.lstsq(a[:, :2], b, -1),
        lambda a, b: np.linalg.lstsq(a[:, :2], b, -1),
        False,
    ),
    "tensorinv": Case("G", lambda a: tl.tensorinv(a[None]), lambda a: np.linalg.tensorinv(a[None])),
    "tensorsolve": Case(
        "Gv",
        lambda a, b: tl.tensorsolve(a[None], b, (0,)),
        lambda a, b: np.linalg.tensorsolve(a[None], b, (0,)),
    ),
}


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]
