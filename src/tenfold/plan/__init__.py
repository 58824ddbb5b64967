"""From a graph to kernels, their order and their buffers, and the checker that proves them."""
