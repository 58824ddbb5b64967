"""Making a program from a seed. A step is kept if NumPy gives it moderate values in every call."""

import random
import warnings
from contextlib import suppress
from itertools import zip_longest
from math import prod
from typing import NamedTuple

import numpy as np
from random_programs_model import NUMPY, TENFOLD, Leaf, Program, evaluate

SHORT = (1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 12)
LONG = (0, 15, 16, 17, 31, 32, 33, 63, 64, 65, 67, 100, 129, 260, 1031)
DTYPES = ("float64",) * 12 + ("float32", "int64", "int64", "int32", "int8", "uint8", "bool")
MOST_ELEMENTS = 30_000

SMOOTH = (
    "xp.exp(xp.tanh({0}))", "xp.exp(-{0} ** 2)", "xp.log(1 + xp.exp({0}))", "xp.log1p({0} * {0})",
    "xp.sqrt(abs({0}) + 1)", "xp.tanh({0})", "xp.sin({0})", "xp.cos({0})", "sigmoid({0})",
    "xp.log(sigmoid({0}))", "softplus({0})", "erf({0})", "gammaln({0} ** 2 + 1)",
    "1 / ({0} ** 2 + 1)", "(abs({0}) + 1) ** 1.5", "{0} ** 3", "2.5 * {0} - 1", "1 - {0}",
    "xp.expm1({0} / 4)", "{0} / 3",
    "xp.clip({0}, -0.5, 0.75)", "xp.floor({0} * 3)", "xp.sign({0})", "xp.arctan({0})",
)  # fmt: skip
ARITHMETIC = ("{} + {}", "{} + {}", "{} - {}", "{} * {}", "{} * {}", "xp.maximum({}, {})")
REAL = ("{} / ({} ** 2 + 1)", "xp.logaddexp({}, {})", "xp.minimum({}, {})", "{} * xp.exp(-abs({}))")
INTEGER = (
    "{} // {}",
    "{} % {}",
    "{} & {}",
    "{} | ~{}",
    "{} ^ {}",
    "{} << ({} & 3)",
    "{} >> ({} & 7)",
)
SLICES = (":", ":", "1:", ":-1", "::-1", "::2", "1::3", "-2::-2", ":2", "-3:", "0", "-1", "1")
RECURRENCES = (
    "0.5 * s + r * {0}", "xp.tanh(s * {0} + xp.sin(r))", "s + xp.exp(-r ** 2) * {0}", "s - r",
    "xp.maximum(s * 0.9, r + {0})", "xp.sin(s + xp.sum(r) / 9) * xp.tanh({0})",
    "ifelse(xp.sum(r) > 0, xp.cos(s), s * sigmoid({0}))",
    "r + xp.tanh(xp.sum(s * {0}) / 9) - 0.3 * s",
)  # fmt: skip


class Value(NamedTuple):
    """A value so far. Each axis is its lengths in every call, or 1 if it may be broadcast."""

    name: str
    dtype: str
    axes: tuple

    def __format__(self, _):
        return self.name

    @property
    def ndim(self):
        return len(self.axes)


class Unsuitable(Exception):
    """The step that was being made does not suit the values at hand."""


def stretches(source, target):
    pairs = zip(source[::-1], target[::-1])
    return len(source) <= len(target) and all(have in (1, want) for have, want in pairs)


def combine(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1]))


class Generator:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.choice, self.chance = self.random.choice, lambda p: self.random.random() < p
        self.calls = [{} for _ in range(self.choice((1, 2, 2, 3)))]
        changing = self.choice((0, 0.6))
        self.lengths = [
            tuple(self.choice(pool) for _ in self.calls)
            if self.chance(changing)
            else (self.choice(pool),) * len(self.calls)
            for pool in (SHORT, self.choice((SHORT, SHORT, LONG)), self.choice((SHORT, LONG, LONG)))
        ]
        self.leaves, self.steps, self.variables, self.values = {}, {}, {}, []
        self.exact, self.hidden = set(), set()

    def recipes(self):
        recipes = [self.unary] * 4 + [self.binary] * 7 + [self.view] * 4 + [self.reduction] * 3
        recipes += [self.comparison, self.conversion, self.join, self.gather, self.scatter]
        recipes += [self.write, self.product, self.product, self.loop, self.branch, self.factor]
        return [recipe for recipe in recipes if self.chance(0.7)] + [self.binary]

    def add_steps(self, count, recipes=None):
        """Follow recipes until there are `count` more steps. Gives the results of those recipes."""
        recipes, size, results = recipes or self.recipes(), len(self.steps) + count, []
        for _ in range(6 * count):
            with suppress(Unsuitable):
                results.append(self.choice(recipes)())
                if len(self.steps) >= size:
                    break
        return results

    def finished(self, wanted):
        """The program, with the values `wanted` among its results."""
        made = [value for value in self.values if value.name in self.steps] or [self.leaf(())]
        outputs = [*dict.fromkeys([made[-1], *wanted])]
        outputs += self.random.choices(made, k=self.choice((0, 1, 2, 4)))
        outputs += self.random.choices(self.visible(), k=self.chance(0.2))
        updates, wrt = {}, ()
        for old in self.values:
            is_shared = old.name in self.leaves and self.leaves[old.name].role == "shared"
            if is_shared and old.name not in self.hidden | self.exact:
                like = [x for x in self.visible() if x[1:] == old[1:] and x is not old]
                if like and self.chance(0.8):
                    updates[old.name] = self.choice(like[-3:]).name
        real = [value for value in made if value.dtype[0] == "f"]
        if real and self.chance(0.45):
            form = self.choice(("xp.sum({})", "xp.sum(xp.sin({}))", "xp.sum({} ** 2)"))
            costly = dict.fromkeys([*(x for x in wanted if x in real), *real[-2:]])
            self.steps["cost"] = " + ".join(form.format(x) for x in costly)
            used = Program(self.leaves, self.steps, ("cost",)).pruned().leaves
            free = (k for k, x in used.items() if x.role != "constant" and k not in self.hidden)
            wrt = [k for k in free if used[k].values[0].dtype.kind == "f"]
        names = [value.name for value in outputs] + ["cost"] * (bool(wrt) and self.chance(0.7))
        results = tuple(names), updates, tuple(wrt[:3])
        return Program(self.leaves, self.steps, *results, frozenset(self.exact)).pruned()

    def visible(self):
        return [value for value in self.values if value.name not in self.hidden]

    def record(self, name, variable, arrays):
        self.variables[name] = variable
        for call, array in zip(self.calls, arrays):
            call[name] = array
        lengths = zip(variable.type.shape, zip(*(array.shape for array in arrays)))
        axes = tuple(1 if static == 1 else each for static, each in lengths)
        self.values.append(Value(name, arrays[0].dtype.name, axes))
        return self.values[-1]

    def leaf(self, axes=None, dtype=None):
        if axes is None:
            axes = self.random.choices(self.lengths, k=self.choice((0, 1, 1, 1, 2, 2, 2, 3)))
        shapes = [
            tuple(1 if axis == 1 else axis[k] for axis in axes) for k in range(len(self.calls))
        ]
        if max(map(np.prod, shapes)) > MOST_ELEMENTS:
            raise Unsuitable
        dtype = dtype or self.choice(DTYPES)
        return self.declare([self.array(shape, dtype) for shape in shapes], axes)

    def declare(self, arrays, axes=None, role=None):
        """A leaf with these values in each call, of which a constant keeps the first."""
        steady = len({array.shape for array in arrays}) == 1
        role = role or self.choice(("argument", "argument", "argument", "shared", "constant"))
        role = "argument" if role == "constant" and not steady else role
        arrays = arrays[:1] * len(arrays) if role == "constant" else arrays
        static = arrays[0].shape
        if role != "constant" and not (steady and self.chance(0.3)):
            static = tuple(1 if axis == 1 else None for axis in axes or [None] * len(static))
        name = f"v{len(self.values)}"
        self.leaves[name] = Leaf(role, static, tuple(arrays))
        return self.record(name, self.leaves[name].declared(), arrays)

    def array(self, shape, dtype):
        if dtype[0] == "f":
            return self.numbers.normal(size=shape).astype(dtype)
        low, high = (0, 2) if dtype == "bool" else (-9 * (dtype[0] == "i"), 10)
        return np.asarray(self.numbers.integers(low, high, size=shape)).astype(dtype)

    def tried(self, expression):
        """Its value in each call, by NumPy."""
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                return [np.asarray(evaluate(expression, NUMPY, call)) for call in self.calls]
        except (ValueError, IndexError, TypeError, ZeroDivisionError):
            raise Unsuitable from None

    def step(self, expression):
        arrays = self.tried(expression)
        for array in arrays:
            moderate = array.dtype.kind != "f" or (abs(array) < 1e4).all()
            if not moderate or array.size > MOST_ELEMENTS or array.ndim > 4:
                raise Unsuitable
        name = f"v{len(self.values)}"
        self.steps[name] = expression
        try:
            return self.record(name, evaluate(expression, TENFOLD, self.variables), arrays)
        except Exception as error:
            raise Refused(Program(self.leaves, self.steps, (name,)).pruned()) from error

    def pick(self, kinds="fiub", ranks=range(5), where=lambda value: True, axes=None, dtype=None):
        """A recent value that suits, or else a new leaf over `axes`."""
        kinds = dtype[0] if dtype else kinds
        suited = [
            x for x in self.visible()
            if x.dtype[0] in kinds and x.ndim in ranks and dtype in (None, x.dtype) and where(x)
        ]  # fmt: skip
        if suited and self.chance(0.85):
            return self.choice(suited[-3:] if self.chance(0.6) else suited)
        if axes is None:
            axes = self.random.choices(self.lengths, k=self.choice([r for r in ranks if r < 4]))
        return self.leaf(axes, dtype or self.choice([d for d in DTYPES if d[0] in kinds]))

    def within(self, axes, **options):
        """A value that broadcasts to `axes`."""
        tail = axes[self.choice((0, 0, self.random.randint(0, len(axes)))) :]
        own = [1 if self.chance(0.15) else axis for axis in tail]
        return self.pick(where=lambda x: stretches(x.axes, axes), axes=own, **options)

    def exactly(self, axes, **options):
        return self.pick(where=lambda x: x.axes == tuple(axes), axes=axes, **options)

    def beside(self, a, kinds):
        def suits(b):
            pairs = zip_longest(a.axes[::-1], b.axes[::-1], fillvalue=1)
            size = prod(max(np.max(m), np.max(n)) for m, n in pairs)
            return combine(a.axes, b.axes) and size <= MOST_ELEMENTS

        return self.pick(kinds, where=suits, axes=a.axes[self.random.randint(0, a.ndim) :])

    def unary(self):
        if self.chance(0.85):
            return self.step(self.choice(SMOOTH).format(self.pick("f")))
        form = self.choice(("-{}", "abs({})", "{} * 3 + 1", "{} ** 2"))
        return self.step(form.format(self.pick("fiu")))

    def binary(self):
        kinds, forms = self.choice(
            (("fiu", ARITHMETIC), ("f", ARITHMETIC), ("f", REAL), ("iu", INTEGER))
        )
        a = self.pick(kinds)
        return self.step(
            self.choice(forms).format(*self.random.sample([a, self.beside(a, kinds)], 2))
        )

    def comparison(self):
        a = self.pick("fiu")
        b = self.beside(a, "fiu")
        forms = ("{0} < {1}", "{0} >= {1}", "equal({0}, {1})", "({0} > 0) & ({1} <= 1)")
        condition = self.step(self.choice(forms).format(a, b))
        form = self.choice(("xp.where({0}, {1}, {2})", "xp.where({0}, 0, {2})", "{0} * {1}"))
        return self.step(form.format(condition, a, b))

    def conversion(self):
        x = self.pick()
        narrow = () if x.dtype[0] == "f" else ("int8", "uint8", "uint32", "int16")
        dtype = self.choice(("float64", "float64", "float32", "int64", "int32", "bool", *narrow))
        return self.step(f"{x}.astype({dtype!r})")

    def key(self, x):
        return ", ".join(self.random.choices(SLICES, k=self.random.randint(1, x.ndim)))

    def view(self):
        x = self.pick(ranks=(1, 2, 3))
        order = tuple(self.random.sample(range(x.ndim), x.ndim))
        forms = [f"{x}[{self.key(x)}]"] * 4 + [f"{x}.transpose({order})", f"{x}.T", f"{x}.ravel()"]
        forms += [f"{x}[:, None]", f"{x}[..., None]", f"{x}[None]", f"{x}.reshape({x}.T.shape)"]
        forms += [f"xp.broadcast_to({x}, ({self.pick(ranks=(1, 2))}.shape[0], *{x}.shape))"]
        forms += [f"xp.diagonal({x})"] * (x.ndim == 2) + [f"{x}[{x}.shape[0] // 2 :]"]
        forms += [f"xp.arange({x}.shape[0])", f"xp.ones_like({x})"]
        return self.step(self.choice(forms))

    def reduction(self):
        x = self.pick(ranks=(1, 2, 3, 4))
        axis = self.random.randrange(x.ndim)
        axes = self.choice((None, axis, axis, tuple({0, axis})))
        real = x.dtype[0] == "f"
        if self.chance(0.25):
            names = ("softmax", "logsumexp", "xp.cumsum") if real else ("xp.cumsum",)
            return self.step(f"{self.choice((*names, 'xp.argmax'))}({x}, axis={axis})")
        name = self.choice(("sum", "sum", "sum", "max", "min", "mean", "prod", "any", "all"))
        return self.step(f"xp.{name}({x}, axis={axes}, keepdims={self.chance(0.4)})")

    def join(self):
        a = self.pick()
        parts = [
            a,
            *(self.exactly(a.axes, kinds=a.dtype[0]) for _ in range(self.choice((1, 2, 4)))),
        ]
        name = "concatenate" if a.ndim and self.chance(0.5) else "stack"
        axis = self.random.randrange(a.ndim + (name == "stack"))
        return self.step(f"xp.{name}([{', '.join(x.name for x in parts)}], axis={axis})")

    def index(self, x):
        """A key of integer arrays, some of which count from the end."""
        if any(0 in axis for axis in x.axes if axis != 1):
            raise Unsuitable
        source = self.pick(ranks=(0, 1, 1, 2), dtype="int64")
        first, second = (
            f"({source} * {7 + k}) % {x}.shape[{k}]" + self.choice(("", f" - {x}.shape[{k}]"))
            for k in (0, 1)
        )
        return self.choice([first] + [f"{first}, {second}", f":, {second}"] * (x.ndim > 1))

    def gather(self):
        x = self.pick(ranks=(1, 2, 3))
        return self.step(f"{x}[{self.index(x)}]")

    def scatter(self):
        x = self.pick("fi", ranks=(1, 2, 3))
        return self.written(x, self.index(x))

    def write(self):
        x = self.pick("fi", ranks=(1, 2, 3))
        return self.written(x, self.key(x))

    def written(self, x, key):
        y = self.within(self.step(f"{x}[{key}]").axes, dtype=x.dtype)
        base = self.choice((x.name, x.name, f"xp.zeros_like({x})"))
        return self.step(f"{self.choice(('set_at', 'add_at'))}({base}, at[{key}], {y})")

    def product(self):
        a = self.pick("fi" if self.chance(0.1) else "f", ranks=(1, 2, 2, 3))
        axes = (a.axes[-1], *self.random.choices(self.lengths, k=self.choice((0, 1, 1))))
        b = self.pick(a.dtype[0], (1, 2), lambda x: x.axes[0] == a.axes[-1], axes)
        forms = [f"{a} @ {b}"] * 3 + [f"{b}.T @ {a}.T"] * (a.ndim < 3)
        return self.step(self.choice(forms + [f"xp.outer({a}, {b})"] * (a.ndim == b.ndim == 1)))

    def loop(self):
        rows = self.pick(ranks=(1, 2, 3), dtype="float64")
        if rows.axes[0] != 1 and not 0 < min(rows.axes[0]) <= max(rows.axes[0]) < 140:
            raise Unsuitable
        state = self.exactly(rows.axes[1:], dtype="float64")
        constant = self.within(state.axes, dtype="float64")
        body = self.choice(RECURRENCES).format(constant)
        if state.ndim == 1 and self.chance(0.4):
            matrix = self.exactly(state.axes * 2, dtype="float64")
            forms = (
                "xp.tanh({0} @ s / 9 + r @ {0})",
                "r + logsumexp(s[:, None] + {0}, axis=0) / 2",
            )
            body = self.choice(forms).format(matrix)
        plain = f"loop(lambda r, s: {body}, {rows}, {state}"
        forms = [f"{plain})", f"{plain})[-1]", f"{plain}, backwards=True)"]
        forms += [f"{plain}, stop=lambda s: xp.sum(s) > 0.5){end}" for end in ("[-1]", ".sum(0)")]
        forms += [f"taps(lambda r, old, s: {body} - old / 4, {rows}, {state})"]
        forms += [f"each(lambda r: (lambda s: {body})({state}), {rows})"]
        return self.step(self.choice(forms))

    def branch(self):
        a = self.pick()
        b = self.exactly(a.axes, dtype=a.dtype)
        return self.step(f"ifelse(xp.sum({self.pick('fi')}) > 0, {a}, {b})")

    def factor(self):
        m = self.pick(ranks=(2, 2, 3), dtype="float64")
        if any(axis != 1 and not 0 < min(axis) <= max(axis) < 140 for axis in m.axes):
            raise Unsuitable
        a = self.step(f"xp.tanh({m}) @ xp.tanh({m}).mT / {m}.shape[-1] + xp.eye({m}.shape[-2])")
        b = self.pick(
            ranks=(1, 2), dtype="float64", where=lambda x: x.axes[0] == a.axes[-1], axes=a.axes[-1:]
        )
        forms = [f"cholesky({a})", f"solve({a}, {b})", f"logdet({a})"]
        forms += [f"triangular(cholesky({a}), {b}, True)", f"triangular({a}, {b}, False)"]
        return self.step(self.choice(forms))


class Refused(Exception):
    """Tenfold would not build the last step of this program, which NumPy ran."""
