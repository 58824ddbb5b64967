"""Rules on reductions over the rows of constant data.

They are algebra on the whole graph, after differentiation: a gradient is made of sums over the same
rows as its cost, and each sum meets the same rules. Values that keep their rows are left in order.
"""
