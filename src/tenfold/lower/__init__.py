"""The lowering of plans to the loop IR."""
