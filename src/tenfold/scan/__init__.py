"""Loops as users write them: `scan`, and the maps and folds that are special cases of it."""

import sys
from types import ModuleType

from tenfold.scan.basic import scan
from tenfold.scan.checkpoints import scan_checkpoints
from tenfold.scan.step import until
from tenfold.scan.views import foldl, foldr, map, reduce


class _CallablePackage(ModuleType):
    __call__ = staticmethod(scan)


# `tenfold.scan` names both the function and this package, so each serves as the other.
sys.modules[__name__].__class__ = _CallablePackage

__all__ = ["foldl", "foldr", "map", "reduce", "scan", "scan_checkpoints", "until"]
vars(scan).update({name: globals()[name] for name in __all__})
