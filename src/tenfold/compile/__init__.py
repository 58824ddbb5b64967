"""Functions: their arguments, shared variables, modes, the pipeline and the cache."""

from tenfold import aliases

__getattr__ = aliases.resolver(__name__)
