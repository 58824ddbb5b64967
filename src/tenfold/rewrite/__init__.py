"""The rewrite driver, and its rules grouped by subject.

Importing a module registers its rules, and a node meets them in that order.
"""

# isort: off
from tenfold.rewrite import broadcasting, algebra, conditions, masks, cancellation  # noqa: F401
from tenfold.rewrite import complements, logarithms, log_complements, stability  # noqa: F401
from tenfold.rewrite import indexing, parts, stacking, sums, products, sharing  # noqa: F401
from tenfold.rewrite import markers, user_shapes, branches, loop_operands, loops  # noqa: F401
from tenfold.rewrite import promises, linalg  # noqa: F401
from tenfold.rewrite import draws, ordering  # noqa: F401
from tenfold.rewrite import cholesky_gradient, matrix_batches, matrix_derivatives  # noqa: F401
from tenfold.rewrite import sparse_products  # noqa: F401
from tenfold.rewrite import complex_parts, equations  # noqa: F401
from tenfold.rewrite import bessel  # noqa: F401

# The rules that look at data take turns in this order: those that make a matrix an index, those
# that merge rows, and those that reorder what is left.
from tenfold.rewrite.rows import picking  # noqa: F401
from tenfold.rewrite import data_subsets  # noqa: F401
from tenfold.rewrite import data_one_hot  # noqa: F401
from tenfold.rewrite.rows import splitting, merging, dummies, tables  # noqa: F401
from tenfold.rewrite import data_runs  # noqa: F401
from tenfold.rewrite.rows import sorting  # noqa: F401
from tenfold.rewrite import data_selected  # noqa: F401
from tenfold.rewrite import data_factors, data_sparse, data_counts  # noqa: F401

# isort: on
from tenfold.rewrite.driver import RewriteError as RewriteError
from tenfold.rewrite.pipeline import optimize as optimize
from tenfold.rewrite.pipeline import stabilized as stabilized
from tenfold.rewrite.selection import Selection as Selection
