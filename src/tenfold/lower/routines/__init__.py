"""Native code for the ops that are not fused into kernels, one routine for each."""

from tenfold.lower.routines import lapack as lapack
from tenfold.lower.routines import random as random
