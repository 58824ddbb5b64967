"""A small loop IR, the lowering of plans to it, and its passes. Nothing here knows LLVM."""
