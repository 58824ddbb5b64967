"""Sparse matrices, compressed by rows or by columns, under the names of `pytensor.sparse`.

Each function is a composition of primitives on the tensors that a matrix is made of.
"""

from tenfold import aliases
from tenfold.graph.sparse import SparseTensorType, SparseVariable
from tenfold.graph.types import DTYPES
from tenfold.sparse import arithmetic, arranging, creation, operators, products
from tenfold.sparse.arithmetic import *  # noqa: F403
from tenfold.sparse.arranging import *  # noqa: F403
from tenfold.sparse.creation import *  # noqa: F403
from tenfold.sparse.products import *  # noqa: F403

all_dtypes = frozenset(DTYPES)

__all__ = ["SparseTensorType", "SparseVariable", "all_dtypes"]
__all__ += arithmetic.__all__
__all__ += arranging.__all__
__all__ += creation.__all__
__all__ += products.__all__

operators.bind()
__getattr__ = aliases.resolver(__name__)
