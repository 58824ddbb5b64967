import pytest


@pytest.fixture(autouse=True)
def jax():
    """JAX, set to compile quickly. Every test here is skipped without it."""
    module = pytest.importorskip("jax")
    before = module.config.read("jax_disable_most_optimizations")
    module.config.update("jax_disable_most_optimizations", True)
    yield module
    module.config.update("jax_disable_most_optimizations", before)
