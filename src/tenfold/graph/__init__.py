"""Typed, immutable graphs: their nodes, lengths, traversal and copying."""
