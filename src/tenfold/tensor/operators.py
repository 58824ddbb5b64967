"""The one late binding: operators and methods on variables."""

from tenfold.graph.nodes import Variable
from tenfold.ops import arithmetic, exponential, logic

_BINARY = {
    "add": arithmetic.add, "sub": arithmetic.sub, "mul": arithmetic.mul,
    "truediv": arithmetic.true_div, "floordiv": arithmetic.floor_div, "mod": arithmetic.mod,
    "pow": exponential.power, "and": logic.and_, "or": logic.or_, "xor": logic.xor,
    "lt": logic.lt, "le": logic.le, "gt": logic.gt, "ge": logic.ge,
}
for _name, _op in _BINARY.items():
    setattr(Variable, f"__{_name}__", lambda x, y, op=_op: op(x, y))
    setattr(Variable, f"__r{_name}__", lambda x, y, op=_op: op(y, x))
for _name, _op in {"neg": arithmetic.neg, "abs": arithmetic.absolute, "invert": logic.invert}.items():
    setattr(Variable, f"__{_name}__", lambda x, op=_op: op(x))
