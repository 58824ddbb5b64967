"""A model as PyMC's pointwise densities and deterministics see it, with the compile left to us."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pymc.logprob.basic import transformed_conditional_logp

from tenfold.compile.fingerprint import Fingerprint
from tenfold.pymc.identity import ModelKey
from tenfold.pymc.per_draw import PerDraw, per_draw
from tenfold.pymc.stored import Shelf


class Uncompiled:
    """`model`, whose `compile_fn` gives a `PerDraw`."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __getitem__(self, name: str) -> Any:
        return self._model[name]

    def compile_fn(self, outs: Sequence[Any], *, inputs: Sequence[Any], **_: Any) -> PerDraw:
        return per_draw(inputs, outs, self._model.check_bounds)


class Untransformed(Uncompiled):
    """What `remove_value_transforms` gives, without its copy of the model.

    That copy checks bounds, whatever the model does.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.value_vars = [x.type(x.name) for x in model.free_RVs]
        self.rvs_to_values = {**model.rvs_to_values, **dict(zip(model.free_RVs, self.value_vars))}

    def logp(self, vars: Sequence[Any], sum: bool) -> Sequence[Any]:
        """The variables stand for their densities, which `compile_fn` builds."""
        return vars

    def compile_fn(self, outs: Sequence[Any], *, inputs: Sequence[Any], **_: Any) -> PerDraw:
        """From the disk if it can be, since PyMC builds a density slower than we evaluate it."""
        key = ModelKey(self._model, [x.name for x in outs])
        shelf = Shelf(key, key.data, "pointwise", key.digest)
        stored: PerDraw | None = shelf.load()
        if stored is not None:
            return stored._replace(shared=[key.data[k].shared for k in stored.shared])
        values = self.rvs_to_values
        terms = transformed_conditional_logp(outs, rvs_to_values=values, rvs_to_transforms={})
        work = per_draw(inputs, terms, check_bounds=True)
        cells = (id(getattr(datum.shared, "container", None)) for datum in key.data)
        places = {cell: k for k, cell in enumerate(cells)}
        cited = [places.get(id(x.container)) for x in work.shared]
        if shelf.name and None not in cited and Fingerprint(work.graph).digest:
            shelf.store(work._replace(shared=cited))
        return work
