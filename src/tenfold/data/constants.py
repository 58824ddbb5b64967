"""Which of a graph's constants are someone's data, and the inputs that stand for those.

Each array is read about once, to tell whether it is uniform or a repeat of an earlier one.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.types import tensor_type
from tenfold.ops.views import filled


class DataSet:
    """The data of one graph: `given`, for which it has inputs already, and then its constants.

    Attributes:
        arrays: The distinct ones, in the order in which they were met.
        variables: The input that stands for each. It is `fixed`, and has no value to look at.
    """

    def __init__(self, given: Mapping[Variable, np.ndarray]) -> None:
        self.arrays = list(given.values())
        self.variables = list(given)
        self._stand_ins: dict[Constant, Variable] = {}
        self._uniform: list[Constant] = []
        self._alike: dict[tuple[Any, ...], list[int]] = {}

    def admit(self, constant: Constant) -> str | None:
        """Set a tensor's value aside, and give what is still known of it. None if it stays."""
        array = constant.data
        if array.size > tuning.LARGEST_LITERAL and is_uniform(array):
            self._uniform.append(constant)
            return f"all {array.flat[0].tobytes().hex()}"
        if not _is_data(array):
            return None
        sample = array.flat[:: 1 + array.size // 8].tobytes()
        numbers = self._alike.setdefault((constant.dtype, array.shape, sample), [])
        number = next((k for k in numbers if same_bits(self.arrays[k], array)), None)
        if number is None:
            number = len(self.arrays)
            numbers.append(number)
            self.arrays.append(array)
            self.variables.append(Variable(tensor_type(constant.dtype, array.shape)))
            self.variables[number].fixed = True
        self._stand_ins[constant] = self.variables[number]
        return f"data {number}"

    def replacements(self, hiding: bool) -> dict[Variable, Variable]:
        """A broadcast scalar for each uniform constant, and with `hiding` an input for the rest."""
        uniform: dict[Variable, Variable] = {
            x: filled(x.lengths, x.data.flat[0].item(), x.dtype) for x in self._uniform
        }
        return uniform | dict(self._stand_ins.items()) if hiding else uniform


def is_hidden(array: np.ndarray) -> bool:
    """Whether compiled code would hold nothing of it."""
    return _is_data(array) and not (array.size > tuning.LARGEST_LITERAL and is_uniform(array))


def _is_data(array: np.ndarray) -> bool:
    """False for a part of the program, which rules should see: a range, a small mask or pattern."""
    if array.size < tuning.SMALLEST_DATA:
        return False
    if array.dtype.kind in "iu" and array.ndim == 1 and array.size <= tuning.LONGEST_LITERAL_RANGE:
        steps = np.diff(array)
        if (steps == steps[0]).all():
            return False
    is_large = array.size > tuning.LARGEST_LITERAL
    return is_large or (array.dtype.kind == "f" and not np.isin(array, (0, 1, -1)).all())


def is_uniform(array: np.ndarray) -> bool:
    first = array.flat[0]
    return first == array.flat[-1] == array.flat[array.size // 2] and same_bits(array, first)


def same_bits(a: np.ndarray, b: Any) -> bool:
    bits = f"u{a.itemsize}" if a.itemsize <= 8 else f"V{a.itemsize}"
    return bool((a.view(bits) == b.view(bits)).all())
