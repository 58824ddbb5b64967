"""The thresholds that trade one cost against another, each with its unit and its evidence.

None decides whether a result is right, though some change how a sum is grouped. "Reasoned" gives
the argument for a number whose timings were not recorded, and "not measured" marks one that has
neither. Whoever measures one should write the figures here.

*Work* counts simple operations on one element, each about 0.04 ns in vector code.
"""

# --- Unrolling: which axes become separate scalars. Not measured.

SHORT_AXIS = 8  # elements: the longest axis that is unrolled beside a loop, or in a factorization
MEDIUM_AXIS = 15  # elements: unrolled too beside a long axis, so a softmax by rows is one pass
LONG_AXIS = 64  # elements: the shortest axis that counts as long
LARGEST_TILE = 36  # scalars of one value in one turn of a loop
LONGEST_ROW = 32  # elements: the longest row of a matrix that a product with a vector unrolls
LONGEST_VIEW_AXIS = 64  # elements: the longest axis that a view of a value in registers may add
SMALL_ARRAY, SMALL_AXIS = 16, 6  # elements, in all and along one axis, of an array with no loop
SMALL_ARRAY_IN_LOOPS = 64  # the same in a loop's body, whose state then stays in registers

# --- Kernels

# Scalar operations in one kernel. Reasoned: LLVM's time grows faster than a function does, but a
# loop's body keeps its state in registers only while it is one kernel.
KERNEL_BUDGET, BODY_BUDGET = 600, 8000
OVERFILL = 4  # budgets, up to which a kernel takes in work that saves a store. Not measured
SEGMENT = 600  # instructions, after which steps go on in another function. Reasoned likewise
# Elements that a symbolic length stands for, in ordering kernels and in costing one. Not measured.
UNKNOWN_LENGTH_IN_ORDER, UNKNOWN_LENGTH_IN_COST = 10_000, 4096
TRIANGLE_GRAIN = 16  # elements, to which a row of a triangle is rounded up: whole vectors
SMALLEST_TRIANGLE = 96  # rows. Reasoned: with fewer, that rounding leaves little to save
TERMS_IN_CHAIN = 8  # of an unrolled sum. Reasoned: several short chains hide latency

# --- Products of a matrix and a vector, by blocks of rows

SMALLEST_BLOCKED = 1 << 12  # elements of a matrix. Below, BLAS saves compile time and loses little
LONGEST_BLOCKED_ROW = 1 << 16  # elements. Reasoned: a block of eight such rows is in no near cache
BLOCK_BYTES = 1 << 17  # of one block. Reasoned: two of them fit any second-level cache
BLOCKS_IN_CHUNK = 6  # at least. Reasoned: the first block of a chunk is not fetched ahead
FETCHED_AHEAD = 1 << 20  # bytes of a matrix, beyond which the next block is asked for ahead

# --- Asking memory ahead, in a kernel with more arrays than a CPU follows by itself

# On an AMD EPYC, 100,000 rows of 25 columns then took 0.8 ms, against 0.8 to 2.5 without.
FOLLOWED_STREAMS = 8  # arrays, or columns of one, that a kernel may walk unaided
FETCHED_KERNEL = 4 << 20  # bytes that it touches, from which they are taken to be far away
FETCH_DISTANCE = 64  # elements. With 128 and 512, that kernel took 0.9 ms

# --- Work for one element. Not measured.

DIVISION_WORK = 8  # a division or a square root
MEMORY_WORK = 4  # a load or a store
LANE_WORK = 10  # more for one that takes instructions for each lane
ROUTINE_CALL_WORK = 2000  # to enter a routine
ROUTINE_ELEMENT_WORK = 100  # for each result of a routine that works on no matrix

# --- Lanes. Reasoned: several vectors in flight hide latency, but each is more code to compile.

TURNS_TO_WIDEN = 96, 512  # turns from which a kernel takes two vectors at a time, and four
# Instructions that widening may lead to, from so many turns. On an AMD EPYC, the last took 500,000
# rows with three gathers and three scatters from 3.3 to 2.3 ms.
WIDENED_CODE = {0: 300, 50_000: 500, 250_000: 1000}
MOST_LANES = 32
PACKED_LANES, PACKED_BITS = 4, 256  # the least lanes and most bits of a math call with no loop
ROW_LANES = 8  # lines side by side from which a running sum advances them in vectors

# --- Threads and interrupts

CHUNK_WORK = 150_000  # work in one chunk, about 6 us. Not measured
SHARED_WORK = 4 * CHUNK_WORK  # work. Reasoned: less is done before a second thread could help
# A factor on that. Reasoned: BLAS's threads spin long after a call, and ours gain nothing beside
# them but on far longer kernels.
BESIDE_BLAS = 100
BLAS_THREADED_WORK = 64**3  # work in one item, from which BLAS is left to its threads. Not measured
MOST_CHUNKS = 1024  # of one kernel. Not measured
BLAS_PART_PRODUCTS = 1 << 18  # multiplications in one thread's part of a product: about 10 us
MOST_PARTIALS = 8192  # elements of all chunks' own results. Reasoned: they stay in a near cache
CHUNKS_WITH_LARGE_PARTIALS = 8  # where that would allow fewer. More would slow a single thread
LARGEST_PARTIALS = 1 << 21  # elements of all chunks' even then. Reasoned: they take 16 MB
# Work that a chunk must hold for each of those. Reasoned: clearing and combining one takes 12.
PARTIAL_WORK = 200
CHUNK_MULTIPLE = 64  # elements. Reasoned: a chunk of a vector loop holds whole vectors
BRIEF_TURNS = 10**7  # turns. Reasoned: a kernel of fewer is over before an interrupt matters
# Turns between looks for an interrupt, each a power of two: of a loop that is all in registers, of
# any other loop, and of a kernel's rows. Not measured.
POLL_IN_REGISTERS, POLL_IN_LOOP, POLL_IN_KERNEL = 1 << 16, 8, 64
# The same for a loop of short kernels, and the turns of such a kernel. A look costs about 20 ns.
POLL_IN_SHORT_STEPS, SHORT_KERNEL = 256, 1024

# --- Memory

# Bytes. Reasoned: the arena outlives a call, so larger buffers go back to the system.
LARGEST_IN_ARENA = 16 << 20
LARGEST_ON_STACK = 1 << 15  # bytes of one scratch array of a routine. Not measured
# A factor. Reasoned: a part that is this much smaller than its array repays a store and a load of
# its own, where those spare a copy of the array.
LITTLE_PART = 2
MOST_SAVED_VIEWS = 16  # of one array, copied so that it can be written in place. Not measured
COUNTED_MASK = 1 << 14  # elements of a mask, from which sparing its scatter repays a branch
NARROWED_INDICES = 1 << 14  # elements, from which an index that is data is kept in fewer bytes
LONG_RUN = 128  # elements in a row, from which a slice write copies only around it. Not measured

# --- Factorizations and solves by panels

# Rows. Reasoned: beyond this a panel leaves the second-level cache.
LARGEST_PANEL_MATRIX = 3072
# Rows from which tiles take 512-bit vectors. On an AMD EPYC, with units half as wide, they cost
# 30% at 100 rows, 10% at 250 and nothing at 600. Full-width units double their arithmetic.
SMALLEST_WIDE_PANELS = 160
SMALLEST_PANEL_SOLVE = 24  # rows, and columns solved for. Reasoned: less is mostly padding
SHARED_PANEL_WORK = 128**3  # rows squared times columns, from which threads share: about 30 us
PANEL_THREADS = 32  # at most. Reasoned: each needs a panel, and waits on the one before
LAPACK_THREADED_SIDE = 320  # rows, beyond which LAPACK is taken to wake its threads. Not measured

# --- Linear algebra

# Unknowns of a Lyapunov or Sylvester equation, up to which it is one linear system. On a Xeon,
# that took 1.8, 17 and 44 us for discrete ones with 9, 36 and 64, and Schur forms 5.6, 19 and 32.
MOST_DIRECT_UNKNOWNS = 36
# Elements of a matrix whose reduction for `eigh` or `svd` is unrolled. Reasoned: the code grows
# with the cube of the side, and the iteration that follows takes ever more of the time.
LARGEST_UNROLLED_REDUCTION = 25
# Multiplications in a product with few columns, beyond which it is not left to BLAS. On an AMD EPYC
# four columns took 12 us against OpenBLAS's 11 beside 250 by 250, and 158 against 442 beside 800.
NARROW_PRODUCTS = 10**6
UNKNOWN_LENGTH_IN_EINSUM = 64  # elements, when its products are ordered. Not measured

# --- Sorting, searching and Fourier transforms

FEWEST_COUNTED = 64  # integers to sort. Reasoned: fewer do not repay allocating their counts
FEWEST_DEALT = 512  # elements to sort. NumPy sorts up to 256 in registers, with no partitioning
MOST_BUCKETS = 4096  # Reasoned: the ends of all stay in the second-level cache as they fill
SHORT_RUN = 32  # elements of neighbouring buckets that are sorted at once
SEARCHED_AT_ONCE = 8  # values, a power of two. Reasoned: their positions still fit in registers
SEARCHED_NEARBY = 6  # elements around the last result that are tried first. Not measured
LARGEST_RADIX = 13  # of a Fourier transform's pass. Reasoned: its code grows with the square
LONGEST_OWN_FOURIER = 1 << 17  # elements. Reasoned: its table of roots is cached with the code

# --- Solvers

# The step limit of a loop, up to which a batch of them advances together. Reasoned: the limit
# bounds what waiting for the slowest item can cost, and this admits the scalar solvers' defaults.
MOST_STEPS_IN_LOCKSTEP = 500
# Scalar operations in one explicit stage of a differential equation, up to which the twelve stages
# are written out. On a Xeon that halved the time with 120 and 165, and added 0.1 s to the compile.
LARGEST_WRITTEN_STAGE = 300

# The step times the fastest rate, from which a step counts as stiff. Reasoned: the explicit method
# is stable up to 6.4, and takes steps below 2 where a tight tolerance limits them.
STIFF_STEP = 2.5
STIFF_RUN = 15  # stiff steps, less the others. Not measured
STIFF_STEPS_AHEAD = 500  # explicit steps. Reasoned: fewer cost less than implicit ones would

# --- ir and native

# Work for one element of a math function: in vector code, from the C library, and from SciPy or a
# series. The first is not measured. On an AMD EPYC the second took 10 to 40 ns, and the third 15 to
# 4,000 ns, with a median near 300: it is taken low, so that threads are never woken for nothing.
VECTOR_CALL_WORK, LIBRARY_CALL_WORK, SPECIAL_CALL_WORK = 25, 400, 2500
# The same for a series or a continued fraction in vector code. With 512 bits those took 15 to 40
# ns, which a value shares with its slopes.
VECTOR_SERIES_WORK = 250
# Instructions from which a module gets LLVM's quick code generator, if a call does less than this
# work for each. On chains of 9,000 and 10,000 instructions it took 0.3 and 0.25 of the time, which
# saved 30 to 55 us an instruction, and their calls were 25% and 13% slower.
QUICK_CODE, QUICK_WORK = 20_000, 100
SPIN_NANOSECONDS = 200_000  # for which an idle worker spins before it sleeps. Not measured
SPINS_BEFORE_YIELD = 2000  # turns of a caller's wait for the workers. Not measured
POLL_NANOSECONDS = 50_000_000  # between looks for an interrupt. Reasoned: too short to be felt
HUGE_PAGES_FROM = 4 << 20  # bytes. Reasoned: NumPy asks for huge pages from the same size
SMALLEST_SPARE, LARGEST_SPARE = 32 << 10, 16 << 20  # bytes of a block kept for reuse. Not measured

# --- Rules on rows of data

FEWEST_ROWS = 1000  # Reasoned: a pass over fewer takes a microsecond or two, and a look some ms
# Rows for each that is left. Reasoned: merging adds only a weight to each, while a mean, a
# direction of a factor or a look-up in a table adds about as much again as the row cost.
MERGING_GAIN, SUMMARY_GAIN = 2, 4
WIDEST_FACTOR = 1024  # columns. Reasoned: QR costs about as much as one call for every ten
MOST_DUMMIES = 1 << 24  # elements of dummy columns, which set-up holds twice: 270 MB in all
COSTLY_CALLS = 3  # to exp or its like, in one row. Reasoned: a gather costs about one
# Rows are sorted by the stretch of a scatter's array that they name. On an AMD EPYC, that took a
# logistic loss of a million rows from 8.2 to 7.0 ms with 30,000 places, and from 25.7 to 9.2 ms
# with 200,000. A full sort was slower than none: interleaving took 200,000 sorted rows from 1.7 to
# 1.0 ms. The stretches of a second index took a further eighth off the first case.
FEWEST_SORTED_ROWS = 20_000  # not measured
LARGEST_UNSORTED = 100_000  # bytes of that array
STRETCH = 512  # places in it
INTERLEAVED = 8  # runs of rows that name one place, which take turns
DATA_BLOCK = 1 << 15  # elements that are hashed or factored at a time. Reasoned: they stay in cache

# --- Draws in bulk

NARROWEST_BULK = 64  # draws of one node in one call. Reasoned: a few vectors
FEWEST_BULK_DRAWS = 500_000  # in all calls. Each saves 10 to 100 ns, for 40 ms of compile
LARGEST_SEARCHED_MEAN = 32  # of a count that is found by adding up probabilities
MOST_COMPARED_CATEGORIES = 8  # that a draw is compared with in turn. Reasoned: they are unrolled

# --- Sparse matrices

SMALLEST_SPARSE = 2048  # elements of a dense matrix whose zeros matter. Not measured
SPARSITY_SAMPLE = 4096  # elements that are looked at before a whole matrix is. Not measured
# Elements of a dense product that cost as much as one stored value. With one in seven stored, a
# product and its gradient took 0.4 of the dense time at 2,000 by 100, and 1.25 at 20,000 by 200.
SPARSE_GAIN = 8
FULL_COLUMN = 3  # rows for each nonzero, under which a column stays dense. Not measured
SAMPLED_GAIN = 6  # entries of a dense product that cost as much as one alone. Not measured
NARROWEST_FACTOR = 3  # columns, from which picked rows are taken whole. Not measured
SLICE_ROWS = 8  # rows that a laid-out product takes side by side. Reasoned: one 512-bit vector
LONGEST_SLICE = 256  # terms, after which a row is cut, so that one long row pads no others
MOST_DIAGONALS = 9  # of a matrix that is read by them. Reasoned: a square grid's eight neighbours
MOST_GROUP_COLUMNS = 16  # that rows may share. Reasoned: each has a sum in a register
# Rows that are put in runs: in all, and on average in each. A logistic model by groups gained 10%
# at 2,000 rows in runs of 25, 18% at 20,000 in runs of 100, and nothing at 200,000 in runs of 25,
# for 20 to 40 ms more of compiling.
FEWEST_RUN_ROWS, MOST_RUN_ROWS, SHORTEST_RUN = 4000, 200_000, 24
VECTORS_IN_ROW = 8  # of a dense row that a sparse product holds. Reasoned: half of the registers

# --- compile

# Which constants are data, whose values code may not see. Not measured.
SMALLEST_DATA = 5  # elements, of floats other than 0 and +-1
LARGEST_LITERAL = 16  # elements, of any other array
LONGEST_LITERAL_RANGE = 4096  # elements, of evenly spaced integers
# Elements of an array that is computed ahead of the call, unless the data are half as large.
# Reasoned: a kernel may never need in memory what NumPy would have to make.
LARGEST_PRECOMPUTED = 1 << 20
# Bytes of data that are copied to start on a cache line. Not measured.
SMALLEST_REALIGNED, LARGEST_REALIGNED = 256, 1 << 20
TRANSPOSED_BLOCK = 1 << 14  # elements of data turned at a time. Reasoned: they stay in cache
MOST_SPECIAL_VARIANTS = 4  # of a function, before the one that takes any lengths. Not measured
# A loop over stacked arguments returns to Python about this often, for progress and Ctrl-C.
STRETCH_SECONDS = 0.05  # Reasoned: below what a person notices
LONGEST_STRETCH = 4096  # calls. Reasoned: the states between them stay in cache

# --- Sampling

# A chain of at most these draws, tuning included, and these draws times rows of data, gets code for
# any number of rows.
SHORT_RUN_DRAWS, SHORT_RUN_ROWS = 1000, 500_000
ELEMENTS_IN_ROW = 32  # of a matrix of data. Reasoned: their products cost as much as one density
LARGEST_STORED_MODEL = 8 << 20  # bytes. Reasoned: unsealing more takes as long as PyMC's density
