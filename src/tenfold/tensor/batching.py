"""Applying a function of core axes over leading ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.control.vectorizing import vectorize_graph
from tenfold.graph.types import TensorType
from tenfold.ops.core import parse_signature
from tenfold.tensor.conversion import as_tensor_variable

__all__ = ["vectorize"]


def vectorize(func: Callable[..., Any], signature: str | None = None) -> Callable[..., Any]:
    """`func`, extended over the leading axes of its arguments, which broadcast.

    `signature`, such as "(m,n),(n)->(m)", gives the axes that `func` itself sees; by default
    none. It is called once, to build a graph.
    """

    def vectorized(*arguments: Any) -> Any:
        arrays = [as_tensor_variable(x) for x in arguments]
        taken, given = parse_signature(signature) if signature else (((),) * len(arrays), None)
        if len(taken) != len(arrays):
            raise ValueError(f"{signature} takes {len(taken)} arguments, got {len(arrays)}")
        items = []
        for x, axes in zip(arrays, taken):
            if x.ndim < len(axes):
                raise ValueError(f"{signature} needs {len(axes)} axes of {x!r}, which has {x.ndim}")
            items.append(TensorType(x.dtype, x.type.shape[x.ndim - len(axes) :])(x.name))
        outputs = func(*items)
        count = len(outputs) if isinstance(outputs, list | tuple) else int(outputs is not None)
        if not count or (given is not None and count != len(given)):
            raise ValueError(f"the function gave {count} outputs, with the signature {signature}")
        return vectorize_graph(outputs, dict(zip(items, arrays)))

    return vectorized
