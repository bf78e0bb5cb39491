"""Exact arithmetic, and how far rounding can move a result."""
