"""Tenfold: a symbolic tensor compiler."""

from tenfold import aliases
from tenfold import tensor as tensor
from tenfold.configuration import config as config

__getattr__ = aliases.resolver(__name__)
