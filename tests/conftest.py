import os
import signal
import tempfile

import pytest

from tenfold.rewrite.registry import RULES

# Tests neither read nor fill the user's cache. Each worker has its own, since ArviZ fails when two
# processes import it for the first time at once.
_cache = tempfile.TemporaryDirectory(prefix="tenfold-tests-")
os.environ["TENFOLD_CACHE_DIR"] = os.path.join(_cache.name, "tenfold")
os.environ["XDG_CACHE_HOME"] = _cache.name

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"


@pytest.fixture
def forget_registered_rules():
    before = set(RULES)
    yield
    for name in set(RULES) - before:
        del RULES[name]
