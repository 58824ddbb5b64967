"""An allocator that puts each block against a page that may not be touched.

It serves NumPy, and so arguments, results, shared values and constants, and also the heap and the
frames of compiled code. It cannot be taken out again, so it is for a process of its own.
"""

import ctypes
import mmap

from tenfold.compile import callbacks
from tenfold.ir.builder import CodeBuilder
from tenfold.native import jit
from tenfold.native.symbols import address_of

PAGE = mmap.PAGESIZE
_SET_HANDLER = "numpy.304"
_kept = []


def _functions(at_end):
    """A block is a page that holds its size, a guard, the data, and another guard."""

    def opened(name, *parameters):
        b = CodeBuilder(name, parameters, exported=True)
        made.append(b.function)
        return b, *b.parameters

    def int32(number):
        return b.constant(number, "int32")

    made = []
    b, size = opened("take", "int64")
    size = b.greater(size, 1)
    span = (size + PAGE - 1) & -PAGE
    access = int32(mmap.PROT_READ | mmap.PROT_WRITE)
    flags = int32(mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    start = b.call("mmap", [0, span + 3 * PAGE, access, flags, int32(-1), 0], "ptr")
    for guard in (PAGE, span + 2 * PAGE):
        b.call("mprotect", [b.offset(start, guard), PAGE, int32(0)], "int32")
    b.store(start, 0, size)
    b.finish(b.offset(start, (span - size if at_end else 0) + 2 * PAGE))
    take = b.function

    def header(data):
        return b.bitcast((b.bitcast(data, "int64") & -PAGE) - 2 * PAGE, "ptr")

    b, data = opened("release", "ptr")
    with b.when(data.ne(0)):
        b.call(
            "munmap",
            [header(data), ((b.load(header(data), 0, "int64") + PAGE - 1) & -PAGE) + 3 * PAGE],
            "int32",
        )
    b.finish()
    release = b.function

    b, size = opened("heap", "int64")
    b.finish(b.call(take, [size & -2]))  # callers ask for a spare byte, which would hide a fault
    b, _, size = opened("frame", "int64", "int64")
    b.finish(b.call(take, [size]))
    b, _, size = opened("numpy_malloc", "ptr", "int64")
    b.finish(b.call(take, [size]))
    b, _, count, size = opened("numpy_calloc", "ptr", "int64", "int64")
    b.finish(b.call(take, [count * size]))
    b, _, data, size = opened("numpy_realloc", "ptr", "ptr", "int64")
    moved = b.call(take, [size])
    with b.when(data.ne(0)):
        b.call("memcpy", [moved, data, b.lesser(size, b.load(header(data), 0, "int64"))], "ptr")
    b.call(release, [data])
    b.finish(moved)
    b, _, data, _ = opened("numpy_free", "ptr", "ptr", "int64")
    b.call(release, [data])
    b.finish()
    return made


def install(at_end):
    """Call this before any function is compiled. Blocks touch the guard after them, or before."""
    library = jit.Library(jit.assemble(_functions(at_end)))
    own = {"malloc": library["heap"], "aligned_alloc": library["frame"], "free": library["release"]}
    jit.address_of = lambda symbol: own.get(symbol) or address_of(symbol)
    callbacks._malloc = type(callbacks._malloc)(own["malloc"])

    # A PyDataMem_Handler: a name of 127 bytes, a version, a context and four functions.
    handler = (ctypes.c_uint64 * 21)()
    ctypes.memmove(handler, b"guarded".ljust(127, b"\0") + b"\1", 128)
    handler[17:] = [library[f"numpy_{name}"] for name in ("malloc", "calloc", "realloc", "free")]
    name = ctypes.create_string_buffer(b"mem_handler")
    capsule_type = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    capsule = capsule_type(("PyCapsule_New", ctypes.pythonapi))(handler, name, None)
    ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(address_of(_SET_HANDLER))(capsule)
    _kept.extend([library, handler, name])
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept))  # arrays are freed until the very end
