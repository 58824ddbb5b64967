"""PyMC's initial values, in the unconstrained space where the sampler moves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from pymc.initial_point import convert_str_to_rv_dict, make_initial_point_expression
from pymc.util import get_untransformed_name, is_transformed_name

from tenfold.graph.frozen import Graph
from tenfold.pymc.evaluation import Evaluation, lowered, translated
from tenfold.pymc.log import log


class Start:
    """The initial value of each free variable: the user's, or else PyMC's guess.

    A guess is a mean or a median by a formula that may fail where the density does not, as when it
    adds two small integers. Zero, which every transform maps into the support, then stands in.

    Attributes:
        graph: That of the values. One made for the same model and `initvals` may be given.
    """

    def __init__(
        self, model: Any, initvals: Mapping[Any, Any] | None = None, graph: Graph | None = None
    ) -> None:
        strategies = _strategies(model, initvals)
        self.graph = graph or translated(initial_values(model, initvals), {})
        self._evaluate = Evaluation(self.graph)
        self._guessed = [strategies.get(x) is None or isinstance(strategies[x], str)
                         for x in model.free_RVs]  # fmt: skip
        examples = self._evaluate()
        self.shapes = [example.shape for example in examples]
        for variable, guessed, example in zip(model.free_RVs, self._guessed, examples):
            if guessed and not np.isfinite(example).all():
                log.info("PyMC's first guess at %s is not finite, so Tenfold makes one", variable)

    def position(self, generator: np.random.Generator | None = None) -> np.ndarray:
        parts = [
            np.where(np.isfinite(value), value, 0) if guessed else value
            for value, guessed in zip(self._evaluate(generator), self._guessed)
        ]
        return np.concatenate([np.ravel(part) for part in parts], dtype="float64")


def initial_values(model: Any, initvals: Mapping[Any, Any] | None = None) -> Any:
    """PyTensor's graph for that of each free variable."""
    values = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=_strategies(model, initvals),
        return_transformed=True,
    )
    return lowered(values)


def _strategies(model: Any, initvals: Mapping[Any, Any] | None) -> dict[Any, Any]:
    free = {variable.name for variable in model.free_RVs}
    for key in initvals or {}:
        name = key if isinstance(key, str) else key.name
        if (get_untransformed_name(name) if is_transformed_name(name) else name) not in free:
            raise ValueError(f"initvals holds {name!r}, which is no free variable of the model")
    return {**model.rvs_to_initial_values, **convert_str_to_rv_dict(model, initvals or {})}
