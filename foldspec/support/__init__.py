"""Plumbing that knows nothing of exercises."""
