"""The memory of one call.

Lowered code takes one pointer, the *frame*, and returns a status: 0, or the number of a failure.
The arena lies below the frame, and below that the workspace, which each step uses afresh. From the
frame on lie slots of 64 bits: the header named here, then for each input and output its data
pointer, a word of the caller's and its lengths, and then the lengths and pointers that the code
keeps for itself.
"""

ENTRY = "entry"  # the name of the exported function

# The header: two numbers for a failure's message, the function that runs Python's ops, whether to
# poll for interrupts, when that was last done and whether one came, and the threads to use, if any.
FIRST_DETAIL, SECOND_DETAIL, CALLBACK, POLLS, LAST_POLL, STOPPING, TEAM = range(7)
# It ends with the blocks of heap memory that the frame keeps for reuse, and their sizes.
N_SPARES = 8
SPARE_BLOCKS, SPARE_SIZES, HEADER = (TEAM + 1 + k * N_SPARES for k in range(3))
DATA, HELD, LENGTHS = range(3)  # from the first slot of an input or output

OUT_OF_MEMORY, PYTHON_FAILED, INTERRUPTED, FIRST_SITE = range(1, 5)
MAY_SPLIT, MAY_POLL = 1, 2  # how the chunks of a kernel may be run
GIVEN, ALLOCATED, ALIAS = range(3)  # whose memory an output is: the caller's, malloc's, an input's
