"""Functions: their arguments, shared variables, modes, the pipeline and the cache."""
