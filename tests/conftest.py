import os
import tempfile

# Tests neither read nor fill the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="tenfold-tests-")
os.environ["TENFOLD_CACHE_DIR"] = _cache.name
