"""The front ends of `tenfold.iterative`: `tensor.optimize` and `tensor.integrate`."""
