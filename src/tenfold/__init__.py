"""Tenfold: a symbolic tensor compiler."""

from tenfold import tensor as tensor
