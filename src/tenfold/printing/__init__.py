"""Looking at graphs and compiled functions."""

from tenfold.printing.describe import explain
from tenfold.printing.explanation import Explanation
from tenfold.printing.formulas import pprint
from tenfold.printing.pictures import picture, pydotprint
from tenfold.printing.tree import dprint
from tenfold.printing.values import Print

debugprint, pp = dprint, pprint

__all__ = [
    "Explanation", "Print", "debugprint", "dprint", "explain", "picture", "pp", "pprint",
    "pydotprint",
]  # fmt: skip
