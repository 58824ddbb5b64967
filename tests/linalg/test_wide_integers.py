"""SciPy can be built for a BLAS with 64-bit integers, as NumPy's own wheels are."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from linalg_cases import CASES, SINGLE, Case, band, listed, operand
from numpy.testing import assert_allclose
from scipy.linalg import lapack

import tenfold
import tenfold.tensor as pt
from tenfold.native import jit, symbols

WIDE_BLAS = next(Path(np.__file__).parents[1].glob("numpy.libs/libscipy_openblas64_*.so"), None)
# Every kind of integer that LAPACK reads or writes: lengths, pivots, ranks, logicals and room.
NAMES = """
    solve lu_factor eigvalsh singular_values qr_pivoting schur ordqz sylvester sqrtm lstsq
    tridiagonal_factors matrix_power triangular_110B
"""


def factors_and_solution(a):
    factors = pt.linalg.tridiagonal_lu_factor(a)
    return [*factors, pt.linalg.tridiagonal_lu_solve(factors, a[0], b_ndim=1)]


def lapacks_factors_and_solution(a):
    factors = lapack.dgttrf(*(a.diagonal(k) for k in (-1, 0, 1)))[:5]
    return [*factors, np.linalg.solve(band(a), a[0])]


FACTORS = Case("M", factors_and_solution, lapacks_factors_and_solution)


def test_the_width_is_read_from_the_signature():
    tail = "*, __pyx_t_5scipy_6linalg_11cython_blas_d *, int *)"
    assert symbols.integer_in_signature(f"void (int {tail}") == "int32"
    assert symbols.integer_in_signature(f"void (int64_t {tail}") == "int64"
    with pytest.raises(ImportError, match=r"unknown width: void \(short"):
        symbols.integer_in_signature(f"void (short {tail}")


@pytest.mark.skipif(WIDE_BLAS is None, reason="this NumPy brings no such BLAS")
def test_routines_call_a_blas_with_64_bit_integers(monkeypatch, tmp_path):
    library, called = ctypes.CDLL(str(WIDE_BLAS)), set()

    def address_of(symbol):
        prefix, _, name = symbol.partition(".")
        if prefix not in ("blas", "lapack"):
            return symbols.address_of(symbol)
        called.add(name)
        return ctypes.cast(library[f"scipy_{name}_64_"], ctypes.c_void_p).value

    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "address_of", address_of)
    monkeypatch.setattr(symbols, "fortran_integer", lambda: "int64")
    for name in NAMES.split():
        case = (CASES | SINGLE | {"tridiagonal_factors": FACTORS})[name]
        arrays = [operand(kind, 17, seed) for seed, kind in enumerate(case.kinds)]
        inputs = [pt.tensor(shape=x.shape) for x in arrays]
        results = tenfold.function(inputs, listed(case.ours(*inputs)))(*arrays)
        for result, expected in zip(results, listed(case.theirs(*arrays)), strict=True):
            sign = abs if name in ("schur", "ordqz") else np.positive  # each BLAS has its own
            assert_allclose(sign(result), sign(expected), atol=1e-9, err_msg=name)
    assert called >= {"dgemm", "dgetrf", "dgeqp3", "dgelsd", "dgttrf", "dtgsen", "dtrsen"}
