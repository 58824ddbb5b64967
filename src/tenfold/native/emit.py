"""Loop IR as the text of one LLVM module, with one case for each instruction.

Functions with the same body are emitted once. No text of the user's reaches the module. Nothing
is emitted for which LLVM would make up a call: whatever lies outside is reached through a slot.
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Sequence
from functools import cache

from tenfold.ir.core import BITS, Procedure, Value
from tenfold.ir.expand import expand_math
from tenfold.ir.verify import verify
from tenfold.native.substitutes import substitute
from tenfold.native.target import Target, host

_SCALARS = {"bool": "i1", "ptr": "ptr", "void": "void", "float32": "float", "float64": "double"}
# For signed integers, unsigned ones (with booleans and pointers), and floats.
_BINARY = {
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "div": ("", "", "fdiv"),
    "quotient": ("sdiv", "udiv", ""),
    "remainder": ("srem", "urem", ""),
    "and": ("and", "and", ""),
    "or": ("or", "or", ""),
    "xor": ("xor", "xor", ""),
    "shl": ("shl", "shl", ""),
    "shr": ("ashr", "lshr", ""),
    "eq": ("icmp eq", "icmp eq", "fcmp oeq"),
    "ne": ("icmp ne", "icmp ne", "fcmp une"),
} | {op: (f"icmp s{op}", f"icmp u{op}", f"fcmp o{op}") for op in ("lt", "le", "gt", "ge")}
_INTRINSICS = {"abs": "fabs", "rint": "roundeven", "muladd": "fma"} | {
    op: op for op in ("sqrt", "floor", "ceil", "trunc", "fma", "copysign")
}
_KINDS = {"i": 0, "u": 1, "b": 1, "p": 1, "f": 2}


@cache
def _type(dtype: str, lanes: int) -> str:
    if "," in dtype:
        return f"{{{', '.join(_type(part, lanes) for part in dtype.split(','))}}}"
    scalar = _SCALARS.get(dtype) or f"i{BITS[dtype]}"
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def _constant(value: Value) -> str:
    number, dtype = value.setting, value.dtype
    if dtype[0] == "f":
        text = "0x" + struct.pack(">d", number).hex()
    elif dtype == "ptr":
        text = f"inttoptr (i64 {number} to ptr)" if number else "null"
    else:
        text = str(number).lower()
    return text if value.lanes == 1 else f"splat ({_type(dtype, 1)} {text})"


class Module:
    """The text of some exported functions and all that they call, and the symbols that it needs.

    The functions in `provided` are the runtime's, and are called there.
    """

    def __init__(
        self,
        functions: Sequence[Procedure],
        provided: Collection[Procedure] = (),
        target: Target | None = None,
    ) -> None:
        self.exported = functions
        self.lacking = (target or host()).lacking
        self.provided = {function.name for function in provided}
        self.symbols: dict[str, None] = {}
        self.size = 0  # instructions
        self._names: dict[Procedure, str] = {}
        self._definitions: dict[str, str] = {}
        self._declarations: dict[str, str] = {}
        for function in functions:
            self.name(function)

    @property
    def text(self) -> str:
        definitions = (body.replace("@ME", name, 1) for body, name in self._definitions.items())
        attributes = (
            'attributes #0 = { noinline nounwind "min-legal-vector-width"="512" }',
            'attributes #1 = { noinline nounwind optnone "min-legal-vector-width"="512" }',
        )
        return "\n".join([*self._declarations.values(), *definitions, *attributes])

    def slot(self, symbol: str) -> str:
        """A global that holds a symbol's address, which may be too far away for a direct call."""
        # The prefix keeps LLVM from assuming anything of a name that it knows from C.
        name, slot = f'@"tenfold.{symbol}"', f'@"slot.{symbol}"'
        self.symbols[symbol] = None
        self._declarations[name] = f"declare void {name}()\n{slot} = internal global ptr {name}"
        return slot

    def name(self, target: Procedure) -> str:
        if target not in self._names:
            expand_math(target)
            verify(target)
            body = _Writer(self).function(target)
            exported = target in self.exported
            own = target.name if exported else f"{target.name}.{len(self._definitions)}"
            if exported:
                body += f" ; {own}"
            if body not in self._definitions:
                self.size += body.count("\n")
            self._names[target] = self._definitions.setdefault(body, f"@{own}")
        return self._names[target]

    def intrinsic(self, name: str, value: Value) -> str:
        kind = _type(value.dtype, value.lanes)
        suffix = f"v{value.lanes}" * (value.lanes > 1) + f"f{BITS[value.dtype]}"
        full = f"@llvm.{name}.{suffix}"
        self._declarations[full] = f"declare {kind} {full}({', '.join([kind] * len(value.args))})"
        return full


class _Writer:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str] = []
        self.slots: list[str] = []  # allocas, which belong at the entry
        self.names: dict[Value, str] = {}
        self.count = 0
        self.label = "entry"

    def function(self, function: Procedure) -> str:
        parameters = ", ".join(self.typed(self.fresh(x)) for x in function.block.parameters)
        self.write(function.block.body)
        linkage = "dso_local " if function in self.module.exported else "internal "
        linkage += "" if function.c_convention else "fastcc "
        kind = _type(function.dtype, function.lanes)
        head = f"define {linkage}{kind} @ME({parameters}) #{int(not function.hot)} {{\nentry:"
        return "\n".join([head, *self.slots, *self.lines, "unreachable\n}"])

    def new(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def fresh(self, value: Value) -> Value:
        self.names[value] = self.new()
        return value

    def name(self, value: Value) -> str:
        name = self.names.get(value)
        if name is None:
            name = self.names[value] = _constant(value)
        return name

    def typed(self, value: Value) -> str:
        return f"{_type(value.dtype, value.lanes)} {self.name(value)}"

    def let(self, text: str) -> str:
        name = self.new()
        self.lines.append(f"{name} = {text}")
        return name

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def write(self, body: Sequence[Value]) -> None:
        names, name, typed = self.names, self.name, self.typed
        for value in body:
            op = value.op
            if op in _BINARY:
                x, y = value.args
                flags = " contract" if value.setting else ""
                names[value] = self.let(
                    f"{_BINARY[op][_KINDS[x.dtype[0]]]}{flags} {typed(x)}, {name(y)}"
                )
            elif op in self.module.lacking:
                names[value] = self.substituted(value)
            elif op in _INTRINSICS:
                callee = self.module.intrinsic(_INTRINSICS[op], value)
                kind = _type(value.dtype, value.lanes)
                names[value] = self.let(
                    f"call {kind} {callee}({', '.join(map(typed, value.args))})"
                )
            else:
                names[value] = getattr(self, "on_" + op)(value, *value.args)

    def substituted(self, value: Value) -> str:
        block = substitute(value.op, len(value.args), value.dtype, value.lanes).block
        self.names.update(zip(block.parameters, map(self.name, value.args)))
        *body, returning = block.body
        self.write(body)
        return self.name(*returning.args)

    def on_neg(self, value: Value, x: Value) -> str:
        return self.let(f"fneg {self.typed(x)}")

    def on_select(self, value: Value, *args: Value) -> str:
        return self.let(f"select {', '.join(map(self.typed, args))}")

    def on_mulhi(self, value: Value, x: Value, y: Value) -> str:
        a, b = (self.let(f"zext {self.typed(arg)} to i128") for arg in (x, y))
        upper = self.let(f"lshr i128 {self.let(f'mul i128 {a}, {b}')}, 64")
        return self.let(f"trunc i128 {upper} to i64")

    def on_cast(self, value: Value, x: Value) -> str:
        source, target = x.dtype, value.dtype
        widens = source == "bool" or BITS[target] > BITS[source]
        if source[0] == "f":
            op = {"i": "fptosi", "u": "fptoui", "f": "fpext" if widens else "fptrunc"}[target[0]]
        elif target[0] == "f":
            op = "sitofp" if source[0] == "i" else "uitofp"
        elif widens:
            op = "sext" if source[0] == "i" else "zext"
        else:
            op = "trunc" if BITS[target] < BITS[source] else "bitcast"
        return self.let(f"{op} {self.typed(x)} to {_type(target, value.lanes)}")

    def on_bitcast(self, value: Value, x: Value) -> str:
        op = "ptrtoint" if x.dtype == "ptr" else "inttoptr" if value.dtype == "ptr" else "bitcast"
        return self.let(f"{op} {self.typed(x)} to {_type(value.dtype, value.lanes)}")

    def on_splat(self, value: Value, x: Value) -> str:
        kind = _type(value.dtype, value.lanes)
        first = self.let(f"insertelement {kind} poison, {self.typed(x)}, i32 0")
        zeros = f"<{value.lanes} x i32> zeroinitializer"
        return self.let(f"shufflevector {kind} {first}, {kind} poison, {zeros}")

    def on_pack(self, value: Value, *lanes: Value) -> str:
        kind, unset = _type(value.dtype, value.lanes), f"{_type(value.dtype, 1)} poison"
        vector = f"<{', '.join(self.typed(x) if x.op == 'constant' else unset for x in lanes)}>"
        for position, x in enumerate(lanes):
            if x.op != "constant":
                vector = self.let(f"insertelement {kind} {vector}, {self.typed(x)}, i32 {position}")
        return vector

    def on_lane(self, value: Value, x: Value, position: Value) -> str:
        return self.let(f"extractelement {self.typed(x)}, {self.typed(position)}")

    def on_shuffle(self, value: Value, x: Value, y: Value) -> str:
        mask = f"<{value.lanes} x i32> <{', '.join(f'i32 {k}' for k in value.setting)}>"
        return self.let(f"shufflevector {self.typed(x)}, {self.typed(y)}, {mask}")

    def on_any(self, value: Value, x: Value) -> str:
        return self.let(
            f"icmp ne i{x.lanes} {self.let(f'bitcast {self.typed(x)} to i{x.lanes}')}, 0"
        )

    def on_pin(self, value: Value, x: Value) -> str:
        return self.name(x)

    def on_offset(self, value: Value, pointer: Value, index: Value) -> str:
        element = f"i{8 * value.setting}"
        return self.let(f"getelementptr {element}, {self.typed(pointer)}, {self.typed(index)}")

    def on_load(self, value: Value, pointer: Value) -> str:
        kind = _type("uint8" if value.dtype == "bool" else value.dtype, value.lanes)
        loaded = self.let(f"load {kind}, {self.typed(pointer)}, align {BITS[value.dtype] // 8}")
        return (
            self.let(f"icmp ne {kind} {loaded}, zeroinitializer")
            if value.dtype == "bool"
            else loaded
        )

    def on_store(self, value: Value, pointer: Value, x: Value) -> None:
        stored = self.typed(x)
        if x.dtype == "bool":
            kind = _type("uint8", x.lanes)
            stored = f"{kind} {self.let(f'zext {stored} to {kind}')}"
        self.lines.append(f"store {stored}, {self.typed(pointer)}, align {BITS[x.dtype] // 8}")

    def on_stack(self, value: Value) -> str:
        name = self.new()
        self.slots.append(
            f"{name} = alloca [{value.setting} x i8], align {64 if value.setting >= 256 else 16}"
        )
        return name

    def on_atomic(self, value: Value, pointer: Value, x: Value) -> str:
        return self.let(f"atomicrmw {value.setting} {self.typed(pointer)}, {self.typed(x)} seq_cst")

    def on_address(self, value: Value) -> str:
        return self.address(value.setting)

    def address(self, target: Procedure | str) -> str:
        if isinstance(target, Procedure):
            if target.name not in self.module.provided:
                return self.module.name(target)
            target = f"runtime.{target.name}"
        return self.let(f"load ptr, ptr {self.module.slot(target)}")

    def on_call(self, value: Value, *args: Value) -> str | None:
        target = value.setting
        if target is None:
            callee, args = self.name(args[-1]), args[:-1]
        else:
            callee = self.address(target)
        convention = "fastcc " if isinstance(target, Procedure) and not target.c_convention else ""
        kind = _type(value.dtype, value.lanes)
        text = f"call {convention}{kind} {callee}({', '.join(map(self.typed, args))})"
        if value.dtype != "void":
            return self.let(text)
        self.lines.append(text)
        return None

    def on_part(self, value: Value, whole: Value) -> str:
        return self.let(f"extractvalue {self.typed(whole)}, {value.setting}")

    def on_return(self, value: Value, *args: Value) -> None:
        given = self.typed(args[0]) if args else "void"
        if len(args) > 1:
            kind = _type(",".join(x.dtype for x in args), args[0].lanes)
            given = f"{kind} poison"
            for k, x in enumerate(args):
                given = f"{kind} {self.let(f'insertvalue {given}, {self.typed(x)}, {k}')}"
        self.lines.append(f"ret {given}")
        self.start(self.new()[1:])

    def merge(self, value: Value, sources: Sequence[tuple[str, Sequence[Value]]]) -> None:
        for k, result in enumerate(value.results):
            edges = ", ".join(f"[{self.name(given[k])}, %{label}]" for label, given in sources)
            self.names[result] = self.let(f"phi {_type(result.dtype, result.lanes)} {edges}")

    def on_if(self, value: Value, condition: Value) -> None:
        end, sources = self.new(), []
        labels = [self.new() if k == 0 or side.body else end for k, side in enumerate(value.blocks)]
        self.lines.append(f"br {self.typed(condition)}, label {labels[0]}, label {labels[1]}")
        before = self.label
        for label, side in zip(labels, value.blocks):
            if label != end:
                self.start(label[1:])
                self.write(side.body)
                self.lines.append(f"br label {end}")
            sources.append((before if label == end else self.label, side.yields))
        self.start(end[1:])
        self.merge(value, sources)

    def on_loop(
        self, value: Value, start: Value, stop: Value, step: Value, *initial: Value
    ) -> None:
        (body,), head, end, before = value.blocks, self.new(), self.new(), self.label
        sources: list[tuple[str, Sequence[Value]]] = []
        if start.op == stop.op == "constant" and start.setting < stop.setting:
            self.lines.append(f"br label {head}")
        else:
            runs = self.let(f"icmp slt {self.typed(start)}, {self.name(stop)}")
            self.lines.append(f"br i1 {runs}, label {head}, label {end}")
            sources.append((before, initial))
        self.start(head[1:])
        place = len(self.lines)
        self.lines.append("")  # for the phis, which name values from the end of the body
        index, *_ = [self.fresh(parameter) for parameter in body.parameters]
        self.write(body.body)
        following = self.let(f"add nsw {self.typed(index)}, {self.name(step)}")
        again = self.let(f"icmp slt i64 {following}, {self.name(stop)}")
        if len(body.yields) > len(initial):
            again = self.let(f"select {self.typed(body.yields[-1])}, i1 false, i1 {again}")
        self.lines.append(f"br i1 {again}, label {head}, label {end}")
        nexts = [following, *map(self.name, body.yields)]
        self.lines[place] = "\n".join(
            f"{self.name(x)} = phi {_type(x.dtype, x.lanes)} "
            f"[{self.name(first)}, %{before}], [{later}, %{self.label}]"
            for x, first, later in zip(body.parameters, (start, *initial), nexts)
        )
        sources.append((self.label, body.yields))
        self.start(end[1:])
        self.merge(value, sources)
