"""Whole-graph transformations that follow from each op's rules: derivatives and batching."""
