"""What the special functions share: SciPy as their reference, imported when first needed."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from tenfold.ops.exponential import RealFunction


class Special(RealFunction):
    """An op whose reference is the function of its name in `scipy.special`, in float64."""

    iterates: ClassVar[bool] = False  # a series, a fraction or a search: the time of many an exp

    def reference(self, *operands: Any) -> Any:
        from scipy import special

        return getattr(special, self.name)(*widened(*operands))


def widened(*operands: Any) -> list[Any]:
    return [np.asarray(x, np.float64) for x in operands]
