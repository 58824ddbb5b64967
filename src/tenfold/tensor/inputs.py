"""Making the input variables of a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.graph.types import TensorType

Shape = Iterable[int | None]


def tensor(name: str | None = None, *, dtype: Any = None, shape: Shape | None = None) -> Variable:
    """An input of `dtype` (by default `config.floatX`). None in `shape` is an unknown length."""
    if shape is None:
        raise TypeError("tensor needs a shape, such as shape=(None, 3)")
    if name is not None and not isinstance(name, str):
        raise TypeError(f"a name is text, not {name!r}; give dtype and shape by keyword")
    return TensorType("floatX" if dtype is None else dtype, shape)(name)


def _maker(kind: str, usual: tuple[int | None, ...]) -> Callable[..., Variable]:
    def make(name: str | None = None, *, dtype: Any = None, shape: Shape = usual) -> Variable:
        variable = tensor(name, dtype=dtype, shape=shape)
        shape = variable.type.shape
        if len(shape) != len(usual) or any(n not in (None, m) for n, m in zip(usual, shape)):
            raise ValueError(f"the shape of a {kind} is like {usual}, not {shape}")
        return variable

    make.__name__ = make.__qualname__ = kind
    make.__doc__ = f"An input of `dtype` (by default `config.floatX`) with a shape like {usual}."
    return make


def _several(make: Callable[..., Variable]) -> Callable[..., Any]:
    def several(*names: Any) -> Any:
        """Inputs of one type: one for each name, for each letter of one name, or a given count."""
        if len(names) == 1:
            names = (None,) * names[0] if isinstance(names[0], int) else tuple(names[0])
        variables = [make(name) for name in names]
        return variables[0] if len(variables) == 1 else variables

    return several


_SHAPES: dict[str, tuple[int | None, ...]] = {
    "scalar": (),
    "vector": (None,),
    "matrix": (None, None),
    "row": (1, None),
    "col": (None, 1),
    **{f"tensor{rank}": (None,) * rank for rank in range(3, 8)},
}
_PREFIXES = {
    "b": "int8",
    "w": "int16",
    "i": "int32",
    "l": "int64",
    "f": "float32",
    "d": "float64",
    "c": "complex64",
    "z": "complex128",
}


def _constructors() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for kind, shape in _SHAPES.items():
        plural = "matrices" if kind == "matrix" else kind + "s"
        found[kind] = _maker(kind, shape)
        for prefix, dtype in _PREFIXES.items():
            found[prefix + kind] = TensorType(dtype, shape)
        for prefix in ("", *"ilfd"):
            found[prefix + plural] = _several(found[prefix + kind])
    return found


# `vector`, `dmatrix`, `lscalars` and the like. One with a prefix is a type, which makes an input
# when it is called with a name, and may also serve in an op's `itypes`.
CONSTRUCTORS = _constructors()
