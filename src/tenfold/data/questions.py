"""Questions about data, and the record of those that a compile has asked.

A compile is a function of its graph and of the answers that it gets, in order. So any data that
give a transcript's answers, one after another, would have been asked the same questions and have
got the same code. Each value that a question needs is computed once, by NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from math import prod
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from tenfold import tuning
from tenfold.data.derived import Derived
from tenfold.data.rulers import is_open
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.interpreter import interpret, run_unchecked
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.views import View

Question: TypeAlias = Callable[..., Hashable]
_Answer = TypeVar("_Answer", bound=Hashable)

# What an op raises at values that do not suit it.
_REFUSALS = ArithmeticError, AssertionError, LookupError, MemoryError, ValueError
_UNKNOWN = object()
_current: ContextVar[Inquiry | None] = ContextVar("inquiry", default=None)


def ask(question: Callable[..., _Answer], *subjects: Variable) -> _Answer | None:
    """`question` of the subjects' values, or None if those cannot be known ahead of a call.

    They cannot if a subject is not `fixed`, is too large to make, or raises; or outside a compile
    to native code. A question is a pure function of arrays, defined at the top of a module. Its
    answer is a boolean, an integer, a text or a tuple of those. Each distinct answer gets code of
    its own, so it comes from a small set: a size, say, is rounded up to a bucket.
    """
    inquiry = _current.get()
    if inquiry is None or not all(subject.fixed for subject in subjects):
        return None
    return cast("_Answer | None", inquiry.answer(question, subjects))


def note(finding: str | Callable[..., str], *subjects: Variable) -> None:
    """Record, for `explain`, what a rule found and made use of.

    A function gets the subjects' values, and may give exact figures: no code depends on its words,
    and the cache never holds them. It runs in every compile, so it should cost little.
    """
    if inquiry := _current.get():
        inquiry.note(finding, subjects)


def precomputed(node: Apply) -> list[Any] | None:
    """The outputs of a fixed node, or None. Only for a graph that the cache cannot hold."""
    inquiry = _current.get()
    return None if inquiry is None else inquiry.outputs(node)


class Transcript(NamedTuple):
    """What a compile asked, with no data in it.

    Attributes:
        subjects: From the data, the subjects of all the questions in a row.
        exchanges: Each question, the number of its subjects, and its answer.
    """

    subjects: Graph
    exchanges: list[tuple[Question, int, Hashable]]


class Inquiry:
    """One look at some data, for which `variables` stand.

    Attributes:
        findings: What rules have noted, each once.
    """

    def __init__(self, variables: Sequence[Variable], arrays: Sequence[np.ndarray]) -> None:
        self.variables = variables
        self.findings: list[str] = []
        self._derived: dict[tuple[Any, ...], list[Any]] = {}
        self._values: dict[Variable, Any] = dict(zip(variables, arrays, strict=True))
        self._answers: dict[tuple[Question, tuple[Variable, ...]], Hashable] = {}
        self._limit = max([tuning.LARGEST_PRECOMPUTED, *(2 * _size(x) for x in variables)])

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Let `ask` reach this inquiry."""
        before = _current.set(self)
        try:
            yield
        finally:
            _current.reset(before)

    def answer(self, question: Question, subjects: tuple[Variable, ...]) -> Hashable:
        if (question, subjects) not in self._answers:
            values = [self._value(subject) for subject in subjects]
            is_known = all(value is not _UNKNOWN for value in values)
            self._answers[question, subjects] = question(*values) if is_known else None
        return self._answers[question, subjects]

    def note(self, finding: str | Callable[..., str], subjects: Sequence[Variable]) -> None:
        text = finding if isinstance(finding, str) else finding(*map(self._value, subjects))
        if text not in self.findings:
            self.findings.append(text)

    def outputs(self, node: Apply) -> list[Any] | None:
        """A node's values, which no transcript records."""
        # This node's arrays would have to be in memory at every call, so they count as data.
        self._limit = max([self._limit, *(2 * _size(x) for x in node.inputs)])
        for x in node.inputs:
            self._value(x)
        self._compute(node)
        values = [self._found(x) for x in node.outputs]
        return None if any(value is _UNKNOWN for value in values) else values

    def make_room_for(self, variable: Variable) -> None:
        """Let arrays of its size be computed ahead, since it has to be in memory anyway."""
        self._limit = max(self._limit, _size(variable))

    def transcript(self) -> Transcript:
        return Transcript(
            Graph(self.variables, [x for _, subjects in self._answers for x in subjects]),
            [(question, len(xs), answer) for (question, xs), answer in self._answers.items()],
        )

    def departure(self, transcript: Transcript) -> tuple[int, Hashable] | None:
        """The first question that these data answer otherwise, by number, with their answer.

        No later one is put, since a compile of these data might never have come to it.
        """
        subjects = iter(transcript.subjects.outputs)
        for number, (question, count, recorded) in enumerate(transcript.exchanges):
            if (answer := self.answer(question, tuple(islice(subjects, count)))) != recorded:
                return number, answer
        return None

    def suits(self, node: Apply) -> bool:
        """Whether a node over known values may run ahead of the call. Only types decide."""
        if type(node.op) is Derived:
            return True
        return not node.requirements and all(map(self._has_room_for, node.outputs))

    def _has_room_for(self, x: Variable) -> bool:
        if not isinstance(x.type, TensorType):
            return False
        if None in x.type.shape and not all(type(n) is int or is_open(n) for n in x.lengths):
            return False
        size = prod(tuning.UNKNOWN_LENGTH_IN_COST if n is None else n for n in x.type.shape)
        return is_view(x) or size <= self._limit

    def run(self, program: Graph) -> list[Any]:
        """The outputs of a graph of the data, without computing again what a question needed."""
        for node in program.nodes:
            if type(node.op) is Derived:
                self._value(node.outputs[0])
        computed = (x for node in program.nodes for x in node.outputs)
        known = {x: x.clone() for x in computed if self._values.get(x, _UNKNOWN) is not _UNKNOWN}
        if known:
            roots, count = substitute(program.checks + program.outputs, known), len(program.checks)
            program = Graph([*self.variables, *known.values()], roots[count:], roots[:count])
        return interpret(program, [self._values[x] for x in (*self.variables, *known)])

    def _value(self, variable: Variable) -> Any:
        pending = toposort([variable], self._values)
        for node in pending if all(map(self.suits, pending)) else ():
            self._compute(node)
        return self._found(variable)

    def _found(self, x: Variable) -> Any:
        return x.data if isinstance(x, Constant) else self._values.setdefault(x, _UNKNOWN)

    def _compute(self, node: Apply) -> None:
        inputs = [self._found(x) for x in node.inputs]
        if any(value is _UNKNOWN for value in inputs):
            return
        if type(node.op) is Derived and node.inputs == node.op.subjects.inputs:
            self._values.update(zip(node.outputs, self._derive(node.op)))
            return
        stated = (node.op.exc_type,) if type(node.op) is CheckAndRaise else ()
        try:
            self._values.update(zip(node.outputs, run_unchecked(node, inputs)))
        except _REFUSALS + stated:  # an answer, and not lost: the node stays, and raises if it runs
            self._values.update(dict.fromkeys(node.outputs, _UNKNOWN))

    def _derive(self, op: Derived) -> list[Any]:
        key = op, *op.subjects.inputs
        if key not in self._derived:
            values = [self._value(x) for x in op.subjects.outputs]
            is_known = all(value is not _UNKNOWN for value in values)
            with np.errstate(all="ignore"):
                self._derived[key] = op.of(values) if is_known else [_UNKNOWN] * len(op.results)
        return self._derived[key]


def _size(variable: Variable) -> int:
    return prod(n or 0 for n in variable.type.shape)


def is_view(variable: Variable) -> bool:
    return View in type(variable.op).__mro__
