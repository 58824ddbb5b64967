"""Iterative methods, written as graphs over `Loop`: roots, minima and differential equations.

Only `ode` and its steps are loaded with the library, since stored graphs may name its primitive.
"""
