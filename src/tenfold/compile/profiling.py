"""What `function(..., profile=True)` gathers."""

from __future__ import annotations

from typing import NamedTuple, TextIO

import numpy as np

from tenfold import console
from tenfold.plan.data import Plan
from tenfold.plan.memory import GivenBuffer, HeapBuffer


class StepTime(NamedTuple):
    seconds: float
    kind: str
    ops: tuple[str, ...]
    lines: tuple[str, ...]


class Profile:
    """The costs of one function, over all its calls so far. It is `f.profile`.

    Attributes:
        compile_seconds: The time spent in each pass.
    """

    def __init__(self) -> None:
        self.compile_seconds: dict[str, float] = {}
        self._plans: list[tuple[Plan, np.ndarray]] = []

    def track(self, plan: Plan, seconds: dict[str, float]) -> np.ndarray:
        """The array in which native code adds up the nanoseconds of this plan's steps."""
        for stage, spent in seconds.items():
            self.compile_seconds[stage] = self.compile_seconds.get(stage, 0) + spent
        self._plans.append((plan, np.zeros(len(plan.steps), "int64")))
        return self._plans[-1][1]

    @property
    def steps(self) -> list[StepTime]:
        """The time in each step, with its ops and the user's lines, longest first."""
        times = []
        for plan, clocks in self._plans:
            for step, spent in zip(plan.steps, clocks.tolist()):
                ops = {getattr(node.op, "name", None) or str(node.op): None for node in step.nodes}
                lines = {str(node.origin): None for node in step.nodes}
                times.append(StepTime(spent / 1e9, step.kind, tuple(ops), tuple(lines)))
        return sorted(times, reverse=True)

    @property
    def peak_bytes(self) -> int:
        """The most memory that a call holds at once, not counting buffers of symbolic size."""
        peak = 0
        for plan, _ in self._plans:
            changes = np.zeros(len(plan.steps) + 2, "int64")
            for buffer in set(plan.homes.values()):
                if isinstance(buffer, HeapBuffer | GivenBuffer) and isinstance(buffer.size, int):
                    changes[0 if isinstance(buffer, GivenBuffer) else buffer.first] += buffer.size
                    changes[buffer.last + 1] -= buffer.size
            peak = max(peak, plan.arena + int(changes.cumsum().max()))
        return peak

    def summary(self, file: TextIO | None = None, n_steps: int = 20) -> None:
        """Print the compile time by pass, the peak memory and the slowest steps."""
        steps = self.steps
        total = sum(step.seconds for step in steps) or 1
        passes = ", ".join(
            f"{name} {1e3 * spent:.1f}" for name, spent in self.compile_seconds.items()
        )
        lines = [f"compile (ms): {passes}", f"peak memory: {self.peak_bytes:,} bytes"]
        for step in steps[:n_steps]:
            lines.append(
                f"{1e3 * step.seconds:10.3f} ms {step.seconds / total:4.0%}  "
                f"{step.kind}: {' '.join(step.ops)}"
            )
            lines += [f"{'':20}{line}" for line in step.lines[:4]]
        console.write("\n".join(lines) + "\n", file)
