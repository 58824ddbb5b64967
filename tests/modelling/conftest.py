import pytest

pytest.importorskip("pymc")
pytest.importorskip("nutpie")

import pytensor

import tenfold.pymc  # noqa: F401  (registers the mode)


@pytest.fixture(autouse=True)
def no_other_compiler():
    """Whatever PyTensor computes by itself, it computes in Python."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield
