"""Checking a solution on standard and aimed cases, and making a failure small."""
