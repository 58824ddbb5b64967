"""Which columns of data a value reads, and the groups of rows that agree in some of them.

A column is a fixed value with rows: an array of the user's, or a coarse function of such arrays,
such as `y == 0`. A set of columns is an integer with a bit for each, so that its order is that of
the graph. The columns by which rows are grouped are *keys*.
"""

from __future__ import annotations

from typing import NamedTuple

from tenfold.data import ask, derive, note
from tenfold.data.grouping import grouped, labelled, rounded_up, seem_to_repeat
from tenfold.graph.nodes import Variable
from tenfold.ops.absorbing import AbsorbingMul
from tenfold.ops.accumulate import Cumsum
from tenfold.ops.arithmetic import Add, Mul, Neg, Square, Sub, TrueDiv
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast, Stepwise
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.join import Join
from tenfold.ops.linalg.triangular import SolveTriangular
from tenfold.ops.logic import Bitwise, Switch
from tenfold.ops.reduce import Sum
from tenfold.ops.slicing import SetSlice, Slice
from tenfold.ops.views import Broadcast, Reshape, Transpose, filled
from tenfold.rewrite.patterns import is_real
from tenfold.rewrite.rows.axes import Along, Picked, Rows

PRODUCTS = (Mul, AbsorbingMul, Square, Matmul)  # linear in each operand apart
_ALL, _FIRST = slice(None), slice(1)
# The operands in which an op is linear, all at once.
_LINEAR: dict[type, slice] = {
    **dict.fromkeys((Add, Sub, Neg, Cast, Join, Sum, Cumsum, Transpose), _ALL),
    **dict.fromkeys((TrueDiv, Broadcast, Reshape, Slice, Gather, CheckAndRaise), _FIRST),
    **dict.fromkeys((SetSlice, Scatter), slice(2)),
    **dict.fromkeys((Switch, SolveTriangular), slice(1, None)),
}


def linear_positions(x: Variable) -> range:
    """Those of the operands in which the op of `x` is linear, together or as one of `PRODUCTS`."""
    kind, positions = type(x.op), range(len(x.args))
    if not is_real(x) or (kind is Cast and not is_real(x._0)):
        return range(0)
    return positions if kind in PRODUCTS else positions[_LINEAR.get(kind, slice(0))]


class Reading(NamedTuple):
    """The columns that a value reads.

    Attributes:
        keys: Those in which it is no polynomial.
        masks: Those that choose between the sides of a switch.
    """

    columns: int = 0
    keys: int = 0
    masks: int = 0

    def joined(self, other: Reading) -> Reading:
        return Reading(
            self.columns | other.columns, self.keys | other.keys, self.masks | other.masks
        )

    def keyed(self) -> Reading:
        return Reading(self.columns, self.columns)


class Groups:
    """Rows that agree in their keys.

    Attributes:
        labels: The number of each row's group.
        pick: Gives any value that follows from the keys, once for each group.
    """

    def __init__(self, rows: Rows, labels: Variable, members: Variable, found: Variable) -> None:
        self.labels, self.pick, self._found = labels, Picked(rows, members), found
        self.count = self.pick.count

    def report(self, finding: str) -> None:
        """Tell `explain`, in words with places for the numbers of `rows` and of `groups`."""
        rows = f"{self.labels.type.shape[0]:,}"
        note(lambda found: finding.format(rows=rows, groups=f"{int(found):,}"), self._found)


class Columns:
    """The columns of one graph."""

    def __init__(self) -> None:
        self.rows = Rows()
        self._items: list[Along] = []
        self._bits: dict[Along, int] = {}
        self._coarse: dict[int, int] = {}  # for a coarse column, those that it follows from
        self._readings: dict[Along, Reading | None] = {}
        self._groups: dict[tuple[int, int], Groups | None] = {}
        self._unrepeated: list[int] = []

    def bit(self, item: Along) -> int:
        if item not in self._bits:
            self._bits[item] = 1 << len(self._items)
            self._items.append(item)
        return self._bits[item]

    def members(self, columns: int) -> list[Along]:
        return [item for k, item in enumerate(self._items) if columns >> k & 1]

    def reading(self, item: Along) -> Reading | None:
        """None if each row reads something of its own that is no data, such as a parameter."""
        if item not in self._readings:
            for x in self.rows.walk(item, self._readings):
                self._readings[x] = self._read(x)
        return self._readings[item]

    def follows(self, columns: int, keys: int) -> bool:
        """Whether rows that agree in `keys` agree in `columns` too."""
        rest = columns & ~keys
        while rest:
            bit = rest.bit_length() - 1
            if 1 << bit not in self._coarse:
                return False
            rest = (rest ^ 1 << bit | self._coarse[1 << bit]) & ~keys
        return True

    def is_keyed(self, item: Along, keys: int) -> bool:
        reading = self.reading(item)
        return reading is not None and self.follows(reading.columns, keys)

    def pruned(self, keys: int) -> int:
        """The keys without those that follow from the others."""
        for bit, sources in self._coarse.items():
            if keys & bit and self.follows(sources, keys):
                keys ^= bit
        return keys

    def may_repeat(self, keys: int) -> bool:
        """Whether a sample leaves hope of few groups."""
        if any(not known & ~keys for known in self._unrepeated):
            return False
        if keys and not ask(seem_to_repeat, *self._subjects(keys)):
            self._unrepeated.append(keys)
            return False
        return True

    def groups(self, keys: int, count: int) -> Groups | None:
        """The groups of `count` rows, unless there are clearly too many."""
        if (keys, count) not in self._groups:
            self._groups[keys, count] = self._group(keys, count) if self.may_repeat(keys) else None
        return self._groups[keys, count]

    def _group(self, keys: int, count: int) -> Groups | None:
        if not keys:
            zeros = (filled((n,), 0, "int64") for n in (count, 1))
            return Groups(self.rows, next(zeros), next(zeros), filled((), 1, "int64"))
        labels, found = derive(labelled, self._subjects(keys), [("int64", [count]), ("int64", [])])
        size = ask(rounded_up, found)
        if size is None or size > count:
            return None
        labels, members = derive(grouped, [labels], [("int64", [count]), ("int64", [size])], size)
        return Groups(self.rows, labels, members, found)

    def _subjects(self, keys: int) -> list[Variable]:
        return [
            item.variable if not item.axis else item.rows_first() for item in self.members(keys)
        ]

    def _read(self, item: Along) -> Reading | None:
        x, operands = item.variable, self.rows.operands(item)
        if operands is None:
            return Reading(self.bit(item)) if x.fixed else None
        total, linear = Reading(), linear_positions(x)
        for position, source in enumerate(operands):
            reading = self._readings[source] if source else Reading()
            if reading is None:
                return None
            if x.fixed or position in linear:
                total = total.joined(reading)
            elif type(x.op) is Switch and linear and x._0.fixed:
                total = total.joined(Reading(reading.columns, 0, reading.columns))
            else:
                total = total.joined(reading.keyed())
        if x.fixed and total.columns and _is_coarse(x):
            self._coarse[self.bit(item)] = total.columns
            return Reading(self.bit(item))
        return total


def _is_coarse(x: Variable) -> bool:
    """Whether the op of `x` may take many values to few."""
    if type(x.op) is Gather:
        return True
    if type(x.op) is Cast:
        return x.dtype == "bool" or (is_real(x._0) and x.dtype[0] in "iu")
    return isinstance(x.op, Stepwise) and not isinstance(x.op, Bitwise)
