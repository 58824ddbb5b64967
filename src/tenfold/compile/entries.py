"""The two levels of the cache: a graph's key leads to questions, and their answers to code.

An entry holds the transcript of one compile, and then its code. Data that give the same answers
take that code. Data that first differ at some question go on to the entry that is named for their
answer to it. So the entries of a graph form a tree, each set of answers keeps its own code, and the
usual hit reads one file. Every entry is checked from its first question on, so none relies on
another, and any may be evicted or replaced.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

from tenfold.compile import cache
from tenfold.compile.fingerprint import Fingerprint
from tenfold.data.questions import Inquiry, Transcript
from tenfold.data.rulers import Ruled, Ruler
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.origin import Origin


class Hit(NamedTuple):
    """What was stored, and the inquiry that has answered its questions."""

    contents: Any
    inquiry: Inquiry


def find(name: str, fingerprint: Fingerprint) -> Hit | str:
    """What a compile of this graph and its data gives, or else the name to store that under."""
    while (stored := cache.load(name)) is not None:
        reader = _Reader(stored, fingerprint)
        transcript, wording = reader.load()
        inquiry = Inquiry(transcript.subjects.inputs, fingerprint.data.arrays)
        departure: object = inquiry.departure(transcript)
        if departure is None and wording is not None and wording != fingerprint.wording():
            departure = fingerprint.wording()
        if departure is None:
            return Hit(reader.load(), inquiry)
        name = cache.key(name, departure)
    return name


def keep(
    name: str, fingerprint: Fingerprint, transcript: Transcript, contents: Any, quotes: bool
) -> None:
    """Store `contents`. If it `quotes` the user's lines or names, it serves only the same ones."""
    stream = io.BytesIO()
    writer = EntryWriter(stream, fingerprint.cited)
    writer.dump((transcript, fingerprint.wording() if quotes else None))
    writer.dump(contents)
    cache.store(name, stream.getvalue())


class EntryWriter(pickle.Pickler):
    """Leaves out all that is the user's: names and tags go, and what is cited becomes a number."""

    def __init__(self, stream: io.BytesIO, cited: Mapping[Any, int]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.cited = cited

    def reducer_override(self, item: Any) -> Any:
        if type(item) is Origin or (isinstance(item, type) and item in self.cited):
            return _cited, (self.cited.get(item, 0),)
        if type(item) is Apply:  # a graph stores its nodes in order, so this does not recurse
            return _node, (item.op, item.inputs, item.origin)
        if isinstance(item, Constant):
            return Constant, (item.type, item.data)
        if isinstance(item, Variable) and not isinstance(item, Ruler | Ruled):
            return (_output, (item.owner, item.index)) if item.owner else (item.type, ())
        return NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, stored: bytes, fingerprint: Fingerprint) -> None:
        super().__init__(io.BytesIO(stored))
        self.cited = list(fingerprint.cited)

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.cited.__getitem__ if found is _cited else found


def _cited(number: int) -> Any:
    raise pickle.UnpicklingError("an entry of the cache can be read only beside its graph")


def _node(op: Any, inputs: tuple[Variable, ...], origin: Origin) -> Any:
    return op.apply(inputs, origin)


def _output(node: Apply, index: int) -> Variable:
    return node.outputs[index]
