"""Checking a solution on boundary and random cases, and making a failure small."""
