"""Keeping `assume` in a log density that PyMC simplifies before it takes a gradient.

One of those rewrites removes every statement, before any mode has seen the graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.rewriting.utils import rewrite_graph

from tenfold.pymc.rebinding import rebound, redirected


def _keeping(graph: Any, exclude: Sequence[str] = (), **options: Any) -> Any:
    return rewrite_graph(graph, exclude=(*exclude, "local_drain_specify_assumptions"), **options)


def statements_kept() -> AbstractContextManager[None]:
    """Within the block, PyMC's simplification leaves that one rewrite out."""
    return redirected(rewrite_pregrad, rebound(rewrite_pregrad, rewrite_graph=_keeping))
