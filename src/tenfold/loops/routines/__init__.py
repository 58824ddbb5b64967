"""Native code for the ops that are not fused into kernels, one routine for each."""

from tenfold.loops.routines import lapack as lapack
from tenfold.loops.routines import random as random
