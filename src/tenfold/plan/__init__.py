"""Kernels, their order, their buffers, and the checker. A plan is plain data."""
