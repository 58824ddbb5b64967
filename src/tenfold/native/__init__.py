"""LLVM, the call boundary and threads. Nothing here knows a tensor op."""
