"""A bound on the one rewrite of PyTensor's that unrolls data, which importing this module sets.

PyTensor turns `stack(scalars)[constant]` into a stack with an operand for each index. PyMC runs
that rewrite as it builds a log density, before any mode has a say, and PyTensor's gradient then
makes several nodes for each row of the data. The rewrite is kept wherever it adds few operands.
"""

from __future__ import annotations

from functools import wraps
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.tensor.rewriting.subtensor_lift import local_subtensor_make_vector

_MOST_ADDED = 8  # operands beyond those of the stack that is indexed
_rewriter: Any = local_subtensor_make_vector
_unbounded = _rewriter.fn


@wraps(_unbounded)
def _bounded(fgraph: Any, node: Any) -> Any:
    stack, *indices = node.inputs
    most = _MOST_ADDED + (len(stack.owner.inputs) if stack.owner else 0)
    rows = [
        x.data.size for x in indices if isinstance(x, Constant) and isinstance(x.data, np.ndarray)
    ]
    return None if max(rows, default=0) > most else _unbounded(fgraph, node)


_rewriter.fn = _bounded
