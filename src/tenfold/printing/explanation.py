"""What `explain` returns: how a function runs, as plain data, and that data as text."""

from __future__ import annotations

import html
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from tenfold.printing.diagram import tally
from tenfold.printing.labels import counted, file_and_line, one_line

_MOST_LISTED = 12  # names or source lines in the text of one step; the data holds them all
_TITLES = {"routine": "library call", "python": "Python call"}


@dataclass
class SourceLine:
    file: str
    line: int
    text: str


@dataclass
class ExplainedStep:
    """One thing that runs. Values go by the names in `Explanation.types`.

    Attributes:
        number: Its place in the order, from 1.
        kind: "kernel" (fused ops), "routine" (BLAS, LAPACK or other native code), "python",
            "loop", "branch", or "join" (whose parts were written in place).
        ops: The names of its ops, in order.
        loops: The lengths of a kernel's loops, outermost first. Short axes are unrolled instead.
        reads, writes: The values that it takes from memory, and leaves there.
        sources: The user's lines that made its ops.
        reuses: For each value written over another, that other.
        copies: For each value that costs a copy, the reason.
        refusals: For each earlier step that a kernel reads, why the two are not one kernel.
        reason: Why a Python call has no native code.
        inner: How a loop's body, or each side of a branch, runs.
        variables: In a PyMC model's density, the variables whose terms need this step.
    """

    number: int
    kind: str
    ops: list[str]
    loops: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    sources: list[SourceLine] = field(default_factory=list)
    reuses: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    refusals: dict[int, str] = field(default_factory=dict)
    inner: list[Explanation] = field(default_factory=list)
    reason: str = ""
    variables: list[str] = field(default_factory=list)

    @property
    def heading(self) -> str:
        loops = f" over {' x '.join(self.loops)}" if self.loops else ""
        return f"{self.number}. {_TITLES.get(self.kind, self.kind)}{loops}"


@dataclass(repr=False)
class Explanation:
    """How a compiled function runs. Print it, or read its fields.

    Attributes:
        inputs, results: Names of values. Shared variables follow the arguments, and their
            updates follow the outputs.
        types: The dtype and static shape of every value that is named.
        steps: What runs, in order.
        scratch_bytes: The size of the scratch memory that is laid out ahead of the call.
        interpreted: Whether its mode hands it to NumPy or JAX, op by op, so that it has no plan.
        findings: The structure in constant data that the code makes use of.
    """

    inputs: list[str]
    results: list[str]
    types: dict[str, str]
    steps: list[ExplainedStep]
    scratch_bytes: int = 0
    interpreted: bool = False
    findings: list[str] = field(default_factory=list)

    def walk(self) -> Iterator[ExplainedStep]:
        """Every step, those inside loops and branches included."""
        for step in self.steps:
            yield step
            for inner in step.inner:
                yield from inner.walk()

    @property
    def kernels(self) -> list[ExplainedStep]:
        """The fused kernels, those inside loops and branches included."""
        return [step for step in self.walk() if step.kind == "kernel"]

    @property
    def python_ops(self) -> list[str]:
        """The ops that call back into Python."""
        return [op for step in self.walk() if step.kind == "python" for op in step.ops]

    def as_dict(self) -> dict[str, Any]:
        """The same facts in dictionaries, lists, text and numbers."""
        return asdict(self)

    def __repr__(self) -> str:
        steps = list(self.walk())
        totals = [
            counted(len(self.kernels), "kernel"),
            counted(sum(step.kind == "routine" for step in steps), "library call"),
            counted(sum(step.kind == "python" for step in steps), "Python call"),
            counted(sum(len(step.copies) for step in steps), "copy", "copies"),
            counted(sum(len(step.reuses) for step in steps), "buffer") + " reused",
            counted(self.scratch_bytes, "byte") + " of scratch",
        ]
        head = "interpreted by NumPy or JAX, with no plan: " * self.interpreted + ", ".join(totals)
        return "\n".join(map(one_line, [head, *_lines(self)]))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _lines(plan: Explanation) -> Iterator[str]:
    def typed(names: list[str]) -> str:
        return _listed([f"{name}: {plan.types[name]}" for name in names])

    yield f"inputs   {typed(plan.inputs)}"
    yield from (f"data     {finding}" for finding in plan.findings)
    for step in plan.steps:
        yield ""
        yield step.heading
        rows = [("ops", ", ".join(tally(step.ops, _MOST_LISTED)))]
        rows += [("why", step.reason)] * bool(step.reason)
        rows += [("for", _listed(step.variables))] * bool(step.variables)
        rows += [("reads", _listed(step.reads))] * bool(step.reads)
        rows += [("writes", typed(step.writes))] * bool(step.writes)
        rows += [("reuse", f"{new} overwrites {old}") for new, old in step.reuses.items()]
        rows += [("copy", f"{name}: {reason}") for name, reason in step.copies.items()]
        rows += [("apart", f"from step {k}: {reason}") for k, reason in step.refusals.items()]
        for source in step.sources[:_MOST_LISTED]:
            place = file_and_line(source.file, source.line)
            rows.append(("source", f"{place}: {source.text}" if source.text else place))
        if len(step.sources) > _MOST_LISTED:
            rows.append(("source", counted(len(step.sources) - _MOST_LISTED, "more line")))
        yield from (f"   {key:<7}{text}" for key, text in rows)
        for title, inner in zip(("then", "else") if len(step.inner) > 1 else ("body",), step.inner):
            yield f"   {title}"
            yield from (f"   | {line}".rstrip() for line in _lines(inner))
    yield ""
    yield f"results  {_listed(plan.results)}"


def _listed(items: list[str]) -> str:
    extra = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED] + [f"{extra} more"] * (extra > 0)) or "none"
