"""Boxes and arrows as plain data: folding them to a readable number, and drawing them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenfold.printing.labels import counted, one_line

_WIDEST = 80  # characters in a line of a box
_FONT = {"fontname": "Helvetica", "fontsize": "11"}
_STYLES = {
    "input": {"style": "filled,rounded", "fillcolor": "#dff0d8"},
    "result": {"style": "filled,rounded", "fillcolor": "#fcf3cf"},
    "op": {"style": "filled", "fillcolor": "#ffffff"},
    "kernel": {"style": "filled", "fillcolor": "#d6eaf8"},
    "routine": {"style": "filled", "fillcolor": "#e8daef"},
    "slow": {"style": "filled,bold", "fillcolor": "#fadbd8"},
    "folded": {"style": "filled", "fillcolor": "#eeeeee", "shape": "box3d"},
}


@dataclass(eq=False)
class Box:
    """`parts` names what it holds, and `family` says which boxes may fold together first."""

    lines: Sequence[str]
    style: str
    parts: Sequence[str] = ()
    family: str | None = None
    inner: Sequence[Diagram] = ()


class Arrow(NamedTuple):
    source: Box
    target: Box
    label: str = ""
    marked: bool = False


@dataclass
class Diagram:
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)

    def add(self, box: Box) -> Box:
        self.boxes.append(box)
        return box


def tally(names: Sequence[str], most: int = 8) -> list[str]:
    """Lines that count the commonest names, a few to a line."""
    counts = Counter(names)
    words = [name if n == 1 else f"{n} x {name}" for name, n in counts.most_common(most)]
    words += [f"{len(counts) - most} more"] * (len(counts) > most)
    return [", ".join(words[k : k + 3]) for k in range(0, len(words), 3)]


def folded(diagram: Diagram, limit: int) -> Diagram:
    """At most `limit` boxes: by family where that is enough, and else in runs of neighbours."""
    if len(diagram.boxes) <= limit:
        return diagram
    ends = {style: [x for x in diagram.boxes if x.style == style] for style in ("input", "result")}
    groups: list[list[Box]] = []
    for boxes in ends.values():
        groups += _runs(boxes, max(limit // 4, 1))
    middle, room = [x for x in diagram.boxes if x.style not in ends], limit - len(groups)
    families: dict[Hashable, list[Box]] = {}
    for box in middle:
        families.setdefault(box.family or box, []).append(box)
    groups += families.values() if len(families) <= room < len(middle) else _runs(middle, room)

    result = Diagram()
    homes: dict[Box, Box] = {}
    for group in groups:
        homes |= dict.fromkeys(group, result.add(_merged(group)))
    arrows: dict[tuple[Box, Box], Arrow] = {}
    for arrow in diagram.arrows:
        pair = homes[arrow.source], homes[arrow.target]
        if pair[0] is not pair[1] and (pair not in arrows or arrow.marked):
            arrows[pair] = arrow if pair == arrow[:2] else Arrow(*pair, marked=arrow.marked)
    result.arrows = list(arrows.values())
    return result


def _runs(boxes: list[Box], most: int) -> list[list[Box]]:
    size = max(-(-len(boxes) // most), 1)
    return [boxes[k : k + size] for k in range(0, len(boxes), size)]


def _merged(group: list[Box]) -> Box:
    if len(group) == 1:
        return group[0]
    style, families = group[0].style, {box.family for box in group}
    noun = style if style in ("input", "result", "op") else "step"
    lines = [counted(len(group), noun), *tally([part for box in group for part in box.parts])]
    lines += [group[0].family] if len(families) == 1 and group[0].family else []
    if any(box.style == "slow" for box in group):
        style = "slow"
    return Box(lines, style if style in ("input", "result", "slow") else "folded")


def drawn(diagram: Diagram, limit: int) -> Any:
    """A `graphviz.Digraph`. The diagrams inside a box stand beside it, each in a frame."""
    try:
        import graphviz
    except ImportError as error:
        raise ImportError("pictures need graphviz: pip install 'tenfold[pictures]'") from error

    def text(lines: Sequence[str]) -> Any:
        # Graphviz would read backslashes, character entities and angle brackets as markup.
        safe = (_clipped(one_line(x)).replace("\\", "\\\\").replace("&", "&amp;") for x in lines)
        return graphviz.nohtml("\\n".join(safe))

    names: dict[Box, str] = {}

    def draw(canvas: Any, diagram: Diagram) -> None:
        for box in diagram.boxes:
            names[box] = f"n{len(names)}"
            canvas.node(names[box], text(box.lines), **_STYLES[box.style])
        for source, target, label, marked in diagram.arrows:
            pen = {"color": "#d35400", "fontcolor": "#d35400", "penwidth": "2"} if marked else {}
            canvas.edge(
                names[source], names[target], text([f"  {label}"]) if label else None, **pen
            )
        for box in diagram.boxes:
            for inner in (folded(inner, limit) for inner in box.inner if inner.boxes):
                frame = f"cluster{len(names)}"
                with canvas.subgraph(name=frame, graph_attr={"style": "dashed"}) as inside:
                    draw(inside, inner)
                first = names[inner.boxes[0]]
                canvas.edge(names[box], first, lhead=frame, style="dashed", arrowhead="none")

    canvas = graphviz.Digraph(
        graph_attr={"compound": "true", "ranksep": "0.35"},
        node_attr={"shape": "box", "height": "0.3", **_FONT},
        edge_attr={**_FONT, "fontsize": "9", "arrowsize": "0.7"},
    )
    draw(canvas, folded(diagram, limit))
    return canvas


def _clipped(line: str) -> str:
    return line if len(line) <= _WIDEST else line[: _WIDEST - 1] + "…"
