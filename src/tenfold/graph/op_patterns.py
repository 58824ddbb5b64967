"""The ways in which a user's rule names the nodes that it is about."""

from __future__ import annotations

from typing import Any, ClassVar

from tenfold.graph.nodes import Apply
from tenfold.graph.op import Op


class _ByMeaning(type):
    def __instancecheck__(cls, op: Any) -> bool:
        # A subclass, or a setting that PyTensor's op lacks, means something else.
        members: Any = getattr(cls, "_members", ())
        return type(op) in members and not getattr(op, "transposed", False)


class OpClass(Op, metaclass=_ByMeaning):
    """One of PyTensor's op classes. Its instances are the primitives that mean the same.

    Calling it gives such a primitive, or else a function that builds the equivalent graph.
    """

    _members: ClassVar[tuple[type, ...]] = ()
    _core_ndim: ClassVar[int | None] = None  # if any, the most axes that PyTensor's op takes

    def __init_subclass__(cls) -> None:
        if "_members" not in vars(cls):
            raise TypeError(f"{cls.__mro__[1].__name__} cannot be subclassed; subclass Op")


class OpPattern:
    """Names the ops of a class whose attributes have given values."""

    def __init__(self, op_type: Any, parameters: Any = None, **values: Any) -> None:
        self.op_type, self.parameters = op_type, dict(parameters or (), **values)

    def match_op(self, op: Any) -> bool:
        """Whether `op` is one of those."""
        wanted = self.parameters.items()
        return isinstance(op, self.op_type) and all(
            x.match_op(getattr(op, key)) if isinstance(x, OpPattern) else getattr(op, key) == x
            for key, x in wanted
        )


class _Batched:
    def __init__(self, core: Any) -> None:
        self.core = core


def blockwise_of(core_op: Any) -> Any:
    """Names an op, a class or an `OpPattern`, whether its operands have batch axes or not."""
    return _Batched(checked_name(core_op))


def checked_name(name: Any) -> Any:
    kind = name if isinstance(name, type) else type(name)
    if not issubclass(kind, Op | OpPattern | _Batched):
        raise TypeError(f"a rule tracks ops or classes of ops, not {name!r}")
    return name


def names(name: Any, node: Apply) -> bool:
    """Whether an op, a class or a pattern names the node."""
    if isinstance(name, _Batched):
        return any(_names_op(name.core, x) for x in (node.op, getattr(node.op, "core_op", None)))
    most = getattr(getattr(name, "op_type", name), "_core_ndim", None)
    return _names_op(name, node.op) and (most is None or all(x.ndim <= most for x in node.inputs))


def _names_op(name: Any, op: Any) -> bool:
    if isinstance(name, OpPattern):
        return name.match_op(op)
    return isinstance(op, name) if isinstance(name, type) else bool(name == op)
