"""Core ops on matrices. All take batch axes, and none raises for a singular or indefinite one."""
