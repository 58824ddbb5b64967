"""Programs that go where plain random steps seldom do: to ties, odd bounds, data and nesting."""

from dataclasses import replace

import numpy as np
from random_programs_generator import Generator, Refused, Unsuitable

# Times its reciprocal, each of these is not 1.
DIVISORS = {"float64": (49, 98, 103, 107, 161, 187, 197), "float32": (41, 47, 55, 61, 82, 83)}
# Whole numbers from -3 to 3, by exact steps, where `x` is `d` times them and `y` equals `x`.
QUOTIENTS = (
    "{x} / {d}", "{x} / {d}", "{x} / {number}", "3 * {x} / {d} / 3", "({x} + {d}) / {d} - 1",
    "{x} * {d} / ({d} * {d})", "-{x} / {d}", "2 * {x} / {d} - {y} / {d}",
    "{x} / xp.sqrt({d} * {d})",
    "{x} / {d} * ({d} / {number})",
    "xp.sign({x}) * ({x} / xp.sqrt({y} * {y} + (abs({y}) < 1))) ** 2",
)  # fmt: skip
# These are zero since equal products round alike.
DIFFERENCES = ("{x} * 0.1 - {y} * 0.1", "({x} / 7) ** 2 - ({y} / 7) * ({y} / 7)")
CARRIERS = (
    "xp.maximum({}, -1)", "-{}", "abs({})", "{} - 1", "{} * 2", "{}[::-1]", "{}.T", "{} ** 2",
    "xp.concatenate([{0}, {0}])", "xp.where({0} < 9, {0}, 0)", "{}.max(0, keepdims=True)",
    "xp.clip({}.sum(0, keepdims=True), -1, 99)", "{0}[xp.arange({0}.shape[0]) // 2]",
    "set_at({}, at[:1], 1)", "xp.cumsum({}, axis=0)", "packed(lambda a: a + 1, {})",
    "ifelse({0}.shape[0] > 20, {0}, -{0})", "loop(lambda r, s: s + r, {0}, {0}[0])",
    "each(lambda r: r - 1, {})", "{}.astype('float64')",
)  # fmt: skip
READERS = (
    "xp.floor({})", "xp.ceil({})", "{}.astype('int64')", "{} < 1", "{} >= 2", "equal({}, -1)",
    "xp.sign({} - 1)", "{} % 1", "{} // 1", "xp.argmax(xp.minimum({}, 1), axis=0)", "{} > 0",
    "xp.where({} < 1, 0.0, -100.0).sum()", "xp.sqrt(1 - xp.clip({}, -1, 1) ** 2).sum()",
    "xp.sqrt(abs({} - 1)).sum()", "xp.arccos(xp.clip({}, -1, 1)).sum()", "xp.exp({} - 1) >= 1",
    "xp.maximum(xp.log1p(-xp.minimum({}, 1)), -50).sum()", "(abs({} - 2) ** 0.1).sum()",
    "xp.tanh({} + 1) > 0", "({} - 1).astype('bool')", "each(lambda r: xp.floor(r), {})",
)  # fmt: skip
# In range only in the written order, where `a` to `d` are about 1e160.
SCALINGS = (
    "{x} / {a} * {b} * {c} / {d}", "({x} * {a}) / {b} * ({x} * {c}) / {d}",
    "{x} * {a} / {b} / {c} * {d}", "{x} * 1e-160 * {a} * {b} * 1e-160",
)  # fmt: skip
# What a compiler may do otherwise once it has looked at the data `w`, or at the positions `i`.
DATA_FORMS = (
    "xp.where({w} > 0, {x} * {s}, {x}) * {s} * {w}", "xp.where({w} < 0, {x}, {x} * {s}) + {w}",
    "xp.sum(xp.where({w} > 0, xp.sin({x}) * {s}, {x}))", "{x} / ({w} ** 2 + 1) * {s}",
    "lazily(xp.all({w} > 0), lambda: xp.log({w}) * {x}, lambda: {w} - {x})",
    "lazily(xp.all({i} < {x}.shape[0]), lambda: {s} * {x}[{i}].sum(), lambda: -{s})",
    "xp.where(equal({w}, 0), 0, {w} * xp.sin({x}))", "xp.maximum({w}, 0) * {x} + {s}",
    "add_at({x}, at[{i} % {x}.shape[0]], {w} * {s})", "{x}[{i} % {x}.shape[0]] * {w}",
    "xp.where(xp.any({w} < 0), {s}, {x} @ {w})", "loop(lambda r, s: s / 2 + r * (r > 0), {w}, {s})",
)  # fmt: skip
BODIES = (
    "xp.tanh({0} + {1})", "0.5 * {0} - xp.sin({1})", "{0} * sigmoid({1})", "xp.cos({0}) / 2",
    "{0} / ({1} ** 2 + 1)", "xp.maximum({0}, {1})", "{0}",
)  # fmt: skip


class EdgeGenerator(Generator):
    """A program dwells on one kind of edge, among ordinary steps, or on none."""

    def __init__(self, seed):
        super().__init__(seed)
        kinds = [self.slices] * 2 + [self.tie] * 5 + [self.data] * 2 + [self.nest] * 2
        self.kind = self.choice([*kinds, self.scaling, *[None] * 7])
        if self.kind == self.slices:
            self.calls = [{}, {}]
            self.lengths = [tuple(self.random.sample(range(most), 2)) for most in (5, 12, 70)]
        elif self.kind and self.chance(0.6):  # a second compile, for other lengths, adds little
            self.lengths = [lengths[:1] * len(lengths) for lengths in self.lengths]
        self.special = []

    def program(self):
        self.add_steps(
            self.choice((0, 0, 0, 3) if self.kind else (3, 3, 3, 6, 6, 6, 10, 10, 16, 24))
        )
        if self.kind:
            self.special = self.add_steps(1, [self.kind])
            self.add_steps(self.choice((0, 0, 1, 4)))
        program = self.finished(self.special)
        return self.with_other_data(program) if self.kind == self.data else program

    def given(self, arrays, role=None, hidden=False):
        """A leaf of these values in each call. No later step picks a hidden one."""
        value = self.declare(arrays, role=role)
        if hidden:
            self.hidden.add(value.name)
        return value

    def bound(self, x, axis):
        if self.chance(0.65):
            return self.choice(("", "", self.random.randint(-6, 6), self.random.randint(-45, 45)))
        if self.chance(0.5):
            return self.choice(("{} // 2", "{} - 3", "-({} // 3)", "{} + 1")).format(
                f"{x}.shape[{axis}]"
            )
        k = self.pick(ranks=(0,), dtype="int64")
        return self.choice(("{}", "{}", "-{}", "{} + 2", "3 * {}")).format(k)

    def slices(self):
        axes = [self.lengths[2], *self.random.choices(self.lengths, k=self.chance(0.25))]
        x = first = self.exactly(axes, dtype="float64")
        for _ in range(self.choice((2, 3, 4, 4, 6))):
            for _ in range(4):  # most bounds would leave nothing
                step = self.choice(("", "", "", "", 2, 2, 3, -1, -1, -2))
                key = f"{self.bound(x, 0)}:{self.bound(x, 0)}:{step}"
                if any(len(array) > 2 for array in self.tried(f"{x}[{key}]")):
                    break
            form = self.choice(["{0}[{1}]"] * 8 + ["xp.sin({0})[{1}]", "add_at({0}, at[{1}], 1.0)"])
            x = self.step(form.format(x, key))
        forms = (
            "{0}.sum(0)",
            "{0}.mean(0)",
            "xp.concatenate([{0}, {1}])",
            "{0} * {0}[::-1]",
            "{0}",
        )
        return self.step(self.choice(forms).format(x, first))

    def exact_step(self, expression):
        value = self.step(expression)
        self.exact.add(value.name)
        return value

    def tie(self):
        """A reader that can tell the last bit, some way from a quotient that is exact."""
        dtype = self.choice(("float64",) * 5 + ("float32",))
        number = self.choice(DIVISORS[dtype])
        rest = self.choice(((), (), (), (2,), (3,)))
        lengths = [self.choice((5, 16, 17, 40, 67, 130)) for _ in self.calls]
        lengths = lengths if self.chance(0.2) else lengths[:1] * len(lengths)
        wholes = [self.numbers.integers(-3, 4, (n, *rest)) for n in lengths]
        multiples = [(number * k).astype(dtype) for k in wholes]
        x, y = (self.given(multiples, role) for role in ("argument", "shared"))
        shape = self.choice(((), (), rest, None))
        d = self.given(
            [np.full(k.shape if shape is None else shape, number, dtype) for k in wholes]
        )
        self.exact |= {x.name, y.name, d.name}
        self.hidden.add(y.name)  # an update would break the tie
        source = self.choice(DIFFERENCES if self.chance(0.1) else QUOTIENTS)
        value = self.exact_step(source.format(x=x, y=y, d=d, number=number))
        for _ in range(self.choice((0, 1, 1, 2, 3))):
            value = self.exact_step(self.choice(CARRIERS).format(value))
        return self.exact_step(self.choice(READERS).format(value))

    def scaling(self):
        x = self.pick(ranks=(1, 2), dtype="float64")
        a, b, c, d = (
            self.given([np.array(self.random.uniform(1, 2) * 1e160)] * len(self.calls), hidden=True)
            for _ in range(4)
        )
        return self.step(f"xp.sum({self.choice(SCALINGS).format(x=x, a=a, b=b, c=c, d=d)}, axis=0)")

    def patterned(self, like):
        """Data of this type, of which some condition may hold everywhere, or all but once."""
        size = len(like) if like.ndim else 1
        if like.dtype.kind == "f":
            values = self.choice((abs, abs, abs, abs, np.sort, np.rint, np.positive, np.ones_like))(
                self.numbers.normal(size=like.size)
            )
            stray = self.choice((-1.5, 0))
        else:
            values = self.numbers.integers(2 if like.dtype == bool else size, size=like.size)
            values, stray = np.sort(values) if self.chance(0.3) else values, size + 9
        if self.chance(0.3):
            values[self.random.randrange(like.size)] = stray
        return values.reshape(like.shape).astype(like.dtype)

    def data(self):
        n = self.choice((17, 30, 64, 200))
        w, i = (
            self.given([self.patterned(np.empty(n, dtype))] * len(self.calls), "constant")
            for dtype in ("float64", "int64")
        )
        x, s = self.exactly(w.axes, dtype="float64"), self.pick(ranks=(0,), dtype="float64")
        return self.step(self.choice(DATA_FORMS).format(w=w, i=i, x=x, s=s))

    def with_other_data(self, program):
        leaves = dict(program.leaves)
        for name in program.named("constant"):
            if leaves[name].values[0].size > 4:
                leaves[name] = replace(leaves[name], other=self.patterned(leaves[name].values[0]))
        return replace(program, leaves=leaves)

    def nested(self, state, scalars, rows, depth):
        """An expression of the shape of `state`, in `depth` loops, branches and inner graphs."""
        scalar = self.choice(scalars)
        if not depth:
            return self.choice(BODIES).format(state, scalar)
        r, s, a = (f"{letter}{depth}" for letter in "rsa")
        form = self.choice(("loop", "loop", "ifelse", "packed"))
        if form == "ifelse":
            sides = [self.nested(state, scalars, rows, inner) for inner in (depth - 1, 0)]
            self.random.shuffle(sides)
            return f"ifelse(xp.sum({state}) > {scalar} + 0.1, {', '.join(sides)})"
        if form == "packed":  # its body may read nothing but its parameters
            body = self.nested(s, [a], r, depth - 1)
            apply = self.choice(("packed", "packed_twice"))
            return f"{apply}(lambda {s}, {a}, {r}: {body}, {state}, {scalar}, {rows})"
        body = self.nested(s, [*scalars, r, r], rows, depth - 1)
        option = self.choice(("", "", ", backwards=True", f", stop=lambda {s}: xp.sum({s}) > 0.6"))
        end = self.choice(("[-1]", "[-1]", ".mean(0)"))
        return f"loop(lambda {r}, {s}: {body}, {rows}, {state}{option}){end}"

    def nest(self):
        rows = self.exactly(self.lengths[:1], dtype="float64")
        state = self.pick(ranks=(0, 1), dtype="float64")
        if any(axis != 1 and max(axis) > 140 for axis in state.axes):
            raise Unsuitable
        scalar = self.pick(ranks=(0,), dtype="float64")
        return self.step(self.nested(state, [scalar], rows, self.choice((2, 2, 2, 3))))


def generate(seed):
    try:
        return EdgeGenerator(seed).program()
    except Refused as refusal:
        return refusal.args[0]  # checking it will report the error
