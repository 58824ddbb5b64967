"""Loop IR as the text of one LLVM module, with one case for each instruction.

Functions with the same body are emitted once. No text of the user's reaches the module. Nothing
is emitted for which LLVM would make up a call: whatever lies outside is reached through a slot.
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import count

from tenfold import tuning
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.ir.expand import expand_math
from tenfold.ir.verify import verify
from tenfold.native import neon, system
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
    op: op for op in ("sqrt", "floor", "ceil", "trunc", "fma", "copysign", "maximum", "minimum")
}
_INTRINSICS |= {"at_least": "maximum", "at_most": "minimum"}
# Ops that are one instruction of LLVM's. A number stands for that operand, with its type.
_PATTERNS = {
    "neg": "fneg {0}",
    "select": "select {0}, {1}, {2}",
    "lane": "extractelement {0}, {1}",
    "part": "extractvalue {0}, {setting}",
    "atomic": "atomicrmw {setting} {0}, {1} seq_cst",
}
_KINDS = {"i": 0, "u": 1, "b": 1, "p": 1, "f": 2}
_ATTRIBUTES = """\
attributes #0 = {{ noinline nounwind {0} "min-legal-vector-width"="512" }}
attributes #1 = {{ noinline nounwind optnone {0} "min-legal-vector-width"="512" }}"""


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

    The functions in `provided` are the runtime's, and are called there. Each function is
    expanded and verified on its way.
    """

    def __init__(
        self,
        functions: Sequence[Procedure],
        provided: Collection[Procedure] = (),
        target: Target | None = None,
    ) -> None:
        self.exported = functions
        target = target or host()
        self.lacking, self._vector_bits = target.lacking, target.vector_bits
        self.is_arm, self.constants = target.is_arm, neon.Constants()
        self.conventions = system.conventions(target.triple)
        self.provided = {function.name for function in provided}
        self.symbols: dict[str, None] = {}
        self._hot_size = 0  # instructions that LLVM would optimize
        self._names: dict[Procedure, str] = {}
        self._definitions: dict[str, str] = {}
        self._declarations: dict[str, str] = {}
        if probe := self.conventions.probe:  # LLVM calls it by name, with its operand in a register
            self.slot(probe)
            self._declarations[probe] = f'module asm "{probe}: jmpq *slot.{probe}(%rip)"'
        for function in functions:
            self.name(function)
        definitions = (body.replace("@ME", name, 1) for body, name in self._definitions.items())
        attributes = _ATTRIBUTES.format(self.conventions.attributes)
        variables = *self._declarations.values(), *self.constants.definitions()
        self.text = "\n".join([*variables, *definitions, attributes])
        # A great deal of code that hardly loops would never repay LLVM's optimizing code generator.
        size, work = self._hot_size, sum(function.work for function in functions)
        self.quick = size > tuning.QUICK_CODE and work < size * tuning.QUICK_WORK

    def slot(self, symbol: str) -> str:
        """A global that holds a symbol's address, which may be too far away for a direct call."""
        # The prefix keeps LLVM from assuming anything of a name that it knows from C.
        name, slot = f'@"tenfold.{symbol}"', f'@"slot.{symbol}"'
        self.symbols[symbol] = None
        self._declarations[name] = f"declare void {name}()\n{slot} = internal global ptr {name}"
        return slot

    def name(self, target: Procedure) -> str:
        """Define a function, unless one with the same body is defined already."""
        if target not in self._names:
            expand_math(target, self._vector_bits)
            verify(target)
            body = _Writer(self).function(target)
            name = f"{target.name}.{len(self._definitions)}"
            if target in self.exported:  # each needs its own name, so no two may be equal
                name, body = target.name, f"{body} ; {target.name}"
            if target.hot and body not in self._definitions:
                self._hot_size += body.count("\n")
            self._names[target] = self._definitions.setdefault(body, f"@{name}")
        return self._names[target]

    def convention(self, callee: object) -> str:
        is_internal = isinstance(callee, Procedure) and not callee.c_convention
        return f"{self.conventions.internal} " if is_internal else ""

    def intrinsic(self, value: Value) -> str:
        kind = _type(value.dtype, value.lanes)
        suffix = f"v{value.lanes}" * (value.lanes > 1) + f"f{BITS[value.dtype]}"
        name = f"@llvm.{_INTRINSICS[value.op]}.{suffix}"
        self.declare(name, kind, ", ".join([kind] * len(value.args)))
        return name

    def declare(self, name: str, result: str, parameters: str) -> None:
        self._declarations[name] = f"declare {result} {name}({parameters})"


class _Writer:
    """Writes one function, as `@ME`. An op that no table covers has a method `on_<op>`.

    That takes the instruction and its operands, and gives the name of the result.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str] = []
        self.allocations: list[str] = []  # of the stack, which belong at the entry
        self.names: dict[Value, str] = {}
        self.new = map("%v{}".format, count(1)).__next__
        self.label = "entry"  # of the basic block being written

    def function(self, function: Procedure) -> str:
        self.names.update({x: self.new() for x in function.block.parameters})
        self.write(function.block.body)
        linkage = "dso_local " if function in self.module.exported else "internal "
        linkage += self.module.convention(function)
        parameters = self.listed(function.block.parameters)
        signature = f"{_type(function.dtype, function.lanes)} @ME({parameters})"
        head = f"define {linkage}{signature} #{int(not function.hot)} {{\nentry:"
        return "\n".join([head, *self.allocations, *self.lines, "unreachable\n}"])

    def name(self, value: Value) -> str:
        return self.names.get(value) or self.names.setdefault(value, _constant(value))

    def typed(self, value: Value) -> str:
        return f"{_type(value.dtype, value.lanes)} {self.name(value)}"

    def listed(self, values: Sequence[Value]) -> str:
        return ", ".join(map(self.typed, values))

    def let(self, text: str) -> str:
        name = self.new()
        self.lines.append(f"{name} = {text}")
        return name

    def start(self, label: str) -> None:
        self.label = label.removeprefix("%")
        self.lines.append(f"{self.label}:")

    def write(self, body: Sequence[Value]) -> None:
        for value in body:
            args = value.args
            if self.module.is_arm:
                args = tuple(self.fetch(x) if neon.belongs_in_table(x, value) else x for x in args)
            self.names[value] = self.instruction(value, value.op, args)

    def fetch(self, constant: Value) -> Value:
        """A stand-in that is loaded here. LLVM merges such loads, and moves them out of loops."""
        count, offset = neon.REGISTER_BITS // BITS[constant.dtype], self.module.constants.offset
        kind, address = _type(constant.dtype, count), f"ptr {neon.TABLE}, i64 {offset(constant)}"
        row = self.let(f"load {kind}, ptr getelementptr (i8, {address}), !invariant.load !{{}}")
        picks = ", ".join(f"i32 {k % count}" for k in range(constant.lanes))
        stand_in, mask = replace(constant), f"<{constant.lanes} x i32> <{picks}>"
        self.names[stand_in] = self.let(f"shufflevector {kind} {row}, {kind} poison, {mask}")
        return stand_in

    def instruction(self, value: Value, op: str, args: Sequence[Value]) -> str:
        if op in _BINARY:
            verb = _BINARY[op][_KINDS[args[0].dtype[0]]] + (" contract" if value.setting else "")
            return self.let(f"{verb} {self.typed(args[0])}, {self.name(args[1])}")
        if op in _PATTERNS:
            return self.let(_PATTERNS[op].format(*map(self.typed, args), setting=value.setting))
        if op in self.module.lacking:
            block = substitute(op, len(args), value.dtype, value.lanes).block
            self.names.update(zip(block.parameters, map(self.name, args)))
            self.write(block.body[:-1])  # all but its `return`
            return self.name(*block.body[-1].args)
        if op in _INTRINSICS:
            kind, callee = _type(value.dtype, value.lanes), self.module.intrinsic(value)
            return self.let(f"call {kind} {callee}({self.listed(args)})")
        return getattr(self, "on_" + op)(value, *args)

    def on_mulhi(self, value: Value, x: Value, y: Value) -> str:
        a, b = (self.let(f"zext {self.typed(arg)} to i128") for arg in (x, y))
        upper = self.let(f"lshr i128 {self.let(f'mul i128 {a}, {b}')}, 64")
        return self.let(f"trunc i128 {upper} to i64")

    def on_cast(self, value: Value, x: Value) -> str:
        source, target = x.dtype, value.dtype
        widens = source == "bool" or BITS[target] > BITS[source]
        if self.module.is_arm and target == "float64" and BITS[source] < 32 and x.lanes > 1:
            if source == "bool":  # LLVM would widen these, and small integers, lane by lane
                sides = [replace(value, op="constant", setting=side) for side in (1.0, 0.0)]
                return self.let(f"select {self.listed([x, *sides])}")
            wider = replace(value, dtype="int32")
            self.names[wider] = self.on_cast(wider, x)
            return self.on_cast(value, wider)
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

    def on_shuffle(self, value: Value, x: Value, y: Value) -> str:
        mask = f"<{value.lanes} x i32> <{', '.join(f'i32 {k}' for k in value.setting)}>"
        return self.let(f"shufflevector {self.listed((x, y))}, {mask}")

    def on_any(self, value: Value, x: Value) -> str:
        if self.module.is_arm:  # which has no instruction that takes a bit from each lane
            callee = f"@llvm.vector.reduce.or.v{x.lanes}i1"
            self.module.declare(callee, "i1", _type("bool", x.lanes))
            return self.let(f"call i1 {callee}({self.typed(x)})")
        bits = self.let(f"bitcast {self.typed(x)} to i{x.lanes}")
        return self.let(f"icmp ne i{x.lanes} {bits}, 0")

    def on_pin(self, value: Value, x: Value) -> str:
        return self.name(x)

    def on_offset(self, value: Value, pointer: Value, index: Value) -> str:
        element = f"i{8 * value.setting}"
        return self.let(f"getelementptr {element}, {self.typed(pointer)}, {self.typed(index)}")

    def on_load(self, value: Value, pointer: Value) -> str:
        kind = _type("uint8" if value.dtype == "bool" else value.dtype, value.lanes)
        loaded = self.let(f"load {kind}, {self.typed(pointer)}, align {BITS[value.dtype] // 8}")
        if value.dtype == "bool":  # a byte in memory, and a bit here
            return self.let(f"icmp ne {kind} {loaded}, zeroinitializer")
        return loaded

    def on_store(self, value: Value, pointer: Value, x: Value) -> None:
        stored = self.typed(x)
        if x.dtype == "bool":
            kind = _type("uint8", x.lanes)
            stored = f"{kind} {self.let(f'zext {stored} to {kind}')}"
        self.lines.append(f"store {stored}, {self.typed(pointer)}, align {BITS[x.dtype] // 8}")

    def on_prefetch(self, value: Value, pointer: Value) -> None:
        # For reading, into the second level, as data.
        self.lines.append(
            f"call void @llvm.prefetch.p0({self.typed(pointer)}, i32 0, i32 2, i32 1)"
        )
        self.module.declare("@llvm.prefetch.p0", "void", "ptr, i32, i32, i32")

    def on_stack(self, value: Value) -> str:
        name, alignment = self.new(), 64 if value.setting >= 256 else 16
        self.allocations.append(f"{name} = alloca [{value.setting} x i8], align {alignment}")
        return name

    def on_address(self, value: Value) -> str:
        target = value.setting
        if isinstance(target, Procedure):
            if target.name not in self.module.provided:
                return self.module.name(target)
            target = f"runtime.{target.name}"
        return self.let(f"load ptr, ptr {self.module.slot(target)}")

    def on_call(self, value: Value, *args: Value) -> str | None:
        target = value.setting
        if target is None:  # the last operand points to the function
            callee, args = self.name(args[-1]), args[:-1]
        else:
            callee = self.on_address(value)
        convention = self.module.convention(target)
        text = f"call {convention}{_type(value.dtype, value.lanes)} {callee}({self.listed(args)})"
        if value.dtype != "void":
            return self.let(text)
        self.lines.append(text)
        return None

    def on_return(self, value: Value, *args: Value) -> None:
        given = self.typed(args[0]) if args else "void"
        if len(args) > 1:
            kind = _type(",".join(x.dtype for x in args), args[0].lanes)
            given = f"{kind} poison"
            for k, x in enumerate(args):
                given = f"{kind} {self.let(f'insertvalue {given}, {self.typed(x)}, {k}')}"
        self.lines.append(f"ret {given}")
        self.start(self.new())  # for whatever follows, which nothing reaches

    def merge(self, value: Value, sources: Sequence[tuple[str, Sequence[Value]]]) -> None:
        """Give a loop or an `if` its results, from what each basic block that ends it yields."""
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
                self.start(label)
                self.write(side.body)
                self.lines.append(f"br label {end}")
            sources.append((before if label == end else self.label, side.yields))
        self.start(end)
        self.merge(value, sources)

    def on_loop(
        self, value: Value, start: Value, stop: Value, step: Value, *initial: Value
    ) -> None:
        """The test stands at the foot, and once more before a loop that may run no turn."""
        (body,), head, end, before = value.blocks, self.new(), self.new(), self.label
        sources: list[tuple[str, Sequence[Value]]] = []
        if start.op == stop.op == "constant" and start.setting < stop.setting:
            self.lines.append(f"br label {head}")
        else:
            runs = self.let(f"icmp slt {self.typed(start)}, {self.name(stop)}")
            self.lines.append(f"br i1 {runs}, label {head}, label {end}")
            sources.append((before, initial))
        self.start(head)
        place = len(self.lines)
        self.lines.append("")  # for the phis, which name values from the end of the body
        self.names.update({x: self.new() for x in body.parameters})
        self.write(body.body)
        following = self.let(f"add nsw {self.typed(body.parameters[0])}, {self.name(step)}")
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
        self.start(end)
        self.merge(value, sources)
