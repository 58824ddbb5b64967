"""What an operation is: `Op` for users' own, `Primitive` for the compiler's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from tenfold.graph.lengths import Dim, Length, Requirement, Symbol, depth, symbol
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.origin import Origin, here
from tenfold.graph.types import Type, tensor_type

# An output's dtype (or whole type, if not a plain tensor) and lengths. None depends on the data.
Result: TypeAlias = tuple[str | Type, Sequence[Length | None]]
Cotangents: TypeAlias = Sequence[Variable | None]

# Integer arithmetic whose result is deeper than this, or has more terms, counts as one symbol.
_DEEPEST_LENGTH, _WIDEST_LENGTH = 32, 64


class Op:
    """An operation written in Python. Subclasses define `make_node` and `perform`.

    They may also define `pullback(inputs, outputs, cotangents)` and a pure
    `infer_shape(node, input_shapes)`.

    Attributes:
        __props__: The attributes that decide whether two instances are the same op.
        itypes, otypes: Input and output types, which may stand in for `make_node`.
        view_map: For each output that aliases inputs, their positions.
        destroy_map: For each output that overwrites inputs, their positions.
    """

    itypes: Sequence[Type] | None = None
    otypes: Sequence[Type] | None = None
    view_map: dict[int, list[int]] = {}
    destroy_map: dict[int, list[int]] = {}
    default_output: int | None = None
    foldable = False  # whether it may run once, ahead of time, on constant inputs
    token: Any = None  # if any, what stands for it in tables, being faster to hash
    built_in = False  # whether its class is exactly one of the compiler's own
    opaque = True  # whether only its methods tell what it does, so that no rule may assume more

    def make_node(self, *inputs: Any) -> Apply:
        """Make the node that applies this op to `inputs`."""
        if self.itypes is None or self.otypes is None:
            raise NotImplementedError(f"{self} defines neither make_node nor itypes and otypes")
        came = [getattr(given, "type", type(given).__name__) for given in inputs]
        fits = (isinstance(b, Type) and a.is_super(b) for a, b in zip(self.itypes, came))
        if len(came) != len(self.itypes) or not all(fits):
            raise TypeError(f"{self} takes variables of {list(self.itypes)}, got {came}")
        return Apply(self, inputs, [output() for output in self.otypes])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        """Compute each output `k` into `output_storage[k][0]`."""
        raise NotImplementedError(f"{self} defines no perform")

    def __call__(self, *inputs: Any, name: str | None = None, return_list: bool = False) -> Any:
        node = self.make_node(*inputs)
        single = self.default_output is not None or len(node.outputs) == 1
        outputs = [node.out] if single else list(node.outputs)
        if name is not None:
            for index, output in enumerate(outputs):
                output.name = name if single else f"{name}_{index}"
        return outputs[0] if single and not return_list else outputs

    def remake(self, node: Apply, inputs: Sequence[Variable]) -> Apply:
        """A node like `node` over other inputs, whose lengths may be better known."""
        outputs = [output.type() for output in node.outputs]
        return Apply(self, inputs, outputs, origin=node.origin)

    def operands(self, node: Apply) -> Sequence[Variable]:
        """The inputs whose data the op reads. The others serve as lengths, and come last."""
        return node.inputs

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        """The node's outputs, through Python. No input is changed."""
        destroyed = {position for positions in self.destroy_map.values() for position in positions}
        given = [deepcopy(x) if k in destroyed else x for k, x in enumerate(inputs)]
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        self.perform(node, given, storage)
        try:
            pairs = zip(node.outputs, storage)
            return [output.type.filter(cell[0], allow_downcast=True) for output, cell in pairs]
        except TypeError as error:
            raise TypeError(f"{self} at {node.origin} gave a wrong output: {error}") from error

    def _identity(self) -> Any:
        props = getattr(self, "__props__", None)
        return id(self) if props is None else tuple(getattr(self, prop) for prop in props)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((type(self), self._identity()))

    def __repr__(self) -> str:
        props = ", ".join(f"{p}={getattr(self, p)}" for p in getattr(self, "__props__", ()))
        return type(self).__name__ + (f"{{{props}}}" if props else "")


class _Pattern(type):
    """Lets an op's class match the variables that it computes: `case Log1p(Exp(x))`."""

    def __instancecheck__(cls, subject: Any) -> bool:
        if isinstance(subject, Variable):
            return cls in type(subject.op).__mro__ and not subject.op.opaque
        return cls in type(subject).__mro__


class Primitive(Op, metaclass=_Pattern):
    """One of the compiler's own operations, with all its rules.

    A subclass with settings is a `@dataclass(frozen=True, eq=False, repr=False)` whose fields are
    plain data (numbers, text, None, tuples, inner graphs). Its `name`, made from the class's
    unless stated, and those fields are what stored graphs hold, so neither may ever change.

    Users may subclass those declared `public`. Such a subclass is not built in. It is an opaque op,
    like any that users write, unless its parent is meant as a base and it has no `perform`.
    """

    __match_args__: ClassVar[tuple[str, ...]] = ("_0", "_1", "_2")
    _0: Variable
    _1: Variable
    _2: Variable
    name: ClassVar[str]
    by_name: ClassVar[dict[str, type[Primitive]]] = {}
    foldable = True
    opaque = False
    inplace = False  # for users' rules: only a plan overwrites
    _public: ClassVar[str | None] = None
    _nearest_built_in: ClassVar[type[Primitive]]
    reference: Any  # a method: the result by NumPy, or a list of them. It changes no input

    def __init_subclass__(cls, public: Literal["op", "base"] | None = None) -> None:
        cls.__match_args__ = Primitive.__match_args__  # type: ignore[misc]  # not the fields
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        cls.built_in = cls._public is None
        if cls.built_in:
            if cls.name in Primitive.by_name:
                raise TypeError(f"two primitives are named {cls.name}")
            Primitive.by_name[cls.name] = cls._nearest_built_in = cls
            cls._public = public
        elif not cls.opaque and (cls._public == "op" or cls.perform is not Primitive.perform):
            for name, plain in _OPAQUE.items():
                if _is_inherited(cls, name):
                    setattr(cls, name, plain)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        """The pure length rule: each output's type. What must hold is appended to `needs`."""
        raise NotImplementedError

    def pullback(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], cotangents: Sequence[Any]
    ) -> Cotangents:
        """Each input's cotangent. None, coming or going, is zero, and trailing ones may be omitted.

        A result may keep axes along which its input was broadcast, and may have another dtype:
        the caller sums and casts.
        """
        raise NotImplementedError(f"{self} has no derivative")

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        """The outputs over inputs of which some have gained `depth` leading axes, or None.

        Those axes broadcast against each other. None asks for the general route, a loop.
        """
        return None

    def expand(self, *inputs: Any, **_: Any) -> Any:
        """The same outputs in simpler ops, or None for an op that is lowered as it is."""
        return None

    def as_length(self, inputs: Sequence[Variable]) -> Length | None:
        """The value of an int64 scalar output as a length expression, where it is one."""
        return None

    @cached_property
    def settings(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field) for field in getattr(self, "__dataclass_fields__", ())
                     if field in vars(self))  # fmt: skip

    @cached_property
    def token(self) -> Any:
        return type(self) if self.built_in and not self.settings else None

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.settings))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self.settings == other.settings

    def __repr__(self) -> str:
        return self.name + (f"{{{', '.join(map(str, self.settings))}}}" if self.settings else "")

    def make_node(self, *inputs: Any) -> Apply:
        return self.apply(inputs, here())

    def remake(self, node: Apply, inputs: Sequence[Variable]) -> Apply:
        return self.apply(inputs, node.origin)

    def apply(self, inputs: Sequence[Variable], origin: Origin) -> Apply:
        """The node over inputs that need no conversion."""
        needs: list[Requirement] = []
        outputs = [_output(kind, lengths) for kind, lengths in self.infer(inputs, needs)]
        node = Apply(self, inputs, outputs, needs and self.unsettled(needs, origin), origin)
        if len(outputs) == 1 and outputs[0].type.dtype == "int64" and not outputs[0].type.ndim:
            length = self.as_length(inputs)
            if length is not None and (not self.operands(node) or _is_modest(length)):
                own = Symbol(outputs[0], None)
                outputs[0]._as_length = length.taken_from(own) if type(length) is Dim else length
        return node

    def unsettled(self, needs: Sequence[Requirement], origin: Origin) -> list[Requirement]:
        """The requirements that only a call can settle. One that is false already raises."""
        open_needs = []
        for need in needs:
            verdict = need.verdict()
            if verdict is None:
                open_needs.append(need)
            elif not verdict:
                raise need.error(failure(self.title, need.message.format(*need[0:3:2]), origin))
        return open_needs

    @property
    def title(self) -> str:
        """What messages call this op."""
        return self.name

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        with np.errstate(all="ignore"):
            results = self.reference(*inputs)
            if len(node.outputs) == 1 and not isinstance(results, list | tuple):
                results = (results,)
            return [
                np.asarray(r, out.type.dtype) for r, out in zip(results, node.outputs, strict=True)
            ]

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        for cell, result in zip(output_storage, self._nearest_built_in.compute(self, node, inputs)):
            cell[0] = result

    def _identity(self) -> Any:
        return self.settings, super()._identity()


def _is_inherited(kind: type[Primitive], name: str) -> bool:
    """Whether a user's class has this member from a built-in one, and from none of the user's."""
    own = (base for base in kind.__mro__ if base not in kind._nearest_built_in.__mro__)
    return not any(name in vars(base) for base in own)


# What an opaque subclass has in place of the shortcuts that hold only for its parent.
_OPAQUE = {
    **{name: vars(Op)[name] for name in ("compute", "remake", "operands", "__eq__", "__hash__")},
    **{name: vars(Primitive)[name] for name in ("batch", "expand")},
    **{"opaque": True, "foldable": False},
}


def failure(title: str, message: str, origin: Origin | None) -> str:
    """The text of an error in one node."""
    return f"{title}: {message}" + (f" (at {origin})" if origin else "")


def _is_modest(length: Length) -> bool:
    """Whether arithmetic is worth following, and has not left int64, where it would wrap."""
    if not isinstance(length, Dim):
        return -(2**63) <= length < 2**63
    numbers = (length.offset, *length.terms.values())
    small = len(length.terms) <= _WIDEST_LENGTH and depth(length) <= _DEEPEST_LENGTH
    return small and max(map(abs, numbers)) < 2**63


def _output(kind: str | Type, lengths: Sequence[Length | None]) -> Variable:
    if isinstance(kind, Type):
        return kind()
    shape = tuple([None if type(length) is Dim else length for length in lengths])
    output = Variable(tensor_type(kind, shape))
    own: Any = shape
    if None in shape:
        own = [symbol(output, k) if n is None else n for k, n in enumerate(lengths)]
        own = [n.taken_from(Symbol(output, k)) if type(n) is Dim else n for k, n in enumerate(own)]
    output._lengths = tuple(own)
    return output
