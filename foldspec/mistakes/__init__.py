"""Known mistakes and mutants: running them, a suite's strength against them, and diagnosis."""
