"""Real Fourier transforms in native code, by our own passes and by NumPy's loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.ops.fourier import Fourier1d

rng = np.random.default_rng(0)


def check(f, shape, dtype):
    """`f` takes signals and spectra to spectra and signals."""
    axes, x = range(1, len(shape)), rng.normal(size=shape).astype(dtype)
    spectrum = np.fft.rfftn(x.astype("float64"), axes=axes)
    parts = rng.normal(size=(*spectrum.shape, 2)).astype(dtype)
    signal = np.fft.irfftn(parts[..., 0] + np.complex128(1j) * parts[..., 1], shape[1:], axes)
    for found, wanted in zip(f(x, parts), [np.stack([spectrum.real, spectrum.imag], -1), signal]):
        assert found.dtype == dtype
        assert_allclose(found, wanted, 0, 6 * np.finfo(dtype).eps * abs(wanted).max(initial=0))
    assert not tenfold.explain(f).python_ops


def both_ways(shape, dtype):
    x, parts = (pt.tensor(dtype=dtype, shape=(None,) * (len(shape) + k)) for k in (0, 1))
    return tenfold.function([x, parts], [pt.fft.rfft(x), pt.fft.irfft(parts, None, shape[-1] % 2)])


def has_own_passes(f):
    nodes = f.inspect()[0].nodes
    return all(node.inputs[1].type.shape != (0,) for node in nodes if type(node.op) is Fourier1d)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        *(((3, n), "float64") for n in (1, 2, 4, 15, 52, 168, 1024, 6000)),
        ((2, 640), "float32"),
        ((2, 12, 16), "float64"),
        ((1, 3, 4, 5), "float32"),
    ],
)
def test_static_lengths_with_small_factors(shape, dtype):
    f = both_ways(shape, dtype)
    check(f, shape, dtype)
    assert has_own_passes(f)


@pytest.mark.parametrize("bits", ["128", "256", "512"])
def test_every_vector_width(monkeypatch, bits):
    monkeypatch.setenv("TENFOLD_VECTOR_BITS", bits)
    check(both_ways((2, 360), "float64"), (2, 360), "float64")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(3, 34), (1, 365), (2, 17, 38)])
def test_large_factors_and_symbolic_lengths(shape, dtype):
    f = both_ways(shape, dtype)
    check(f, shape, dtype)
    assert not has_own_passes(f)
    if dtype == "float64":
        check(f, (0, *(n + 6 for n in shape[1:])), dtype)
        check(f, (5, *(n + 2 for n in shape[1:])), dtype)


def test_an_empty_signal_is_refused():
    x = pt.dmatrix("x")
    with pytest.raises(ValueError, match="a signal cannot have the length 0"):
        tenfold.function([x], pt.fft.rfft(x))(np.zeros((2, 0)))
