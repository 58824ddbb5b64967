"""The rewrite driver, and its rules grouped by subject."""

from tenfold.rewrite import branches, loop_operands, loops  # noqa: F401
from tenfold.rewrite.driver import RewriteError as RewriteError
from tenfold.rewrite.pipeline import optimize as optimize
from tenfold.rewrite.pipeline import stabilized as stabilized
from tenfold.rewrite.selection import Selection as Selection
