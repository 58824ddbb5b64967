"""Looking at graphs and compiled functions."""

from tenfold.printing.describe import explain
from tenfold.printing.explanation import Explanation
from tenfold.printing.pictures import picture
from tenfold.printing.tree import dprint

debugprint = dprint

__all__ = ["Explanation", "debugprint", "dprint", "explain", "picture"]
