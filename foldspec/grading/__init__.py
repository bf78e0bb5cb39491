"""Judging many submissions with a suite, without giving its private cases away."""
