"""A small loop IR, its builder, its passes and its math functions. It knows no tensor or LLVM."""
