"""Native code for the ops that are not fused into kernels, one routine for each."""
