"""Temporary front."""
from tenfold.compile.definition import define
from tenfold.configuration import config
from tenfold.graph.interpreter import interpret
import numpy as np


class Function:
    def __init__(self, definition, single, mode):
        self.definition, self.single, self.mode, self.graph = definition, single, mode, None

    def __call__(self, *args, **kwargs):
        d = self.definition
        args = [*args, *(kwargs.get(a.name or a.variable.name, a.value) for a in d.arguments[len(args):])]
        values = [a.variable.type.filter(x) for a, x in zip(d.arguments, args, strict=True)]
        if self.graph is None:
            import tenfold.rewrite as r
            self.graph = d.graph
            if hasattr(r, "optimize"):
                from tenfold.compile.mode import get_mode
                self.graph = r.optimize(d.graph, get_mode(self.mode).selection)
        out = [np.array(x) for x in interpret(self.graph, values + [s._cell[0] for s in d.shared])]
        n = len(d.borrowed)
        for k, x in zip(d.updated, out[n:]):
            d.graph.inputs[k]._cell[0] = x
        out = [v.type.export(x) if hasattr(v.type, "export") else x for v, x in zip(d.graph.outputs, out[:n])]
        return out[0] if self.single else out


def function(inputs, outputs=None, mode=None, updates=None, givens=None, no_default_updates=False, on_unused_input=None, **_):
    single = outputs is not None and not isinstance(outputs, list | tuple)
    outputs = [outputs] if single else outputs or []
    return Function(define(inputs, outputs, updates, givens, no_default_updates, on_unused_input or config.on_unused_input), single, mode)
