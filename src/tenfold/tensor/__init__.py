"""The NumPy-like surface."""

from tenfold.tensor import operators as operators
