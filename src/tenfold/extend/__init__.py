"""What users build their own ops from, beside `Op` itself."""

from tenfold.extend.elementwise import Composite, ElementwiseOp, Elemwise
from tenfold.extend.python_ops import wrap_py
from tenfold.transform.blockwise import Blockwise

__all__ = ["Blockwise", "Composite", "ElementwiseOp", "Elemwise", "wrap_py"]
