"""Loops, branches and reusable graphs: the primitives that hold other graphs."""
